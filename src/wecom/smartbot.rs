//! The smart bot's messages and WebSocket frames (developer documentation, pages 100719 and 101463).

use serde_json::{Value, json};

use crate::model::message::{Extras, Kind, Media, Message, channels};

/// The error codes for a `req_id` that cannot be answered: it has expired, is unknown or was
/// already answered, or its stream is over ten minutes old. The text can still be sent as a new
/// message.
pub const CANNOT_RESPOND: [i64; 4] = [846_604, 846_605, 846_606, 846_608];

fn text(value: &Value, pointer: &str) -> Option<String> {
    value.pointer(pointer)?.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

/// The parts of a mixed message, or else the message itself as the only part.
fn parts(message: &Value) -> &[Value] {
    match message.pointer("/mixed/msg_item").and_then(Value::as_array) {
        Some(parts) => parts,
        None => std::slice::from_ref(message),
    }
}

/// What was typed, or what WeCom heard in a voice message.
fn words(message: &Value) -> String {
    let of_part = |part: &Value| text(part, "/text/content").or(text(part, "/voice/content"));
    parts(message).iter().filter_map(of_part).collect::<Vec<_>>().join("\n")
}

/// Reads a message, leaving its times unset. Its ticket for replying is the frame's `req_id`, or
/// the `response_url` of a callback. Returns `None` for events and stream polls.
pub fn read_message(body: &Value, req_id: Option<&str>) -> Option<Message> {
    let said = words(body);
    let media = parts(body).iter().find_map(|part| {
        Some(Media::Sealed { url: text(part, "/image/url")?, key: text(part, "/image/aeskey") })
    });
    let kind = match body["msgtype"].as_str()? {
        "event" | "stream" => return None,
        _ if media.is_some() => Kind::Image,
        _ if !said.is_empty() => Kind::Text,
        "voice" => Kind::Voice,
        "video" => Kind::Video,
        "file" => Kind::File,
        _ => Kind::Other,
    };
    // A group message without a `chatid` is dropped. Taken for a private one, it could get an
    // answer with private data.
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
        kind,
        text: said,
        extras: Some(Box::new(Extras {
            ticket: req_id.map(str::to_owned).or(text(body, "/response_url")),
            media,
            quote: Some(words(&body["quote"])).filter(|quote| !quote.is_empty()),
            ..Extras::default()
        })),
        ..Message::default()
    })
}

fn frame(cmd: &str, req_id: &str, body: Value) -> Value {
    json!({"cmd": cmd, "headers": {"req_id": req_id}, "body": body})
}

pub fn req_id_of(frame: &Value) -> &str {
    frame["headers"]["req_id"].as_str().unwrap_or_default()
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
