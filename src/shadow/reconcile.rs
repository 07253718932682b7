//! Runs an import or reconcile from its request to its report. Several of these share the work.

use std::sync::Arc;

use anyhow::Result;

use super::{Shadow, fetch, listing};
use crate::model::time::{MINUTE, Millis, SECOND};
use crate::stage::{Next, Stage};
use crate::store::marks::{self, Urgency};
use crate::store::reconciles::{self, Report, Task};
use crate::store::settings::{self, Setting};
use crate::store::{Connection, Tx};

/// More than the threads that can be busy.
const CANDIDATES: usize = 16;
const AFTER_FAILED_IMPORT: Millis = 30 * SECOND;
const AFTER_INTERRUPTION: Millis = 15 * MINUTE;
/// A run that removes this many records, and of relations at least a tenth, raises an alert.
const MASS_REMOVAL: u64 = 20;

pub struct Reconciler(pub Arc<Shadow>);

impl Reconciler {
    /// When the next run should begin; `None` while one is unfinished.
    fn next_run(&self, db: &Connection) -> Result<Option<Millis>> {
        if reconciles::current(db)?.is_some() {
            return Ok(None);
        }
        let every = self.0.hub.config().sync.every_s.times(SECOND);
        Ok(Some(match reconciles::last_finished(db)? {
            Some(last) if !settings::has(db, Setting::SyncRequested)? => {
                let pause = match (settings::has(db, Setting::Imported)?, last.report.interrupted) {
                    (false, _) => AFTER_FAILED_IMPORT,
                    (true, true) => every.min(AFTER_INTERRUPTION),
                    (true, false) => every,
                };
                last.finished_ms.unwrap_or_default() + pause
            }
            _ => 0,
        }))
    }

    fn list_next(&self, now: Millis) -> Result<Next> {
        let store = &self.0.hub.store;
        let tasks = store.read(|db| reconciles::tasks(db, CANDIDATES))?;
        let mut soonest = Millis::MAX;
        for task in tasks.iter().filter(|task| task.task != Task::Absentees || tasks.len() == 1) {
            if task.due_ms > now {
                soonest = soonest.min(task.due_ms);
            } else if let Some(_turn) = self.0.listing.take(&task.id) {
                // Another thread may have moved it on since it was read.
                let current = store
                    .read(|db| reconciles::task(db, task.id))?
                    .filter(|task| task.due_ms <= now);
                match current.map_or(Ok(Next::Now), |task| listing::work_on(&self.0, task))? {
                    // Its endpoint is shut; another task may have an open one.
                    Next::At(until) => soonest = soonest.min(until),
                    next => return Ok(next),
                }
            }
        }
        Ok(Next::At(soonest))
    }
}

impl Stage for Reconciler {
    fn step(&mut self) -> Result<Next> {
        let hub = &self.0.hub;
        let now = hub.clock.now();
        let (next_run, is_done) = hub.store.read(|db| Ok((self.next_run(db)?, is_done(db)?)))?;
        match next_run {
            Some(at) if at > now => return Ok(Next::At(at)),
            Some(_) => {
                let this = Self(self.0.clone());
                hub.store.write(move |tx| match this.next_run(tx)? {
                    Some(at) if at <= tx.now => reconciles::begin(tx),
                    _ => Ok(()),
                })?;
            }
            None if is_done => {
                self.0.health.note_end_of_run(hub);
                hub.store.write(finish)?;
            }
            None => {
                let turns =
                    [self.list_next(now)?, fetch::fetch_next(&self.0, &[Urgency::Reconcile])?];
                if let [Next::At(listing), Next::At(fetching)] = turns {
                    return Ok(Next::At(listing.min(fetching).min(now + SECOND / 4)));
                }
            }
        }
        Ok(Next::Now)
    }
}

fn is_done(db: &Connection) -> Result<bool> {
    Ok(reconciles::tasks(db, 1)?.is_empty() && !marks::any_from_reconcile(db)?)
}

fn finish(tx: &mut Tx) -> Result<()> {
    let Some(run) = reconciles::current(tx)?.filter(|_| is_done(tx).unwrap_or(false)) else {
        return Ok(());
    };
    let Report { relations, groups, unread, .. } = &run.report;
    let mass_removal = groups.removed >= MASS_REMOVAL
        || (relations.removed >= MASS_REMOVAL
            && relations.removed * 10 >= run.report.relations_before);
    if mass_removal {
        tracing::error!(
            relations = relations.removed,
            groups = groups.removed,
            "a reconcile removed many records; if the app's visible range was narrowed by mistake, widen it and run `wecom-edge sync`"
        );
    }
    let what = if run.report.first_import { "the first import" } else { "a reconcile" };
    tracing::info!(
        relations = relations.total(),
        groups = groups.total(),
        unread,
        "{what} has ended"
    );
    reconciles::amend(tx, |report| {
        (report.mass_removal, report.last_error) = (mass_removal, None)
    })?;
    // Calling a first import finished without some customers would make strangers of VIPs.
    let lacks_customers = run.report.interrupted && !run.report.unread_staff.is_empty();
    reconciles::finish(tx, *unread == 0, !lacks_customers)
}
