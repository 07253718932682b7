//! The smart bot (智能机器人): its messages, and the replies of its URL mode.

use std::collections::HashMap;

use bytes::Bytes;
use serde_json::{Value, json};

use super::content::{limited, unsupported};
use crate::model::time::{HOUR, MINUTE, Millis};
use crate::sandbox::call::{Call, CallResult, Fields, bad_parameter, misuse, refusal};
use crate::sandbox::state::State;
use crate::sandbox::{Channel, Delivered, Event, Receiver, Sandbox};
use crate::wecom::crypto::{AesKey, Cipher, Stamp};

/// In a group, WeCom leaves the mention of the bot at the start of the text.
const MENTION: &str = "@小助手 ";
const CONTENT_BYTES: usize = 20_480;

#[derive(Default)]
pub struct Bot {
    /// The unused codes of `response_url`s, each with its chat and when it expires.
    responses: HashMap<String, (Chat, Millis)>,
    /// The encrypted files by their code, each with when it expires.
    files: HashMap<String, (Bytes, Millis)>,
}

/// A chat with the bot: one employee's, or a group's.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Chat {
    Single(String),
    Group(String),
}

impl Chat {
    pub fn of(message: &Value) -> Self {
        match message["chatid"].as_str() {
            Some(chat) => Self::Group(chat.into()),
            None => Self::Single(
                message["from"]["userid"].as_str().unwrap_or_default().to_ascii_lowercase(),
            ),
        }
    }

    /// Reads a reply to this chat, and refuses it unless its `msgtype` is one of `kinds`. Returns
    /// `None` for a stream that is not finished.
    pub fn read_reply(&self, body: &Value, kinds: &[&str]) -> CallResult<Option<Delivered>> {
        let kind = body.text("msgtype")?;
        let part = &body[kind];
        let mut id = "";
        let text = match kind {
            _ if !kinds.contains(&kind) => return unsupported(kind),
            "template_card" => part["main_title"].optional_text("title")?.unwrap_or_default(),
            "stream" => {
                id = part.text("id")?;
                if part["finish"] != true {
                    return Ok(None);
                }
                limited(part, "content", CONTENT_BYTES)?
            }
            _ => limited(part, "content", CONTENT_BYTES)?,
        };
        let message = Delivered::new(Channel::SmartBot, kind, text, id);
        Ok(Some(match self {
            Self::Single(userid) => message.for_person(userid),
            Self::Group(chat) => message.for_chat(chat),
        }))
    }
}

impl Sandbox {
    /// An employee writes to the bot, or mentions it in an internal group. Send the event with
    /// `deliver` in URL mode and with `bot_push` in WebSocket mode.
    pub fn bot_message(&self, chat: Option<&str>, userid: &str, text: &str) -> Event {
        let mention = if chat.is_some() { MENTION } else { "" };
        self.bot_event(chat, userid, "text", json!({ "content": format!("{mention}{text}") }))
    }

    /// An employee sends an image. Its file is encrypted with the smart bot's callback key, and can
    /// be fetched for five minutes.
    pub fn bot_image(&self, userid: &str, image: &[u8]) -> anyhow::Result<Event> {
        let sealed = AesKey::parse(&self.credentials.bot.encoding_aes_key)?.encrypt(image.to_vec());
        let url = {
            let state = &mut *self.state();
            let code = state.new_id("file-");
            state.channels.bot.files.insert(code.clone(), (sealed.into(), state.now + 5 * MINUTE));
            format!("{}/cgi-bin/aibot/file?code={code}", self.api_base())
        };
        Ok(self.bot_event(None, userid, "image", json!({ "url": url })))
    }

    /// As [`Sandbox::bot_message`], quoting an earlier text.
    pub fn bot_quoting(&self, chat: Option<&str>, userid: &str, text: &str, quote: &str) -> Event {
        let event = self.bot_message(chat, userid, text);
        let mut message: Value = serde_json::from_str(&event.plaintext).unwrap_or_default();
        message["quote"] = json!({ "msgtype": "text", "text": { "content": quote } });
        Event { plaintext: message.to_string(), ..event }
    }

