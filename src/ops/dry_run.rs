//! `say`: what a message would be answered with, and why.

use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Rejection;
use crate::bot::{self, Rulebook};
use crate::hub::Hub;
use crate::model::message::{Message, channels};
use crate::store::decisions::Trail;

/// No real message can be longer.
const MAX_TEXT_BYTES: usize = 1 << 20;

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SayRequest {
    pub sender: String,
    pub chat_id: Option<String>,
    /// By default the first bridge, else the archive for a group, else 微信客服, else the app.
    pub channel: Option<String>,
    pub text: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct WouldSend {
    pub channel: String,
    pub to: Option<String>,
    pub chat_id: Option<String>,
    pub mentions: Vec<String>,
    pub text: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Said {
    #[serde(flatten)]
    pub trail: Trail,
    pub sends: Vec<WouldSend>,
}

/// A dry run: nothing is stored, claimed or sent.
pub fn say(hub: &Hub, book: Arc<Rulebook>, request: SayRequest) -> Result<Said> {
    anyhow::ensure!(request.text.len() <= MAX_TEXT_BYTES, Rejection::invalid("text is over 1 MiB"));
    let config = book.config.clone();
    let is_in_group = request.chat_id.as_ref().is_some_and(|chat| !chat.is_empty());
    let default_channel = match config.bridges.keys().next() {
        Some(bridge) => bridge,
        None if config.archive.is_some() && is_in_group => channels::ARCHIVE,
        None if config.kf.is_some() => channels::KF,
        None => channels::APP,
    };
    let channel = config
        .channel_named(request.channel.as_deref().unwrap_or(default_channel))
        .ok_or(Rejection::not_found("channel"))?;
    let now = hub.clock.now();
    let message = Message {
        channel: channel.into(),
        chat: request.chat_id.as_deref().filter(|chat| !chat.is_empty()).map(Into::into),
        sender: request.sender.into(),
        text: request.text,
        received_ms: now,
        expires_ms: now + config.ttl(),
        ..Message::default()
    };
    let (trail, batch) = bot::rehearse(hub, book, message)?;
    let sends = batch.into_iter().map(|outgoing| {
        let (to, chat_id) = if outgoing.to_group {
            (None, Some(outgoing.target))
        } else {
            (Some(outgoing.target), None)
        };
        WouldSend {
            channel: outgoing.channel.into(),
            to,
            chat_id,
            mentions: outgoing.mentions,
            text: outgoing.text,
        }
    });
    Ok(Said { trail, sends: sends.collect() })
}
