//! How the bot behaves on a bridge.

use crate::channel::behavior::{Behavior, TextFormat};
use crate::config::Config;
use crate::config::bridge::Preset;
use crate::model::message::Message;

pub struct BridgeBehavior;

impl Behavior for BridgeBehavior {
    /// On a bridge that only listens, a one-to-one message was said to a salesperson.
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
