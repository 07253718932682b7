//! The self-built app's `message/send`: to staff, never to customers.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Channel, Delivery, Limits, Outcome};
use crate::hub::Hub;
use crate::model::ids::fingerprint;
use crate::model::pace::Quota;
use crate::model::parcel::{Parcel, Rich};
use crate::model::time::{Millis, SECOND};
use crate::wecom::client::{Credential, Request};

const SEND: &str = "message/send";
const DUPLICATE_CHECK_S: u64 = 1800;
/// Keeps the interval under WeCom's four hours.
const INTERVAL_SPREAD_S: u64 = 12_000;

pub struct App(pub Arc<Hub>);

impl App {
    fn upload(&self, base64: &str) -> Result<String, Outcome> {
        #[derive(Deserialize)]
        struct Reply {
            media_id: String,
        }
        let image = BASE64_STANDARD
            .decode(base64)
            .map_err(|_| Outcome::Refused("the image is not Base64".into()))?;
        let kind = if image.starts_with(b"\x89PNG") { "png" } else { "jpeg" };
        let boundary = format!("{:032x}", fastrand::u128(..));
        let head = format!(
            "--{boundary}\r\nContent-Disposition: form-data; name=\"media\"; filename=\"image.{kind}\"; \
             filelength={}\r\nContent-Type: image/{kind}\r\n\r\n",
            image.len()
        );
        let body = [head.as_bytes(), &image, format!("\r\n--{boundary}--\r\n").as_bytes()].concat();
        let content_type = format!("multipart/form-data; boundary={boundary}");
        let request = Request {
            query: &[("type", "image")],
            body: Some((&content_type, &body)),
            ..Request::to("media/upload", Some(Credential::App))
        };
        match self.0.client.call_json::<Reply>(&request).map_err(Outcome::from) {
            // An upload shows nothing to anyone, so it can always be repeated.
            Err(Outcome::Unknown(why)) => Err(Outcome::Retry(why)),
            other => other.map(|reply| reply.media_id),
        }
    }
}

impl Channel for App {
    fn limits(&self) -> Limits {
        let wecom = &self.0.config().wecom;
        let member = Quota::at_once(
            wecom.app.member_per_minute.0,
            Some(wecom.app.member_per_hour.0 as usize),
        );
        Limits { each_person: Some(member), ..Limits::overall(wecom.calls_per_minute.0) }
    }

    fn refuses(&self, parcel: &Parcel) -> Option<&'static str> {
        let one_member =
            !parcel.to_group && !parcel.target.contains('|') && !parcel.target.starts_with('@');
        (!one_member).then_some("the app writes to single employees, by userid")
    }

    fn shows(&self, rich: &Rich) -> bool {
        matches!(rich, Rich::Markdown | Rich::Card { .. } | Rich::Image { .. })
    }

    fn drops_repeats_for(&self, parcel: &Parcel) -> Millis {
        match parcel.rich {
            // Each upload gets a new media id, so the repeat would not be identical.
            Some(Rich::Image { .. }) => 0,
            _ => (DUPLICATE_CHECK_S as Millis - 60) * SECOND,
        }
    }

    fn gate(&self, _: &Parcel) -> Option<&str> {
        Some(SEND)
    }

    fn send(&self, Delivery { id, parcel }: &Delivery) -> Result<Option<Value>, Outcome> {
        #[derive(Deserialize)]
        struct Reply {
            invaliduser: Option<String>,
            unlicenseduser: Option<String>,
            msgid: Option<String>,
        }
        let (kind, content) = match &parcel.rich {
            Some(Rich::Markdown) => ("markdown", json!({"content": parcel.text})),
            Some(Rich::Card { title, description, url }) => {
                ("textcard", json!({"title": title, "description": description, "url": url}))
            }
            Some(Rich::Image { base64 }) => ("image", json!({"media_id": self.upload(base64)?})),
            _ => ("text", json!({"content": parcel.text})),
        };
        let request = json!({
            "touser": parcel.target,
            "agentid": self.0.config().wecom.app.agent_id,
            "msgtype": kind,
            kind: content,
            "enable_duplicate_check": 1,
            // WeCom drops an identical request and has no key. Varying this by send keeps a
            // retry identical, and two sends of the same words apart.
            "duplicate_check_interval": DUPLICATE_CHECK_S + nonce(id) % INTERVAL_SPREAD_S,
        });
        let reply: Reply = self.0.client.post(Credential::App, SEND, &request)?;
        let named = |list: &Option<String>| list.as_ref().is_some_and(|list| !list.is_empty());
        match (named(&reply.invaliduser), named(&reply.unlicenseduser)) {
            (true, _) => {
                Err(Outcome::Refused("no such employee in the app's visible range".into()))
            }
            (_, true) => Err(Outcome::Refused("the employee has no licence".into())),
            _ => Ok(Some(json!({"msgid": reply.msgid}))),
        }
    }
}

/// Consecutive for consecutive sends, so that neighbours never collide.
fn nonce(id: &str) -> u64 {
    id.strip_prefix("ob-")
        .and_then(|number| number.parse().ok())
        .unwrap_or_else(|| fingerprint(&[id]))
}
