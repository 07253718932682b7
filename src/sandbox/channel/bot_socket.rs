//! The smart bot's WebSocket mode: JSON frames over one connection at a time.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use axum::extract::ws::{Message, WebSocket};
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::bot::Place;
use crate::model::time::{MINUTE, Millis, SECOND};
use crate::sandbox::admission::Window;
use crate::sandbox::call::{Fields, Outcome, bad_parameter, misuse, refusal};
use crate::sandbox::state::{Shared, State};
use crate::sandbox::{Address, Event, Sandbox};

/// From a stream's first frame.
const STREAM_LIFE: Millis = 10 * MINUTE;

/// A connection's queue of frames to send; `None` cuts it.
type Link = UnboundedSender<Option<Value>>;

#[derive(Default)]
pub struct BotSocket {
    subscriber: Option<Link>,
    subscriptions: u64,
    muted: bool,
    /// The pushed callbacks, by `req_id`.
    callbacks: HashMap<String, (Place, Millis)>,
    /// The `req_id`s that have had a whole answer.
    answered: HashSet<String>,
    /// When each stream began, by its id.
    streams: HashMap<String, Millis>,
    /// The places where someone has written to the bot, with what it has sent there.
    places: HashMap<Place, Window>,
}

impl Sandbox {
    pub fn bot_socket_url(&self) -> String {
        format!("ws://{}/bot", self.server.address(Address::BotSocket))
    }

    pub fn bot_is_subscribed(&self) -> bool {
        self.state().channels.bot_socket.subscriber.as_ref().is_some_and(|link| !link.is_closed())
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
        let (id, place) = (state.mint("req-"), Place::of(&body));
        let socket = &mut state.channels.bot_socket;
        let is_event = body["msgtype"] == "event";
        if !is_event {
            socket.places.entry(place.clone()).or_default();
        }
        socket.callbacks.insert(id.clone(), (place, state.now));
        let command = if is_event { "aibot_event_callback" } else { "aibot_msg_callback" };
        let frame = json!({ "cmd": command, "headers": { "req_id": id }, "body": body });
        socket.subscriber.as_ref().is_some_and(|link| link.send(Some(frame)).is_ok())
    }

    /// Acts as if another instance had subscribed.
    pub fn bot_evict(&self) {
        self.state().evict_subscriber();
    }

    /// Cuts the subscriber's connection with no warning.
    pub fn bot_drop_link(&self) {
        if let Some(link) = self.state().channels.bot_socket.subscriber.take() {
            let _ = link.send(None);
        }
    }

    /// While muted, frames take effect but none is acknowledged, pings included.
    pub fn bot_mute(&self, muted: bool) {
        self.state().channels.bot_socket.muted = muted;
    }
}

pub async fn serve(shared: Arc<Shared>, mut socket: WebSocket) {
    let (link, mut outgoing) = unbounded_channel();
    loop {
        tokio::select! {
            frame = outgoing.recv() => {
                let Some(frame): Option<Value> = frame.flatten() else { return };
                if socket.send(Message::text(frame.to_string())).await.is_err() {
                    return;
                }
            }
            message = socket.recv() => match message {
                Some(Ok(Message::Text(text))) => shared.lock().receive_frame(&link, &text),
                Some(Ok(_)) => {}
                _ => return,
            },
        }
    }
}

impl State {
    fn receive_frame(&mut self, link: &Link, text: &str) {
        let frame: Value = serde_json::from_str(text).unwrap_or_default();
        let (code, message) = match self.obey(link, &frame) {
            Ok(()) => (0, "ok".into()),
            Err(refusal) => {
                if refusal.is_misuse {
                    self.ledger.violation("the smart bot's socket", &refusal.message);
                }
                (refusal.code, refusal.message)
            }
        };
        if !self.channels.bot_socket.muted {
            let headers = json!({ "req_id": frame["headers"]["req_id"] });
            let _ =
                link.send(Some(json!({ "headers": headers, "errcode": code, "errmsg": message })));
        }
    }

