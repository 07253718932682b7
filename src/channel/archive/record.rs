//! From one decrypted archive record to a message. The reader and the bridge preset share it.

use serde_json::Value;
use strum::IntoStaticStr;

use crate::model::ids::MAX_ID_BYTES;
use crate::model::json::{self, scalar_text};
use crate::model::message::{Extras, Kind, Media, Message};
use crate::model::time::Millis;

/// WeCom ends the id of every message in a chat with outsiders like this.
const EXTERNAL_SUFFIX: &str = "_external";
const ROBOT_PREFIX: &str = "wb";
/// How deeply merged records may be nested. The words of deeper ones are left out.
const MAX_NESTING: usize = 8;
/// The fields of a card that a person would read, in the order that they are shown.
const CARD_FIELDS: [&str; 8] = [
    "displayname",
    "sph_name",
    "title",
    "description",
    "feed_desc",
    "address",
    "content",
    "link_url",
];

/// Why a record is not stored. It is the `reason` label of `records_dropped_total`.
#[derive(Debug, Clone, Copy, PartialEq, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum DropReason {
    /// Its id does not mark it as part of a chat with outsiders.
    NotExternal,
    OneToOne,
    /// WeCom has said that the group is not one of the customer groups that the app may see.
    NotCustomerGroup,
    Staff,
    Robot,
    /// A red packet, a consent notice, a call and the like.
    UnsupportedKind,
    /// It lacks a sender, or the content that its kind promises.
    Unreadable,
    IdTooLong,
    RepeatOrErased,
    /// It is from before the first start.
    Backlog,
    Undecryptable,
    KeyLost,
}

#[derive(Debug)]
pub enum Entry {
    /// Its channel and times are left for the caller to fill in.
    Said { message: Message, at: Option<Millis> },
    /// The sender took back the message with one of these ids.
    Recalled { ids: Vec<String> },
}

pub fn is_external(msgid: &str) -> bool {
    msgid.ends_with(EXTERNAL_SUFFIX)
}

/// Reads a Unix time in seconds or in milliseconds. No date after 1973 could be either.
pub fn moment(text: &str) -> Option<Millis> {
    let number: f64 = text.trim().parse().ok().filter(|number: &f64| number.is_finite())?;
    Some((if number < 1e11 { number * 1e3 } else { number }).clamp(0.0, 1e15) as Millis)
}

pub fn said_at(record: &Value) -> Option<Millis> {
    moment(&field(record, "msgtime")?)
}

/// `None` if it is missing or empty.
fn field(object: &Value, name: &str) -> Option<String> {
    scalar_text(&object[name]).filter(|text| !text.is_empty())
}

pub fn read(record: &Value) -> Result<Entry, DropReason> {
    let [id, sender, chat] = ["msgid", "from", "roomid"].map(|name| field(record, name));
    if [&id, &sender, &chat].into_iter().flatten().any(|id| id.len() > MAX_ID_BYTES) {
        return Err(DropReason::IdTooLong);
    }
    let id = id.filter(|id| is_external(id)).ok_or(DropReason::NotExternal)?;
    match record["action"].as_str() {
        Some("recall") => return read_recall(record),
        Some("send") if record["msgtype"] == "revoke" => return read_recall(record),
        Some("send") => {}
        _ => return Err(DropReason::UnsupportedKind),
    }
    if sender.as_ref().is_some_and(|sender| sender.starts_with(ROBOT_PREFIX)) {
        return Err(DropReason::Robot);
    }
    let Content { kind, text, image_id } = read_content(record)?;
    let message = Message {
        id,
        chat: chat.filter(|chat| chat != "0").as_deref().map(Into::into),
        sender: sender.ok_or(DropReason::Unreadable)?.into(),
        kind,
        text,
        extras: image_id
            .map(|id| Box::new(Extras { media: Some(Media::Archive(id)), ..Extras::default() })),
        ..Message::default()
    };
    Ok(Entry::Said { message, at: said_at(record) })
}

/// WeCom does not say whether `pre_msgid` keeps the suffix, so both spellings are recalled.
fn read_recall(record: &Value) -> Result<Entry, DropReason> {
    let id = field(&record["revoke"], "pre_msgid").ok_or(DropReason::Unreadable)?;
    let ids = if is_external(&id) { vec![id] } else { vec![format!("{id}{EXTERNAL_SUFFIX}"), id] };
    Ok(Entry::Recalled { ids })
}

struct Content {
    kind: Kind,
    text: String,
    image_id: Option<String>,
}

fn read_content(record: &Value) -> Result<Content, DropReason> {
    let msgtype = record["msgtype"].as_str().unwrap_or_default();
    let body = &record[msgtype];
    let content = |kind, text| Content { kind, text, image_id: None };
    let card = |card| content(Kind::Card, card_words(card, 0).join("\n"));
    Ok(match msgtype {
        "text" => content(Kind::Text, field(body, "content").ok_or(DropReason::Unreadable)?),
        "image" => {
            Content { kind: Kind::Image, text: String::new(), image_id: field(body, "sdkfileid") }
        }
        "mixed" => read_mixed(body),
        "voice" => content(Kind::Voice, String::new()),
        "video" => content(Kind::Video, String::new()),
        "file" | "qydiskfile" => content(Kind::File, String::new()),
        "emotion" | "card" => content(Kind::Other, String::new()),
        "link" | "weapp" | "location" | "chatrecord" | "sphfeed" => card(body),
        "docmsg" => card(&record["doc"]),
        "news" | "note" => card(&record["info"]),
        "solitaire" => {
            content(Kind::Card, field(&record["info"], "solitaire_content").unwrap_or_default())
        }
        _ => return Err(DropReason::UnsupportedKind),
    })
}

/// Each part's type and content. In mixed and merged records the content is JSON in a string.
fn parts(body: &Value) -> impl Iterator<Item = (&str, Value)> {
    let parts = body["item"].as_array().or(body["items"].as_array());
    parts.into_iter().flatten().map(|part| {
        let content = match part["content"].as_str() {
            Some(inner) => json::parse(inner.as_bytes()).unwrap_or_default(),
            None => part.clone(),
        };
        (part["type"].as_str().unwrap_or_default(), content)
    })
}

/// All of the text, and the first image.
fn read_mixed(body: &Value) -> Content {
    let (mut lines, mut image_id) = (Vec::new(), None);
    for (part_type, content) in parts(body) {
        match part_type {
            "text" => lines.extend(field(&content, "content").map(|line| line.trim().to_owned())),
            "image" => image_id = image_id.or(field(&content, "sdkfileid")),
            _ => {}
        }
    }
    let kind = match (&image_id, lines.is_empty()) {
        (Some(_), _) => Kind::Image,
        (None, false) => Kind::Text,
        (None, true) => Kind::Other,
    };
    Content { kind, text: lines.join("\n"), image_id }
}

fn card_words(card: &Value, depth: usize) -> Vec<String> {
    let mut words: Vec<String> = CARD_FIELDS.iter().filter_map(|name| field(card, name)).collect();
    if depth < MAX_NESTING {
        words.extend(parts(card).flat_map(|(_, content)| card_words(&content, depth + 1)));
    }
    words
}
