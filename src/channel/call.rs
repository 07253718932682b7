//! Signed requests to the company's own systems. They are retried under the same id, and the
//! receiver must drop an id that it has seen.

use std::sync::Arc;

use serde_json::Value;

use super::{Admission, Channel, Delivery, Limits, SendOutcome};
use crate::hub::Hub;
use crate::model::ids::fingerprint;
use crate::model::json;
use crate::model::message::CallEnding;
use crate::model::outgoing::{Effect, Outgoing, SendState};
use crate::model::signature::hmac_hex;
use crate::model::time::{Millis, SECOND};
use crate::net::Http;
use crate::store::org::PUSH_TARGET;
use crate::store::outbox::OutboxRow;
use crate::store::{Tx, inbox};

/// The subject under which failures of the permission push are listed.
pub const PUSH_SUBJECT: &str = "org.push_url";

/// The outbox target of one sender's calls to one address, which keep their order.
pub fn target(url: &str, sender: &str) -> String {
    format!("{:x}-{:x}", fingerprint(&[url]), fingerprint(&[sender]))
}

fn is_push(outgoing: &Outgoing) -> bool {
    outgoing.target == PUSH_TARGET
}

pub struct CallChannel {
    pub hub: Arc<Hub>,
    pub http: Http,
}

impl Channel for CallChannel {
    /// There is no rate limit. Only the number of calls in flight is limited.
    fn limits(&self) -> Limits {
        Limits::overall(f64::from(u32::MAX))
    }

    fn refuses(&self, outgoing: &Outgoing) -> Option<&'static str> {
        (!matches!(outgoing.effect, Some(Effect::Call { .. }))).then_some("not a call")
    }

    /// The receiver must act once for each id.
    fn keeps_id_after_failure(&self) -> bool {
        true
    }

    /// The call's result enters the inbox, for the bot to tell the sender.
    fn note_ended(
        &self,
        tx: &mut Tx,
        send: &OutboxRow,
        state: SendState,
        result: Option<&Value>,
    ) -> anyhow::Result<()> {
        let Some(Effect::Call { then: Some(then), .. }) = &send.outgoing.effect else {
            return Ok(());
        };
        let mut message = (**then).clone();
        message.id = format!("{}/{}", send.id, <&str>::from(state));
        message.text = result.map(Value::to_string).unwrap_or_default();
        message.expires_ms += tx.now - message.received_ms;
        message.received_ms = tx.now;
        if let Some(continuation) = message.extras.as_mut().and_then(|it| it.continuation.as_mut())
        {
            continuation.ending = match state {
                SendState::Sent => CallEnding::Succeeded,
                _ if send.maybe_sent => CallEnding::Unknown,
                _ => CallEnding::Failed,
            };
        }
        inbox::append(tx, &message)?;
        Ok(())
    }

    fn drops_repeats_for(&self, _: &Outgoing) -> Millis {
        Millis::MAX
    }

    /// Each address is a pool of its own.
    fn pool<'a>(&self, target: &'a str) -> &'a str {
        target.split_once('-').map_or("", |(address, _)| address)
    }

    /// The rule that calls, rather than its address, which may hold a secret.
    fn subject<'a>(&self, outgoing: &'a Outgoing) -> &'a str {
        if is_push(outgoing) {
            return PUSH_SUBJECT;
        }
        outgoing.origin.rule.as_deref().unwrap_or(&outgoing.channel)
    }

    /// A receiver that missed one batch would keep a permission that has been revoked.
    fn must_arrive(&self, outgoing: &Outgoing) -> bool {
        is_push(outgoing)
    }

    fn admit(&self, _: &Tx, outgoing: &mut Outgoing, _: bool) -> anyhow::Result<Admission> {
        let config = self.hub.config();
        let receiver = config.org.push_url.as_ref().map(|url| url.0.as_str());
        Ok(match &outgoing.effect {
            // A new receiver is sent everything from the start.
            Some(Effect::Call { url, .. }) if is_push(outgoing) && receiver != Some(url) => {
                Admission::Withdraw("org.push_url has changed")
            }
            _ => Admission::Go,
        })
    }

    fn send(&self, Delivery { id, outgoing }: &Delivery) -> Result<Option<Value>, SendOutcome> {
        let Some(Effect::Call { url, body: Value::Object(fields), .. }) = &outgoing.effect else {
            return Err(SendOutcome::Refused("not a call".into()));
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
            status if is_push(outgoing) => Err(SendOutcome::Retry(format!("HTTP {status}"))),
            // A 500 comes from the receiver itself, so the call failed for certain. Another 5xx
            // may come from a proxy while the receiver goes on to do the work.
            500 => Err(SendOutcome::Retry("HTTP 500".into())),
            status => Err(SendOutcome::from_status(status)),
        }
    }
}
