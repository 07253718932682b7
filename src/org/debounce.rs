//! The one thread that reads the directory: a round when a window of signals ends, and between
//! rounds the survey, which is the directory's part of an import or reconcile.

mod looks;

use std::sync::Arc;

use anyhow::Result;
use foldhash::HashSet;

use super::findings::Sighting;
use super::health::Health;
use super::land::{self, Landing};
use super::plan::Plan;
use super::pull::Pull;
use crate::config::org::TagName;
use crate::hub::Hub;
use crate::model::ids::StaffId;
use crate::model::org::{Hints, Topic};
use crate::model::time::{MINUTE, Millis, SECOND, backoff};
use crate::shadow::second_look::SecondLooks;
use crate::stage::{Next, Stage, Wakeup};
use crate::store::marks::PULL_LAG;
use crate::store::org::signals::{self, Signal};
use crate::store::org::state::{self, Report};
use crate::store::org::storms::{self, Storm};
use crate::store::org::{chart, note_if_settled, staff};

const LONGEST_ROUND_BACKOFF: Millis = 15 * SECOND;
const AFTER_INTERRUPTION: Millis = 2 * MINUTE;
/// A survey that removes this many people, and at least a tenth, raises an alert.
const MASS_REMOVAL: u64 = 20;

pub struct Debouncer {
    hub: Arc<Hub>,
    health: Health,
    round: Option<Round>,
    /// A pull of what recent rounds read, in case they lagged.
    look: Option<Pull>,
    survey: Option<Survey>,
    second_looks: SecondLooks<Topic, Hints>,
    /// When to fetch what the last round left: signals that came too late for it, or that it failed.
    follow_up: Option<Millis>,
    failed_rounds: u32,
}

struct Round {
    pull: Pull,
    due: Millis,
    signals: Vec<Signal>,
    /// When a pull will show the last of the window's events, if this one may not.
    stragglers: Option<Millis>,
}

struct Survey {
    pull: Pull,
    request: u64,
    overtaken: HashSet<StaffId>,
}

/// The first signal fixes the window, so a busy key cannot postpone it.
fn window_end(first: Millis, last: Millis, window: Millis) -> Millis {
    match window > PULL_LAG {
        true => first + window,
        // A pull at the window's end could show nothing yet.
        false => last.min(first + window) + PULL_LAG,
    }
}

impl Stage for Debouncer {
    fn step(&mut self) -> Result<Next> {
        self.health.check_names_if_due(&self.hub)?;
        self.health.probe_if_due(&self.hub)?;
        Ok(match self.step_pulls()? {
            Next::At(at) => Next::At(at.min(self.health.next_probe())),
            next => next,
        })
    }
}

fn sooner(first: Next, second: Next) -> Next {
    match (first, second) {
        (Next::At(first), Next::At(second)) => Next::At(first.min(second)),
        (first, Next::Idle) => first,
        (_, second) => second,
    }
}

/// Adds a topic to what a pull has to find out.
fn add_topic(plan: &mut Plan, topic: Topic, hints: Hints) {
    match topic {
        Topic::Person(userid) => drop(plan.people.insert(userid, hints)),
        Topic::Department(id) => plan.departments.push(id),
        Topic::Tag(id) => plan.tags.push(id),
    }
}

/// Follows a change of userid, unless the old id still exists. The event is then a replay and
/// someone else has that id now, or the pull lags.
fn follow_rename(pull: &mut Pull, old: &StaffId, new: &StaffId) {
    if !pull.found.shows(old) {
        pull.found.renames.push((old.clone(), new.clone()));
        pull.plan.people.entry(new.clone()).or_default();
    }
}

impl Debouncer {
    pub fn new(hub: Arc<Hub>) -> Self {
        Self {
            hub,
            health: Health::new(),
            round: None,
            look: None,
            survey: None,
            second_looks: SecondLooks::default(),
            follow_up: None,
            failed_rounds: 0,
        }
    }

    /// Rounds and second looks go one at a time, and a survey waits for both: a pull that landed
    /// during another would be newer than it, and be overwritten.
    fn step_pulls(&mut self) -> Result<Next> {
        if let Some(look) = self.look.take() {
            return self.step_look(look);
        }
        let round = self.step_round()?;
        if round == Next::Now || self.round.is_some() {
            return Ok(round);
        }
        let next_look = self.second_looks.next_due();
        if next_look <= self.hub.clock.now() {
            self.look = self.begin_look()?;
            return Ok(Next::Now);
        }
        Ok(sooner(sooner(round, Next::At(next_look)), self.step_survey()?))
    }

