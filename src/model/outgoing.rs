//! A send on its way out, whichever channel will carry it.

use compact_str::CompactString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::{EnumString, IntoStaticStr};

use super::condition::Condition;
use super::grant::Grant;
use super::ids::{ChatId, StaffId, TagId};
use super::join::Speaker;
use super::message::{Extras, Message, channels};
pub use super::suggestion::Suggestion;
use super::time::Millis;

/// The longest text of one send, before it is split to fit a channel.
pub const MAX_TEXT_BYTES: usize = 64 << 10;

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, EnumString, IntoStaticStr, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum SendState {
    Queued,
    Sending,
    Sent,
    /// It may have arrived, and the channel cannot drop a repeat.
    Unknown,
    Failed,
    Expired,
    /// Kept back, for the reason in [`Hold`].
    Held,
    /// It has been merged into another send, and ends with that one.
    Merged,
    Dropped,
    DryRun,
}

impl SendState {
    /// The state as the API shows it, where some internal states look alike.
    pub fn summary(self) -> Self {
        match self {
            Self::Held | Self::Merged => Self::Queued,
            Self::Dropped | Self::DryRun => Self::Expired,
            other => other,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, EnumString, IntoStaticStr, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Hold {
    Pause,
    /// Until the customer writes to 微信客服 while no servicer has their session.
    Visitor,
    /// It was unfinished in a backup, so it may have left since.
    Restore,
}

/// What a send shows, if not plain text. A channel that cannot show it sends the text instead.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    /// The send's text is markdown.
    Markdown,
    Card {
        title: String,
        description: String,
        url: String,
    },
    Image {
        base64: String,
    },
    Menu {
        head: String,
        items: Vec<String>,
    },
    /// An answer for a group's owner to post. One group's suggestions are merged into one prompt.
    Suggestion(Suggestion),
    /// A message to these customers or groups, which the send's target, an employee, must confirm.
    Broadcast {
        recipients: Vec<String>,
        groups: bool,
    },
}

/// What a send does, such as changing a tag, when it shows no message.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// A signed POST of `body` plus the send's id. When the call ends, the message `then` is added
    /// to the inbox with the call's result.
    Call {
        url: String,
        body: Value,
        then: Option<Box<Message>>,
    },
    Tag {
        sales: StaffId,
        add: Vec<TagId>,
        remove: Vec<TagId>,
    },
    /// Moves a 微信客服 conversation to this servicer, or to the queue.
    Transfer {
        servicer: Option<String>,
    },
}

impl Effect {
    /// The channel that carries out this effect, or `None` for the conversation's own channel.
    pub fn channel(&self) -> Option<&'static str> {
        match self {
            Self::Call { .. } => Some(channels::CALL),
            Self::Tag { .. } => Some(channels::TAG),
            Self::Transfer { .. } => None,
        }
    }
}

/// WeCom's limits on a menu (developer documentation, page 94677).
const MAX_CHOICES: usize = 10;
const MAX_CHOICE_BYTES: usize = 128;

impl Content {
    /// Why WeCom would refuse a menu of these choices.
    pub fn menu_fault(choices: &[String]) -> Option<&'static str> {
        let fits = |choice: &String| !choice.trim().is_empty() && choice.len() <= MAX_CHOICE_BYTES;
        if choices.len() > MAX_CHOICES {
            Some("a menu has at most 10 choices")
        } else if !choices.iter().all(fits) {
            Some("each choice of a menu has 1 to 128 bytes, which is 42 Chinese characters")
        } else {
            None
        }
    }

    /// A menu, and the plain text that stands for it.
    pub fn menu(head: String, items: &[String]) -> (String, Self) {
        let plain = items.iter().fold(head.clone(), |text, item| text + "\n· " + item);
        (plain, Self::Menu { head, items: items.to_vec() })
    }
}

/// What must still be true when an attempt at the send begins.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Guard {
    pub speaker: Speaker,
    pub condition: Condition,
    /// The action that caused the send. The current rules must still contain it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grant: Option<Grant>,
    /// For a dialogue's question: the conversation, whose dialogue must still be open.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub question_in: Option<i64>,
}

/// The message and rule behind a send.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Origin {
    pub seq: Option<i64>,
    pub rule: Option<String>,
    pub chat: Option<ChatId>,
    pub person: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Outgoing {
    pub channel: CompactString,
    /// A group's id or a person's. Sends to one target on one channel keep their order.
    pub target: String,
    pub to_group: bool,
    pub mentions: Vec<String>,
    pub text: String,
    pub content: Option<Content>,
    /// A send has either an effect or a text. Only a text can have `content`.
    pub effect: Option<Effect>,
    pub extras: Extras,
    pub guard: Option<Guard>,
    pub origin: Origin,
    pub expires_ms: Millis,
}

impl Outgoing {
    /// The target that names this send's lane. An employee's userid ignores case, so it is put in
    /// lower case to give every spelling the same lane and rate limit.
    pub fn lane_target(&self) -> String {
        let is_staff = !self.to_group && self.channel == channels::APP;
        if is_staff { self.target.to_ascii_lowercase() } else { self.target.clone() }
    }
}
