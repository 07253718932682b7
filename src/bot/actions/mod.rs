//! Carries out a case's actions. Each kind of action has its own file.

mod call;
mod dialogue;
mod handover;
mod tags;
mod texts;

use anyhow::Result;

use super::offer::OfferCode;
use super::turn::{Right, Turn};
use crate::config::ruleset::{Action, Rule};

/// What an action is given besides its own settings.
pub struct Context<'a> {
    pub rule: &'a Rule,
    pub right: Right,
    /// The sender's code of the case's offer.
    pub code: Option<&'a OfferCode>,
}

impl Turn<'_, '_> {
    pub fn act(&mut self, action: &Action, context: Context) -> Result<()> {
        let Context { rule, right, code } = context;
        match action {
            Action::Reply(reply) => self.reply(reply, &right, code),
            Action::Private(private) => self.reply_privately(private, &right, code),
            Action::Dialogue(name) => self.start_dialogue(name, &rule.name, right),
            // A new contact's first event has done everything but the texts.
            _ if self.message.extras().second_welcome => Ok(()),
            Action::Tags(tags) => self.change_tags(tags, &right),
            Action::Call(call) => self.call_for_case(call, &rule.name, right),
            Action::Handover => self.hand_over().map(drop),
        }
    }
}
