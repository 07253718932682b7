//! Signed requests to the company's own systems. The receiver drops an id that it has seen.

use std::sync::Arc;

use serde_json::Value;

use super::{Admission, Channel, Delivery, Limits, Outcome};
use crate::hub::Hub;
use crate::model::ids::fingerprint;
use crate::model::json;
use crate::model::parcel::{Parcel, Rich};
use crate::model::signature::hmac_hex;
use crate::model::time::{Millis, SECOND};
use crate::net::Http;
use crate::store::Tx;
use crate::store::org::PUSH_TARGET;

pub const PUSH_SUBJECT: &str = "org.push_url";

/// The outbox target of one sender's calls to one address, which keep their order.
pub fn target(url: &str, sender: &str) -> String {
    format!("{:x}-{:x}", fingerprint(&[url]), fingerprint(&[sender]))
}

fn is_push(parcel: &Parcel) -> bool {
    parcel.target == PUSH_TARGET
}

pub struct Caller {
    pub hub: Arc<Hub>,
    pub http: Http,
}

impl Channel for Caller {
    /// Only the number of calls in flight bounds these.
    fn limits(&self) -> Limits {
        Limits::overall(f64::from(u32::MAX))
    }

    fn refuses(&self, parcel: &Parcel) -> Option<&'static str> {
        (!matches!(parcel.rich, Some(Rich::Call { .. }))).then_some("not a call")
    }

    fn shows(&self, rich: &Rich) -> bool {
        matches!(rich, Rich::Call { .. })
    }

    fn drops_repeats_for(&self, _: &Parcel) -> Millis {
        Millis::MAX
    }

    /// Each address is a pool of its own.
    fn pool<'a>(&self, target: &'a str) -> &'a str {
        target.split_once('-').map_or("", |(address, _)| address)
    }

    /// Not the address, which may hold a secret.
    fn subject<'a>(&self, parcel: &'a Parcel) -> &'a str {
        match is_push(parcel) {
            true => PUSH_SUBJECT,
            false => parcel.origin.rule.as_deref().unwrap_or(&parcel.channel),
        }
    }

    /// A receiver that missed one batch would keep a permission that has been revoked.
    fn must_arrive(&self, parcel: &Parcel) -> bool {
        is_push(parcel)
    }

    fn admit(&self, _: &Tx, parcel: &mut Parcel, _: bool) -> anyhow::Result<Admission> {
        let config = self.hub.config();
        let receiver = config.org.push_url.as_ref().map(|url| url.0.as_str());
        Ok(match &parcel.rich {
            // A new receiver is sent everything from the start.
            Some(Rich::Call { url, .. }) if is_push(parcel) && receiver != Some(url) => {
                Admission::Withdraw("org.push_url has changed")
            }
            _ => Admission::Go,
        })
    }

    fn send(&self, Delivery { id, parcel }: &Delivery) -> Result<Option<Value>, Outcome> {
        let Some(Rich::Call { url, body: Value::Object(fields), .. }) = &parcel.rich else {
            return Err(Outcome::Refused("not a call".into()));
        };
        let mut body = fields.clone();
        body.insert("id".into(), id.as_str().into());
        let body = Value::Object(body).to_string();
        let at = self.hub.clock.wall() / SECOND;
        let signature = format!(
            "t={at},v1={}",
            hmac_hex(&self.hub.config().signing_key(), format!("{at}.{body}").as_bytes())
        );
        let reply = self.http.post(
            url,
            &[("x-wecom-edge-signature", &signature), ("idempotency-key", id)],
            body.as_bytes(),
        )?;
        match reply.status {
            200..300 => Ok(json::parse(&reply.body).ok()),
            status if is_push(parcel) => Err(Outcome::Retry(format!("HTTP {status}"))),
            // The receiver itself says that it failed, unlike a proxy that gave up waiting for it.
            500 => Err(Outcome::Retry("HTTP 500".into())),
            status => Err(Outcome::from_status(status)),
        }
    }
}
