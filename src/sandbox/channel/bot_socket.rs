//! The smart bot's WebSocket mode: JSON frames over one connection at a time.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use axum::extract::ws::{Message, WebSocket};
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::bot::Chat;
use crate::model::time::{MINUTE, Millis, SECOND};
use crate::sandbox::admission::RateWindow;
use crate::sandbox::call::{CallResult, Fields, bad_parameter, misuse, refusal};
use crate::sandbox::state::{Shared, State};
use crate::sandbox::{Address, Event, Sandbox};

/// How long a stream may go on after its first frame.
const STREAM_LIFE: Millis = 10 * MINUTE;

/// A connection's queue of frames to send. `None` closes the connection.
type FrameSender = UnboundedSender<Option<Value>>;

#[derive(Default)]
pub struct BotSocket {
    subscriber: Option<FrameSender>,
    subscriptions: u64,
    muted: bool,
    /// The chat and the time of each pushed callback, by `req_id`.
    callbacks: HashMap<String, (Chat, Millis)>,
    /// The `req_id`s that have had a whole answer.
    answered: HashSet<String>,
    /// When each stream began, by its id.
    streams: HashMap<String, Millis>,
    /// The chats in which someone has written to the bot, each with the times of the bot's messages.
    chats: HashMap<Chat, RateWindow>,
}

impl Sandbox {
    pub fn bot_socket_url(&self) -> String {
        format!("ws://{}/bot", self.server.address(Address::BotSocket))
    }

    pub fn bot_is_subscribed(&self) -> bool {
        self.state()
            .channels
            .bot_socket
            .subscriber
            .as_ref()
            .is_some_and(|connection| !connection.is_closed())
    }

    /// How many `aibot_subscribe` frames have been accepted.
    pub fn bot_subscriptions(&self) -> u64 {
        self.state().channels.bot_socket.subscriptions
    }

    /// Sends a bot's event down the socket. With no subscriber it is lost, and this gives `false`.
    pub fn bot_push(&self, event: &Event) -> bool {
        let Ok(mut body @ Value::Object(_)) = serde_json::from_str(&event.plaintext) else {
            return false;
        };
        if let Some(Value::Object(image)) = body.get_mut("image") {
            image.insert(
                "aeskey".into(),
                format!("{}=", self.credentials.bot.encoding_aes_key).into(),
            );
        }
        let state = &mut *self.state();
        let (id, chat) = (state.new_id("req-"), Chat::of(&body));
        let socket = &mut state.channels.bot_socket;
        let is_event = body["msgtype"] == "event";
        if !is_event {
            socket.chats.entry(chat.clone()).or_default();
        }
        socket.callbacks.insert(id.clone(), (chat, state.now));
        let command = if is_event { "aibot_event_callback" } else { "aibot_msg_callback" };
        let frame = json!({ "cmd": command, "headers": { "req_id": id }, "body": body });
        socket.subscriber.as_ref().is_some_and(|connection| connection.send(Some(frame)).is_ok())
    }

    /// Acts as if another instance had subscribed.
    pub fn bot_evict(&self) {
        self.state().evict_subscriber();
    }

    /// Cuts the subscriber's connection with no warning.
    pub fn bot_drop_connection(&self) {
        if let Some(connection) = self.state().channels.bot_socket.subscriber.take() {
            let _ = connection.send(None);
        }
    }

    /// While muted, frames take effect but none is acknowledged, pings included.
    pub fn bot_mute(&self, muted: bool) {
        self.state().channels.bot_socket.muted = muted;
    }
}

pub async fn serve(shared: Arc<Shared>, mut socket: WebSocket) {
    let (connection, mut outgoing) = unbounded_channel();
    loop {
        tokio::select! {
            frame = outgoing.recv() => {
                let Some(frame): Option<Value> = frame.flatten() else { return };
                if socket.send(Message::text(frame.to_string())).await.is_err() {
                    return;
                }
            }
            message = socket.recv() => match message {
                Some(Ok(Message::Text(text))) => shared.lock().receive_frame(&connection, &text),
                Some(Ok(_)) => {}
                _ => return,
            },
        }
    }
}

impl State {
    fn receive_frame(&mut self, connection: &FrameSender, text: &str) {
        let frame: Value = serde_json::from_str(text).unwrap_or_default();
        let (code, message) = match self.handle_frame(connection, &frame) {
            Ok(()) => (0, "ok".into()),
            Err(refusal) => {
                if refusal.is_misuse {
                    self.history.violation("the smart bot's socket", &refusal.message);
                }
                (refusal.code, refusal.message)
            }
        };
        if !self.channels.bot_socket.muted {
            let headers = json!({ "req_id": frame["headers"]["req_id"] });
            let _ = connection
                .send(Some(json!({ "headers": headers, "errcode": code, "errmsg": message })));
        }
    }

