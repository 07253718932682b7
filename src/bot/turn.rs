//! One message's decision, from the join to the case that answers it.

use anyhow::Result;

use super::lines::Obstacle;
use super::reply::{Gift, Say};
use super::rulebook::{Hit, Reading, Rulebook};
use crate::config::Config;
use crate::config::rules::{Case, Offer, Rule};
use crate::metrics::Metrics;
use crate::model::condition::{Condition, Standing, Verdict};
use crate::model::join::{Join, Relation};
use crate::model::message::{Continuation, Kind, Message};
use crate::model::parcel::Parcel;
use crate::model::records::Attributes;
use crate::model::time::{Millis, SECOND};
use crate::store::conversations::{self, Conversation};
use crate::store::decisions::{self, Outcome, Trail};
use crate::store::inbox::Stored;
use crate::store::{Tx, attributes, marks, offers};

pub struct Turn<'a, 't> {
    pub tx: &'a mut Tx<'t>,
    pub book: &'a Rulebook,
    pub config: &'a Config,
    pub seq: i64,
    pub message: &'a Message,
    pub reading: &'a Reading,
    pub join: &'a Join,
    pub attributes: Attributes,
    pub conversation: Conversation,
    pub trail: &'a mut Trail,
    pub sent: Vec<Parcel>,
}

pub struct Taken {
    pub trail: Trail,
    pub sent: Vec<Parcel>,
    pub obstacle: Option<Obstacle>,
    /// When the conversation goes back to idle, if it is not idle now.
    pub open_until: Option<Millis>,
}

impl Taken {
    pub fn count(&self, metrics: &Metrics) {
        self.trail
            .relation
            .iter()
            .filter(|_| self.trail.rule.is_some())
            .for_each(|relation| metrics.count_join(relation));
        match self.trail.outcome {
            Outcome::Expired => metrics.count_error("expired_waiting"),
            Outcome::Error => metrics.count_error("template"),
            _ => {}
        }
    }
}

/// The text needs something that is not a join and has not been fetched yet.
#[derive(Debug, thiserror::Error)]
#[error("the 微信客服 entry link has not been fetched yet")]
pub struct NotYet;

pub fn take(tx: &mut Tx, book: &Rulebook, stored: &Stored, reading: &Reading) -> Result<Taken> {
    let message = &stored.message;
    let speaker = message.speaker();
    let join = tx.index().join(&speaker);
    let mut trail = Trail {
        rule: reading.hit.as_ref().map(|hit| book.config.rules[hit.rule].name.clone()),
        matched: reading.hit.as_ref().map(|hit| hit.why.clone()),
        ocr_text: reading.ocr_text.clone(),
        relation: Some(join.label().into()),
        owner: join.owner.clone(),
        tags: join.tag_ids(),
        ..Trail::default()
    };
    let played = tx.atomically(|tx| {
        let attributes =
            speaker.id.as_ref().map(|id| attributes::of(tx, id)).transpose()?.unwrap_or_default();
        let conversation = conversations::get(tx, message)?;
        let (config, seq, join, trail) = (&*book.config, stored.seq, &join, &mut trail);
        let mut turn = Turn {
            tx,
            book,
            config,
            seq,
            message,
            reading,
            join,
            attributes,
            conversation,
            trail,
            sent: Vec::new(),
        };
        let before = turn.conversation.clone();
        let outcome = turn.play()?;
        if turn.conversation != before {
            conversations::put(turn.tx, message, &turn.conversation)?;
        }
        Ok((
            outcome,
            turn.sent,
            (!turn.conversation.is_idle()).then_some(turn.conversation.until_ms),
        ))
    });
    let mut until = message.expires_ms;
    let (outcome, sent, open_until) = match played {
        Ok(played) => played,
        Err(error) if error.is::<NotYet>() => {
            until = until.min(tx.now + SECOND / 2);
            (Outcome::Waiting, Vec::new(), None)
        }
        // One bad template must not block every later message.
        Err(error) if error.is::<minijinja::Error>() => {
            tracing::warn!(rule = trail.rule, "a text cannot be rendered: {error}");
            trail.error = Some(error.to_string());
            (Outcome::Error, Vec::new(), None)
        }
        Err(error) => return Err(error),
    };
    trail.outcome = outcome;
    if outcome != Outcome::NoRule || trail.ocr_text.is_some() || open_until.is_some() {
        decisions::record(tx, stored, &trail)?;
    }
    let waits = outcome == Outcome::Waiting;
    if waits {
        marks::hurry(tx, &join)?;
    }
    Ok(Taken {
        trail,
        sent,
        open_until,
        obstacle: waits.then_some(Obstacle { speaker, join, until }),
    })
}

enum Claimed {
    Code(Gift),
    SoldOut,
    Unavailable,
}

