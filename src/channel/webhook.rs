//! A group robot's webhook: one internal group, send only, with no way to drop a repeat.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Channel, Delivery, Limits, Outcome};
use crate::config;
use crate::hub::Hub;
use crate::model::pace::Quota;
use crate::model::parcel::{Parcel, Rich};
use crate::wecom::client::{JSON, Request};

pub struct Webhook {
    pub hub: Arc<Hub>,
    /// Each robot has its own quota.
    pub gate: String,
    pub config: config::wecom::Webhook,
}

impl Channel for Webhook {
    fn limits(&self) -> Limits {
        Limits {
            overall: Quota::at_once(self.config.send_per_minute.0, None),
            ..Limits::overall(0.0)
        }
    }

    fn refuses(&self, parcel: &Parcel) -> Option<&'static str> {
        (!parcel.to_group)
            .then_some("a webhook posts to its group, so it cannot carry a private text")
    }

    fn max_bytes(&self, parcel: &Parcel) -> usize {
        if parcel.rich.is_some() { 4096 } else { 2048 }
    }

    fn shows(&self, rich: &Rich) -> bool {
        *rich == Rich::Markdown
    }

    fn gate(&self, _: &Parcel) -> Option<&str> {
        Some(&self.gate)
    }

    fn send(&self, Delivery { parcel, .. }: &Delivery) -> Result<Option<Value>, Outcome> {
        let body = match parcel.rich {
            Some(_) => json!({"msgtype": "markdown", "markdown": {"content": parcel.text}}),
            None => {
                json!({"msgtype": "text", "text": {"content": parcel.text, "mentioned_list": parcel.mentions}})
            }
        };
        self.hub.client.call(&Request {
            gate: Some(&self.gate),
            query: &[("key", self.config.key.expose())],
            body: Some((JSON, body.to_string().as_bytes())),
            ..Request::to("webhook/send", None)
        })?;
        Ok(None)
    }
}