    /// Keeps a survey that is under way from undoing a pull that began after it.
    fn note_landed(&mut self, pull: Pull) {
        self.health.note_directory_read();
        if let Some(survey) = &mut self.survey {
            let settled = |userid: &StaffId| !pull.found.interrupted || pull.found.shows(userid);
            survey.overtaken.extend(pull.plan.people.into_keys().filter(settled));
            survey.pull.found.catch_up(pull.found);
        }
    }

    fn blank_plan(&self) -> Result<Plan> {
        Ok(Plan {
            has_sync_secret: self.hub.config().wecom.directory.is_some(),
            stored_departments: self.hub.store.read(chart::department_ids)?.into_iter().collect(),
            ..Plan::default()
        })
    }

    fn step_round(&mut self) -> Result<Next> {
        let Some(mut round) = self.round.take() else {
            let Some((first, last)) = self.hub.store.read(signals::span)? else {
                self.follow_up = None;
                return Ok(Next::Idle);
            };
            let window = self.hub.config().org.window();
            let now = self.hub.clock.now();
            // A leap of the clock makes signals look older than they are.
            let after_leap = self.hub.clock.jumped_at() + PULL_LAG;
            let due = self.follow_up.unwrap_or(window_end(first, last, window)).max(after_leap);
            if due > now {
                return Ok(Next::At(due));
            }
            self.round = Some(self.begin_round(due)?);
            return Ok(Next::Now);
        };
        match round.pull.step(&self.hub, &self.health)? {
            Some(next) => {
                self.round = Some(round);
                Ok(next)
            }
            None => self.end_round(round).map(|()| Next::Now),
        }
    }

    fn begin_round(&self, due: Millis) -> Result<Round> {
        let began = self.hub.clock.now();
        let mut signals = self.hub.store.read(signals::all)?;
        let last_shown = signals.iter().map(|signal| signal.last_ms + PULL_LAG).max();
        signals.retain(|signal| signal.first_ms + PULL_LAG <= began);
        let sees_part = self.hub.store.read(state::get)?.sees_part;
        let mut plan = Plan { sees_part, ..self.blank_plan()? };
        for signal in &signals {
            add_topic(&mut plan, signal.topic.clone(), signal.hints.clone());
        }
        plan.stored = land::load_staff(&self.hub.store, plan.people.keys())?;
        let stragglers = last_shown.filter(|&at| at > began && self.follow_up.is_none());
        Ok(Round { pull: Pull::new(plan, began), due, signals, stragglers })
    }

    fn end_round(&mut self, round: Round) -> Result<()> {
        let Round { mut pull, due, signals, stragglers } = round;
        let (store, shown_until) = (&self.hub.store, pull.began - PULL_LAG);
        let first_signal_ms = signals.iter().map(|signal| signal.first_ms).min().unwrap_or(due);
        let interrupted = pull.found.interrupted;
        let (answered, busy): (Vec<_>, Vec<_>) = (signals.into_iter().filter(|_| !interrupted))
            .partition(|signal| signal.last_ms <= shown_until);
        for signal in &answered {
            if let (Topic::Person(old), Some(new)) = (&signal.topic, &signal.hints.new_userid) {
                follow_rename(&mut pull, old, new);
            }
        }
        let seqs: Vec<i64> = answered.iter().map(|signal| signal.seq).collect();
        let (hub, overtaken) = (&*self.hub, &HashSet::default());
        Landing { hub, pull: &pull, answered: seqs.iter().copied().collect(), overtaken }
            .store()?;
        let storm = Storm {
            callbacks: answered.iter().map(|signal| signal.callbacks).sum(),
            signals: answered.len() as u64,
            calls: pull.calls,
            first_signal_ms,
            due_ms: due,
            ..Storm::default()
        };
        land::write_each(store, seqs, |tx, seq, _| signals::clear(tx, seq))?;
        land::write_each(store, busy, move |tx, signal, _| {
            signals::served_until(tx, &signal.topic, shown_until)
        })?;
        let continues = self.follow_up.is_some();
        store.write(move |tx| {
            if continues { storms::extend(tx, &storm) } else { storms::open(tx, &storm) }?;
            state::amend(tx, |state| state.landing = false)?;
            tx.wake(Wakeup::Org);
            note_if_settled(tx)
        })?;
        self.failed_rounds = if interrupted { self.failed_rounds + 1 } else { 0 };
        self.follow_up = match interrupted {
            true => Some(hub.clock.now() + backoff(self.failed_rounds, LONGEST_ROUND_BACKOFF)),
            false => stragglers,
        };
        self.plan_second_looks(&answered, pull.began);
        self.note_landed(pull);
        Ok(())
    }

