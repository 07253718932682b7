//! Runs dialogues. A dialogue changes state in the transaction that stores its reply, so a
//! repeated or late confirmation finds nothing to confirm.
//!
//! ```text
//! idle → waiting for input → waiting for confirmation → processing → idle
//!              ↑──────────── cancelled ───┘                 any state times out to idle
//! ```

use anyhow::Result;

use crate::bot::say::Say;
use crate::bot::text::NewText;
use crate::bot::turn::{NotYet, Right, Turn};
use crate::channel::behavior::ReplyRoute;
use crate::config::ruleset::{Dialogue, Question};
use crate::model::ids::SendId;
use crate::model::message::{CallEnding, Continuation, Kind};
use crate::model::outgoing::{Hold, SendState};
use crate::model::time::{MINUTE, Millis, SECOND};
use crate::store::conversations::{Conversation, OpenDialogue, Phase};
use crate::store::decisions::Outcome;
use crate::store::outbox_admin;

const MAX_SLOT_CHARS: usize = 1000;

fn next_question<'a>(dialogue: &'a Dialogue, open: &OpenDialogue) -> Option<&'a Question> {
    dialogue.ask.iter().find(|question| !open.slots.contains_key(&question.slot))
}

impl<'a> Turn<'a, '_> {
    pub fn start_dialogue(&mut self, name: &str, rule: &str, right: Right) -> Result<()> {
        let Some(dialogue) = self.config.ruleset.dialogues.get(name) else { return Ok(()) };
        let current = self.conversation.dialogue.as_ref();
        if current.is_some_and(|open| open.phase == Phase::Processing && open.name == name) {
            return Ok(());
        }
        let mut open = OpenDialogue {
            name: name.into(),
            rule: rule.into(),
            condition: right.condition,
            grant: right.grant,
            phase: Phase::WaitingForInput,
            slots: Default::default(),
            quote: self.reading.text.quote.clone(),
            question_id: None,
        };
        // "取消订单 A1024" need not be asked for its number. One value fills one slot.
        for question in &dialogue.ask {
            let Some(pattern) = &question.pattern else { continue };
            if let Some(value) = self.book.find_slot(pattern, &self.reading.text)
                && !open.slots.values().any(|filled| *filled == value)
            {
                open.slots.insert(question.slot.clone(), value);
            }
        }
        self.proceed(dialogue, open)
    }

    /// The open dialogue and its definition. One that a reload has withdrawn is closed.
    fn dialogue_in_force(&mut self) -> Option<(&'a Dialogue, OpenDialogue)> {
        let open = self.conversation.dialogue.clone()?;
        let config = self.config;
        let conditions = config.ruleset.conditions_in_force(
            Some(&open.rule),
            self.message.chat.as_ref(),
            &open.condition,
            open.grant.as_ref(),
        );
        // A dialogue from format 1 has no grant, so its rule and slots are compared by name.
        let has_rule = config.ruleset.rules.iter().any(|rule| rule.name == open.rule);
        let has_slots = |dialogue: &&Dialogue| {
            open.slots.keys().all(|slot| dialogue.ask.iter().any(|question| question.slot == *slot))
        };
        match config.ruleset.dialogues.get(&open.name).filter(has_slots) {
            Some(dialogue) if has_rule && !conditions.is_empty() => Some((dialogue, open)),
            _ => {
                self.conversation.dialogue = None;
                None
            }
        }
    }

    /// `None` if the message does not answer an open dialogue. The rules then get it.
    pub fn continue_dialogue(&mut self) -> Result<Option<Outcome>> {
        let Some((dialogue, mut open)) = self.dialogue_in_force() else { return Ok(None) };
        let text = &self.reading.text;
        // A picture of the word 确认 confirms nothing.
        let says = |words| self.message.kind == Kind::Text && text.is_one_of(words);
        let (confirms, cancels) = (says(&dialogue.confirm_words), says(&dialogue.cancel_words));
        let answer = self.answer_to_question(dialogue, &open, confirms);
        if !confirms && !cancels && answer.is_none() {
            return Ok(None);
        }
        open.quote = text.quote.clone().or(open.quote);
        self.note_dialogue(&open);
        if self.is_paused(Some(&open.rule)) {
            return Ok(Some(Outcome::Paused));
        }
        match (open.phase, answer) {
            (Phase::WaitingForConfirmation, _) if confirms && self.was_asked(&open)? => {
                self.conclude(dialogue, open)?;
            }
            (Phase::WaitingForConfirmation, _) if confirms => {
                self.conversation.dialogue = None;
                self.trail.error = Some("the question to confirm was never shown".into());
                return Ok(Some(Outcome::NoCase));
            }
            (Phase::WaitingForConfirmation, _) if dialogue.ask.is_empty() => self.end_dialogue(),
            (Phase::WaitingForConfirmation | Phase::WaitingForInput, _)
                if cancels && !open.slots.is_empty() =>
            {
                open.slots.clear();
                self.proceed(dialogue, open)?;
            }
            // Cancelling starts the dialogue again, or ends it if no slot has been filled.
            (Phase::WaitingForInput, _) if cancels => self.end_dialogue(),
            (Phase::WaitingForInput, Some((slot, value))) => {
                open.slots.insert(slot, value);
                self.proceed(dialogue, open)?;
            }
            _ => return Ok(Some(Outcome::NoCase)),
        }
        Ok(Some(Outcome::Answered))
    }

    /// The slot that the message fills, and its value.
    fn answer_to_question(
        &self,
        dialogue: &Dialogue,
        open: &OpenDialogue,
        confirms: bool,
    ) -> Option<(String, String)> {
        let question =
            next_question(dialogue, open).filter(|_| open.phase == Phase::WaitingForInput)?;
        let names_a_rule = self.reading.hit.as_ref().is_some_and(|hit| !hit.by_intent);
        let value = match &question.pattern {
            Some(pattern) => self.book.find_slot(pattern, &self.reading.text)?,
            None if confirms || names_a_rule => return None,
            None => NewText::slot_value(&self.reading.text.raw),
        };
        let value: String = value.chars().take(MAX_SLOT_CHARS).collect();
        (!value.is_empty()).then(|| (question.slot.clone(), value))
    }

    /// Whether the dialogue's question has reached the sender. While it is on its way, the message waits.
    fn was_asked(&self, open: &OpenDialogue) -> Result<bool> {
        let Some(id) = open.question_id else { return Ok(true) };
        let Some(question) = outbox_admin::with_merged_state(self.tx, SendId(id))? else {
            return Ok(false);
        };
        match question.state {
            SendState::Sent | SendState::Unknown | SendState::DryRun => Ok(true),
            SendState::Queued | SendState::Sending => Err(NotYet.into()),
            SendState::Held if question.hold == Some(Hold::Pause) => Err(NotYet.into()),
            _ => Ok(false),
        }
    }

    /// Asks the open question again. Returns false if none is open.
    pub fn repeat_question(&mut self) -> Result<bool> {
        let Some((dialogue, open)) = self.dialogue_in_force() else { return Ok(false) };
        let question = next_question(dialogue, &open);
        let is_open = open.phase == Phase::WaitingForInput && !self.is_paused(Some(&open.rule));
        let Some(question) = question.filter(|_| is_open) else { return Ok(false) };
        self.note_dialogue(&open);
        self.say(&question.prompt, Say { is_question: true, ..Say::default() })?;
        Ok(true)
    }

    fn note_dialogue(&mut self, open: &OpenDialogue) {
        if self.trail.case.is_none() && self.trail.rule.as_ref() != Some(&open.rule) {
            self.trail.rule = Some(open.rule.clone());
            self.trail.matched = Some(format!("dialogue {}", open.name));
        }
        self.trail.dialogue = Some(<&str>::from(open.phase).into());
        self.trail.slots = open.slots.clone();
    }

    fn keep_open(&mut self, open: OpenDialogue, length: Millis) {
        let until_ms = self.tx.now + length;
        self.conversation =
            Conversation { dialogue: Some(open), until_ms, ..Conversation::default() };
    }

    pub fn end_dialogue(&mut self) {
        self.trail.dialogue = Some("done".into());
        self.conversation.dialogue = None;
        self.conversation.misses = 0;
    }

    /// Asks for whatever comes next.
    fn proceed(&mut self, dialogue: &'a Dialogue, mut open: OpenDialogue) -> Result<()> {
        let (phase, text) = match (next_question(dialogue, &open), &dialogue.confirm) {
            (Some(question), _) => (Phase::WaitingForInput, &question.prompt),
            (None, Some(confirm)) => (Phase::WaitingForConfirmation, confirm),
            (None, None) => return self.conclude(dialogue, open),
        };
        open.phase = phase;
        self.note_dialogue(&open);
        let asked = self.say(text, Say { is_question: true, ..Say::default() })?;
        // Someone who was not asked is not answering, whatever they say next.
        if self.behavior.reply_route(self.config) != ReplyRoute::Back {
            self.conversation.dialogue = None;
            return Ok(());
        }
        open.question_id = Some(asked.map_or(0, |id| id.0));
        self.keep_open(open, dialogue.timeout_s.times(SECOND));
        Ok(())
    }

    /// Every slot is filled and confirmed: makes the dialogue's call, or says its `done` text.
    fn conclude(&mut self, dialogue: &'a Dialogue, mut open: OpenDialogue) -> Result<()> {
        let continuation = Continuation {
            rule: open.rule.clone(),
            dialogue: Some(open.name.clone()),
            condition: open.condition.clone(),
            grant: open.grant.clone(),
            slots: open.slots.clone(),
            done: dialogue.done.clone(),
            failed: dialogue.failed.clone(),
            privately: dialogue.privately,
            public_call: dialogue.public_call,
            unknown: dialogue.unknown.clone(),
            ending: CallEnding::Succeeded,
        };
        let quote = open.quote.take();
        open.phase = Phase::Processing;
        self.note_dialogue(&open);
        self.keep_open(open, self.config.ttl() + MINUTE);
        match &dialogue.call {
            Some(url) => self.call(url, continuation, quote),
            None => self.tell_ending(&continuation, &serde_json::Value::Null),
        }
    }
}
