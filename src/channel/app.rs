//! Sends to employees through the app's `message/send`. It cannot reach customers.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::{Value, json};

use super::behavior::Behavior;
use super::{Admission, Channel, Delivery, Limits, SendOutcome, TEXT_BYTES};
use crate::hub::Hub;
use crate::model::ids::{SendId, fingerprint};
use crate::model::outgoing::{Content, Outgoing};
use crate::model::pace::Quota;
use crate::model::time::{HOUR, Millis, SECOND};
use crate::store::{Tx, repeated_texts};
use crate::wecom::client::{Credential, Request};
use crate::wecom::errcode::{CallError, NO_VALID_RECIPIENT};

const SEND: &str = "message/send";
const MAX_IMAGE_BYTES: usize = 10 << 20;
/// The shortest interval within which we ask WeCom to drop an identical request.
const DUPLICATE_CHECK_S: u64 = 1800;
const LONGEST_DUPLICATE_CHECK: Millis = 4 * HOUR;
/// Up to this much is added to the interval, which then stays under WeCom's limit of four hours.
const INTERVAL_SPREAD_S: u64 = 12_000;

pub struct App(pub Arc<Hub>);

impl App {
    /// Returns the `media_id`.
    fn upload(&self, base64: &str) -> Result<String, SendOutcome> {
        #[derive(Deserialize)]
        struct Reply {
            media_id: String,
        }
        let image = BASE64_STANDARD
            .decode(base64)
            .map_err(|_| SendOutcome::Refused("the image is not Base64".into()))?;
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
        Ok(self.0.client.call_json::<Reply>(&request).map_err(safe_to_retry)?.media_id)
    }

    /// The interval for WeCom's duplicate check, or `None` to turn the check off.
    ///
    /// This endpoint has no idempotency key, but can drop a request that is identical to an earlier
    /// one. Each send gets its own interval, so a retry is identical and another send is not. In
    /// case WeCom compares only the text, the check is off for a text that was sent recently.
    fn duplicate_check(&self, id: &str) -> Result<Option<u64>, SendOutcome> {
        let row = SendId::parse(id).ok_or(SendOutcome::Refused("not a send".into()))?;
        let earlier =
            self.0.store.read(|db| repeated_texts::earlier(db, row, LONGEST_DUPLICATE_CHECK));
        match earlier.map_err(|error| SendOutcome::Retry(error.to_string()))? {
            None => Ok(Some(DUPLICATE_CHECK_S + send_number(id) % INTERVAL_SPREAD_S)),
            // Without the check, a retry could arrive twice.
            Some(earlier) if earlier.may_have_arrived => Err(SendOutcome::Refused(
                "no answer came, and WeCom cannot tell a repeat from the same words sent earlier"
                    .into(),
            )),
            Some(_) => Ok(None),
        }
    }

    /// `None` if WeCom knows no such employee.
    fn post(&self, request: &Value) -> Result<Option<Value>, SendOutcome> {
        #[derive(Deserialize)]
        struct Reply {
            invaliduser: Option<String>,
            unlicenseduser: Option<String>,
            msgid: Option<String>,
        }
        let reply: Reply = match self.0.client.post(Credential::App, SEND, request) {
            Err(error) if error.errcode() == Some(NO_VALID_RECIPIENT) => return Ok(None),
            reply => reply?,
        };
        let named = |list: &Option<String>| list.as_ref().is_some_and(|list| !list.is_empty());
        if named(&reply.invaliduser) {
            Ok(None)
        } else if named(&reply.unlicenseduser) {
            Err(SendOutcome::Refused("the employee has no licence".into()))
        } else {
            Ok(Some(json!({"msgid": reply.msgid})))
        }
    }

