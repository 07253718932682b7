//! Reads the messages in a bridge's request body.

use serde::Deserialize;
use serde_json::Value;

use super::pointers::{first_text, matches_all, matches_any};
use crate::channel::archive::record::{self as archived, DropReason, Entry, moment};
use crate::config::bridge::{Inbound, Preset};
use crate::model::ids::{MAX_ID_BYTES, fingerprint};
use crate::model::json::{self, scalar_text};
use crate::model::message::{Extras, Kind, Media, Message};
use crate::model::time::{Millis, SECOND};

const MAX_RECORDS: usize = 1000;
/// Without an id, the same words from the same person within one such span are one message.
const SAME_MESSAGE_SPAN: Millis = 10 * SECOND;

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadBody(String);

pub enum Record {
    /// Its channel and times are left for intake to fill in.
    Said { message: Message, at: Option<Millis> },
    /// A gateway reports whether a send was delivered. The id is ours or the gateway's.
    Report { id: String, delivered: bool },
    /// The record passes the mapping's filters, but has no sender, or neither text nor image.
    Unread(Value),
    /// The sender took back the message with one of these ids.
    Recalled { ids: Vec<String> },
    /// It is only counted, under this reason.
    Dropped(&'static str),
}

fn parse<T: serde::de::DeserializeOwned>(body: &[u8]) -> Result<T, BadBody> {
    // The parser's error is not passed on, because it may quote the message.
    json::parse(body).map_err(|error| {
        BadBody(format!(
            "the body is not the expected JSON object (line {}, column {})",
            error.line(),
            error.column()
        ))
    })
}

/// Reads a body in our own format. Returns the message, and when it was said.
pub fn read(body: &[u8]) -> Result<(Message, Option<Millis>), BadBody> {
    #[derive(Deserialize)]
    struct Body {
        id: Option<Value>,
        chat_id: Option<Value>,
        sender: Option<Value>,
        text: Option<Value>,
        image_url: Option<String>,
        time: Option<Value>,
    }
    // serde would also take the fields as a list.
    if body.trim_ascii_start().starts_with(b"[") {
        return Err(BadBody("send one message as a JSON object".into()));
    }
    let body: Body = parse(body)?;
    let id = |name: &str, value: Option<Value>| match value {
        Some(Value::String(id)) if (1..=MAX_ID_BYTES).contains(&id.len()) => Ok(id),
        Some(Value::Number(id)) if !id.is_f64() => Ok(id.to_string()),
        _ => Err(BadBody(format!("`{name}` must be a string of 1 to {MAX_ID_BYTES} bytes"))),
    };
    let text = match body.text {
        Some(Value::String(text)) => text,
        None if body.image_url.is_some() => String::new(),
        _ => return Err(BadBody("`text` must be a string".into())),
    };
    let at = body.time.map(|time| {
        scalar_text(&time)
            .and_then(|time| moment(&time))
            .ok_or(BadBody("`time` must be Unix seconds".into()))
    });
    let chat =
        body.chat_id.filter(|chat| chat != "").map(|chat| id("chat_id", Some(chat))).transpose()?;
    let message = Message {
        id: id("id", body.id)?,
        chat: chat.as_deref().map(Into::into),
        sender: id("sender", body.sender)?.into(),
        kind: if body.image_url.is_some() { Kind::Image } else { Kind::Text },
        text,
        extras: body
            .image_url
            .map(|url| Box::new(Extras { media: Some(Media::Url(url)), ..Extras::default() })),
        ..Message::default()
    };
    Ok((message, at.transpose()?))
}

/// Reads a body in a gateway's format.
pub fn read_mapped(body: &[u8], mapping: &Inbound, now: Millis) -> Result<Vec<Record>, BadBody> {
    let mut root: Value = parse(body)?;
    let at = mapping.records.0.iter().find(|pointer| root.pointer(pointer).is_some());
    let mut records =
        at.and_then(|pointer| root.pointer_mut(pointer).map(Value::take)).unwrap_or(root);
    // Some gateways send the records as JSON inside a string.
    if let Value::String(inner) = &records {
        records = json::parse(inner.as_bytes()).unwrap_or_default();
    }
    let records = records.as_array().map_or(std::slice::from_ref(&records), Vec::as_slice);
    if records.len() > MAX_RECORDS {
        return Err(BadBody(format!("send at most {MAX_RECORDS} records in one request")));
    }
    if mapping.preset == Some(Preset::Archive) {
        return records.iter().map(read_archived).collect();
    }
    // An overlong id refuses the request. Ignoring it could make a group's message look one to one.
    let ids = [
        &mapping.id,
        &mapping.official_sender,
        &mapping.vendor_sender,
        &mapping.sender_name,
        &mapping.official_chat,
        &mapping.vendor_chat,
        &mapping.chat_name,
    ];
    let is_too_long = |record| {
        ids.iter().filter_map(|at| first_text(record, at)).any(|id| id.len() > MAX_ID_BYTES)
    };
    if records.iter().any(is_too_long) {
        return Err(id_too_long());
    }
    Ok(records.iter().map(|record| read_record(record, mapping, now)).collect())
}

fn id_too_long() -> BadBody {
    BadBody(format!("an id or a name has at most {MAX_ID_BYTES} bytes"))
}

fn read_archived(record: &Value) -> Result<Record, BadBody> {
    Ok(match archived::read(record) {
        Ok(Entry::Said { mut message, at }) => {
            // Fetching by `sdkfileid` needs Tencent's library, so the bridge may give a URL instead.
            if let Some(url) = record["image_url"].as_str().filter(|_| message.kind == Kind::Image)
            {
                message.extras.get_or_insert_default().media = Some(Media::Url(url.into()));
            }
            Record::Said { message, at }
        }
        Ok(Entry::Recalled { ids }) => Record::Recalled { ids },
        Err(DropReason::IdTooLong) => return Err(id_too_long()),
        Err(DropReason::Unreadable) => Record::Unread(record.clone()),
        Err(reason) => Record::Dropped(reason.into()),
    })
}

fn read_record(record: &Value, mapping: &Inbound, now: Millis) -> Record {
    if let Some(result) = mapping.result.as_ref().filter(|result| matches_all(record, &result.when))
    {
        return match first_text(record, &result.id) {
            Some(id) => Record::Report { id, delivered: matches_all(record, &result.success) },
            None => Record::Dropped("report_without_id"),
        };
    }
    if !matches_all(record, &mapping.only) {
        return Record::Dropped("only_filter");
    }
    if matches_any(record, &mapping.skip) {
        return Record::Dropped("skip_filter");
    }
    read_message(record, mapping, now).unwrap_or_else(|| Record::Unread(record.clone()))
}

/// A sender or a chat.
struct Identity {
    id: String,
    is_unverified: bool,
}

fn read_message(record: &Value, mapping: &Inbound, now: Millis) -> Option<Record> {
    let text = |pointers| first_text(record, pointers);
    let id = |pointers| text(pointers).filter(|id| id != "0");
    // Prefers WeCom's own id. The gateway's id or a name is used otherwise, and is unverified.
    let identify = |official, vendor, name| {
        let vendor = id(vendor);
        let mapped = vendor.as_ref().and_then(|vendor| mapping.official_ids.get(vendor).cloned());
        match id(official).or(mapped) {
            Some(id) => Some(Identity { id, is_unverified: false }),
            None => Some(Identity { id: vendor.or(id(name))?, is_unverified: true }),
        }
    };
    let Identity { id: sender, is_unverified: unverified_sender } =
        identify(&mapping.official_sender, &mapping.vendor_sender, &mapping.sender_name)?;
    let chat = if matches_all(record, &mapping.group_when) {
        identify(&mapping.official_chat, &mapping.vendor_chat, &mapping.chat_name)
    } else {
        None
    };
    let named = [
        ("vendor_sender", &mapping.vendor_sender),
        ("vendor_chat", &mapping.vendor_chat),
        ("sender_name", &mapping.sender_name),
        ("chat_name", &mapping.chat_name),
        ("mention", &mapping.mention),
    ];
    let kept = named
        .into_iter()
        .chain(mapping.keep.iter().map(|(name, pointers)| (name.as_str(), pointers)));
    let extras = Extras {
        fields: kept
            .filter_map(|(name, pointers)| Some((name.to_owned(), text(pointers)?)))
            .collect(),
        media: text(&mapping.image_url).map(Media::Url),
        unverified_sender,
        unverified_chat: chat.as_ref().is_some_and(|chat| chat.is_unverified),
        ..Extras::default()
    };
    let said = text(&mapping.text).or(extras.media.as_ref().map(|_| String::new()))?;
    let chat = chat.map(|chat| chat.id);
    let at = text(&mapping.time).and_then(|time| moment(&time));
    let made_up_id = || {
        let when = at.unwrap_or(now / SAME_MESSAGE_SPAN).to_string();
        format!("{:x}", fingerprint(&[chat.as_deref().unwrap_or_default(), &sender, &said, &when]))
    };
    let message = Message {
        id: id(&mapping.id).unwrap_or_else(made_up_id),
        chat: chat.as_deref().map(Into::into),
        sender: sender.into(),
        kind: if extras.media.is_some() { Kind::Image } else { Kind::Text },
        text: said,
        extras: (extras != Extras::default()).then(|| Box::new(extras)),
        ..Message::default()
    };
    Some(Record::Said { message, at })
}