    /// An employee sends a `file` or a `video`, as `kind` says. It cannot be downloaded.
    pub fn bot_attachment(&self, userid: &str, kind: &str) -> Event {
        let url = format!("{}/cgi-bin/aibot/file?code=none", self.api_base());
        self.bot_event(None, userid, kind, json!({ "url": url }))
    }

    pub fn bot_enter_chat(&self, userid: &str) -> Event {
        self.bot_event(None, userid, "event", json!({ "eventtype": "enter_chat" }))
    }

    fn bot_event(&self, chat: Option<&str>, userid: &str, kind: &str, content: Value) -> Event {
        let state = &mut *self.state();
        let mut message = json!({
            "msgid": state.new_id("bot-"),
            "aibotid": state.credentials.bot_id,
            "chattype": if chat.is_some() { "group" } else { "single" },
            "from": { "userid": userid },
            "msgtype": kind,
            kind: content,
        });
        if let Some(chat) = chat {
            message["chatid"] = chat.into();
        }
        if kind != "event" {
            let code = state.new_id("response-");
            message["response_url"] =
                format!("{}/cgi-bin/aibot/response?response_code={code}", self.api_base()).into();
            state.channels.bot.responses.insert(code, (Chat::of(&message), state.now + HOUR));
        }
        Event { receiver: Receiver::SmartBot, plaintext: message.to_string() }
    }
}

/// Records the reply that the appliance put in the body of its answer to a callback.
pub fn passive_reply(state: &mut State, cipher: &Cipher, event: &Event, answer: &[u8]) {
    let trigger: Value = serde_json::from_str(&event.plaintext).unwrap_or_default();
    let kinds = [if trigger["msgtype"] == "event" { "text" } else { "stream" }, "template_card"];
    match open(cipher, answer).and_then(|reply| Chat::of(&trigger).read_reply(&reply, &kinds)) {
        Ok(message) => state.history.delivered.extend(message),
        Err(refusal) => state.history.violation("the smart bot's passive reply", refusal.message),
    }
}

fn open(cipher: &Cipher, answer: &[u8]) -> CallResult {
    let envelope: Value = serde_json::from_slice(answer).unwrap_or_default();
    let timestamp =
        envelope.number("timestamp")?.ok_or_else(|| bad_parameter("timestamp"))?.to_string();
    let stamp = Stamp {
        signature: envelope.text("msgsignature")?,
        timestamp: &timestamp,
        nonce: envelope.text("nonce")?,
    };
    let plaintext = cipher
        .open(stamp, envelope.text("encrypt")?)
        .map_err(|error| misuse(40058, error.to_string()))?;
    Ok(serde_json::from_slice(&plaintext).unwrap_or_default())
}

pub fn respond(state: &mut State, call: &Call) -> CallResult {
    let code: String = call.param("response_code")?;
    let responses = &mut state.channels.bot.responses;
    let live = responses.get(&code).filter(|(_, expires_at)| state.now < *expires_at);
    let (chat, _) = live.ok_or_else(|| refusal(40058, "invalid, used or expired response_code"))?;
    let kinds: &[_] = if matches!(chat, Chat::Single(_)) {
        &["markdown", "template_card"]
    } else {
        &["markdown"]
    };
    state.history.delivered.extend(chat.read_reply(&call.body, kinds)?);
    responses.remove(&code);
    Ok(json!({}))
}

pub fn file(state: &mut State, call: &Call) -> CallResult<Bytes> {
    let live = state
        .channels
        .bot
        .files
        .get(&call.param::<String>("code")?)
        .filter(|(_, expires_at)| state.now < *expires_at);
    live.map(|(bytes, _)| bytes.clone()).ok_or_else(|| refusal(40007, "invalid or expired file"))
}
