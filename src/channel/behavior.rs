//! What the bot needs to know about a channel: how its messages are answered, and by whom.
//! The bot asks through [`behavior`](super::behavior), and so names no channel itself.

use anyhow::Result;

use crate::config::Config;
use crate::model::ids::SendId;
use crate::model::join::Join;
use crate::model::message::{Message, channels};
use crate::model::outgoing::{Effect, Hold, Outgoing};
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
    /// The reply is not sent, and that is no error.
    Nowhere,
}

/// The markup that the receiver interprets in a text.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum TextFormat {
    Plain,
    /// WeCom's own plain text, in which `<a href>` and `<@id>` work.
    Tags,
    Markdown,
}

pub trait Behavior: Sync {
    /// Whether its messages may come from groups.
    fn has_groups(&self) -> bool {
        true
    }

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
    fn take_private(&self, _: &Config, _: &mut Outgoing, _: &Join, _now: Millis) -> Option<Hold> {
        None
    }

    /// A send that already carries this very private text, as the answer to an earlier message.
    fn same_text_on_its_way(&self, _: &Tx, _: &Outgoing, _: &Message) -> Result<Option<SendId>> {
        Ok(None)
    }

    fn service_desk(&self) -> Option<&dyn ServiceDesk> {
        None
    }
}

/// Who should deal with a message.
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
    fn transfer(&self, config: &Config, message: &Message) -> Effect;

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

    /// Cancels a planned hint, and stops listing the sender as unanswered.
    fn note_answered(&self, tx: &mut Tx, message: &Message) -> Result<()>;

    /// The message grew too old to answer. Returns whether its sender can still be handed over.
    fn note_unanswered(&self, tx: &mut Tx, message: &Message) -> Result<bool>;
}
