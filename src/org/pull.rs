//! Makes a plan's calls one at a time, and decides what each failure means.

use std::collections::VecDeque;

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::ask::{Ask, REPLY_TOO_LARGE};
use super::findings::Findings;
use super::health::Health;
use super::plan::Plan;
use crate::hub::Hub;
use crate::model::time::{Millis, SECOND, backoff};
use crate::stage::Next;
use crate::store::reconciles;
use crate::wecom::errcode::{CallError, Class, Pause, refuses_every_call};

/// Tries at a call that fails in passing: few if its endpoint has yet to work, so that a company
/// with a broken one is soon ready.
const ATTEMPTS_UNPROVEN: u32 = 3;
const ATTEMPTS_PROVEN: u32 = 8;
const LONGEST_BACKOFF: Millis = 4 * SECOND;
/// After this many refusals in a row it is the endpoint that is refused, not the records.
const REFUSALS_IN_A_ROW: u32 = 5;
const PROBLEMS_KEPT: usize = 20;

#[derive(Default)]
pub struct Pull {
    pub plan: Plan,
    pub found: Findings,
    pub began: Millis,
    pub calls: u64,
    pub problems: Vec<String>,
    queue: VecDeque<Ask>,
    attempts: u32,
    retry_at: Millis,
    /// By [`Ask::name`].
    proven: HashSet<&'static str>,
    refusals: HashMap<&'static str, u32>,
}

#[derive(PartialEq)]
enum Trouble {
    /// It may work if tried again.
    Passing,
    RecordRefused,
    EndpointRefused,
}

fn diagnose(ask: &Ask, error: &CallError) -> Trouble {
    match error {
        CallError::Wait { .. } => {
            let is_general = error.errcode().is_some_and(refuses_every_call);
            if is_general && !ask.uses_sync_secret() {
                Trouble::Passing
            } else {
                Trouble::EndpointRefused
            }
        }
        CallError::Transport(failure) => match failure.cause.strip_prefix("HTTP ") {
            Some("404" | "405" | "410" | "501") => Trouble::EndpointRefused,
            _ => Trouble::Passing,
        },
        // A listing that has lost its cursor works when begun again.
        CallError::Refused(_) => match error.final_class() {
            None | Some(Class::BadCursor) => Trouble::Passing,
            Some(_) => Trouble::RecordRefused,
        },
    }
}

impl Pull {
    pub fn new(plan: Plan, began: Millis) -> Self {
        Self { plan, began, ..Self::default() }
    }

    /// Makes at most one call. Returns `None` once there is no more to make.
    pub fn step(&mut self, hub: &Hub, health: &Health) -> Result<Option<Next>> {
        if hub.clock.now() < self.retry_at {
            return Ok(Some(Next::At(self.retry_at)));
        }
        let Some(ask) = self.next_ask() else { return Ok(None) };
        let began = hub.clock.now();
        let answer = ask.call(hub, &mut self.found);
        health.note(hub, &ask, began, &answer);
        self.calls += u64::from(!matches!(answer, Err(CallError::Wait { .. })));
        match answer {
            Ok(next_page) => {
                self.attempts = 0;
                self.proven.insert(ask.name());
                self.refusals.remove(ask.name());
                next_page.into_iter().for_each(|page| self.queue.push_front(page));
            }
            Err(error) => {
                if let Some(until) = self.wait_after(hub, &ask, &error)? {
                    self.queue.push_front(ask);
                    return Ok(Some(Next::At(until)));
                }
                self.give_up(&ask, &error);
            }
        }
        Ok(Some(Next::Now))
    }

    fn next_ask(&mut self) -> Option<Ask> {
        loop {
            if self.queue.is_empty() {
                self.queue = self.plan.next(&mut self.found).into();
            }
            let ask = self.queue.pop_front()?;
            if self.refusals.get(ask.name()).is_none_or(|&count| count < REFUSALS_IN_A_ROW) {
                return Some(ask);
            }
        }
    }

    /// When to make the call again, if at all.
    fn wait_after(&mut self, hub: &Hub, ask: &Ask, error: &CallError) -> Result<Option<Millis>> {
        let shut_until = match error {
            CallError::Wait { until, why } if *why == Pause::Pace || !error.is_setup() => {
                return Ok(Some(*until));
            }
            CallError::Wait { until, .. } => Some(*until),
            _ => None,
        };
        if error.is_listing_loop() || diagnose(ask, error) != Trouble::Passing {
            return Ok(None);
        }
        let run = hub.store.read(reconciles::current)?;
        let nothing_works =
            run.is_some_and(|run| run.report.calls == 0 || run.report.last_error.is_some());
        if shut_until.is_some() {
            return Ok(shut_until.filter(|_| nothing_works));
        }
        self.attempts += 1;
        let is_proven = self.proven.contains(ask.name()) && error.final_class().is_none();
        let allowed = if is_proven { ATTEMPTS_PROVEN } else { ATTEMPTS_UNPROVEN };
        if self.attempts >= allowed && !nothing_works {
            return Ok(None);
        }
        self.retry_at = hub.clock.now() + backoff(self.attempts, LONGEST_BACKOFF);
        Ok(Some(self.retry_at))
    }

    fn give_up(&mut self, ask: &Ask, error: &CallError) {
        self.attempts = 0;
        if matches!(ask, Ask::Members(_)) && error.errcode() == Some(REPLY_TOO_LARGE) {
            return;
        }
        let trouble = diagnose(ask, error);
        self.found.interrupted |= trouble == Trouble::Passing && !ask.has_fallback();
        *self.refusals.entry(ask.name()).or_default() +=
            if trouble == Trouble::RecordRefused { 1 } else { REFUSALS_IN_A_ROW };
        let problem = format!("the directory, {}: {error}", ask.name());
        if self.problems.len() < PROBLEMS_KEPT && !self.problems.contains(&problem) {
            tracing::warn!("cannot read {problem}");
            self.problems.push(problem);
        }
    }
}
