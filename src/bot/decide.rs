//! Decides one message: joins its sender, chooses how to respond, and records the trail.

use anyhow::Result;

use super::lines::Obstacle;
use super::rulebook::{Reading, Rulebook};
use super::turn::{NotYet, Turn, wait_ends};
use crate::channel::behavior;
use crate::channel::behavior::Attendant;
use crate::hub::Hub;
use crate::model::join::{Join, Relation};
use crate::model::message::{Kind, Message};
use crate::model::outgoing::Outgoing;
use crate::model::time::{Millis, SECOND};
use crate::problems::{Code, Problem};
use crate::store::decisions::{self, Outcome, Trail};
use crate::store::{Tx, attributes, conversations, inbox, marks, outbox};

/// How soon a message is tried again that waits for something other than a fetch.
const RETRY: Millis = SECOND / 2;
/// A sender with this many replies waiting for one group gets no more there until some have left.
const MAX_QUEUED_IN_GROUP: usize = 10;
/// The limit for their other sends. It is higher, because those delay nobody else.
const MAX_QUEUED_OTHERWISE: usize = 1000;

#[derive(Default)]
pub struct Decision {
    pub trail: Trail,
    pub sent: Vec<Outgoing>,
    pub obstacle: Option<Obstacle>,
    /// When the conversation goes back to idle, if it is not idle now.
    pub open_until: Option<Millis>,
    handover_unheard: bool,
}

impl Decision {
    /// Updates the metrics and the list of problems.
    pub fn report(&self, hub: &Hub) {
        let Trail { outcome, rule, relation, error, .. } = &self.trail;
        if let (Some(_), Some(relation)) = (rule, relation) {
            hub.metrics.count_join(relation);
        }
        let rule = rule.as_deref().unwrap_or("handover");
        match outcome {
            Outcome::Answered => hub.problems.clear(Code::TextFailing, rule),
            Outcome::Expired => hub.metrics.count_error("expired_waiting"),
            Outcome::Throttled => hub.metrics.count_error("throttled"),
            Outcome::Stale if self.trail.left_waiting => hub.metrics.count_error("stale"),
            Outcome::Error => {
                hub.metrics.count_error("template");
                let cause = error.as_deref().unwrap_or_default();
                let message = format!("a text cannot be rendered: {cause}");
                let remedy = "mend the text and reload; `wecom-edge say` tries it";
                hub.problems.report(Problem::new(Code::TextFailing, rule, message, remedy));
            }
            _ => {}
        }
        if self.handover_unheard {
            hub.problems.report(Problem::new(
                Code::HandoverUnheard,
                "handover.notify",
                "someone asked for a person one to one, and nobody was told",
                "list the employees to tell in handover.notify, and reload",
            ));
        }
    }
}

/// `seq` is `None` for a dry run, of which the caller keeps nothing.
pub fn decide(
    tx: &mut Tx,
    book: &Rulebook,
    seq: Option<i64>,
    message: &Message,
    reading: &Reading,
) -> Result<Decision> {
    let speaker = message.speaker();
    let join = tx.index().join(&speaker);
    let mut trail = Trail {
        rule: reading.hit.as_ref().map(|hit| book.config.ruleset.rules[hit.rule].name.clone()),
        matched: reading.hit.as_ref().map(|hit| hit.why.clone()),
        ocr_text: reading.ocr_text.clone(),
        relation: Some(join.label().into()),
        owner: join.owner.clone(),
        tags: join.tag_ids(),
        ..Trail::default()
    };
    let taken = tx.atomically(|tx| take_turn(tx, book, seq, message, reading, &join, &mut trail));
    // If the message has to wait, it is tried again by this time at the latest.
    let mut until = wait_ends(&book.config, message);
    if until <= tx.now {
        until = message.expires_ms;
    }
    let mut decision = match taken {
        Ok(decision) => decision,
        Err(error) if error.is::<NotYet>() => {
            until = until.min(tx.now + RETRY);
            trail.outcome = Outcome::Waiting;
            Decision::default()
        }
        // One bad template must not block every later message.
        Err(error) if error.is::<minijinja::Error>() => {
            tracing::warn!(rule = trail.rule, "a text cannot be rendered: {error}");
            trail.error = Some(error.to_string());
            trail.outcome = Outcome::Error;
            if let Some(desk) = behavior(&book.config, &message.channel).service_desk() {
                desk.hint_later(tx, message)?;
            }
            Decision::default()
        }
        Err(error) => return Err(error),
    };
    let is_worth_keeping = trail.outcome != Outcome::NoRule
        || trail.ocr_text.is_some()
        || decision.open_until.is_some()
        || !decision.sent.is_empty();
    match seq {
        Some(seq) if is_worth_keeping => decisions::record(tx, seq, message, &trail)?,
        // It may have been recorded as waiting.
        Some(seq) => decisions::forget(tx, seq)?,
        None => {}
    }
    if trail.outcome == Outcome::Waiting {
        marks::hurry(tx, &join)?;
        decision.obstacle = Some(Obstacle { speaker, join, until });
    }
    Ok(Decision { trail, ..decision })
}

