//! Asking for a reconcile, and reporting its progress.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::hub::Hub;
use crate::store::reconciles::{self, Run};
use crate::store::{Connection, marks, org};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SyncStatus {
    pub current: Option<Run>,
    /// An estimate; the size of a listing is known only when it ends.
    pub calls_left: u64,
    pub last: Option<Run>,
    /// The last directory reconcile.
    pub directory: Option<org::state::Report>,
}

pub fn progress(db: &Connection) -> Result<SyncStatus> {
    let current = reconciles::current(db)?;
    let calls_left =
        current.as_ref().map_or(0, listing_calls_left) + marks::count(db, true)? as u64;
    let directory = org::state::report(db)?;
    let mut last = reconciles::last_finished(db)?;
    // To the user, the customers' reconcile and the directory's are one, so their faults are merged.
    if let (Some(last), Some(directory)) = (&mut last, &directory) {
        last.report.problems.extend_from_slice(&directory.problems);
        last.report.interrupted |= directory.interrupted;
        last.report.mass_removal |= directory.mass_removal;
    }
    Ok(SyncStatus { current, calls_left, last, directory })
}

/// A reconcile expects as many relations as we had before. A first import has no such number, so
/// it extrapolates from the employees that it has listed so far.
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

/// Starts a reconcile, or lets one that is waiting after an error retry at once.
pub fn request_sync(hub: &Hub) -> Result<()> {
    hub.client.try_again();
    hub.store.write(|tx| reconciles::request(tx).and_then(|()| org::state::ask_for_reconcile(tx)))
}
