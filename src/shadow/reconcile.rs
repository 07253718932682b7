//! Starts each reconcile of customers, groups and tags, hands out its tasks, and finishes its
//! report. Several threads run this stage and share the tasks.

use std::sync::Arc;

use anyhow::Result;

use super::shared::Shadow;
use super::{fetch, listing};
use crate::model::time::{MINUTE, Millis, SECOND};
use crate::stage::{Next, Stage};
use crate::store::marks::{self, Urgency};
use crate::store::reconciles::{self, Report, Task};
use crate::store::settings::{self, Setting};
use crate::store::{Connection, Tx};

/// Tasks to read at once. It exceeds the number of threads, so that each finds a free one.
const CANDIDATES: usize = 16;
const AFTER_FAILED_IMPORT: Millis = 30 * SECOND;
const AFTER_INTERRUPTION: Millis = 15 * MINUTE;
/// A reconcile sets `mass_removal` if it removes this many groups, or this many relations that are
/// also a tenth of all. The monitor lists that as a problem.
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
        // The search for unlisted relations must wait until it is the only task left.
        for task in tasks.iter().filter(|task| task.task != Task::Absentees || tasks.len() == 1) {
            if task.due_ms > now {
                soonest = soonest.min(task.due_ms);
            } else if let Some(_guard) = self.0.listing.try_start(&task.id) {
                // Another thread may have worked on the task since we read it.
                let current = store
                    .read(|db| reconciles::task(db, task.id))?
                    .filter(|task| task.due_ms <= now);
                match current.map_or(Ok(Next::Now), |task| listing::work_on(&self.0, task))? {
                    // This task's endpoint is rate-limited or blocked. Another task's may not be.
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
                let after_listing = self.list_next(now)?;
                let after_fetching = fetch::fetch_next(&self.0, &[Urgency::Reconcile])?;
                if let (Next::At(listing), Next::At(fetching)) = (after_listing, after_fetching) {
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
        report.mass_removal = mass_removal;
        report.last_error = None;
    })?;
    // A first import that missed some customers does not count as done, or they would be treated as
    // strangers.
    let lacks_customers = run.report.interrupted && !run.report.unread_staff.is_empty();
    let read_everything = *unread == 0;
    reconciles::finish(tx, read_everything, !lacks_customers)
}
