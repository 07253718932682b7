//! The sending side of a channel that has none, such as the conversation archive.

use serde_json::Value;

use super::{Channel, Delivery, Limits, Outcome};
use crate::model::parcel::Parcel;

const CANNOT_SEND: &str = "this channel cannot send; name another in `private_via`";

pub struct ReceiveOnly;

impl Channel for ReceiveOnly {
    fn limits(&self) -> Limits {
        Limits::overall(f64::from(u32::MAX))
    }

    fn refuses(&self, _: &Parcel) -> Option<&'static str> {
        Some(CANNOT_SEND)
    }

    fn send(&self, _: &Delivery) -> Result<Option<Value>, Outcome> {
        Err(Outcome::Broken(CANNOT_SEND.into()))
    }
}
