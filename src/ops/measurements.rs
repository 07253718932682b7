//! The status, with the ages and sizes that the metrics, the monitor and the overview also need.

use anyhow::Result;

use super::status::{self, Status};
use crate::disk::{self, Space};
use crate::hub::Hub;
use crate::model::records::PauseScope;
use crate::model::time::{Millis, SECOND};
use crate::store::settings::{self, Setting};
use crate::store::{ages, file};

pub struct Queue {
    pub name: &'static str,
    pub depth: i64,
    /// How long its oldest entry has waited.
    pub age: Millis,
}

pub struct Measurements {
    pub status: Status,
    pub queues: Vec<Queue>,
    /// Since the last reconcile ended; zero until the first one has.
    pub reconcile_age: Millis,
    pub reconcile_interval: Millis,
    /// Since the last backup. If there is none, since the first import, so that this is noticed too.
    pub backup_age: Millis,
    pub database_bytes: u64,
    pub wal_bytes: u64,
    pub disk: Space,
}

impl Measurements {
    pub fn read(hub: &Hub) -> Result<Self> {
        let config = hub.config();
        let status = status::status(hub)?;
        let now = hub.clock.now();
        let age = |since: Option<Millis>| since.map_or(0, |since| now.saturating_sub(since).max(0));
        let (queues, imported_ms) = hub.store.read(|db| {
            let queue = |name, depth, since| Queue { name, depth, age: age(since) };
            let pending = &status.pending;
            let queues = vec![
                queue("inbox", pending.inbox, ages::inbox(db)?),
                queue("refetch", pending.refetch, ages::refetch(db)?),
                queue("sync", pending.sync, ages::reconcile(db)?),
                queue("org", pending.org, ages::org(db)?),
                queue("outbox", pending.outbox, ages::outbox(db)?),
            ];
            Ok((queues, settings::get(db, Setting::Imported)?))
        })?;
        let database = file::path(&config.data_dir);
        Ok(Self {
            queues,
            reconcile_age: age(status.sync.last.as_ref().and_then(|run| run.finished_ms)),
            reconcile_interval: config.sync.every_s.times(SECOND),
            backup_age: age(status.last_backup_ms.or(imported_ms)),
            database_bytes: disk::size(&database),
            wal_bytes: disk::size(&disk::suffixed(&database, "-wal")),
            disk: disk::space(&config.data_dir)?,
            status,
        })
    }

    /// Why the reconcile under way is waiting to retry.
    pub fn reconcile_error(&self) -> Option<&str> {
        self.status.sync.current.as_ref()?.report.last_error.as_deref()
    }

    pub fn mass_removal(&self) -> bool {
        self.status.sync.last.as_ref().is_some_and(|run| run.report.mass_removal)
    }

    pub fn offers_paused(&self) -> bool {
        self.status.pauses.iter().any(|pause| pause.scope == PauseScope::Offers)
    }
}
