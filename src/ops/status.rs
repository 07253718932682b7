//! The appliance's state at a glance, and asking it for a reconcile.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::hub::{Hub, Link};
use crate::model::records::PauseScope;
use crate::model::time::Millis;
use crate::problems::Problem;
use crate::store::reconciles::{self, Run};
use crate::store::settings::{self, Setting};
use crate::store::status::{self, Pending};
use crate::store::{backup, marks, org, pauses};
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
pub struct SyncStatus {
    pub current: Option<Run>,
    /// An estimate; the size of a listing is known only when it ends.
    pub calls_left: u64,
    pub last: Option<Run>,
    /// The last read of the directory.
    pub directory: Option<org::state::Report>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Status {
    /// The index is warm and a first import has finished.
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
    /// From a restore until a complete reconcile.
    pub restored: bool,
}

pub fn status(hub: &Hub) -> Result<Status> {
    hub.store.read(|db| {
        let (groups, members) = status::group_counts(db)?;
        let [failed, unknown, held] = status::troubled_sends(db)?;
        let current = reconciles::current(db)?;
        let calls_left =
            current.as_ref().map_or(0, listing_calls_left) + marks::count(db, true)? as u64;
        let relations = hub.store.index().relation_count() as i64;
        let (org_state, directory) = (org::state::get(db)?, org::state::report(db)?);
        let (staff, departments) = (org::staff::count(db)?, org::chart::count_departments(db)?);
        let mut pending = status::pending(db)?;
        pending.org += i64::from(!org_state.follows(&hub.config()));
        let mut last = reconciles::last_finished(db)?;
        if let Some((last, directory)) = last.as_mut().zip(directory.as_ref()) {
            last.report.problems.extend_from_slice(&directory.problems);
            last.report.interrupted |= directory.interrupted;
            last.report.mass_removal |= directory.mass_removal;
        }
        Ok(Status {
            ready: settings::has(db, Setting::Imported)? && org_state.ready,
            version: env!("CARGO_PKG_VERSION").into(),
            dry_run: hub.config().dry_run,
            problems: hub.problems.list(),
            pending,
            counts: Counts { relations, groups, members, staff, departments },
            sends: Sends { failed, unknown, held },
            sync: SyncStatus { current, calls_left, last, directory },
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

/// A reconcile expects what it had; a first import goes by the staff done so far.
fn listing_calls_left(run: &Run) -> u64 {
    const ROWS_IN_A_CALL: u64 = 100;
    let report = &run.report;
    let expected = match report.relations_before {
        0 => {
            report.relations_listed * report.staff
                / report.staff_done.max(ROWS_IN_A_CALL.min(report.staff)).max(1)
        }
        before => before,
    };
    let staff_left = report.staff.saturating_sub(report.staff_done);
    let rows_left =
        if staff_left > 0 { expected.saturating_sub(report.relations_listed) } else { 0 };
    rows_left.max(staff_left).div_ceil(ROWS_IN_A_CALL)
}

pub fn request_sync(hub: &Hub) -> Result<()> {
    hub.client.try_again();
    hub.store.write(|tx| reconciles::request(tx).and_then(|()| org::state::ask_for_survey(tx)))
}
