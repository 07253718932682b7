//! Tags a customer in WeCom. It goes through the outbox for its retries, order and pace.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Channel, Delivery, Limits, Outcome};
use crate::hub::Hub;
use crate::model::parcel::{Parcel, Rich};
use crate::model::time::Millis;
use crate::wecom::client::Credential;

const MARK: &str = "externalcontact/mark_tag";

pub struct Tagger(pub Arc<Hub>);

impl Channel for Tagger {
    fn limits(&self) -> Limits {
        Limits::overall(self.0.config().wecom.calls_per_minute.0)
    }

    fn refuses(&self, parcel: &Parcel) -> Option<&'static str> {
        let names_tags = matches!(&parcel.rich, Some(Rich::Tag { add, remove, .. }) if add.len() + remove.len() > 0);
        (!names_tags).then_some("none of these tags is in WeCom's tag library")
    }

    fn shows(&self, rich: &Rich) -> bool {
        matches!(rich, Rich::Tag { .. })
    }

    /// Tagging twice is tagging once.
    fn drops_repeats_for(&self, _: &Parcel) -> Millis {
        Millis::MAX
    }

    /// Until WeCom has a removal, its employees see a tag that grants nothing.
    fn must_arrive(&self, parcel: &Parcel) -> bool {
        matches!(&parcel.rich, Some(Rich::Tag { remove, .. }) if !remove.is_empty())
    }

    fn gate(&self, _: &Parcel) -> Option<&str> {
        Some(MARK)
    }

    fn send(&self, Delivery { parcel, .. }: &Delivery) -> Result<Option<Value>, Outcome> {
        let Some(Rich::Tag { sales, add, remove }) = &parcel.rich else {
            return Err(Outcome::Refused("not a tag change".into()));
        };
        let request = json!({"userid": sales, "external_userid": parcel.target, "add_tag": add, "remove_tag": remove});
        self.0.client.post::<Value>(Credential::App, MARK, &request)?;
        Ok(None)
    }
}
