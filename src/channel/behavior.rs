//! What the bot needs to know about a channel: how its messages are answered, and by whom.
//! The bot asks through [`behavior`], and so names no channel itself.

use anyhow::Result;

use super::kf::KfBehavior;
use crate::config::Config;
use crate::config::archive::ReplyRoute as ArchiveReplies;
use crate::config::bridge::Preset;
use crate::model::ids::SendId;
use crate::model::join::Join;
use crate::model::message::channels::{APP, ARCHIVE, BROADCAST, KF, SMARTBOT};
use crate::model::message::{Message, channels};
use crate::model::parcel::{Hold, Parcel, Rich};
use crate::model::time::Millis;
use crate::store::Tx;

/// The channel by which employees get notices and prompts.
pub const STAFF_CHANNEL: &str = channels::APP;

/// Where a `reply` goes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ReplyRoute {
    /// To where the message came from.
    Back,
    /// To the group's owner, as a suggestion.
    GroupOwner,
    /// Nowhere, and that is no error.
    Nowhere,
}

/// What the receiver makes of the characters in a text.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum TextFormat {
    Plain,
    /// WeCom's own plain text, in which `<a href>` and `<@id>` work.
    Tags,
    Markdown,
}

pub trait Behavior: Sync {
    /// Whether a one-to-one message was meant for the bot, rather than for a salesperson.
    fn is_said_to_bot(&self, _config: &Config, _message: &Message) -> bool {
        true
    }

    fn reply_route(&self, _config: &Config) -> ReplyRoute {
        ReplyRoute::Back
    }

    /// The channel for private texts, where it is not the one that the message came by.
    fn private_via<'a>(&self, _config: &'a Config, _message: &Message) -> Option<&'a str> {
        None
    }

    /// Where a message can be answered only once: the channel for any further text.
    fn second_answer_via(&self, _config: &Config) -> Option<&'static str> {
        None
    }

    fn text_format(&self) -> TextFormat {
        TextFormat::Tags
    }

    /// Adapts a private text that answers a message from another channel, and says if it must wait.
    fn take_private(&self, _: &Config, _: &mut Parcel, _: &Join, _now: Millis) -> Option<Hold> {
        None
    }

    /// Whether this very private text is on its way already, as the answer to an earlier message.
    fn is_on_its_way(&self, _tx: &Tx, _parcel: &Parcel, _message: &Message) -> Result<bool> {
        Ok(false)
    }

    fn service_desk(&self) -> Option<&dyn ServiceDesk> {
        None
    }
}

/// Who a message is for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Attendant {
    Bot,
    Person,
    /// WeCom is being asked.
    NotKnownYet,
}

/// A channel on which people take conversations over from the bot, and everyone expects an answer.
pub trait ServiceDesk {
    fn attendant(&self, tx: &Tx, message: &Message, seq: i64) -> Result<Attendant>;

    /// The effect that hands the conversation to a person.
    fn transfer(&self, config: &Config, message: &Message) -> Rich;

    /// Silences the bot until that transfer has ended.
    fn note_transfer(&self, tx: &mut Tx, message: &Message, transfer: SendId) -> Result<()>;

    /// The text that says how to reach a person, unless the sender has had it lately.
    fn hint<'a>(
        &self,
        tx: &mut Tx,
        config: &'a Config,
        message: &Message,
    ) -> Result<Option<&'a str>>;

    /// Sends the hint in a while, unless something else has been sent by then.
    fn hint_later(&self, tx: &mut Tx, message: &Message) -> Result<()>;

    fn note_answered(&self, tx: &mut Tx, message: &Message) -> Result<()>;

    /// The message grew too old to answer. Returns whether its sender can still be handed over.
    fn note_unanswered(&self, tx: &mut Tx, message: &Message) -> Result<bool>;
}

pub fn behavior(config: &Config, channel: &str) -> &'static dyn Behavior {
    match channel {
        APP => &Ordinary,
        KF => &KfBehavior,
        SMARTBOT => &SmartBot,
        BROADCAST => &Broadcast,
        ARCHIVE if config.archive.is_some() => &Archive,
        name if config.bridges.contains_key(name) => &Bridge,
        _ => &Ordinary,
    }
}

struct Ordinary;

impl Behavior for Ordinary {}

struct Archive;

impl Behavior for Archive {
    fn is_said_to_bot(&self, _: &Config, _: &Message) -> bool {
        false
    }

    fn reply_route(&self, config: &Config) -> ReplyRoute {
        match config.archive.as_ref().and_then(|archive| archive.reply_via) {
            Some(ArchiveReplies::Owner) => ReplyRoute::GroupOwner,
            None => ReplyRoute::Nowhere,
        }
    }

    fn private_via<'a>(&self, config: &'a Config, _: &Message) -> Option<&'a str> {
        config.archive_private_via()
    }
}

struct Bridge;

impl Behavior for Bridge {
    /// A bridge that only listens overhears customers' chats with their salespeople.
    fn is_said_to_bot(&self, config: &Config, message: &Message) -> bool {
        let bridge = config.bridges.get(&*message.channel);
        bridge.is_some_and(|it| it.send_url.is_some() && it.preset != Some(Preset::Archive))
    }

    fn private_via<'a>(&self, config: &'a Config, message: &Message) -> Option<&'a str> {
        let bridge = config.bridges.get(&*message.channel)?;
        let can_answer_privately = message.chat.is_none() && bridge.send_url.is_some();
        if can_answer_privately { None } else { bridge.private_via.as_deref() }
    }

    fn text_format(&self) -> TextFormat {
        TextFormat::Plain
    }
}

struct SmartBot;

impl Behavior for SmartBot {
    /// Its answer to a group message would appear in the group.
    fn private_via<'a>(&self, _: &'a Config, message: &Message) -> Option<&'a str> {
        message.chat.as_ref().map(|_| APP)
    }

    /// By URL, each message brings one `response_url`, which works once.
    fn second_answer_via(&self, config: &Config) -> Option<&'static str> {
        config.smartbot.as_ref().filter(|bot| bot.bot_id.is_none()).map(|_| APP)
    }

    fn text_format(&self) -> TextFormat {
        TextFormat::Markdown
    }
}

struct Broadcast;

impl Behavior for Broadcast {
    /// It becomes a task for the customer's salesperson.
    fn take_private(
        &self,
        _: &Config,
        parcel: &mut Parcel,
        join: &Join,
        _: Millis,
    ) -> Option<Hold> {
        let salesperson = join.sales.first().map(ToString::to_string).unwrap_or_default();
        let customer = std::mem::replace(&mut parcel.target, salesperson);
        parcel.rich = Some(Rich::Broadcast { recipients: vec![customer], groups: false });
        None
    }
}
