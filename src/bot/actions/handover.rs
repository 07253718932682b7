//! Hands a conversation to a person.

use anyhow::Result;

use crate::bot::say::Say;
use crate::bot::turn::Turn;
use crate::channel::behavior::{STAFF_CHANNEL, ServiceDesk};
use crate::config::bot::Handover;
use crate::model::message::Extras;
use crate::model::outgoing::Outgoing;
use crate::model::time::SECOND;
use crate::store::conversations::Conversation;
use crate::store::decisions::Outcome;

impl Turn<'_, '_> {
    /// Silences the bot for this person here, and tells whoever should take over.
    pub fn hand_over(&mut self) -> Result<Outcome> {
        let desk = self.behavior.service_desk();
        let defaults = Handover::default();
        let handover = match &self.config.handover {
            Some(handover) => handover,
            None if desk.is_some() => &defaults,
            None => return Ok(Outcome::NoRule),
        };
        // They are talking to their salesperson already.
        if self.message.kind.is_from_sender()
            && self.message.chat.is_none()
            && !self.is_said_to_bot()
        {
            return Ok(Outcome::NoRule);
        }
        if self.join.owner_in_doubt && self.reading.asks_for_person {
            return Ok(Outcome::Waiting);
        }
        self.trail.matched.get_or_insert("handover".into());
        self.conversation = Conversation::default();
        self.say(&handover.reply, Say::default())?;
        let told = self.notify_staff(handover)?;
        if let Some(desk) = desk {
            self.transfer(desk)?;
        } else {
            self.conversation.handed_over = true;
            self.conversation.until_ms = self.tx.now + handover.silence_s.times(SECOND);
            self.handover_unheard = told == 0;
        }
        Ok(Outcome::Answered)
    }

    /// The notice quotes the message, so it goes to the group's owner, who could read it there, or
    /// else to those whom the config names. Returns how many are told.
    fn notify_staff(&mut self, handover: &Handover) -> Result<usize> {
        let staff = match &self.join.owner {
            Some(owner) => vec![owner.to_string()],
            None => handover.notify.clone(),
        };
        for userid in &staff {
            let mut outgoing =
                Outgoing { guard: None, ..self.outgoing(STAFF_CHANNEL, userid, None) };
            self.fill(&mut outgoing, &handover.notice, &Say { is_notice: true, ..Say::default() })?;
            if !outgoing.text.trim().is_empty() {
                self.enqueue(outgoing)?;
            }
        }
        Ok(staff.len())
    }

    fn transfer(&mut self, desk: &dyn ServiceDesk) -> Result<()> {
        let message = self.message;
        let outgoing = Outgoing {
            extras: Extras { ticket: None, ..message.extras().for_answer() },
            ..self.effect(desk.transfer(self.config, message), &message.sender, None)
        };
        let id = self.enqueue(outgoing)?;
        desk.note_transfer(self.tx, message, id)
    }
}
