//! A message on its way in, whichever channel brought it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use compact_str::CompactString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr};

use super::condition::Condition;
use super::grant::Grant;
use super::ids::{ChatId, StaffId, fingerprint};
use super::join::{Place, Speaker};
use super::time::Millis;

/// Names of the channels that are always there or have one config section. Bridges and webhooks
/// go by their own names.
pub mod channels {
    pub const APP: &str = "app";
    /// Not reserved: without an `[archive]` section, a bridge may have this name.
    pub const ARCHIVE: &str = "archive";
    pub const KF: &str = "kf";
    pub const SMARTBOT: &str = "smartbot";
    pub const WELCOME: &str = "welcome";
    pub const BROADCAST: &str = "broadcast";
    /// Signed requests to the company's own systems.
    pub const CALL: &str = "call";
    /// Tags that a case puts on a customer.
    pub const TAG: &str = "tag";
    pub const RESERVED: [&str; 7] = [APP, KF, SMARTBOT, WELCOME, BROADCAST, CALL, TAG];
}

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    EnumString,
    IntoStaticStr,
    JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    #[default]
    Text,
    Image,
    Voice,
    Video,
    File,
    /// A link, mini-program, product, order, location or merged record. The text is its words.
    Card,
    /// Something else that has no words, such as a sticker.
    Other,
    /// What a servicer said to the sender in 微信客服. It is kept for the trail and never answered.
    ServicerReply,
    NewContact,
    StrangerJoined,
    KfEnter,
    /// The end of a `call`; the text is its reply.
    CallResult,
}

impl Kind {
    /// Whether the sender wrote or sent it, as opposed to an event about them.
    pub fn is_from_sender(self) -> bool {
        use Kind::{Card, File, Image, Other, Text, Video, Voice};
        matches!(self, Text | Image | Voice | Video | File | Card | Other)
    }
}

/// What a person sent, on one of WeCom's one-to-one channels.
#[derive(Debug, Clone, PartialEq)]
pub enum Body {
    Text(String),
    Image {
        media_id: String,
    },
    /// The words of a card.
    Card(String),
    /// Something without words, of this kind.
    Wordless(Kind),
}

