//! Message bodies that several channels share. Every limit counts UTF-8 bytes.

use serde_json::Value;

use crate::sandbox::call::{CallResult, Fields, misuse};
use crate::sandbox::state::State;
use crate::sandbox::{Channel, Delivered};

/// A field that must hold between one and `most` bytes.
pub fn limited<'a>(object: &'a Value, name: &str, most: usize) -> CallResult<&'a str> {
    match object.optional_text(name)? {
        None => Err(misuse(44004, format!("`{name}` is empty"))),
        Some(text) if text.len() > most => {
            Err(misuse(45002, format!("`{name}` is over {most} bytes")))
        }
        Some(text) => Ok(text),
    }
}

pub fn unsupported<T>(kind: &str) -> CallResult<T> {
    Err(misuse(40058, format!("msgtype `{kind}` is not available here")))
}

/// The `text` and `attachments` of a welcome or a broadcast, as one message each.
pub fn text_and_attachments(
    state: &State,
    body: &Value,
    channel: Channel,
    id: &str,
) -> CallResult<Vec<Delivered>> {
    let attachments = body.list("attachments", 9)?;
    let mut parts = Vec::new();
    if attachments.is_empty() || body["text"].optional_text("content")?.is_some() {
        parts.push(Delivered::new(channel, "text", limited(&body["text"], "content", 4000)?, id));
    }
    for attachment in attachments {
        let kind = attachment.text("msgtype")?;
        let part = &attachment[kind];
        let text = match kind {
            "image" | "video" | "file" => state.media_id(part, "media_id")?.to_owned(),
            "link" => [part.text("title")?, part.text("url")?].join("\n"),
            "miniprogram" => part.text("title")?.to_owned(),
            _ => return unsupported(kind),
        };
        parts.push(Delivered::new(channel, kind, &text, id));
    }
    Ok(parts)
}
