//! Signed requests to the company's own systems. The receiver drops an id that it has seen.

use std::sync::Arc;

use serde_json::Value;

use super::{Channel, Delivery, Limits, Outcome};
use crate::hub::Hub;
use crate::model::json;
use crate::model::parcel::{Parcel, Rich};
use crate::model::signature::hmac_hex;
use crate::model::time::{Millis, SECOND};
use crate::net::Http;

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
            // The receiver itself says that it failed, unlike a proxy that gave up waiting for it.
            500 => Err(Outcome::Retry("HTTP 500".into())),
            status => Err(Outcome::from_status(status)),
        }
    }
}
