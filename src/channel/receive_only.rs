//! The sending side of a channel that has none, such as the conversation archive.

use serde_json::Value;

use super::{Channel, Delivery, Limits, SendOutcome};
use crate::model::outgoing::Outgoing;

const CANNOT_SEND: &str = "this channel cannot send; name another in `private_via`";

pub struct ReceiveOnly;

impl Channel for ReceiveOnly {
    fn limits(&self) -> Limits {
        Limits::overall(f64::from(u32::MAX))
    }

    fn refuses(&self, _: &Outgoing) -> Option<&'static str> {
        Some(CANNOT_SEND)
    }

    fn send(&self, _: &Delivery) -> Result<Option<Value>, SendOutcome> {
        Err(SendOutcome::Broken(CANNOT_SEND.into()))
    }
}
