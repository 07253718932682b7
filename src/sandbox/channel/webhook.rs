//! One group robot's webhook. Its messages are delivered to the chat `webhook`.

use serde_json::json;

use super::content::{limited, unsupported};
use crate::sandbox::admission::RateWindow;
use crate::sandbox::call::{Call, CallResult, Fields, refusal};
use crate::sandbox::state::State;
use crate::sandbox::{Channel, Delivered, Sandbox};

#[derive(Default)]
pub struct Webhook(RateWindow);

impl Sandbox {
    pub fn webhook_url(&self) -> String {
        format!("{}/cgi-bin/webhook/send?key={}", self.api_base(), self.credentials.webhook_key)
    }
}

pub fn send(state: &mut State, call: &Call) -> CallResult {
    if call.query.get("key") != Some(&state.credentials.webhook_key) {
        return Err(refusal(93000, "invalid webhook url"));
    }
    let kind = call.body.text("msgtype")?;
    let part = &call.body[kind];
    let text = match kind {
        "text" => limited(part, "content", 2048)?,
        "markdown" | "markdown_v2" => limited(part, "content", 4096)?,
        "image" => part.text("md5").and(limited(part, "base64", (2usize << 20).div_ceil(3) * 4))?,
        _ => return unsupported(kind),
    };
    let mut mentions = Vec::new();
    if kind == "text" {
        mentions.extend(part.texts("mentioned_list", usize::MAX)?);
        mentions.extend(part.texts("mentioned_mobile_list", usize::MAX)?);
    }
    if kind != "markdown_v2" {
        mentions.extend(text.split("<@").skip(1).filter_map(|rest| Some(rest.split_once('>')?.0)));
    }
    if state.channels.webhook.0.admit(state.now, 20, usize::MAX).is_err() {
        state.history.quota_trips += 1;
        return Err(refusal(45009, "api freq out of limit"));
    }
    let mentions = mentions.into_iter().map(String::from).collect();
    let message = Delivered::new(Channel::Webhook, kind, text, "").for_chat("webhook");
    state.history.delivered.push(Delivered { mentions, ..message });
    Ok(json!({}))
}