    fn handle_frame(&mut self, connection: &FrameSender, frame: &Value) -> CallResult<()> {
        let (command, id, body) =
            (frame.text("cmd")?, frame["headers"].text("req_id")?, &frame["body"]);
        let socket = &self.channels.bot_socket;
        let is_subscriber = socket
            .subscriber
            .as_ref()
            .is_some_and(|subscriber| subscriber.same_channel(connection));
        let callback = |life| match socket.callbacks.get(id) {
            None => Err(refusal(846_605, "invalid req_id")),
            Some((_, at)) if self.now - at >= life => Err(refusal(846_604, "expired req_id")),
            Some(_) if socket.answered.contains(id) => Err(refusal(846_606, "already answered")),
            Some((chat, _)) => Ok(chat.clone()),
        };
        let (chat, kinds): (_, &[_]) = match command {
            "aibot_subscribe" => return self.subscribe(connection, body, is_subscriber),
            _ if !is_subscriber => return Err(refusal(846_609, "not subscribed")),
            "ping" => return Ok(()),
            "aibot_respond_msg" => {
                let chat = callback(self.variations.bot_req_id_life)?;
                if let Some(stream) = body["stream"]["id"].as_str() {
                    let streams = &mut self.channels.bot_socket.streams;
                    let began = *streams.entry(stream.into()).or_insert(self.now);
                    if self.now - began >= STREAM_LIFE {
                        return Err(refusal(846_608, "stream expired"));
                    }
                }
                (chat, &["stream", "markdown", "template_card"])
            }
            "aibot_respond_welcome_msg" => {
                let chat = callback(5 * SECOND)?;
                self.history.delivered.extend(chat.read_reply(body, &["text", "template_card"])?);
                return Ok(());
            }
            "aibot_send_msg" => (socket.addressee(body)?, &["markdown", "template_card"]),
            _ => return Err(misuse(40058, format!("unknown cmd `{command}`"))),
        };
        let Some(message) = chat.read_reply(body, kinds)? else { return Ok(()) };
        let sent = self.channels.bot_socket.chats.entry(chat).or_default();
        if sent.admit(self.now, 30, 1000).is_err() {
            self.history.quota_trips += 1;
            return Err(refusal(846_607, "too many messages in this chat"));
        }
        if command == "aibot_respond_msg" {
            self.channels.bot_socket.answered.insert(id.into());
        }
        self.history.delivered.push(message);
        Ok(())
    }

    fn subscribe(
        &mut self,
        connection: &FrameSender,
        body: &Value,
        is_subscriber: bool,
    ) -> CallResult<()> {
        if body.text("bot_id")? != self.credentials.bot_id
            || body.text("secret")? != self.credentials.bot_secret
        {
            return Err(refusal(853_000, "invalid bot_id or secret"));
        }
        if !is_subscriber {
            self.evict_subscriber();
        }
        self.channels.bot_socket.subscriber = Some(connection.clone());
        self.channels.bot_socket.subscriptions += 1;
        Ok(())
    }

    fn evict_subscriber(&mut self) {
        let Some(connection) = self.channels.bot_socket.subscriber.take() else { return };
        let body = json!({
            "msgid": self.new_id("bot-"),
            "aibotid": self.credentials.bot_id,
            "msgtype": "event",
            "event": { "eventtype": "disconnected_event" },
        });
        let notice = json!({
            "cmd": "aibot_event_callback",
            "headers": { "req_id": self.new_id("req-") },
            "body": body,
        });
        let _ = connection.send(Some(notice));
        let _ = connection.send(None);
    }
}

impl BotSocket {
    fn addressee(&self, body: &Value) -> CallResult<Chat> {
        let id = body.text("chatid")?;
        let (single, group) = (Chat::Single(id.to_ascii_lowercase()), Chat::Group(id.into()));
        let candidates = match body.number("chat_type")? {
            Some(1) => vec![single],
            Some(2) => vec![group],
            None => vec![group, single],
            Some(_) => return Err(bad_parameter("chat_type")),
        };
        let known = candidates.into_iter().find(|chat| self.chats.contains_key(chat));
        known.ok_or_else(|| refusal(846_607, "nobody has written to the bot in this chat"))
    }
}
