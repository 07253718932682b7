//! The smart bot's messages and WebSocket frames (developer documentation, pages 100719 and 101463).

use serde_json::{Value, json};

use crate::model::message::{Extras, Kind, Media, Message, channels};

/// Codes for a `req_id` that can no longer be answered: it is unknown, or six minutes have passed.
pub const TOO_LATE_TO_RESPOND: [i64; 2] = [846_605, 846_608];

/// A message without its times. `ticket` is the frame's `req_id`; by URL there is a `response_url`.
/// `None` for events and stream polls.
pub fn read_message(body: &Value, req_id: Option<&str>) -> Option<Message> {
    let text = |value: &Value, pointer| {
        value.pointer(pointer)?.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
    };
    let parts = match body["msgtype"].as_str()? {
        "event" | "stream" => return None,
        "mixed" => body.pointer("/mixed/msg_item")?.as_array()?.as_slice(),
        _ => std::slice::from_ref(body),
    };
    let said: Vec<String> = parts
        .iter()
        .filter_map(|part| text(part, "/text/content").or(text(part, "/voice/content")))
        .collect();
    let media = parts.iter().find_map(|part| {
        Some(Media::Sealed { url: text(part, "/image/url")?, key: text(part, "/image/aeskey") })
    });
    // A group's message must never pass for a private one, whose answer could hold anything.
    let chat = match body["chattype"].as_str() {
        Some("single") => None,
        Some(_) => Some(text(body, "/chatid")?),
        None => text(body, "/chatid"),
    };
    Some(Message {
        channel: channels::SMARTBOT.into(),
        id: text(body, "/msgid")?,
        chat: chat.as_deref().map(Into::into),
        sender: text(body, "/from/userid")?.into(),
        kind: match (&media, said.is_empty()) {
            (Some(_), _) => Kind::Image,
            (None, false) => Kind::Text,
            (None, true) => Kind::Other,
        },
        text: said.join("\n"),
        extras: Some(Box::new(Extras {
            ticket: req_id.map(str::to_owned).or(text(body, "/response_url")),
            media,
            ..Extras::default()
        })),
        ..Message::default()
    })
}

fn frame(cmd: &str, req_id: &str, body: Value) -> Value {
    json!({"cmd": cmd, "headers": {"req_id": req_id}, "body": body})
}

pub fn subscribe(req_id: &str, bot_id: &str, secret: &str) -> Value {
    frame("aibot_subscribe", req_id, json!({"bot_id": bot_id, "secret": secret}))
}

pub fn ping(req_id: &str) -> Value {
    json!({"cmd": "ping", "headers": {"req_id": req_id}})
}

/// Answers a message under its own `req_id`, as a stream that is finished at once.
pub fn respond(req_id: &str, stream_id: &str, markdown: &str) -> Value {
    let stream = json!({"id": stream_id, "finish": true, "content": markdown});
    frame("aibot_respond_msg", req_id, json!({"msgtype": "stream", "stream": stream}))
}

pub fn send(req_id: &str, target: &str, to_group: bool, markdown: &str) -> Value {
    let chat_type = if to_group { 2 } else { 1 };
    let body = json!({"chatid": target, "chat_type": chat_type, "msgtype": "markdown", "markdown": {"content": markdown}});
    frame("aibot_send_msg", req_id, body)
}
