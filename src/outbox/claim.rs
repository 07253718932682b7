//! Takes a lane's next row, after checking that it may still leave.

use anyhow::Result;

use super::compose::compose;
use super::entitlement::{self, Entitlement};
use super::settle::{self, Settler};
use super::text;
use crate::channel::{Admission, Channel, Channels, Delivery};
use crate::hub::Hub;
use crate::model::ids::SendId;
use crate::model::outgoing::{Content, Hold};
use crate::model::time::{Millis, SECOND};
use crate::store::outbox::{self, Lane, OutboxRow};
use crate::store::{Tx, pauses};
use crate::wecom::breaker::Level;
use crate::wecom::errcode::{CallError, Pause};

/// How far one claim looks into a lane, and so the most mentions in one message.
const LOOK_AHEAD: usize = 100;
/// The most suggestions in one prompt.
const MAX_SUGGESTIONS: usize = 1000;
/// Rows that one transaction may end or hold, so that acknowledgements do not queue behind it.
const SET_ASIDE_ROWS: usize = 250;
const RECHECK: Millis = SECOND / 4;
/// A round ends after this many people, so that newcomers cannot starve anyone's second reply.
const LONGEST_ROUND: usize = 20;

pub enum Claim {
    Go(SendId, Box<Delivery>),
    Later(Millis),
    Empty,
}

/// In a group, people take turns. A round lists those who have had their turn.
pub type Round = Vec<String>;

enum Fitness {
    Fit,
    /// A pending change could take the recipient's right away.
    InDoubt,
    /// It has been ended or held.
    SetAside,
}

enum Search {
    /// With the people whose earlier replies were passed over, which later ones may not overtake.
    Found(Box<OutboxRow>, Vec<String>),
    /// Everyone who is waiting has had their turn.
    RoundOver,
    Nothing(Claim),
}

/// The claims of one transaction.
pub struct Claimer<'a> {
    hub: &'a Hub,
    channels: &'a Channels,
    set_aside: usize,
}

impl<'a> Claimer<'a> {
    pub fn new(hub: &'a Hub, channels: &'a Channels) -> Self {
        Self { hub, channels, set_aside: 0 }
    }

    pub fn next(&mut self, tx: &mut Tx, lane: &Lane, round: &mut Round) -> Result<Claim> {
        if pauses::awaits_review(tx, &lane.channel, &lane.target)? {
            return Ok(Claim::Later(tx.now + RECHECK));
        }
        if round.len() >= LONGEST_ROUND {
            round.clear();
        }
        loop {
            match self.search(tx, lane, round)? {
                Search::Found(send, passed_over) => {
                    if lane.to_group && send.first_try_ms.is_none() {
                        round.extend(send.outgoing.origin.person.clone());
                    }
                    return self.take(tx, lane, *send, passed_over);
                }
                Search::RoundOver => round.clear(),
                Search::Nothing(claim) => return Ok(claim),
            }
        }
    }

