//! What happens when nothing answers a message.

use anyhow::Result;

use super::say::Say;
use super::turn::Turn;
use crate::channel::behavior::Attendant;
use crate::model::message::Kind;
use crate::model::time::{MINUTE, Millis};
use crate::store::conversations::Phase;
use crate::store::decisions::Outcome;

/// Misses are forgotten after this long, and the request to type may be repeated.
const MEMORY: Millis = 10 * MINUTE;
/// In a group, someone who stops answering is chatting with others, and is not asked again and again.
const GROUP_REMINDERS: u32 = 2;
/// The request to type has a cooldown like a rule's, under this name.
const ASKED_TO_TYPE: &str = "messages.ask_to_type";

impl Turn<'_, '_> {
    /// No rule and no dialogue wanted the message.
    pub fn miss(&mut self) -> Result<Outcome> {
        let (message, text) = (self.message, &self.reading.text);
        let open = self.conversation.dialogue.as_ref();
        let is_in_dialogue = open.is_some_and(|open| open.phase != Phase::Processing);
        let is_addressed = match &message.chat {
            Some(_) => is_in_dialogue && matches!(message.kind, Kind::Text | Kind::Image),
            None => message.kind.is_from_sender() && self.is_said_to_bot(),
        };
        let asks_nothing =
            message.extras().released_held || text.is_greeting() || text.needs_no_answer();
        if !is_addressed || asks_nothing {
            return Ok(Outcome::NoRule);
        }
        let limit = self.config.handover.as_ref().map_or(0, |handover| handover.misses);
        if is_in_dialogue || limit > 0 {
            self.conversation.misses += 1;
        }
        if self.conversation.dialogue.is_none() && limit > 0 {
            self.conversation.until_ms = self.tx.now + MEMORY;
        }
        if limit > 0 && self.conversation.misses >= limit {
            return self.hand_over();
        }
        let has_words = message.kind == Kind::Text || !text.spaced.is_empty();
        let may_remind = message.chat.is_none() || self.conversation.misses <= GROUP_REMINDERS;
        if !has_words && message.chat.is_none() {
            self.ask_to_type()?;
        } else if is_in_dialogue {
            if may_remind && self.repeat_question()? {
                return Ok(Outcome::Answered);
            }
        } else if limit == 0 {
            self.say_how_to_reach_a_person()?;
        }
        Ok(Outcome::NoRule)
    }

    fn ask_to_type(&mut self) -> Result<()> {
        // An appliance without rules, such as one that only keeps permissions, could not use text either.
        let could_answer =
            !self.config.ruleset.rules.is_empty() || self.behavior.service_desk().is_some();
        if could_answer && !self.is_cooling(ASKED_TO_TYPE, MEMORY)? {
            self.start_cooldown(ASKED_TO_TYPE, MEMORY)?;
            self.say(&self.config.messages.ask_to_type, Say::literally())?;
        }
        Ok(())
    }

    fn say_how_to_reach_a_person(&mut self) -> Result<()> {
        let Some(desk) = self.behavior.service_desk() else { return Ok(()) };
        if let Some(hint) = desk.hint(self.tx, self.config, self.message)? {
            self.say(hint, Say::literally())?;
        }
        Ok(())
    }

    /// Whether the sender would expect to hear something.
    fn expects_answer(&self) -> bool {
        let extras = self.message.extras();
        self.message.kind.is_from_sender()
            && !extras.released_held
            && !extras.backlog
            && !self.reading.text.needs_no_answer()
    }

    /// On a service desk, nobody is met with lasting silence.
    pub fn follow_up(&mut self, outcome: Outcome) -> Result<()> {
        let Some(desk) = self.behavior.service_desk() else { return Ok(()) };
        let is_unanswered =
            matches!(outcome, Outcome::NoRule | Outcome::NoCase | Outcome::Cooldown);
        if !self.sent.is_empty() {
            desk.note_answered(self.tx, self.message)
        } else if is_unanswered && self.expects_answer() {
            desk.hint_later(self.tx, self.message)
        } else {
            Ok(())
        }
    }

    /// On a service desk, someone whose message grew too old goes to a person, or is listed.
    pub fn follow_up_too_old(&mut self, attendant: Attendant) -> Result<()> {
        let Some(desk) = self.behavior.service_desk() else { return Ok(()) };
        // An erased message has no sender.
        if !self.expects_answer() || self.message.sender.is_empty() {
            return Ok(());
        }
        self.trail.left_waiting = true;
        if !desk.note_unanswered(self.tx, self.message)? {
            return Ok(());
        }
        let wants_a_person = self.config.handover.is_some() || self.reading.asks_for_person;
        // If we cannot tell who has the session, the words may have been said to a servicer.
        if wants_a_person && attendant == Attendant::Bot {
            self.hand_over().map(drop)
        } else {
            desk.hint_later(self.tx, self.message)
        }
    }
}