    /// Has WeCom convert an encrypted userid. A smart bot gives such ids, unless a super-admin
    /// created it.
    fn plain_userid(&self, outgoing: &Outgoing) -> Result<Option<String>, SendOutcome> {
        // The target is in lower case, and an encrypted id is case-sensitive, so use the sender's.
        let sender = outgoing.origin.person.as_ref().filter(|sender| {
            sender.eq_ignore_ascii_case(&outgoing.target) && self.0.config().smartbot.is_some()
        });
        match sender.map(|sender| self.0.client.plain_userid(sender)) {
            Some(Err(error)) if error.final_class().is_none() => Err(safe_to_retry(error)),
            found => Ok(found.and_then(Result::ok).flatten()),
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

    fn refuses(&self, outgoing: &Outgoing) -> Option<&'static str> {
        let target = &outgoing.target;
        // WeCom reads `a|b` as several employees, and `@all` as everyone.
        if outgoing.to_group || target.contains('|') || target.starts_with('@') {
            return Some("the app writes to single employees, by userid");
        }
        match &outgoing.content {
            Some(Content::Image { base64 }) if base64.len() / 4 > MAX_IMAGE_BYTES.div_ceil(3) => {
                Some("an image has at most 10 MiB")
            }
            _ => None,
        }
    }

    fn max_bytes(&self, outgoing: &Outgoing) -> usize {
        match outgoing.content {
            // Their text is not sent. Splitting it would send the card or image once for each part.
            Some(Content::Card { .. } | Content::Image { .. }) => usize::MAX,
            _ => TEXT_BYTES,
        }
    }

    fn shows(&self, content: &Content) -> bool {
        matches!(content, Content::Markdown | Content::Card { .. } | Content::Image { .. })
    }

    fn drops_repeats_for(&self, outgoing: &Outgoing) -> Millis {
        match outgoing.content {
            // Each upload gets a new media id, so the repeat would not be identical.
            Some(Content::Image { .. }) => 0,
            _ => (DUPLICATE_CHECK_S as Millis - 60) * SECOND,
        }
    }

    fn limiter(&self, _: &Outgoing) -> Option<&str> {
        Some(SEND)
    }

    /// Marks the send, so that `duplicate_check` can find its text for later sends.
    fn admit(&self, _: &Tx, outgoing: &mut Outgoing, _: bool) -> anyhow::Result<Admission> {
        outgoing.extras.compares_text = true;
        Ok(Admission::Go)
    }

    fn send(&self, Delivery { id, outgoing }: &Delivery) -> Result<Option<Value>, SendOutcome> {
        let interval = self.duplicate_check(id)?;
        let (kind, content) = match &outgoing.content {
            Some(Content::Markdown) => ("markdown", json!({"content": outgoing.text})),
            Some(Content::Card { title, description, url }) => {
                ("textcard", json!({"title": title, "description": description, "url": url}))
            }
            Some(Content::Image { base64 }) => ("image", json!({"media_id": self.upload(base64)?})),
            _ => ("text", json!({"content": outgoing.text})),
        };
        let mut request = json!({
            "touser": outgoing.target,
            "agentid": self.0.config().wecom.app.agent_id,
            "msgtype": kind,
            kind: content,
            "enable_duplicate_check": u8::from(interval.is_some()),
            "duplicate_check_interval": interval.unwrap_or(DUPLICATE_CHECK_S),
        });
        let mut sent = self.post(&request)?;
        if sent.is_none()
            && let Some(userid) = self.plain_userid(outgoing)?
        {
            request["touser"] = userid.into();
            sent = self.post(&request)?;
        }
        sent.map(Some)
            .ok_or(SendOutcome::Refused("no such employee in the app's visible range".into()))
    }
}

/// The outcome of a call that shows nothing to anyone, so that a retry is always safe.
fn safe_to_retry(error: CallError) -> SendOutcome {
    match error.into() {
        SendOutcome::Unknown(why) => SendOutcome::Retry(why),
        other => other,
    }
}

/// The number in a send's id, so that consecutive sends get different intervals. An id with a
/// suffix is hashed.
fn send_number(id: &str) -> u64 {
    id.strip_prefix("ob-")
        .and_then(|number| number.parse().ok())
        .unwrap_or_else(|| fingerprint(&[id]))
}

pub struct AppBehavior;

impl Behavior for AppBehavior {
    fn has_groups(&self) -> bool {
        false
    }
}