/// Everything that this writes is rolled back if it fails.
fn take_turn(
    tx: &mut Tx,
    book: &Rulebook,
    seq: Option<i64>,
    message: &Message,
    reading: &Reading,
    join: &Join,
    trail: &mut Trail,
) -> Result<Decision> {
    let attributes = if message.has_official_sender() {
        attributes::of(tx, &message.sender)?
    } else {
        Default::default()
    };
    let before = conversations::get(tx, message)?;
    let mut turn = Turn {
        tx,
        book,
        config: &book.config,
        behavior: behavior(&book.config, &message.channel),
        seq,
        message,
        reading,
        join,
        attributes,
        conversation: before.clone(),
        trail,
        sent: Vec::new(),
        handover_unheard: false,
    };
    turn.trail.vip_level = turn.facts().vip_level();
    turn.trail.outcome = match turn.reason_to_leave_alone()? {
        Some(outcome) => outcome,
        None => turn.respond()?,
    };
    if turn.conversation != before {
        conversations::put(turn.tx, message, &turn.conversation)?;
    }
    Ok(Decision {
        open_until: (!turn.conversation.is_idle()).then_some(turn.conversation.until_ms),
        sent: turn.sent,
        handover_unheard: turn.handover_unheard,
        ..Decision::default()
    })
}

impl Turn<'_, '_> {
    /// Why the bot does not respond to the message. `None` if it does.
    fn reason_to_leave_alone(&mut self) -> Result<Option<Outcome>> {
        let (message, reading) = (self.message, self.reading);
        let is_wanted = reading.hit.is_some()
            || reading.asks_for_person
            || !self.conversation.is_idle()
            || message.kind == Kind::CallResult;
        let attendant = self.attendant()?;
        Ok(Some(if message.kind == Kind::ServicerReply {
            self.trail.servicer = message.extras().employee.clone();
            Outcome::Staff
        } else if !is_wanted && message.chat.is_some() {
            Outcome::NoRule
        } else if self.seq.map_or(Ok(false), |seq| decisions::is_repeat(self.tx, message, seq))? {
            Outcome::Repeat
        } else if inbox::is_recalled(self.tx, message)? {
            Outcome::Recalled
        } else if attendant == Attendant::Person {
            Outcome::HandedOver
        } else if message.expires_ms <= self.tx.now {
            self.follow_up_too_old(attendant)?;
            if message.expires_ms <= message.received_ms {
                Outcome::Stale
            } else {
                Outcome::Expired
            }
        } else if attendant == Attendant::NotKnownYet {
            return Err(NotYet.into());
        } else if self.join.relation == Relation::Staff {
            Outcome::Staff
        } else if self.join.group_closed() {
            Outcome::GroupClosed
        } else {
            return Ok(None);
        }))
    }

    fn attendant(&self) -> Result<Attendant> {
        match (self.behavior.service_desk(), self.seq) {
            // A call's result is owed to the sender, and waits in the outbox if it must.
            (Some(desk), Some(seq)) if self.message.kind != Kind::CallResult => {
                desk.attendant(self.tx, self.message, seq)
            }
            _ => Ok(Attendant::Bot),
        }
    }

    fn respond(&mut self) -> Result<Outcome> {
        let reading = self.reading;
        let outcome = if self.message.kind == Kind::CallResult {
            self.finish_call()?
        } else if self.is_paused(None) {
            Outcome::Paused
        } else if self.join.group_unknown {
            Outcome::Waiting
        } else if self.conversation.handed_over {
            Outcome::HandedOver
        } else if reading.asks_for_person {
            self.hand_over()?
        } else if self.is_throttled()? {
            Outcome::Throttled
        } else if let Some(outcome) = self.continue_dialogue()? {
            outcome
        } else if let Some(hit) = &reading.hit {
            self.apply_rule(&self.config.ruleset.rules[hit.rule])?
        } else {
            self.miss()?
        };
        self.follow_up(outcome)?;
        let could_only_reply = outcome == Outcome::Answered && self.sent.is_empty();
        Ok(if could_only_reply && self.trail.no_route { Outcome::NoRoute } else { outcome })
    }

    fn is_throttled(&self) -> Result<bool> {
        if self.reading.hit.is_none() && self.conversation.dialogue.is_none() {
            return Ok(false);
        }
        let Message { sender, chat, .. } = self.message;
        let has_reached = |to_group: bool, limit: usize| -> Result<bool> {
            Ok(outbox::count_queued_for(self.tx, sender, chat.as_ref(), to_group, limit)? >= limit)
        };
        Ok((chat.is_some() && has_reached(true, MAX_QUEUED_IN_GROUP)?)
            || has_reached(false, MAX_QUEUED_OTHERWISE)?)
    }
}