    fn step_survey(&mut self) -> Result<Next> {
        let Some(mut survey) = self.survey.take() else { return self.begin_survey_if_due() };
        match survey.pull.step(&self.hub, &self.health)? {
            Some(next) => {
                self.survey = Some(survey);
                Ok(next)
            }
            None => {
                self.health.note_directory_read();
                self.end_survey(&survey).map(|()| Next::Now)
            }
        }
    }

    fn begin_survey_if_due(&mut self) -> Result<Next> {
        let (store, config, now) = (&self.hub.store, self.hub.config(), self.hub.clock.now());
        let (state, last) = store.read(|db| Ok((state::get(db)?, state::report(db)?)))?;
        if !state.wants_survey() {
            let every = config.org.reconcile_every_s.times(SECOND);
            let due = last.map_or(now, |last| {
                let is_owed = last.interrupted || state.restored;
                last.finished_ms + if is_owed { every.min(AFTER_INTERRUPTION) } else { every }
            });
            if due > now {
                return Ok(Next::At(due));
            }
            return store.write(state::ask_for_survey).map(|()| Next::Now);
        }
        let mut plan = Plan { is_survey: true, ..self.blank_plan()? };
        plan.tags = store.read(chart::tag_ids)?;
        plan.tags.extend(config.org.rules().flat_map(|rule| &rule.tags).filter_map(TagName::id));
        land::walk_staff(store, |person| drop(plan.stored.insert(person.userid.clone(), person)))?;
        self.survey = Some(Survey {
            pull: Pull::new(plan, now),
            request: state.surveys_asked,
            overtaken: HashSet::default(),
        });
        Ok(Next::Now)
    }

    fn warn_of_the_unverified(&self) -> Result<()> {
        let org = &self.hub.config().org;
        let people = self.hub.store.read(staff::count_unverified)?;
        if people > 0 && org.require_status && !org.grants.is_empty() {
            tracing::warn!(
                people,
                "employees outside the app's visible range have no permissions, since their status cannot be read; widen the range"
            );
        }
        Ok(())
    }

    fn end_survey(&self, Survey { pull, request, overtaken }: &Survey) -> Result<()> {
        let hub = &*self.hub;
        let drift = Landing { hub, pull, answered: HashSet::default(), overtaken }.store()?;
        let serving = pull.plan.stored.values().filter(|person| !person.deleted);
        let (removed, before) = (drift.staff.removed, serving.count() as u64);
        let mass_removal = removed >= MASS_REMOVAL && removed * 10 >= before;
        if mass_removal {
            tracing::error!(removed, "a reconcile found that many employees have been deleted");
        }
        self.warn_of_the_unverified()?;
        let report = Report {
            started_ms: pull.began,
            finished_ms: hub.clock.now(),
            calls: pull.calls,
            problems: pull.problems.clone(),
            interrupted: pull.found.interrupted,
            mass_removal,
            ..drift
        };
        let (request, was_read) = (*request, pull.found.has_tree() && !pull.found.interrupted);
        let sees_part = was_read.then(|| !pull.found.sees_everyone());
        // A round that overtook the survey may have read no statuses, so those must not be lost.
        let mut statuses_in_doubt = land::load_staff(&hub.store, overtaken.iter())?;
        statuses_in_doubt.retain(|userid, stored| match pull.found.sightings.get(userid) {
            Some(Sighting::Seen(surveyed)) => surveyed.status != stored.status,
            Some(Sighting::OutOfSight) => stored.status.is_in_use() && !stored.deleted,
            None => false,
        });
        land::write_each(&hub.store, statuses_in_doubt.into_keys().collect(), |tx, userid, _| {
            signals::doubt_status(tx, userid)
        })?;
        hub.store.write(move |tx| {
            state::put_report(tx, &report)?;
            state::amend(tx, |state| {
                (state.landing, state.surveys_done) = (false, request);
                state.sees_part = sees_part.unwrap_or(state.sees_part);
                if state.restored && was_read {
                    state.restored = false;
                    state.chart_version += 1;
                    state.dirty_everyone();
                }
            })?;
            tx.wake(Wakeup::Org);
            note_if_settled(tx)
        })
    }
}
