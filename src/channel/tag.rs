//! Changes a customer's tags in WeCom. As a channel, it gets the outbox's retries, order and rate limit.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Channel, Delivery, Limits, SendOutcome};
use crate::hub::Hub;
use crate::model::ids::CustomerId;
use crate::model::outgoing::{Effect, Outgoing, SendState};
use crate::model::records::Subject;
use crate::model::time::Millis;
use crate::store::outbox::OutboxRow;
use crate::store::{Tx, marks, spent_tags};
use crate::wecom::client::Credential;

const MARK: &str = "externalcontact/mark_tag";

pub struct Tagger(pub Arc<Hub>);

impl Channel for Tagger {
    fn limits(&self) -> Limits {
        Limits::overall(self.0.config().wecom.calls_per_minute.0)
    }

    fn refuses(&self, outgoing: &Outgoing) -> Option<&'static str> {
        match &outgoing.effect {
            Some(Effect::Tag { add, remove, .. }) if !add.is_empty() || !remove.is_empty() => None,
            _ => Some("none of these tags is in WeCom's tag library"),
        }
    }

    fn note_ended(
        &self,
        tx: &mut Tx,
        send: &OutboxRow,
        state: SendState,
        _: Option<&Value>,
    ) -> anyhow::Result<()> {
        let Some(Effect::Tag { sales, add, remove }) = &send.outgoing.effect else { return Ok(()) };
        let customer = CustomerId::from(send.outgoing.target.as_str());
        let is_done = state == SendState::Sent;
        spent_tags::note_removal(tx, &customer, sales, remove, is_done)?;
        if is_done {
            spent_tags::note_given_again(tx, &customer, sales, add)?;
        }
        // WeCom sends no event for a change made through its API.
        marks::after_event_in_doubt(tx, &Subject::Customer(customer), &sales.folded())
    }

    /// Repeating a tag change does no harm.
    fn drops_repeats_for(&self, _: &Outgoing) -> Millis {
        Millis::MAX
    }

    /// Until WeCom has a removal, its employees see a tag that grants nothing.
    fn must_arrive(&self, outgoing: &Outgoing) -> bool {
        matches!(&outgoing.effect, Some(Effect::Tag { remove, .. }) if !remove.is_empty())
    }

    fn limiter(&self, _: &Outgoing) -> Option<&str> {
        Some(MARK)
    }

    fn send(&self, Delivery { outgoing, .. }: &Delivery) -> Result<Option<Value>, SendOutcome> {
        let Some(Effect::Tag { sales, add, remove }) = &outgoing.effect else {
            return Err(SendOutcome::Refused("not a tag change".into()));
        };
        let request = json!({"userid": sales, "external_userid": outgoing.target, "add_tag": add, "remove_tag": remove});
        self.0.client.post::<Value>(Credential::App, MARK, &request)?;
        Ok(None)
    }
}