    fn search(&mut self, tx: &mut Tx, lane: &Lane, round: &Round) -> Result<Search> {
        let mut after = SendId(0);
        let mut passed_over: Vec<String> = Vec::new();
        let (mut has_skipped_a_turn, mut has_more) = (false, true);
        for _ in 0..LOOK_AHEAD {
            let Some(mut send) = outbox::queued(tx, lane, after, 1)?.pop() else {
                has_more = false;
                break;
            };
            if self.set_aside >= SET_ASIDE_ROWS {
                return Ok(Search::Nothing(Claim::Later(tx.now)));
            }
            let is_new = send.first_try_ms.is_none();
            let has_had_turn =
                send.outgoing.origin.person.as_ref().is_some_and(|it| round.contains(it));
            let is_behind =
                send.outgoing.mentions.iter().any(|person| passed_over.contains(person));
            has_skipped_a_turn |= is_new && has_had_turn;
            let fitness = match is_new && (has_had_turn || is_behind) {
                true => Fitness::InDoubt,
                false => self.examine(tx, &mut send)?,
            };
            match fitness {
                Fitness::SetAside => self.set_aside += 1,
                // In a group, one person's wait holds up nobody else.
                Fitness::InDoubt if lane.to_group && is_new => {
                    after = send.id;
                    passed_over.extend(send.outgoing.mentions);
                }
                Fitness::InDoubt => return Ok(Search::Nothing(Claim::Later(tx.now + RECHECK))),
                Fitness::Fit if send.due_ms > tx.now => {
                    let due = send.due_ms.min(tx.now + settle::LONGEST_BACKOFF);
                    return Ok(Search::Nothing(Claim::Later(due)));
                }
                Fitness::Fit => return Ok(Search::Found(Box::new(send), passed_over)),
            }
        }
        Ok(if has_skipped_a_turn {
            Search::RoundOver
        } else if after != SendId(0) {
            Search::Nothing(Claim::Later(tx.now + RECHECK))
        } else {
            Search::Nothing(if has_more { Claim::Later(tx.now) } else { Claim::Empty })
        })
    }

    fn examine(&self, tx: &mut Tx, send: &mut OutboxRow) -> Result<Fitness> {
        let settler = Settler { hub: self.hub, channels: self.channels };
        let outgoing = &send.outgoing;
        let chats =
            [outgoing.origin.chat.as_deref(), outgoing.to_group.then_some(&*outgoing.target)];
        let is_paused =
            tx.index().is_paused(&outgoing.channel, &chats, outgoing.origin.rule.as_deref());
        let channel = self.channels.get(&outgoing.channel);
        let repeats_dropped = channel.map_or(0, |channel| channel.drops_repeats_for(outgoing));
        // With no attempts it has just been resent by an operator, who accepts that risk.
        let could_double = send.maybe_sent
            && send.attempts > 0
            && send.first_try_ms.is_some_and(|at| tx.now - at >= repeats_dropped);
        if outgoing.expires_ms <= tx.now || could_double {
            settler.run_out_of_time(tx, send)?;
        } else if let Some(why) = self.channels.refusal(outgoing) {
            settler.refuse(tx, send, why)?;
        } else if is_paused || self.hub.config().dry_run {
            outbox::hold(tx, send.id, Hold::Pause)?;
        } else if let Some(channel) = channel {
            match channel.admit(tx, &mut send.outgoing, send.maybe_sent)? {
                Admission::Go => return self.check_entitlement(tx, send),
                Admission::Hold(hold) => outbox::hold(tx, send.id, hold)?,
                Admission::Withdraw(why) => settler.withdraw(tx, send, why)?,
            }
        }
        Ok(Fitness::SetAside)
    }

    fn check_entitlement(&self, tx: &mut Tx, send: &OutboxRow) -> Result<Fitness> {
        let config = self.hub.config();
        let is_suggestion = matches!(send.outgoing.content, Some(Content::Suggestion(_)));
        let may_be_merged =
            send.first_try_ms.is_some() && (send.outgoing.to_group || is_suggestion);
        let merged = if may_be_merged { outbox::merged_in(tx, send.id)? } else { Vec::new() };
        let mut fitness = Fitness::Fit;
        for row in std::iter::once(send).chain(&merged) {
            match entitlement::judge(tx, &config, &row.outgoing)? {
                Entitlement::Holds => {}
                Entitlement::InDoubt => fitness = Fitness::InDoubt,
                // Nothing has arrived yet, so those who still qualify can go in a new message.
                Entitlement::Lost(_) if !merged.is_empty() && !send.maybe_sent => {
                    outbox::unmerge(tx, send.id)?;
                    return Ok(Fitness::SetAside);
                }
                Entitlement::Lost(why) => {
                    Settler { hub: self.hub, channels: self.channels }.withdraw(tx, send, why)?;
                    return Ok(Fitness::SetAside);
                }
            }
        }
        Ok(fitness)
    }