impl Body {
    /// A card whose words are these parts, one on each line.
    pub fn card(parts: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let parts: Vec<String> = parts.into_iter().map(|part| part.as_ref().to_owned()).collect();
        match parts.is_empty() {
            true => Self::Wordless(Kind::Other),
            false => Self::Card(parts.join("\n")),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Media {
    /// A `media_id` for WeCom's `media/get`.
    Id(String),
    Url(String),
    /// An `sdkfileid`, which only the archive's library can fetch.
    Archive(String),
    /// The smart bot's files are encrypted; without a key of their own, with its callback key.
    Sealed {
        url: String,
        key: Option<String>,
    },
}

/// What to say when a `call` ends. It carries the texts, so a reload cannot mix them up.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Continuation {
    pub rule: String,
    pub dialogue: Option<String>,
    pub condition: Condition,
    #[serde(default)]
    pub grant: Option<Grant>,
    pub slots: BTreeMap<String, String>,
    pub done: Option<String>,
    pub failed: Option<String>,
    pub privately: bool,
    pub public_call: bool,
    pub unknown: Option<String>,
    pub ending: CallEnding,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallEnding {
    #[default]
    Succeeded,
    Failed,
    /// No answer came, so the receiver may have done the work.
    Unknown,
}

/// What only some channels have. Most messages have none of it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Extras {
    /// The 微信客服 account.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub account: Option<String>,
    /// What entitles us to answer: a welcome code, a `response_url` or a `req_id`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ticket: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub media: Option<Media>,
    /// The message that this one quotes, where the channel gives it apart from the text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quote: Option<String>,
    /// Values that a gateway wants back, such as its device id.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub fields: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unverified_sender: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unverified_chat: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub continuation: Option<Continuation>,
    /// The employee whom a new contact added, or the servicer who wrote a reply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub employee: Option<StaffId>,
    /// The message is from before the first start or a restore, so somebody else dealt with it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub backlog: bool,
    /// The message released a private text that was held for its sender.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub released_held: bool,
    /// The event brings a new welcome code for a contact whose rule has run already.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub second_welcome: bool,
    /// The send may leave by whichever 微信客服 account the visitor writes to.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub any_account: bool,
    /// The channel drops repeats by their text, so later sends must be able to find this one's.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub compares_text: bool,
    /// The send had better arrive twice than never.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub may_repeat: bool,
}

impl Extras {
    /// The part that an answer needs in order to reach the sender.
    pub fn for_answer(&self) -> Self {
        Self {
            account: self.account.clone(),
            ticket: self.ticket.clone(),
            fields: self.fields.clone(),
            unverified_sender: self.unverified_sender,
            unverified_chat: self.unverified_chat,
            ..Self::default()
        }
    }
}

/// Identifies one sender in one place: a group, a 微信客服 account, or `""` for one to one.
pub fn conversation_key(channel: &str, place: &str, sender: &str) -> i64 {
    fingerprint(&[channel, place, sender, ""]) as i64
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub channel: CompactString,
    /// The channel's own id, as text: WeCom's pass 2^53.
    pub id: String,
    pub chat: Option<ChatId>,
    pub sender: CompactString,
    pub kind: Kind,
    pub text: String,
    pub extras: Option<Box<Extras>>,
    pub received_ms: Millis,
    /// After this it gets no answer, and an unsent answer expires.
    pub expires_ms: Millis,
}

static NO_EXTRAS: LazyLock<Extras> = LazyLock::new(Extras::default);

impl Message {
    /// A one-to-one message, without its times.
    pub fn direct(
        channel: &str,
        id: String,
        sender: &str,
        content: Body,
        mut extras: Extras,
    ) -> Self {
        let (kind, text) = match content {
            Body::Text(text) => (Kind::Text, text),
            Body::Card(words) => (Kind::Card, words),
            Body::Image { media_id } => {
                extras.media = Some(Media::Id(media_id));
                (Kind::Image, String::new())
            }
            Body::Wordless(kind) => (kind, String::new()),
        };
        let extras = (extras != *NO_EXTRAS).then(|| Box::new(extras));
        let (channel, sender) = (channel.into(), sender.into());
        Self { channel, id, sender, kind, text, extras, ..Self::default() }
    }

    pub fn extras(&self) -> &Extras {
        self.extras.as_deref().unwrap_or(&NO_EXTRAS)
    }

    /// Identifies the message across redeliveries.
    pub fn key(&self) -> u64 {
        fingerprint(&[&self.channel, &self.id])
    }

    /// Identifies one sender in one chat. A nickname that copies an id gets another key.
    pub fn conversation(&self) -> i64 {
        let place = self.chat.as_deref().or(self.extras().account.as_deref()).unwrap_or_default();
        match self.has_official_sender() {
            true => conversation_key(&self.channel, place, &self.sender),
            false => fingerprint(&[&self.channel, place, &self.sender, "unverified"]) as i64,
        }
    }

    pub fn has_official_sender(&self) -> bool {
        !self.extras.as_ref().is_some_and(|extras| extras.unverified_sender)
    }

    pub fn speaker(&self) -> Speaker {
        let unverified_chat = self.extras.as_ref().is_some_and(|extras| extras.unverified_chat);
        let place = match (&*self.channel, &self.chat) {
            (channels::APP | channels::SMARTBOT, _) => Place::Internal,
            (_, Some(_)) if unverified_chat => Place::Unverified,
            (_, Some(chat)) => Place::Group(chat.clone()),
            (_, None) => Place::Direct,
        };
        Speaker { id: self.has_official_sender().then(|| self.sender.as_str().into()), place }
    }
}
