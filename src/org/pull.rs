//! One directory pull: makes the plan's calls one at a time, and decides what to do when one fails.

use std::collections::VecDeque;

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::call::{DirectoryCall, REPLY_TOO_LARGE};
use super::findings::Findings;
use super::health::Health;
use super::plan::Plan;
use crate::hub::Hub;
use crate::model::ids::StaffId;
use crate::model::time::{Millis, SECOND, backoff};
use crate::pulls::outages::Read;
use crate::stage::Next;
use crate::store::reconciles;
use crate::wecom::errcode::{CallError, Class, Pause, refuses_every_call};

/// Attempts at a call that fails temporarily. An endpoint that has not worked yet in this pull gets
/// fewer, so that a broken endpoint does not delay the first import for long.
const ATTEMPTS_BEFORE_A_SUCCESS: u32 = 3;
const ATTEMPTS_AFTER_A_SUCCESS: u32 = 8;
const LONGEST_BACKOFF: Millis = 4 * SECOND;
/// After this many refusals in a row, we assume that the endpoint refuses every record and skip it.
const REFUSALS_IN_A_ROW: u32 = 5;
const PROBLEMS_KEPT: usize = 20;

#[derive(Default)]
pub struct Pull {
    pub plan: Plan,
    pub found: Findings,
    pub began: Millis,
    pub calls: u64,
    pub problems: Vec<String>,
    queue: VecDeque<DirectoryCall>,
    attempts: u32,
    retry_at: Millis,
    /// The names of the calls that have succeeded in this pull.
    succeeded: HashSet<&'static str>,
    /// Refusals in a row, by the name of the call.
    refusals: HashMap<&'static str, u32>,
}

/// The result of one step of a refetch, a second pull or a reconcile.
pub enum Progress {
    /// No pull has ended. Step again at this time.
    Pending(Next),
    Saved(Box<Pull>),
}

#[derive(PartialEq)]
enum FailureKind {
    /// It may work if tried again.
    Temporary,
    RecordRefused,
    EndpointRefused,
}

fn classify(call: &DirectoryCall, error: &CallError) -> FailureKind {
    match error {
        CallError::Wait { .. } => {
            let is_general = error.errcode().is_some_and(refuses_every_call);
            if is_general && !call.uses_sync_secret() {
                FailureKind::Temporary
            } else {
                FailureKind::EndpointRefused
            }
        }
        CallError::Transport(failure) => match failure.cause.strip_prefix("HTTP ") {
            Some("404" | "405" | "410" | "501") => FailureKind::EndpointRefused,
            _ => FailureKind::Temporary,
        },
        // A listing whose cursor has expired works again from its first page.
        CallError::Refused(_) => match error.final_class() {
            None | Some(Class::BadCursor) => FailureKind::Temporary,
            Some(_) => FailureKind::RecordRefused,
        },
    }
}

impl Pull {
    pub fn new(plan: Plan, began: Millis) -> Self {
        Self { plan, began, ..Self::default() }
    }

    /// Records a change of userid, unless the old userid still exists. In that case either the
    /// event is a replay and someone else has that userid now, or WeCom returned old data.
    pub fn follow_rename(&mut self, old: &StaffId, new: &StaffId) {
        if !self.found.shows(old) {
            self.found.renames.push((old.clone(), new.clone()));
            self.plan.people.entry(new.clone()).or_default();
        }
    }

    /// Makes at most one call, and says when to step again. Returns `None` when the pull is
    /// complete.
    pub fn step(&mut self, hub: &Hub, health: &Health) -> Result<Option<Next>> {
        if hub.clock.now() < self.retry_at {
            return Ok(Some(Next::At(self.retry_at)));
        }
        let Some(call) = self.next_call() else { return Ok(None) };
        let began = hub.clock.now();
        let answer = call.make(hub, &mut self.found);
        health.note(hub, &call, began, &answer);
        if !matches!(answer, Err(CallError::Wait { .. })) {
            self.calls += 1;
        }
        match answer {
            Ok(next_page) => {
                self.attempts = 0;
                self.succeeded.insert(call.name());
                self.refusals.remove(call.name());
                if let Some(page) = next_page {
                    self.queue.push_front(page);
                }
            }
            Err(error) => {
                if let Some(until) = self.retry_time(hub, &call, &error)? {
                    self.queue.push_front(call);
                    return Ok(Some(Next::At(until)));
                }
                self.give_up(&call, &error);
            }
        }
        Ok(Some(Next::Now))
    }

    fn next_call(&mut self) -> Option<DirectoryCall> {
        loop {
            if self.queue.is_empty() {
                self.queue = self.plan.next(&mut self.found).into();
            }
            let call = self.queue.pop_front()?;
            if self.refusals.get(call.name()).is_none_or(|&count| count < REFUSALS_IN_A_ROW) {
                return Some(call);
            }
        }
    }

    /// When to retry the failed call, or `None` to give it up.
    fn retry_time(
        &mut self,
        hub: &Hub,
        call: &DirectoryCall,
        error: &CallError,
    ) -> Result<Option<Millis>> {
        let blocked_until = match error {
            CallError::Wait { until, why } if *why == Pause::Pace || !error.is_setup() => {
                return Ok(Some(*until));
            }
            CallError::Wait { until, .. } => Some(*until),
            _ => None,
        };
        if error.is_listing_loop() || classify(call, error) != FailureKind::Temporary {
            return Ok(None);
        }
        // If the customers' reconcile is getting nowhere either, WeCom as a whole is probably
        // unreachable. We then keep trying, however many attempts it takes.
        let run = hub.store.read(reconciles::current)?;
        let nothing_works =
            run.is_some_and(|run| run.report.calls == 0 || run.report.last_error.is_some());
        if blocked_until.is_some() {
            return Ok(blocked_until.filter(|_| nothing_works));
        }
        self.attempts += 1;
        let has_succeeded = self.succeeded.contains(call.name()) && error.final_class().is_none();
        let allowed =
            if has_succeeded { ATTEMPTS_AFTER_A_SUCCESS } else { ATTEMPTS_BEFORE_A_SUCCESS };
        if self.attempts >= allowed && !nothing_works {
            return Ok(None);
        }
        self.retry_at = hub.clock.now() + backoff(self.attempts, LONGEST_BACKOFF);
        Ok(Some(self.retry_at))
    }

    fn give_up(&mut self, call: &DirectoryCall, error: &CallError) {
        self.attempts = 0;
        // This is no fault: the plan reads such a department in another way.
        if matches!(call, DirectoryCall::Members(_)) && error.errcode() == Some(REPLY_TOO_LARGE) {
            return;
        }
        let kind = classify(call, error);
        if kind == FailureKind::Temporary && !call.has_fallback() {
            self.found.interrupted = true;
        }
        *self.refusals.entry(call.name()).or_default() +=
            if kind == FailureKind::RecordRefused { 1 } else { REFUSALS_IN_A_ROW };
        let problem = format!("the directory, {}: {error}", call.name());
        if self.problems.len() < PROBLEMS_KEPT && !self.problems.contains(&problem) {
            tracing::warn!("cannot read {problem}");
            self.problems.push(problem);
        }
    }
}
