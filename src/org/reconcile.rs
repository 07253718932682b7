//! The directory reconcile: reads the whole directory, on request and every `org.reconcile_every_s`.
//! The first one is the directory's import.

use anyhow::Result;
use foldhash::HashSet;

use super::batches::{load_staff, walk_staff, write_each};
use super::findings::PulledPerson;
use super::health::Health;
use super::plan::Plan;
use super::pull::{Progress, Pull};
use super::save::{self, FinishedPull};
use crate::config::org::TagName;
use crate::hub::Hub;
use crate::model::ids::StaffId;
use crate::model::time::{MINUTE, Millis, SECOND};
use crate::stage::Next;
use crate::store::org::state::{self, Report};
use crate::store::org::{chart, signals, staff};

/// An incomplete reconcile is repeated after at most this long.
const AFTER_INTERRUPTION: Millis = 2 * MINUTE;
/// A reconcile that removes this many employees, and at least a tenth of all, sets `mass_removal`
/// in its report. The monitor lists that as a problem.
const MASS_REMOVAL: u64 = 20;

#[derive(Default)]
pub struct DirectoryReconciler {
    running: Option<Reconcile>,
}

struct Reconcile {
    pull: Pull,
    /// How many reconciles had been requested when this one began. It answers all those requests.
    request: u64,
    /// Employees whom a newer pull has saved since this one began.
    overtaken: HashSet<StaffId>,
}

impl DirectoryReconciler {
    pub fn step(&mut self, hub: &Hub, health: &Health) -> Result<Progress> {
        let Some(mut reconcile) = self.running.take() else {
            return self.begin_if_due(hub).map(Progress::Pending);
        };
        if let Some(next) = reconcile.pull.step(hub, health)? {
            self.running = Some(reconcile);
            return Ok(Progress::Pending(next));
        }
        reconcile.finish(hub)?;
        Ok(Progress::Saved(Box::new(reconcile.pull)))
    }

    /// Keeps a running reconcile from overwriting what a newer pull has just saved.
    pub fn note_newer_pull(&mut self, pull: Pull) {
        let Some(reconcile) = &mut self.running else { return };
        let was_read = |userid: &StaffId| !pull.found.interrupted || pull.found.shows(userid);
        reconcile.overtaken.extend(pull.plan.people.into_keys().filter(was_read));
        reconcile.pull.found.catch_up(pull.found);
    }

    fn begin_if_due(&mut self, hub: &Hub) -> Result<Next> {
        let (store, config, now) = (&hub.store, hub.config(), hub.clock.now());
        let (state, last) = store.read(|db| Ok((state::get(db)?, state::report(db)?)))?;
        if !state.wants_reconcile() {
            let every = config.org.reconcile_every_s.times(SECOND);
            let due = match last {
                None => now,
                Some(last) if last.interrupted || state.restored => {
                    last.finished_ms + every.min(AFTER_INTERRUPTION)
                }
                Some(last) => last.finished_ms + every,
            };
            if due > now {
                return Ok(Next::At(due));
            }
            store.write(state::ask_for_reconcile)?;
            return Ok(Next::Now);
        }
        let mut plan = Plan { is_reconcile: true, ..Plan::new(hub)? };
        plan.tags = store.read(chart::tag_ids)?;
        plan.tags.extend(config.org.rules().flat_map(|rule| &rule.tags).filter_map(TagName::id));
        walk_staff(store, |person| {
            plan.stored.insert(person.userid.clone(), person);
        })?;
        self.running = Some(Reconcile {
            pull: Pull::new(plan, now),
            request: state.reconciles_requested,
            overtaken: HashSet::default(),
        });
        Ok(Next::Now)
    }
}

impl Reconcile {
    /// Saves the pull and the report.
    fn finish(&self, hub: &Hub) -> Result<()> {
        let Self { pull, overtaken, .. } = self;
        let changes = FinishedPull { hub, pull, answered: HashSet::default(), overtaken }.save()?;
        let employees_before = pull.plan.stored.values().filter(|person| !person.deleted).count();
        let removed = changes.staff.removed;
        let mass_removal = removed >= MASS_REMOVAL && removed * 10 >= employees_before as u64;
        if mass_removal {
            tracing::error!(removed, "a reconcile found that many employees have been deleted");
        }
        warn_of_unverified_employees(hub)?;
        let report = Report {
            started_ms: pull.began,
            finished_ms: hub.clock.now(),
            calls: pull.calls,
            problems: pull.problems.clone(),
            interrupted: pull.found.interrupted,
            mass_removal,
            ..changes
        };
        self.signal_conflicting_statuses(hub)?;

        let request = self.request;
        let is_complete = pull.found.has_tree() && !pull.found.interrupted;
        let sees_part = !pull.found.sees_everyone();
        hub.store.write(move |tx| {
            state::put_report(tx, &report)?;
            state::amend(tx, |state| {
                state.reconciles_done = request;
                if is_complete {
                    state.sees_part = sees_part;
                }
                if is_complete && state.restored {
                    state.restored = false;
                    state.chart_version += 1;
                    state.dirty_everyone();
                }
            })?;
            save::finish(tx)
        })
    }

    /// The reconcile does not save employees whom a newer pull saved, but that pull may not have read
    /// their status. Where the reconcile read a different status, a new signal has it read again.
    fn signal_conflicting_statuses(&self, hub: &Hub) -> Result<()> {
        let mut conflicting = load_staff(&hub.store, self.overtaken.iter())?;
        conflicting.retain(|userid, stored| match self.pull.found.pulled_people.get(userid) {
            Some(PulledPerson::Visible(pulled)) => pulled.status != stored.status,
            Some(PulledPerson::NotVisible) => stored.status.is_in_use() && !stored.deleted,
            None => false,
        });
        write_each(&hub.store, conflicting.into_keys().collect(), |tx, userid, _| {
            signals::doubt_status(tx, userid)
        })
    }
}

fn warn_of_unverified_employees(hub: &Hub) -> Result<()> {
    let org = &hub.config().org;
    let people = hub.store.read(staff::count_unverified)?;
    if people > 0 && org.require_status && !org.grants.is_empty() {
        tracing::warn!(
            people,
            "employees outside the app's visible range have no permissions, since their status cannot be read; widen the range"
        );
    }
    Ok(())
}