    fn take(
        &self,
        tx: &mut Tx,
        lane: &Lane,
        mut send: OutboxRow,
        passed_over: Vec<String>,
    ) -> Result<Claim> {
        let Some(channel) = self.channels.get(&lane.channel) else { return Ok(Claim::Empty) };
        let limiter = channel.limiter(&send.outgoing);
        if let Some(Err(CallError::Wait { until, why: Pause::After(_) })) =
            limiter.map(|limiter| self.hub.client.check(limiter))
        {
            return Ok(Claim::Later(until));
        }
        // A body that may have arrived must not change, or its repeat would not be recognised.
        if !send.maybe_sent && send.parts_sent == 0 {
            let calls_are_failing =
                limiter.is_some() && self.hub.client.level() == Level::PlainText;
            send.degraded = calls_are_failing && send.outgoing.content.is_some();
        }
        if send.first_try_ms.is_none() && send.outgoing.origin.seq.is_some() {
            if matches!(send.outgoing.content, Some(Content::Suggestion(_))) {
                self.merge_suggestions(tx, lane, &send)?;
            } else if lane.to_group && channel.limits().merges {
                self.merge_identical(tx, lane, &mut send, passed_over)?;
            }
        }
        outbox::claim(tx, &mut send)?;
        Ok(Claim::Go(send.id, Box::new(next_part(tx, &send, &**channel)?)))
    }

    /// Lets the other suggestions for the same group leave in `send`.
    fn merge_suggestions(&self, tx: &mut Tx, lane: &Lane, send: &OutboxRow) -> Result<()> {
        for mut other in outbox::queued(tx, lane, send.id, MAX_SUGGESTIONS - 1)? {
            let belongs = matches!(other.outgoing.content, Some(Content::Suggestion(_)))
                && other.outgoing.origin.chat == send.outgoing.origin.chat
                && other.first_try_ms.is_none();
            if belongs && matches!(self.examine(tx, &mut other)?, Fitness::Fit) {
                outbox::merge(tx, other.id, send.id)?;
            }
        }
        Ok(())
    }

    /// Lets identical replies that wait behind `send` leave in it.
    fn merge_identical(
        &self,
        tx: &mut Tx,
        lane: &Lane,
        send: &mut OutboxRow,
        mut passed_over: Vec<String>,
    ) -> Result<()> {
        for mut other in outbox::queued(tx, lane, send.id, LOOK_AHEAD - 1)? {
            let belongs = other.outgoing.text == send.outgoing.text
                && other.outgoing.content == send.outgoing.content
                && other.outgoing.origin.seq.is_some()
                && other.first_try_ms.is_none()
                && !other.outgoing.mentions.iter().any(|person| passed_over.contains(person));
            if !belongs || !matches!(self.examine(tx, &mut other)?, Fitness::Fit) {
                passed_over.extend(other.outgoing.mentions);
                continue;
            }
            outbox::merge(tx, other.id, send.id)?;
            let mentions = &mut send.outgoing.mentions;
            other.outgoing.mentions.retain(|person| !mentions.contains(person));
            mentions.extend(other.outgoing.mentions);
        }
        Ok(())
    }
}

fn next_part(tx: &Tx, send: &OutboxRow, channel: &dyn Channel) -> Result<Delivery> {
    let mut outgoing = compose(tx, send, channel)?;
    let parts = text::split(&outgoing.text, channel.max_bytes(&outgoing));
    outgoing.text = parts.get(send.parts_sent).copied().unwrap_or_default().to_owned();
    let mut id = send.id.to_string();
    if send.parts_sent > 0 {
        outgoing.mentions.clear();
        id += &format!("-{}", send.parts_sent + 1);
    }
    if send.reissues > 0 {
        id += &format!("-r{}", send.reissues);
    }
    Ok(Delivery { id, outgoing })
}
