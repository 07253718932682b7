//! A bridge in the appliance's own format: it relays chat messages in and accepts sends.

use std::collections::HashMap;

use axum::http::header::AUTHORIZATION;
use axum::http::{HeaderMap, StatusCode};
use bytes::Bytes;
use serde_json::{Value, json};

use crate::model::time::Millis;
use crate::sandbox::call::{CallResult, Fields, bad_parameter};
use crate::sandbox::state::State;
use crate::sandbox::{BRIDGE, Channel, Delivered, Event, Receiver, Sandbox};

/// One request to the bridge's send URL, whether or not it succeeded.
#[derive(Debug, Clone)]
pub struct BridgeAttempt {
    pub at: Millis,
    pub body: String,
    /// `None` while it is stalled, or if the caller hung up first.
    pub status: Option<u16>,
}

#[derive(Default)]
pub struct Bridge {
    attempts: Vec<BridgeAttempt>,
    accepted: HashMap<String, Delivered>,
}

impl Sandbox {
    /// A chat message stamped with the present time, for `deliver` and `deliver_all`.
    pub fn bridge_message(&self, id: &str, chat: Option<&str>, sender: &str, text: &str) -> Event {
        let mut message =
            json!({ "id": id, "sender": sender, "text": text, "time": self.state().unix_seconds });
        if let Some(chat) = chat {
            message["chat_id"] = chat.into();
        }
        Event { receiver: Receiver::Bridge, plaintext: message.to_string() }
    }

    /// Relays a chat message to the appliance, and gives the status as `deliver` does.
    pub fn bridge_say(&self, id: &str, chat: Option<&str>, sender: &str, text: &str) -> u16 {
        self.deliver(&self.bridge_message(id, chat, sender, text))
    }

    pub fn bridge_attempts(&self) -> Vec<BridgeAttempt> {
        self.state().channels.bridge.attempts.clone()
    }
}

impl State {
    pub fn note_bridge_attempt(&mut self, body: &Bytes) -> usize {
        let attempts = &mut self.channels.bridge.attempts;
        attempts.push(BridgeAttempt {
            at: self.now,
            body: String::from_utf8_lossy(body).into(),
            status: None,
        });
        attempts.len() - 1
    }

    pub fn note_bridge_answer(&mut self, attempt: usize, status: StatusCode) {
        self.channels.bridge.attempts[attempt].status = Some(status.as_u16());
    }
}

pub fn receive(state: &mut State, headers: &HeaderMap, body: &Bytes) -> StatusCode {
    let token =
        headers.get(AUTHORIZATION).and_then(|value| value.as_bytes().strip_prefix(b"Bearer "));
    if token != Some(state.credentials.bridge_token.as_bytes()) {
        state.history.violation(BRIDGE, "missing or wrong bearer token");
        return StatusCode::UNAUTHORIZED;
    }
    let message = match read(&serde_json::from_slice(body).unwrap_or_default()) {
        Ok(message) => message,
        Err(refusal) => {
            state.history.violation(BRIDGE, refusal.message);
            return StatusCode::BAD_REQUEST;
        }
    };
    match state.channels.bridge.accepted.get(&message.id) {
        Some(first) if *first == message => {}
        Some(_) => state
            .history
            .violation(BRIDGE, format!("id {} came again with another body", message.id)),
        None => {
            state.channels.bridge.accepted.insert(message.id.clone(), message.clone());
            state.history.delivered.push(message);
        }
    }
    StatusCode::OK
}

fn read(body: &Value) -> CallResult<Delivered> {
    let mut message = Delivered::new(Channel::Bridge, "text", body.text("text")?, body.text("id")?);
    message.mentions = body.texts("mentions", usize::MAX)?.into_iter().map(String::from).collect();
    match (body.optional_text("to")?, body.optional_text("chat_id")?) {
        (Some(to), None) => Ok(message.for_person(to)),
        (None, Some(chat)) => Ok(message.for_chat(chat)),
        _ => Err(bad_parameter("to` or `chat_id")),
    }
}
