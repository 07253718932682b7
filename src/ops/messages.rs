//! Received messages, each with the trail that explains its answer.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::outbox::{SendView, is_from_gateway};
use super::shadow::tag_names;
use super::{Page, PageQuery, Rejection, masking};
use crate::hub::Hub;
use crate::model::ids::ChatId;
use crate::model::message::Kind;
use crate::model::time::Millis;
use crate::store::decisions::{self, Outcome, Trail};
use crate::store::inbox::{self, Stored};
use crate::store::{Connection, listing, names, outbox_admin};

const SHOWN_CHARS: usize = 2000;

#[derive(Debug, Serialize, JsonSchema)]
pub struct MessageView {
    pub seq: i64,
    pub channel: String,
    pub id: String,
    pub chat_id: Option<ChatId>,
    pub chat_name: Option<String>,
    pub sender: String,
    pub sender_name: Option<String>,
    /// It came through a gateway's mapping, so `sender` and `chat_id` may be nicknames.
    pub from_gateway: bool,
    pub kind: Kind,
    /// At most its first 2,000 characters, with offer codes blanked out.
    pub text: String,
    pub received_ms: Millis,
    pub trail: TrailView,
    pub sends: Vec<SendView>,
}

/// A trail, with the present names of what it mentions.
#[derive(Debug, Serialize, JsonSchema)]
pub struct TrailView {
    #[serde(flatten)]
    pub trail: Trail,
    pub owner_name: Option<String>,
    pub tag_names: Vec<String>,
}

fn view(hub: &Hub, db: &Connection, stored: Stored) -> Result<MessageView> {
    let Stored { seq, message } = stored;
    let undecided = seq > inbox::cursor(db)?;
    // No trail is stored for a message that matched no rule.
    let default_trail = Trail {
        outcome: if undecided { Outcome::Waiting } else { Outcome::NoRule },
        ..Trail::default()
    };
    let text = if message.kind == Kind::CallResult { "" } else { &message.text };
    let trail = decisions::trail(db, seq)?.unwrap_or(default_trail);
    Ok(MessageView {
        seq,
        text: masking::shorten(text, SHOWN_CHARS).into(),
        sender_name: names::of_person(db, &message.sender, message.chat.as_deref())?,
        chat_name: names::of_group(db, message.chat.as_deref().unwrap_or_default())?,
        from_gateway: message.extras.as_deref().is_some_and(is_from_gateway),
        channel: message.channel.into(),
        id: message.id,
        chat_id: message.chat,
        sender: message.sender.into(),
        kind: message.kind,
        received_ms: message.received_ms,
        trail: TrailView {
            owner_name: names::of_staff(db, trail.owner.as_deref().unwrap_or_default())?,
            tag_names: tag_names(hub, &trail.tags),
            trail,
        },
        sends: SendView::of_all(db, outbox_admin::caused_by(db, seq)?)?,
    })
}

pub fn look_up(hub: &Hub, seq: i64) -> Result<MessageView> {
    hub.store.read(|db| view(hub, db, inbox::get(db, seq)?.ok_or(Rejection::not_found("message"))?))
}

/// Newest first; `q` is a sender's id. A page may be short, or empty, and still have a next one.
pub fn page(hub: &Hub, matched_only: bool, query: &PageQuery) -> Result<Page<MessageView>> {
    let sender = Some(query.q.trim()).filter(|id| !id.is_empty());
    let before = query.numeric_cursor()?.unwrap_or(i64::MAX);
    hub.store.read(|db| {
        let (found, next) = listing::messages(db, sender, matched_only, before, query.limit())?;
        let items = found.into_iter().map(|stored| view(hub, db, stored)).collect::<Result<_>>()?;
        Ok(Page { items, next_cursor: next.map(|seq| seq.to_string()) })
    })
}
