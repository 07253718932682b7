//! A group robot's webhook: one internal group, send only, with no way to drop a repeat.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Channel, Delivery, Limits, Outcome, TEXT_BYTES};
use crate::config;
use crate::hub::Hub;
use crate::model::pace::Quota;
use crate::model::parcel::{Parcel, Rich};
use crate::model::time::Millis;
use crate::wecom::client::{JSON, Request};

const MARKDOWN_BYTES: usize = 4096;

/// Markdown has no list of mentions; they stand in its text.
fn mention_line(parcel: &Parcel) -> String {
    let tags: String = parcel.mentions.iter().map(|userid| format!("<@{userid}>")).collect();
    if tags.is_empty() { tags } else { format!("\n{tags}") }
}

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
        let can_mention = parcel.rich != Some(Rich::Markdown)
            || (mention_line(parcel).len() <= MARKDOWN_BYTES / 2
                && !parcel
                    .mentions
                    .iter()
                    .any(|id| id.starts_with('@') || id.contains(['<', '>'])));
        ((!parcel.to_group)
            .then_some("a webhook posts to its group, so it cannot carry a private text"))
        .or((!can_mention).then_some("markdown mentions only userids, in at most 2,048 bytes"))
    }

    fn max_bytes(&self, parcel: &Parcel) -> usize {
        if parcel.rich.is_some() { MARKDOWN_BYTES - mention_line(parcel).len() } else { TEXT_BYTES }
    }

    fn shows(&self, rich: &Rich) -> bool {
        *rich == Rich::Markdown
    }

    /// It drops none, but some sends may be repeated all the same.
    fn drops_repeats_for(&self, parcel: &Parcel) -> Millis {
        if parcel.extras.may_repeat { Millis::MAX } else { 0 }
    }

    fn gate(&self, _: &Parcel) -> Option<&str> {
        Some(&self.gate)
    }

    fn send(&self, Delivery { parcel, .. }: &Delivery) -> Result<Option<Value>, Outcome> {
        let body = match parcel.rich {
            Some(_) => {
                json!({"msgtype": "markdown", "markdown": {"content": parcel.text.clone() + &mention_line(parcel)}})
            }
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
