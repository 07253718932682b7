//! Broadcasts (企业群发). Each is a task that an employee must confirm in WeCom before it reaches
//! any customer. The send's target is that employee.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::behavior::Behavior;
use super::{Channel, Delivery, Limits, SendOutcome};
use crate::config::Config;
use crate::hub::Hub;
use crate::model::join::Join;
use crate::model::outgoing::{Content, Hold, Outgoing};
use crate::model::time::Millis;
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

    fn refuses(&self, outgoing: &Outgoing) -> Option<&'static str> {
        let Some(Content::Broadcast { recipients, groups }) = &outgoing.content else {
            return Some("a broadcast needs an employee to send it, and recipients");
        };
        let most = if *groups { MAX_GROUPS } else { MAX_CUSTOMERS };
        // WeCom reads an empty list as "all of this employee's customers".
        if recipients.is_empty() || recipients.iter().any(String::is_empty) {
            Some("a broadcast needs recipients")
        } else if outgoing.target.is_empty() {
            Some("a broadcast needs an employee whose contact the customer is")
        } else if recipients.len() > most {
            Some("a broadcast takes at most 10,000 customers or 2,000 groups")
        } else if outgoing.text.len() > MAX_BYTES {
            Some("a broadcast is one message of at most 4,000 bytes")
        } else {
            None
        }
    }

    fn max_bytes(&self, _: &Outgoing) -> usize {
        MAX_BYTES
    }

    fn shows(&self, content: &Content) -> bool {
        matches!(content, Content::Broadcast { .. })
    }

    fn limiter(&self, _: &Outgoing) -> Option<&str> {
        Some(SEND)
    }

    fn send(&self, Delivery { outgoing, .. }: &Delivery) -> Result<Option<Value>, SendOutcome> {
        #[derive(Deserialize)]
        struct Reply {
            msgid: Option<String>,
            fail_list: Option<Vec<String>>,
        }
        let Some(Content::Broadcast { recipients, groups }) = &outgoing.content else {
            return Err(SendOutcome::Refused("not a broadcast".into()));
        };
        let (chat_type, list) =
            if *groups { ("group", "chat_id_list") } else { ("single", "external_userid") };
        let request = json!({"chat_type": chat_type, list: recipients, "sender": outgoing.target, "text": {"content": outgoing.text}});
        let reply: Reply = self.0.client.post(Credential::App, SEND, &request)?;
        let failed = reply.fail_list.unwrap_or_default();
        if failed.len() >= recipients.len() {
            return Err(SendOutcome::Refused(
                "none of the recipients can be reached by this employee".into(),
            ));
        }
        Ok(Some(json!({"msgid": reply.msgid, "failed": failed})))
    }
}

pub struct BroadcastBehavior;

impl Behavior for BroadcastBehavior {
    /// It becomes a task for the customer's salesperson.
    fn take_private(
        &self,
        _: &Config,
        outgoing: &mut Outgoing,
        join: &Join,
        _: Millis,
    ) -> Option<Hold> {
        let salesperson = join.sales.first().map(ToString::to_string).unwrap_or_default();
        let customer = std::mem::replace(&mut outgoing.target, salesperson);
        outgoing.content = Some(Content::Broadcast { recipients: vec![customer], groups: false });
        None
    }
}
