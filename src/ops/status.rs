//! The status: readiness, problems, counts and unfinished work, read from one snapshot.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::sync::{self, SyncStatus};
use crate::hub::{Hub, Link};
use crate::model::records::PauseScope;
use crate::model::time::Millis;
use crate::problems::Problem;

use crate::store::settings::{self, Setting};
use crate::store::status::{self, Pending};
use crate::store::{backup, org, pauses};
use crate::wecom::breaker::Level;
use crate::wecom::client::QuotaUse;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Counts {
    pub relations: i64,
    pub groups: i64,
    pub members: i64,
    pub staff: i64,
    pub departments: i64,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Pause {
    pub scope: PauseScope,
    pub name: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Sends {
    pub failed: i64,
    pub unknown: i64,
    pub held: i64,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Status {
    /// The index is loaded and a first import has finished.
    pub ready: bool,
    pub version: String,
    pub dry_run: bool,
    /// What is wrong now. A healthy appliance lists nothing.
    pub problems: Vec<Problem>,
    pub pending: Pending,
    pub counts: Counts,
    pub sends: Sends,
    pub sync: SyncStatus,
    pub breaker: Level,
    pub smartbot: Option<Link>,
    pub quotas: Vec<QuotaUse>,
    pub pauses: Vec<Pause>,
    pub last_backup_ms: Option<Millis>,
    /// True from a restore until the next complete reconcile.
    pub restored: bool,
}

pub fn status(hub: &Hub) -> Result<Status> {
    hub.store.read(|db| {
        let (groups, members) = status::group_counts(db)?;
        let [failed, unknown, held] = status::troubled_sends(db)?;

        let relations = hub.store.index().relation_count() as i64;
        let staff = org::staff::count(db)?;
        let departments = org::chart::count_departments(db)?;
        let org_state = org::state::get(db)?;
        let mut pending = status::pending(db)?;
        // A changed policy that has not been applied yet is unfinished work too.
        pending.org += i64::from(!org_state.follows(&hub.config()));

        Ok(Status {
            ready: settings::has(db, Setting::Imported)? && org_state.ready,
            version: env!("CARGO_PKG_VERSION").into(),
            dry_run: hub.config().dry_run,
            problems: hub.problems.list(),
            pending,
            counts: Counts { relations, groups, members, staff, departments },
            sends: Sends { failed, unknown, held },
            sync: sync::progress(db)?,
            last_backup_ms: backup::last_made(&hub.config().data_dir),
            restored: settings::has(db, Setting::Restored)?,
            breaker: hub.client.level(),
            smartbot: *hub.smartbot.lock(),
            quotas: hub.client.quota_use(),
            pauses: pauses::list(db)?
                .into_iter()
                .map(|(scope, name)| Pause { scope, name })
                .collect(),
        })
    })
}
