//! Sends the welcome (欢迎语): one message to a new contact, within 20 seconds of their event.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Channel, Delivery, Limits, SendOutcome};
use crate::hub::Hub;
use crate::model::outgoing::Outgoing;
use crate::model::time::Millis;
use crate::wecom::client::Credential;

const SEND: &str = "externalcontact/send_welcome_msg";
const MAX_BYTES: usize = 4000;

pub struct Welcome(pub Arc<Hub>);

impl Channel for Welcome {
    fn limits(&self) -> Limits {
        Limits::overall(self.0.config().wecom.calls_per_minute.0)
    }

    fn refuses(&self, outgoing: &Outgoing) -> Option<&'static str> {
        if outgoing.extras.ticket.is_none() {
            Some("a welcome needs the code that comes with a new contact")
        } else if outgoing.text.len() > MAX_BYTES {
            Some("a welcome is one message of at most 4,000 bytes")
        } else {
            None
        }
    }

    fn max_bytes(&self, _: &Outgoing) -> usize {
        MAX_BYTES
    }

    /// The welcome code works only once, so a repeat cannot arrive.
    fn drops_repeats_for(&self, _: &Outgoing) -> Millis {
        Millis::MAX
    }

    fn limiter(&self, _: &Outgoing) -> Option<&str> {
        Some(SEND)
    }

    fn send(&self, Delivery { outgoing, .. }: &Delivery) -> Result<Option<Value>, SendOutcome> {
        let request =
            json!({"welcome_code": outgoing.extras.ticket, "text": {"content": outgoing.text}});
        self.0.client.post::<Value>(Credential::App, SEND, &request)?;
        Ok(None)
    }
}