    fn obey(&mut self, link: &Link, frame: &Value) -> Outcome<()> {
        let (command, id, body) =
            (frame.text("cmd")?, frame["headers"].text("req_id")?, &frame["body"]);
        let socket = &self.channels.bot_socket;
        let is_subscriber =
            socket.subscriber.as_ref().is_some_and(|subscriber| subscriber.same_channel(link));
        let callback = |life| match socket.callbacks.get(id) {
            None => Err(refusal(846_605, "invalid req_id")),
            Some((_, at)) if self.now - at >= life => Err(refusal(846_604, "expired req_id")),
            Some(_) if socket.answered.contains(id) => Err(refusal(846_606, "already answered")),
            Some((place, _)) => Ok(place.clone()),
        };
        let (place, kinds): (_, &[_]) = match command {
            "aibot_subscribe" => return self.subscribe(link, body, is_subscriber),
            _ if !is_subscriber => return Err(refusal(846_609, "not subscribed")),
            "ping" => return Ok(()),
            "aibot_respond_msg" => {
                let place = callback(self.quirks.bot_req_id_life)?;
                if let Some(stream) = body["stream"]["id"].as_str() {
                    let streams = &mut self.channels.bot_socket.streams;
                    let began = *streams.entry(stream.into()).or_insert(self.now);
                    if self.now - began >= STREAM_LIFE {
                        return Err(refusal(846_608, "stream expired"));
                    }
                }
                (place, &["stream", "markdown", "template_card"])
            }
            "aibot_respond_welcome_msg" => {
                let place = callback(5 * SECOND)?;
                self.ledger.delivered.extend(place.read_reply(body, &["text", "template_card"])?);
                return Ok(());
            }
            "aibot_send_msg" => (socket.addressee(body)?, &["markdown", "template_card"]),
            _ => return Err(misuse(40058, format!("unknown cmd `{command}`"))),
        };
        let Some(message) = place.read_reply(body, kinds)? else { return Ok(()) };
        if self
            .channels
            .bot_socket
            .places
            .entry(place)
            .or_default()
            .admit(self.now, 30, 1000)
            .is_err()
        {
            self.ledger.quota_trips += 1;
            return Err(refusal(846_607, "too many messages in this chat"));
        }
        if command == "aibot_respond_msg" {
            self.channels.bot_socket.answered.insert(id.into());
        }
        self.ledger.delivered.push(message);
        Ok(())
    }

    fn subscribe(&mut self, link: &Link, body: &Value, is_subscriber: bool) -> Outcome<()> {
        if body.text("bot_id")? != self.credentials.bot_id
            || body.text("secret")? != self.credentials.bot_secret
        {
            return Err(refusal(853_000, "invalid bot_id or secret"));
        }
        if !is_subscriber {
            self.evict_subscriber();
        }
        self.channels.bot_socket.subscriber = Some(link.clone());
        self.channels.bot_socket.subscriptions += 1;
        Ok(())
    }

    fn evict_subscriber(&mut self) {
        let Some(link) = self.channels.bot_socket.subscriber.take() else { return };
        let body = json!({
            "msgid": self.mint("bot-"),
            "aibotid": self.credentials.bot_id,
            "msgtype": "event",
            "event": { "eventtype": "disconnected_event" },
        });
        let notice = json!({
            "cmd": "aibot_event_callback",
            "headers": { "req_id": self.mint("req-") },
            "body": body,
        });
        let _ = link.send(Some(notice));
        let _ = link.send(None);
    }
}

impl BotSocket {
    fn addressee(&self, body: &Value) -> Outcome<Place> {
        let id = body.text("chatid")?;
        let (single, group) = (Place::Single(id.to_ascii_lowercase()), Place::Group(id.into()));
        let candidates = match body.number("chat_type")? {
            Some(1) => vec![single],
            Some(2) => vec![group],
            None => vec![group, single],
            Some(_) => return Err(bad_parameter("chat_type")),
        };
        let known = candidates.into_iter().find(|place| self.places.contains_key(place));
        known.ok_or_else(|| refusal(846_607, "nobody has written to the bot in this chat"))
    }
}
