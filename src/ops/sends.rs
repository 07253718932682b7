//! Checks and queues the messages that the company's other systems ask us to send.

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Rejection, RejectionKind};
use crate::channel::Channels;
use crate::hub::Hub;
use crate::model::ids::{MAX_ID_BYTES, SendId, StaffId, fingerprint};
use crate::model::message::channels::{APP, BROADCAST};
use crate::model::outgoing::{Content, MAX_TEXT_BYTES, Outgoing};
use crate::model::time::{DAY, Millis, SECOND};
use crate::store::outbox_admin::{self, Requested};

const MAX_RECIPIENTS: usize = 1000;
/// The limit on the content times the number of recipients, since each recipient gets a copy.
const MAX_STORED_BYTES: usize = 16 << 20;
const LONGEST_TTL: Millis = 7 * DAY;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Recipients {
    One(String),
    Many(Vec<String>),
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Card {
    pub title: String,
    pub description: String,
    pub url: String,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct SendRequest {
    pub channel: String,
    /// People. Give this or `chat_id`; a webhook needs neither.
    pub to: Option<Recipients>,
    pub chat_id: Option<Recipients>,
    pub mentions: Vec<String>,
    /// With a card or an image: what is sent instead on a channel that cannot show it.
    pub text: String,
    pub markdown: bool,
    pub card: Option<Card>,
    pub image_base64: Option<String>,
    pub menu: Vec<String>,
    /// For a broadcast: the employee who confirms it.
    pub sender: Option<String>,
    /// For 微信客服; by default the account that the visitor last wrote to.
    pub account: Option<String>,
    pub ttl_s: Option<u32>,
    pub idempotency_key: Option<String>,
}

fn require(holds: bool, message: &str) -> Result<(), Rejection> {
    if holds { Ok(()) } else { Err(Rejection::invalid(message)) }
}

impl SendRequest {
    /// The plain text, and the richer form if there is one.
    fn content(&self) -> Result<(String, Option<Content>), Rejection> {
        let (text, content) =
            match (self.markdown, &self.card, &self.image_base64, self.menu.is_empty()) {
                (false, None, None, true) => (self.text.clone(), None),
                (true, None, None, true) => (self.text.clone(), Some(Content::Markdown)),
                (false, Some(Card { title, description, url }), None, true) => {
                    let card = Content::Card {
                        title: title.clone(),
                        description: description.clone(),
                        url: url.clone(),
                    };
                    require(
                        !title.is_empty() && !url.is_empty(),
                        "a card needs a title and a url",
                    )?;
                    let text = if self.text.is_empty() {
                        format!("{title}\n{description}\n{url}")
                    } else {
                        self.text.clone()
                    };
                    (text, Some(card))
                }
                (false, None, Some(base64), true) => {
                    let image = BASE64_STANDARD.decode(base64).unwrap_or_default();
                    require(
                        image.starts_with(b"\x89PNG") || image.starts_with(b"\xff\xd8"),
                        "image_base64 must be a PNG or JPEG in Base64",
                    )?;
                    (self.text.clone(), Some(Content::Image { base64: base64.clone() }))
                }
                (false, None, None, false) => {
                    if let Some(fault) = Content::menu_fault(&self.menu) {
                        return Err(Rejection::invalid(fault));
                    }
                    let (text, menu) = Content::menu(self.text.clone(), &self.menu);
                    (text, Some(menu))
                }
                _ => {
                    return Err(Rejection::invalid(
                        "give at most one of markdown, card, image_base64 and menu",
                    ));
                }
            };
        require(!text.trim().is_empty() || self.image_base64.is_some(), "text is empty")?;
        require(text.len() <= MAX_TEXT_BYTES, "text is over 64 KiB")?;
        Ok((text, content))
    }

    /// The targets without repeats, and whether they are groups.
    fn targets(&self, channel: &str, is_webhook: bool) -> Result<(Vec<String>, bool), Rejection> {
        let (given, to_group) = match (&self.to, &self.chat_id, is_webhook) {
            (None, None, true) => return Ok((vec![channel.into()], true)),
            (_, _, true) => {
                return Err(Rejection::invalid(
                    "a webhook posts to its own group; leave out `to` and `chat_id`",
                ));
            }
            (Some(people), None, _) => (people, false),
            (None, Some(chats), _) => (chats, true),
            _ => return Err(Rejection::invalid("give either `to` or `chat_id`")),
        };
        let listed: Vec<&str> = match given {
            // WeCom's own API separates userids with `|`, so that is accepted too.
            Recipients::One(one) if channel == APP => one.split('|').collect(),
            Recipients::One(one) => vec![one],
            Recipients::Many(many) => many.iter().map(String::as_str).collect(),
        };
        let mut seen = foldhash::HashSet::default();
        let same_person =
            |id: &str| if channel == APP { StaffId::from(id).folded() } else { id.into() };
        let targets: Vec<String> = listed
            .into_iter()
            .map(str::trim)
            .filter(|id| seen.insert(same_person(id)))
            .map(str::to_owned)
            .collect();
        require(
            !targets.is_empty() && targets.iter().all(|id| (1..=MAX_ID_BYTES).contains(&id.len())),
            "a recipient's id is empty or too long",
        )?;
        Ok((targets, to_group))
    }
}

pub fn send(hub: &Hub, channels: &Channels, request: SendRequest) -> Result<SendId> {
    let config = hub.config();
    let unknown = || Rejection::invalid(format!("no channel is called {:?}", request.channel));
    let channel = config.channel_named(&request.channel).ok_or_else(unknown)?;
    let (text, content) = request.content()?;
    let (targets, to_group) = request.targets(channel, config.webhooks.contains_key(channel))?;
    let key_fits =
        request.idempotency_key.as_ref().is_none_or(|key| (1..=MAX_ID_BYTES).contains(&key.len()));
    require(key_fits, "idempotency_key must be 1 to 256 bytes")?;
    require(
        request.mentions.len() <= 100 && (to_group || request.mentions.is_empty()),
        "only a group message has mentions, at most 100",
    )?;
    let mut ids = request.mentions.iter().chain(&request.account).chain(&request.sender);
    require(ids.all(|id| id.len() <= MAX_ID_BYTES), "an id has at most 256 bytes")?;
    let ttl = request
        .ttl_s
        .map_or(config.ttl(), |ttl_s| (Millis::from(ttl_s) * SECOND).clamp(SECOND, LONGEST_TTL));
    let mut outgoing = Outgoing {
        channel: channel.into(),
        to_group,
        mentions: request.mentions.clone(),
        text,
        content,
        expires_ms: hub.clock.now() + ttl,
        ..Outgoing::default()
    };
    outgoing.extras.account.clone_from(&request.account);
    let batch: Vec<Outgoing> = if channel == BROADCAST {
        require(outgoing.content.is_none(), "a broadcast is plain text")?;
        let content = Some(Content::Broadcast { recipients: targets, groups: to_group });
        vec![Outgoing {
            target: request.sender.clone().unwrap_or_default(),
            to_group: false,
            content,
            ..outgoing
        }]
    } else {
        let size = outgoing.text.len()
            + serde_json::to_string(&(&outgoing.content, &outgoing.mentions, &request.account))?
                .len();
        require(
            targets.len() <= MAX_RECIPIENTS && targets.len() * size <= MAX_STORED_BYTES,
            "send to at most 1,000 recipients, and at most 16 MiB in all",
        )?;
        targets.into_iter().map(|target| Outgoing { target, ..outgoing.clone() }).collect()
    };
    if let Some(why) = batch.iter().find_map(|outgoing| channels.refusal(outgoing)) {
        return Err(Rejection::new(RejectionKind::Invalid, "no_route", why).into());
    }
    let has_room = (hub.store.unsent(channel) as f64) < config.messages.max_backlog.0;
    let digest = fingerprint(&[&serde_json::to_string(&request)?]) as i64;
    let requested = hub.store.write(move |tx| {
        let requested = outbox_admin::request(
            tx,
            &batch,
            request.idempotency_key.as_deref(),
            digest,
            config.dry_run,
        )?;
        // A repeated request gets its id even when the queue is full.
        ensure!(
            has_room || !matches!(requested, Requested::New(_)),
            Rejection::unavailable(
                "queue_full",
                "too many sends are waiting on this channel; try again"
            )
        );
        Ok(requested)
    })?;
    match requested {
        Requested::New(id) | Requested::Repeat(id) => Ok(id),
        Requested::Conflict => Err(Rejection::conflict(
            "key_reused",
            "this idempotency_key was used for a different request",
        )
        .into()),
    }
}
