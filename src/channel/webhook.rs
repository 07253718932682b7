//! Posts into one internal group through its webhook (消息推送). WeCom does not drop repeats here.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Channel, Delivery, Limits, SendOutcome, TEXT_BYTES};
use crate::config;
use crate::hub::Hub;
use crate::model::outgoing::{Content, Outgoing};
use crate::model::pace::Quota;
use crate::model::time::Millis;
use crate::wecom::client::{JSON, Request};

const MARKDOWN_BYTES: usize = 4096;

/// A markdown message has no field for mentions, so they are added to its text.
fn mention_line(outgoing: &Outgoing) -> String {
    let tags: String = outgoing.mentions.iter().map(|userid| format!("<@{userid}>")).collect();
    if tags.is_empty() { tags } else { format!("\n{tags}") }
}

fn mentions_fit_in_markdown(outgoing: &Outgoing) -> bool {
    let is_userid = |id: &String| !id.starts_with('@') && !id.contains(['<', '>']);
    outgoing.mentions.iter().all(is_userid) && mention_line(outgoing).len() <= MARKDOWN_BYTES / 2
}

pub struct Webhook {
    pub hub: Arc<Hub>,
    /// The name of its rate limiter. Each webhook has its own quota.
    pub limiter: String,
    pub config: config::wecom::Webhook,
}

impl Channel for Webhook {
    fn limits(&self) -> Limits {
        Limits {
            overall: Quota::at_once(self.config.send_per_minute.0, None),
            ..Limits::overall(0.0)
        }
    }

    fn refuses(&self, outgoing: &Outgoing) -> Option<&'static str> {
        let is_markdown = outgoing.content == Some(Content::Markdown);
        if !outgoing.to_group {
            Some("a webhook posts to its group, so it cannot carry a private text")
        } else if is_markdown && !mentions_fit_in_markdown(outgoing) {
            Some("markdown mentions only userids, in at most 2,048 bytes")
        } else {
            None
        }
    }

    fn max_bytes(&self, outgoing: &Outgoing) -> usize {
        if outgoing.content.is_some() {
            MARKDOWN_BYTES - mention_line(outgoing).len()
        } else {
            TEXT_BYTES
        }
    }

    fn shows(&self, content: &Content) -> bool {
        *content == Content::Markdown
    }

    /// WeCom drops no repeats, but a send such as an alert had better arrive twice than never.
    fn drops_repeats_for(&self, outgoing: &Outgoing) -> Millis {
        if outgoing.extras.may_repeat { Millis::MAX } else { 0 }
    }

    fn limiter(&self, _: &Outgoing) -> Option<&str> {
        Some(&self.limiter)
    }

    fn send(&self, Delivery { outgoing, .. }: &Delivery) -> Result<Option<Value>, SendOutcome> {
        let body = match outgoing.content {
            Some(_) => {
                json!({"msgtype": "markdown", "markdown": {"content": outgoing.text.clone() + &mention_line(outgoing)}})
            }
            None => {
                json!({"msgtype": "text", "text": {"content": outgoing.text, "mentioned_list": outgoing.mentions}})
            }
        };
        self.hub.client.call(&Request {
            limiter: Some(&self.limiter),
            query: &[("key", self.config.key.expose())],
            body: Some((JSON, body.to_string().as_bytes())),
            ..Request::to("webhook/send", None)
        })?;
        Ok(None)
    }
}
