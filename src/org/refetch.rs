//! Collects signals for `org.window_ms`, then pulls the employees, departments and tags that they
//! name. The events of one window are recorded as one storm.

use anyhow::Result;
use foldhash::HashSet;

use super::batches::{load_staff, write_each};
use super::health::Health;
use super::plan::Plan;
use super::pull::{Progress, Pull};
use super::save::{self, FinishedPull};
use super::second_pull::SecondPuller;
use crate::hub::Hub;
use crate::model::org::Topic;
use crate::model::time::{Millis, SECOND, backoff};
use crate::stage::Next;
use crate::store::marks::PULL_LAG;
use crate::store::org::signals::{self, Signal};
use crate::store::org::state;
use crate::store::org::storms::{self, Storm};

const LONGEST_BACKOFF: Millis = 15 * SECOND;

#[derive(Default)]
pub struct Refetcher {
    running: Option<Refetch>,
    /// When to refetch for the same storm again, because the last refetch failed or some events came
    /// too late for it.
    follow_up_at: Option<Millis>,
    failures_in_a_row: u32,
}

struct Refetch {
    pull: Pull,
    due: Millis,
    signals: Vec<Signal>,
    /// Set if some events are too recent for this pull: the time from which WeCom will show them.
    late_events_shown_at: Option<Millis>,
}

/// When to pull, given the times of the first and the last waiting event. The window is measured
/// from the first, so a stream of events cannot postpone the pull for ever.
fn window_end(first: Millis, last: Millis, window: Millis) -> Millis {
    if window > PULL_LAG {
        first + window
    } else {
        // At the end of so short a window, WeCom could still return old data for every event.
        last.min(first + window) + PULL_LAG
    }
}

impl Refetcher {
    pub fn is_running(&self) -> bool {
        self.running.is_some()
    }

    pub fn step(
        &mut self,
        hub: &Hub,
        health: &Health,
        second_puller: &mut SecondPuller,
    ) -> Result<Progress> {
        let Some(mut refetch) = self.running.take() else {
            return self.begin_if_due(hub).map(Progress::Pending);
        };
        if let Some(next) = refetch.pull.step(hub, health)? {
            self.running = Some(refetch);
            return Ok(Progress::Pending(next));
        }
        let pull = self.finish(hub, refetch, second_puller)?;
        Ok(Progress::Saved(Box::new(pull)))
    }

    fn begin_if_due(&mut self, hub: &Hub) -> Result<Next> {
        let Some((first, last)) = hub.store.read(signals::span)? else {
            self.follow_up_at = None;
            return Ok(Next::Idle);
        };
        let now = hub.clock.now();
        let due = self.follow_up_at.unwrap_or(window_end(first, last, hub.config().org.window()));
        // WeCom's API can return old data for up to 3 s after an event. If the clock jumps forward,
        // we wait those 3 s again before fetching.
        let due = due.max(hub.clock.jumped_at() + PULL_LAG);
        if due > now {
            return Ok(Next::At(due));
        }

        let mut signals = hub.store.read(signals::all)?;
        let all_shown_at = signals.iter().map(|signal| signal.last_ms + PULL_LAG).max();
        signals.retain(|signal| signal.first_ms + PULL_LAG <= now);
        let mut plan = Plan::new(hub)?;
        plan.sees_part = hub.store.read(state::get)?.sees_part;
        for signal in &signals {
            plan.add_topic(signal.topic.clone(), signal.hints.clone());
        }
        plan.stored = load_staff(&hub.store, plan.people.keys())?;
        // Events that are too late for a follow-up as well belong to the next storm.
        let is_follow_up = self.follow_up_at.is_some();
        let late_events_shown_at = all_shown_at.filter(|&at| at > now && !is_follow_up);
        let pull = Pull::new(plan, now);
        self.running = Some(Refetch { pull, due, signals, late_events_shown_at });
        Ok(Next::Now)
    }

    /// Saves the pull, clears the signals that it answered, and plans what must follow.
    fn finish(
        &mut self,
        hub: &Hub,
        refetch: Refetch,
        second_puller: &mut SecondPuller,
    ) -> Result<Pull> {
        let Refetch { mut pull, due, mut signals, late_events_shown_at } = refetch;
        let first_signal_ms = signals.iter().map(|signal| signal.first_ms).min().unwrap_or(due);
        if pull.found.interrupted {
            // The pull answers none of them, so they all stay stored for the next attempt.
            signals.clear();
        }
        // The pull shows the changes of all events up to this time.
        let shown_until = pull.began - PULL_LAG;
        let (answered, partly_answered): (Vec<_>, Vec<_>) =
            signals.into_iter().partition(|signal| signal.last_ms <= shown_until);
        for signal in &answered {
            if let (Topic::Person(old), Some(new)) = (&signal.topic, &signal.hints.new_userid) {
                pull.follow_rename(old, new);
            }
        }

        let seqs: Vec<i64> = answered.iter().map(|signal| signal.seq).collect();
        let overtaken = &HashSet::default();
        FinishedPull { hub, pull: &pull, answered: seqs.iter().copied().collect(), overtaken }
            .save()?;
        write_each(&hub.store, seqs, |tx, seq, _| signals::clear(tx, seq))?;
        write_each(&hub.store, partly_answered, move |tx, signal, _| {
            signals::served_until(tx, &signal.topic, shown_until)
        })?;
        let storm = Storm {
            callbacks: answered.iter().map(|signal| signal.callbacks).sum(),
            signals: answered.len() as u64,
            calls: pull.calls,
            first_signal_ms,
            due_ms: due,
            ..Storm::default()
        };
        let is_follow_up = self.follow_up_at.is_some();
        hub.store.write(move |tx| {
            if is_follow_up {
                storms::extend(tx, &storm)?;
            } else {
                storms::open(tx, &storm)?;
            }
            save::finish(tx)
        })?;

        if pull.found.interrupted {
            self.failures_in_a_row += 1;
            let pause = backoff(self.failures_in_a_row, LONGEST_BACKOFF);
            self.follow_up_at = Some(hub.clock.now() + pause);
        } else {
            self.failures_in_a_row = 0;
            self.follow_up_at = late_events_shown_at;
        }
        second_puller.plan(&answered, pull.began);
        Ok(pull)
    }
}