impl<'a> Turn<'a, '_> {
    fn standing(&self) -> Standing<'_> {
        Standing { join: self.join, attributes: &self.attributes, levels: &self.config.vip_levels }
    }

    pub fn is_paused(&self, rule: Option<&str>) -> bool {
        self.tx.index().is_paused(&self.message.channel, &[self.message.chat.as_deref()], rule)
    }

    fn play(&mut self) -> Result<Outcome> {
        let (message, reading) = (self.message, self.reading);
        let is_wanted =
            reading.hit.is_some() || reading.asks_for_person || !self.conversation.is_idle();
        self.trail.vip_level = self.standing().vip_level();
        Ok(if !is_wanted && message.chat.is_some() && message.kind != Kind::CallResult {
            Outcome::NoRule
        } else if decisions::is_repeat(self.tx, message, self.seq)? {
            Outcome::Repeat
        } else if message.expires_ms <= self.tx.now {
            if message.expires_ms <= message.received_ms {
                Outcome::Stale
            } else {
                Outcome::Expired
            }
        } else if self.join.relation == Relation::Staff {
            Outcome::Staff
        } else if self.join.group_closed() {
            Outcome::GroupClosed
        } else if message.kind == Kind::CallResult {
            self.finish_call()?
        } else if self.is_paused(None) {
            Outcome::Paused
        } else if self.join.group_unknown {
            Outcome::Waiting
        } else if self.conversation.handed_over {
            Outcome::HandedOver
        } else if reading.asks_for_person {
            self.hand_over()?
        } else if let Some(outcome) = self.continue_dialogue()? {
            outcome
        } else if let Some(hit) = &reading.hit {
            self.apply_rule(hit)?
        } else {
            self.miss()?
        })
    }

    fn apply_rule(&mut self, hit: &Hit) -> Result<Outcome> {
        let rule = &self.config.rules[hit.rule];
        if self.is_paused(Some(&rule.name)) {
            return Ok(Outcome::Paused);
        }
        let cooldown = Millis::from(rule.cooldown_s) * SECOND;
        if cooldown > 0 && conversations::is_cooling(self.tx, self.message, &rule.name, cooldown)? {
            return Ok(Outcome::Cooldown);
        }
        if self.message.kind == Kind::StrangerJoined {
            match self
                .standing()
                .judge(&Condition { relation: Some(Relation::Stranger), ..Condition::default() })
                .0
            {
                Verdict::Yes => {}
                Verdict::Unsure => return Ok(Outcome::Waiting),
                Verdict::No => return Ok(Outcome::NoCase),
            }
        }
        for (at, case) in rule.cases.iter().enumerate() {
            let failed_key = match self.standing().judge(&case.condition()) {
                (Verdict::Unsure, _) => return Ok(Outcome::Waiting),
                (Verdict::No, key) => key,
                (Verdict::Yes, _) if case.offer.is_some() && self.tx.index().offers_paused() => {
                    return Ok(Outcome::Paused);
                }
                (Verdict::Yes, _) if !self.answer(rule, case)? => "offer",
                (Verdict::Yes, _) => {
                    self.trail.case = Some(at + 1);
                    self.conversation.misses = 0;
                    if cooldown > 0 {
                        conversations::start_cooldown(self.tx, self.message, &rule.name, cooldown)?;
                    }
                    return Ok(Outcome::Answered);
                }
            };
            self.trail.passed_over.push(failed_key.into());
        }
        Ok(Outcome::NoCase)
    }

    /// Returns false if the case's offer cannot be had, so that the next case applies.
    fn answer(&mut self, rule: &Rule, case: &'a Case) -> Result<bool> {
        let mut condition = case.condition();
        // A case that spends a tag must not revoke its own replies by doing so.
        if !case.remove_tags.is_empty() {
            (condition.tags, condition.vip, condition.relation) =
                (Vec::new(), None, Some(Relation::Friend).filter(|_| condition.is_privileged()));
        }
        let offer = case.offer.as_ref().and_then(|name| self.config.offers.get_key_value(name));
        let gift = match offer.map(|(name, offer)| self.claim(name, offer)).transpose()? {
            Some(Claimed::Unavailable) => return Ok(false),
            Some(Claimed::SoldOut) => {
                let text = offer.and_then(|(_, offer)| offer.sold_out.as_ref());
                text.map(|text| self.say(text, Say::default())).transpose()?;
                self.trail.sold_out = text.is_some();
                return Ok(text.is_some());
            }
            Some(Claimed::Code(gift)) => Some(gift),
            None => None,
        };
        let say = Say {
            condition: Some(&condition),
            gift: gift.as_ref(),
            markdown: case.markdown,
            ..Say::default()
        };
        if let Some(text) = &case.reply {
            self.say(text, Say { menu: &case.menu, ..say })?;
        }
        if let Some(text) = &case.private {
            self.say(text, Say { privately: true, via: case.private_via.as_deref(), ..say })?;
        }
        self.tag(case, &condition)?;
        if let Some(name) = &case.dialogue {
            self.start_dialogue(name, &rule.name, condition)?;
        } else if let Some(url) = &case.call {
            let Case { done, failed, unknown, privately, public_call, .. } = case.clone();
            self.call(
                url,
                Continuation {
                    rule: rule.name.clone(),
                    condition,
                    done,
                    failed,
                    unknown,
                    privately,
                    public_call,
                    ..Continuation::default()
                },
            )?;
        }
        if case.handover {
            self.hand_over()?;
        }
        Ok(true)
    }

    fn claim(&mut self, name: &str, offer: &Offer) -> Result<Claimed> {
        let wall = self.tx.wall;
        // A nickname could claim any number of codes.
        if !self.message.has_official_sender() || !offer.is_open(wall, &self.config.timezone) {
            return Ok(Claimed::Unavailable);
        }
        // A code lasts for `valid_for_s`, and without that until the campaign ends.
        let campaign_end = offer.ends.map(|ends| ends.as_end(&self.config.timezone));
        let expires = offer.valid_for_s.map(|length| wall + length.times(SECOND)).or(campaign_end);
        let claim =
            |tx: &mut Tx| offers::claim(tx, name, &self.message.sender, offer.stock, expires);
        let code = if self.config.dry_run { self.tx.rehearse(claim)? } else { claim(self.tx)? };
        // A rehearsal may be asked for by someone who is not to see the customer's real code.
        let shown = code.map(|code| if self.seq == 0 { "CODE".into() } else { code });
        shown.map_or(Ok(Claimed::SoldOut), |code| Gift::new(offer, code).map(Claimed::Code))
    }
}
