//! Why a message got the answer that it did, what one would get, and the offers in those answers.

use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::sends::SendView;
use super::{Page, PageQuery, Rejection};
use crate::bot::{self, Rulebook};
use crate::hub::Hub;
use crate::model::ids::ChatId;
use crate::model::message::{Kind, Message, channels};
use crate::model::time::Millis;
use crate::store::decisions::{self, Outcome, Trail};
use crate::store::inbox::{self, Stored};
use crate::store::offers::{self, Claim, Redemption};
use crate::store::{Connection, listing, sends};

const SHOWN_CHARS: usize = 2000;
/// No real message can be longer.
const MAX_SAID_BYTES: usize = 1 << 20;

#[derive(Debug, Serialize)]
pub struct MessageView {
    pub seq: i64,
    pub channel: String,
    pub id: String,
    pub chat_id: Option<ChatId>,
    pub sender: String,
    pub kind: Kind,
    pub text: String,
    pub received_ms: Millis,
    pub trail: Trail,
    pub sends: Vec<SendView>,
}

fn view(db: &Connection, Stored { seq, message }: Stored) -> Result<MessageView> {
    let undecided = seq > inbox::cursor(db)?;
    let unwanted = Trail {
        outcome: if undecided { Outcome::Waiting } else { Outcome::NoRule },
        ..Trail::default()
    };
    let text = if message.kind == Kind::CallResult { "" } else { &message.text };
    Ok(MessageView {
        seq,
        text: offers::blank_codes(&text.chars().take(SHOWN_CHARS).collect::<String>()),
        channel: message.channel.into(),
        id: message.id,
        chat_id: message.chat,
        sender: message.sender.into(),
        kind: message.kind,
        received_ms: message.received_ms,
        trail: decisions::trail(db, seq)?.unwrap_or(unwanted),
        sends: sends::caused_by(db, seq)?.into_iter().map(SendView::from).collect(),
    })
}

pub fn look_up(hub: &Hub, seq: i64) -> Result<MessageView> {
    hub.store.read(|db| view(db, inbox::get(db, seq)?.ok_or(Rejection::not_found("message"))?))
}

/// Newest first; `q` is a sender's id. A page may be short, or empty, and still have a next one.
pub fn page(hub: &Hub, wanted_only: bool, query: &PageQuery) -> Result<Page<MessageView>> {
    let (sender, before) = (
        Some(query.q.trim()).filter(|id| !id.is_empty()),
        query.numeric_cursor()?.unwrap_or(i64::MAX),
    );
    hub.store.read(|db| {
        let (found, next) = listing::messages(db, sender, wanted_only, before, query.limit())?;
        let items = found.into_iter().map(|stored| view(db, stored)).collect::<Result<_>>()?;
        Ok(Page { items, next_cursor: next.map(|seq| seq.to_string()) })
    })
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SayRequest {
    pub sender: String,
    pub chat_id: Option<String>,
    /// By default the first bridge, else 微信客服, else the app.
    pub channel: Option<String>,
    pub text: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct WouldSend {
    pub channel: String,
    pub to: Option<String>,
    pub chat_id: Option<String>,
    pub mentions: Vec<String>,
    pub text: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Said {
    #[serde(flatten)]
    pub trail: Trail,
    pub sends: Vec<WouldSend>,
}

/// A dry run: nothing is stored, claimed or sent.
pub fn say(hub: &Hub, book: Arc<Rulebook>, request: SayRequest) -> Result<Said> {
    anyhow::ensure!(request.text.len() <= MAX_SAID_BYTES, Rejection::invalid("text is over 1 MiB"));
    let config = book.config.clone();
    let usual = config
        .bridges
        .keys()
        .next()
        .map_or(if config.kf.is_some() { channels::KF } else { channels::APP }, String::as_str);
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
    let (trail, parcels) = bot::rehearse(hub, book, message)?;
    let sends = parcels.into_iter().map(|parcel| {
        let (to, chat_id) =
            if parcel.to_group { (None, Some(parcel.target)) } else { (Some(parcel.target), None) };
        WouldSend {
            channel: parcel.channel.into(),
            to,
            chat_id,
            mentions: parcel.mentions,
            text: parcel.text,
        }
    });
    Ok(Said { trail, sends: sends.collect() })
}

#[derive(Debug, Serialize)]
pub struct OfferView {
    pub name: String,
    pub stock: Option<u32>,
    pub claimed: u32,
    pub redeemed: u32,
    pub open: bool,
}

pub fn offers(hub: &Hub) -> Result<Vec<OfferView>> {
    let config = hub.config();
    hub.store.read(|db| {
        let view = |(name, offer): (&String, &crate::config::rules::Offer)| {
            let (claimed, redeemed) = offers::tally(db, name)?;
            Ok(OfferView {
                name: name.clone(),
                stock: offer.stock,
                claimed,
                redeemed,
                open: offer.is_open(hub.clock.wall(), &config.timezone),
            })
        };
        config.offers.iter().map(view).collect()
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
