//! A [`Turn`] is the state of one message's decision. The other files of `bot` add its methods.

use anyhow::Result;

use super::rulebook::{Reading, Rulebook};
use crate::channel::behavior::Behavior;
use crate::config::Config;
use crate::model::condition::{Condition, Facts};
use crate::model::grant::Grant;
use crate::model::join::Join;
use crate::model::message::{Kind, Message};
use crate::model::outgoing::Outgoing;
use crate::model::records::Attributes;
use crate::model::time::{Millis, SECOND};
use crate::store::Tx;
use crate::store::conversations::{self, Conversation};
use crate::store::decisions::Trail;

/// How long WeCom honours a welcome code.
const WELCOME_LIFE: Millis = 20 * SECOND;
/// A welcome stops waiting for a fetch this long before its code expires.
const WELCOME_MARGIN: Millis = 6 * SECOND;

pub struct Turn<'a, 't> {
    pub tx: &'a mut Tx<'t>,
    pub book: &'a Rulebook,
    pub config: &'a Config,
    pub behavior: &'static dyn Behavior,
    /// The message's place in the inbox. `None` in a dry run, as for `say`.
    pub seq: Option<i64>,
    pub message: &'a Message,
    pub reading: &'a Reading,
    pub join: &'a Join,
    pub attributes: Attributes,
    pub conversation: Conversation,
    pub trail: &'a mut Trail,
    pub sent: Vec<Outgoing>,
    /// Someone asked for a person, and nobody could be told.
    pub handover_unheard: bool,
}

/// The decision needs something that is not known yet. The turn is rolled back, and the message
/// is tried again shortly.
#[derive(Debug, thiserror::Error)]
#[error("the message cannot be decided yet")]
pub struct NotYet;

/// What entitles the recipient to a send. It is judged again when the send is about to leave.
#[derive(Debug, Clone, Default)]
pub struct Right {
    pub condition: Condition,
    pub grant: Option<Grant>,
}

/// When the code that came with a new contact or a visitor's arrival expires.
pub fn welcome_ends(config: &Config, message: &Message) -> Millis {
    message.expires_ms.min(message.expires_ms - config.ttl() + WELCOME_LIFE)
}

/// Until when the message may wait for a fetch.
pub fn wait_ends(config: &Config, message: &Message) -> Millis {
    match message.kind {
        Kind::NewContact => welcome_ends(config, message) - WELCOME_MARGIN,
        _ => message.expires_ms,
    }
}

impl Turn<'_, '_> {
    pub fn facts(&self) -> Facts<'_> {
        Facts {
            join: self.join,
            attributes: &self.attributes,
            levels: &self.config.ruleset.vip_levels,
        }
    }

    pub fn is_paused(&self, rule: Option<&str>) -> bool {
        self.tx.index().is_paused(&self.message.channel, &[self.message.chat.as_deref()], rule)
    }

    pub fn can_wait(&self) -> bool {
        self.tx.now < wait_ends(self.config, self.message)
    }

    /// Whether the message is one to one, and was meant for the bot.
    pub fn is_said_to_bot(&self) -> bool {
        self.message.chat.is_none() && self.behavior.is_said_to_bot(self.config, self.message)
    }

    pub fn is_cooling(&self, name: &str, length: Millis) -> Result<bool> {
        Ok(length > 0 && conversations::is_cooling(self.tx, self.message, name, length)?)
    }

    pub fn start_cooldown(&mut self, name: &str, length: Millis) -> Result<()> {
        if length > 0 {
            conversations::start_cooldown(self.tx, self.message, name, length)?;
        }
        Ok(())
    }
}
