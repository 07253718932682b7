//! 企业群发: a task that an employee confirms in WeCom before anything reaches a customer.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Channel, Delivery, Limits, Outcome};
use crate::hub::Hub;
use crate::model::parcel::{Parcel, Rich};
use crate::wecom::client::Credential;

const SEND: &str = "externalcontact/add_msg_template";
const MAX_BYTES: usize = 4000;
const MAX_CUSTOMERS: usize = 10_000;
const MAX_GROUPS: usize = 2000;

pub struct Broadcast(pub Arc<Hub>);

impl Channel for Broadcast {
    fn limits(&self) -> Limits {
        Limits::overall(self.0.config().wecom.calls_per_minute.0)
    }

    fn refuses(&self, parcel: &Parcel) -> Option<&'static str> {
        let Some(Rich::Broadcast { recipients, groups }) = &parcel.rich else {
            return Some("a broadcast needs an employee to send it, and recipients");
        };
        let most = if *groups { MAX_GROUPS } else { MAX_CUSTOMERS };
        [
            // WeCom reads an empty list as "all of this employee's customers".
            (
                recipients.is_empty() || recipients.iter().any(String::is_empty),
                "a broadcast needs recipients",
            ),
            (
                parcel.target.is_empty(),
                "a broadcast needs an employee whose contact the customer is",
            ),
            (recipients.len() > most, "a broadcast takes at most 10,000 customers or 2,000 groups"),
            (parcel.text.len() > MAX_BYTES, "a broadcast is one message of at most 4,000 bytes"),
        ]
        .into_iter()
        .find_map(|(fails, why)| fails.then_some(why))
    }

    fn max_bytes(&self, _: &Parcel) -> usize {
        MAX_BYTES
    }

    fn shows(&self, rich: &Rich) -> bool {
        matches!(rich, Rich::Broadcast { .. })
    }

    fn gate(&self, _: &Parcel) -> Option<&str> {
        Some(SEND)
    }

    fn send(&self, Delivery { parcel, .. }: &Delivery) -> Result<Option<Value>, Outcome> {
        #[derive(Deserialize)]
        struct Reply {
            msgid: Option<String>,
            fail_list: Option<Vec<String>>,
        }
        let Some(Rich::Broadcast { recipients, groups }) = &parcel.rich else {
            return Err(Outcome::Refused("not a broadcast".into()));
        };
        let (chat_type, list) =
            if *groups { ("group", "chat_id_list") } else { ("single", "external_userid") };
        let request = json!({"chat_type": chat_type, list: recipients, "sender": parcel.target, "text": {"content": parcel.text}});
        let reply: Reply = self.0.client.post(Credential::App, SEND, &request)?;
        let failed = reply.fail_list.unwrap_or_default();
        if failed.len() >= recipients.len() {
            return Err(Outcome::Refused(
                "none of the recipients can be reached by this employee".into(),
            ));
        }
        Ok(Some(json!({"msgid": reply.msgid, "failed": failed})))
    }
}
