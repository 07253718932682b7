//! Why a message got the answer that it did, what one would get, and the offers in those answers.

use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::masking;
use super::outbox::{SendView, is_from_gateway};
use super::shadow::tag_names;
use super::{Page, PageQuery, Rejection};
use crate::bot::{self, Rulebook};
use crate::hub::Hub;
use crate::model::ids::ChatId;
use crate::model::message::{Kind, Message, channels};
use crate::model::time::Millis;
use crate::store::decisions::{self, Outcome, Trail};
use crate::store::inbox::{self, Stored};
use crate::store::offers::{self, Claim, Redemption};
use crate::store::{Connection, listing, names, outbox_admin};

const SHOWN_CHARS: usize = 2000;
/// No real message can be longer.
const MAX_SAID_BYTES: usize = 1 << 20;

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
    let unwanted = Trail {
        outcome: if undecided { Outcome::Waiting } else { Outcome::NoRule },
        ..Trail::default()
    };
    let text = if message.kind == Kind::CallResult { "" } else { &message.text };
    let trail = decisions::trail(db, seq)?.unwrap_or(unwanted);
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
pub fn page(hub: &Hub, wanted_only: bool, query: &PageQuery) -> Result<Page<MessageView>> {
    let (sender, before) = (
        Some(query.q.trim()).filter(|id| !id.is_empty()),
        query.numeric_cursor()?.unwrap_or(i64::MAX),
    );
    hub.store.read(|db| {
        let (found, next) = listing::messages(db, sender, wanted_only, before, query.limit())?;
        let items = found.into_iter().map(|stored| view(hub, db, stored)).collect::<Result<_>>()?;
        Ok(Page { items, next_cursor: next.map(|seq| seq.to_string()) })
    })
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SayRequest {
    pub sender: String,
    pub chat_id: Option<String>,
    /// By default the first bridge, else the archive for a group, else 微信客服, else the app.
    pub channel: Option<String>,
    pub text: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct WouldSend {
    pub channel: String,
    pub to: Option<String>,
    pub chat_id: Option<String>,
    pub mentions: Vec<String>,
    pub text: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Said {
    #[serde(flatten)]
    pub trail: Trail,
    pub sends: Vec<WouldSend>,
}

/// A dry run: nothing is stored, claimed or sent.
pub fn say(hub: &Hub, book: Arc<Rulebook>, request: SayRequest) -> Result<Said> {
    anyhow::ensure!(request.text.len() <= MAX_SAID_BYTES, Rejection::invalid("text is over 1 MiB"));
    let config = book.config.clone();
    let is_in_group = request.chat_id.as_ref().is_some_and(|chat| !chat.is_empty());
    let usual = match config.bridges.keys().next() {
        Some(bridge) => bridge,
        None if config.archive.is_some() && is_in_group => channels::ARCHIVE,
        None if config.kf.is_some() => channels::KF,
        None => channels::APP,
    };
    let channel = config
        .channel_named(request.channel.as_deref().unwrap_or(usual))
        .ok_or(Rejection::not_found("channel"))?;
    let now = hub.clock.now();
    let message = Message {
        channel: channel.into(),
        chat: request.chat_id.as_deref().filter(|chat| !chat.is_empty()).map(Into::into),
        sender: request.sender.into(),
        text: request.text,
        received_ms: now,
        expires_ms: now + config.ttl(),
        ..Message::default()
    };
    let (trail, batch) = bot::rehearse(hub, book, message)?;
    let sends = batch.into_iter().map(|outgoing| {
        let (to, chat_id) = if outgoing.to_group {
            (None, Some(outgoing.target))
        } else {
            (Some(outgoing.target), None)
        };
        WouldSend {
            channel: outgoing.channel.into(),
            to,
            chat_id,
            mentions: outgoing.mentions,
            text: outgoing.text,
        }
    });
    Ok(Said { trail, sends: sends.collect() })
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct OfferView {
    pub name: String,
    pub stock: Option<u32>,
    pub claimed: u32,
    pub redeemed: u32,
    pub open: bool,
    pub starts_ms: Option<Millis>,
    pub ends_ms: Option<Millis>,
}

pub fn offers(hub: &Hub) -> Result<Vec<OfferView>> {
    let config = hub.config();
    hub.store.read(|db| {
        let view = |(name, offer): (&String, &crate::config::ruleset::Offer)| {
            let (claimed, redeemed) = offers::tally(db, name)?;
            Ok(OfferView {
                name: name.clone(),
                stock: offer.stock,
                starts_ms: offer.starts.map(|starts| starts.as_start(&config.timezone)),
                ends_ms: offer.ends.map(|ends| ends.as_end(&config.timezone)),
                claimed,
                redeemed,
                open: offer.is_open(hub.clock.wall(), &config.timezone),
            })
        };
        config.ruleset.offers.iter().map(view).collect()
    })
}

pub fn redeem(hub: &Hub, code: String) -> Result<Claim> {
    Ok(match hub.store.write(move |tx| offers::redeem(tx, &code))? {
        Redemption::Done(claim) => Ok(claim),
        Redemption::Already => {
            Err(Rejection::new(409, "already_redeemed", "this code has been redeemed"))
        }
        Redemption::Expired => Err(Rejection::new(410, "expired", "this code has expired")),
        Redemption::Unknown => Err(Rejection::not_found("code")),
        Redemption::Paused => Err(Rejection::new(
            503,
            "offers_paused",
            "offers are paused; DELETE /v1/pauses/offers lifts that",
        )),
    }?)
}
