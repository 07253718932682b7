//! Dialogues, calls and handover. A dialogue moves only from the state that it is in, in the
//! transaction that stores its reply, so a doubled or late confirmation does nothing.
//!
//! ```text
//! idle → waiting for input → waiting for confirmation → processing → idle
//!              ↑──────────── cancelled ───┘                 any state times out to idle
//! ```

use anyhow::Result;

use super::reply::Say;
use super::turn::Turn;
use crate::config::rules::Dialogue;
use crate::model::condition::Condition;
use crate::model::message::{CallEnding, Continuation, Kind};
use crate::model::time::{MINUTE, Millis, SECOND};
use crate::store::conversations::{Conversation, OpenDialogue, Phase};
use crate::store::decisions::Outcome;

const DEFAULT_FAILED: &str = "抱歉，暂时无法处理，请稍后再试";
const DEFAULT_UNKNOWN: &str = "已提交，但还没有收到处理结果，请稍后查询，不要重复提交";
const MISS_MEMORY: Millis = 10 * MINUTE;
/// In a group, someone who stops answering is chatting with others, and is not asked again and again.
const GROUP_REMINDERS: u32 = 2;
const MAX_SLOT_CHARS: usize = 1000;

impl<'a> Turn<'a, '_> {
    pub fn start_dialogue(&mut self, name: &str, rule: &str, condition: Condition) -> Result<()> {
        let Some(dialogue) = self.config.dialogues.get(name) else { return Ok(()) };
        if self
            .conversation
            .dialogue
            .as_ref()
            .is_some_and(|open| open.phase == Phase::Processing && open.name == name)
        {
            return Ok(());
        }
        let mut open = OpenDialogue {
            name: name.into(),
            rule: rule.into(),
            condition,
            phase: Phase::WaitingForInput,
            slots: Default::default(),
        };
        // "取消订单 A1024" need not be asked for its number. One value fills one slot.
        for question in &dialogue.ask {
            let found = question
                .pattern
                .as_ref()
                .and_then(|pattern| self.book.find_slot(pattern, &self.reading.text));
            if let Some(value) =
                found.filter(|value| !open.slots.values().any(|filled| filled == value))
            {
                open.slots.insert(question.slot.clone(), value);
            }
        }
        self.proceed(dialogue, open)
    }

    /// `None` if the message is not the dialogue's, and is left to the rules.
    pub fn continue_dialogue(&mut self) -> Result<Option<Outcome>> {
        let Some(mut open) = self.conversation.dialogue.clone() else { return Ok(None) };
        let Some(dialogue) = self.config.dialogues.get(&open.name) else {
            self.conversation.dialogue = None;
            return Ok(None);
        };
        let (text, hit) = (&self.reading.text, self.reading.hit.as_ref());
        // A picture of the word 确认 confirms nothing.
        let says = |words| self.message.kind == Kind::Text && text.is_one_of(words);
        let (confirms, cancels) = (says(&dialogue.confirm_words), says(&dialogue.cancel_words));
        let question =
            dialogue.ask.iter().find(|question| !open.slots.contains_key(&question.slot));
        let answer =
            question.filter(|_| open.phase == Phase::WaitingForInput).and_then(|question| {
                let value = match &question.pattern {
                    Some(pattern) => self.book.find_slot(pattern, text)?,
                    None if confirms || hit.is_some_and(|hit| !hit.by_intent) => return None,
                    None => text.spaced.clone(),
                };
                (!value.is_empty())
                    .then(|| (question.slot.clone(), value.chars().take(MAX_SLOT_CHARS).collect()))
            });
        if !confirms && !cancels && answer.is_none() {
            return Ok(None);
        }
        self.note_dialogue(&open);
        if self.is_paused(Some(&open.rule)) {
            return Ok(Some(Outcome::Paused));
        }
        match (open.phase, answer) {
            (Phase::WaitingForConfirmation, _) if confirms => self.conclude(dialogue, open)?,
            (Phase::WaitingForConfirmation, _) if dialogue.ask.is_empty() => self.end_dialogue(),
            (Phase::WaitingForConfirmation | Phase::WaitingForInput, _)
                if cancels && !open.slots.is_empty() =>
            {
                open.slots.clear();
                self.proceed(dialogue, open)?;
            }
            // With nothing filled in there is nowhere to go back to, so it is a way out.
            (Phase::WaitingForInput, _) if cancels => self.end_dialogue(),
            (Phase::WaitingForInput, Some((slot, value))) => {
                open.slots.insert(slot, value);
                self.proceed(dialogue, open)?;
            }
            _ => return Ok(Some(Outcome::NoCase)),
        }
        Ok(Some(Outcome::Answered))
    }

    fn note_dialogue(&mut self, open: &OpenDialogue) {
        if self.trail.case.is_none() && self.trail.rule.as_ref() != Some(&open.rule) {
            (self.trail.rule, self.trail.matched) =
                (Some(open.rule.clone()), Some(format!("dialogue {}", open.name)));
        }
        self.trail.dialogue = Some(<&str>::from(open.phase).into());
        self.trail.slots = open.slots.clone();
    }

    fn enter(&mut self, open: OpenDialogue, length: Millis) {
        self.note_dialogue(&open);
        self.conversation = Conversation {
            dialogue: Some(open),
            until_ms: self.tx.now + length,
            ..Conversation::default()
        };
    }

    fn end_dialogue(&mut self) {
        self.trail.dialogue = Some("done".into());
        (self.conversation.dialogue, self.conversation.misses) = (None, 0);
    }

    /// Asks for whatever comes next.
    fn proceed(&mut self, dialogue: &'a Dialogue, mut open: OpenDialogue) -> Result<()> {
        let question =
            dialogue.ask.iter().find(|question| !open.slots.contains_key(&question.slot));
        let (phase, text) = match (question, &dialogue.confirm) {
            (Some(question), _) => (Phase::WaitingForInput, &question.prompt),
            (None, Some(confirm)) => (Phase::WaitingForConfirmation, confirm),
            (None, None) => return self.conclude(dialogue, open),
        };
        open.phase = phase;
        self.enter(open, dialogue.timeout_s.times(SECOND));
        self.say(text, Say::default())
    }

    fn conclude(&mut self, dialogue: &'a Dialogue, mut open: OpenDialogue) -> Result<()> {
        let continuation = Continuation {
            rule: open.rule.clone(),
            dialogue: Some(open.name.clone()),
            condition: open.condition.clone(),
            slots: open.slots.clone(),
            done: dialogue.done.clone(),
            failed: dialogue.failed.clone(),
            privately: dialogue.privately,
            public_call: dialogue.public_call,
            unknown: dialogue.unknown.clone(),
            ending: CallEnding::Succeeded,
        };
        open.phase = Phase::Processing;
        self.enter(open, self.config.ttl() + MINUTE);
        match &dialogue.call {
            Some(url) => self.call(url, continuation),
            None => self.report(&continuation, &serde_json::Value::Null),
        }
    }

    pub fn finish_call(&mut self) -> Result<Outcome> {
        let Some(continuation) =
            self.message.extras.as_ref().and_then(|extras| extras.continuation.as_ref())
        else {
            return Ok(Outcome::NoRule);
        };
        (self.trail.rule, self.trail.matched) =
            (Some(continuation.rule.clone()), Some("call".into()));
        self.report(continuation, &serde_json::from_str(&self.message.text).unwrap_or_default())?;
        Ok(Outcome::Answered)
    }

    fn report(&mut self, continuation: &Continuation, reply: &serde_json::Value) -> Result<()> {
        let Continuation { condition, privately, public_call, ending, failed, unknown, .. } =
            continuation;
        let is_its_own = |open: &OpenDialogue| {
            open.phase == Phase::Processing && Some(&open.name) == continuation.dialogue.as_ref()
        };
        if self.conversation.dialogue.as_ref().is_some_and(is_its_own) {
            self.end_dialogue();
        }
        self.trail.slots = continuation.slots.clone();
        let say = Say { privately: *privately, ..Say::default() };
        match (ending, &continuation.done) {
            (CallEnding::Succeeded, Some(done)) => self.say(
                done,
                Say { condition: Some(condition), call: Some((reply, *public_call)), ..say },
            ),
            (CallEnding::Succeeded, None) => Ok(()),
            (CallEnding::Unknown, _) => {
                self.say(unknown.as_deref().unwrap_or(DEFAULT_UNKNOWN), say)
            }
            (CallEnding::Failed, _) => self.say(failed.as_deref().unwrap_or(DEFAULT_FAILED), say),
        }
    }

    /// Nothing wanted the message.
    pub fn miss(&mut self) -> Result<Outcome> {
        let open =
            self.conversation.dialogue.clone().filter(|open| open.phase != Phase::Processing);
        let limit = self.config.handover.as_ref().map_or(0, |handover| handover.misses);
        let is_addressed_to_us = open.is_some() || (self.message.chat.is_none() && limit > 0);
        if !is_addressed_to_us || !matches!(self.message.kind, Kind::Text | Kind::Image) {
            return Ok(Outcome::NoRule);
        }
        self.conversation.misses += 1;
        if self.conversation.dialogue.is_none() {
            self.conversation.until_ms = self.tx.now + MISS_MEMORY;
        }
        if limit > 0 && self.conversation.misses >= limit {
            return self.hand_over();
        }
        let reminds = self.message.chat.is_none() || self.conversation.misses <= GROUP_REMINDERS;
        let Some(open) = open.filter(|open| {
            reminds && open.phase == Phase::WaitingForInput && !self.is_paused(Some(&open.rule))
        }) else {
            return Ok(Outcome::NoRule);
        };
        let questions =
            self.config.dialogues.get(&open.name).into_iter().flat_map(|dialogue| &dialogue.ask);
        self.note_dialogue(&open);
        if let Some(question) =
            { questions }.find(|question| !open.slots.contains_key(&question.slot))
        {
            self.say(&question.prompt, Say::default())?;
        }
        Ok(Outcome::Answered)
    }

    /// Silences the bot for this person here, and tells whoever should take over.
    pub fn hand_over(&mut self) -> Result<Outcome> {
        let Some(handover) = &self.config.handover else { return Ok(Outcome::NoRule) };
        if self.join.owner_in_doubt && self.reading.asks_for_person {
            return Ok(Outcome::Waiting);
        }
        self.trail.matched.get_or_insert("handover".into());
        self.conversation = Conversation {
            handed_over: true,
            until_ms: self.tx.now + handover.silence_s.times(SECOND),
            ..Conversation::default()
        };
        self.say(&handover.reply, Say::default())?;
        self.notify_staff(handover)?;
        self.transfer_kf(handover)?;
        Ok(Outcome::Answered)
    }
}
