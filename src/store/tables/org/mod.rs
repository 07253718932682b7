//! The directory's shadow, the signals that it has changed, and everyone's permissions.

pub mod chart;
pub mod rekey;
pub mod signals;
pub mod snapshots;
pub mod staff;
pub mod state;
pub mod storms;

use anyhow::Result;
use rusqlite::Connection;

use crate::model::message::channels;
use crate::store::Tx;
use crate::store::settings::{self, Setting};
use crate::store::sql::Sql;

/// The outbox target under which permission changes are pushed.
pub const PUSH_TARGET: &str = "org:permissions";

/// At start, before anything is served.
pub fn prepare(tx: &mut Tx) -> Result<()> {
    let restored = settings::has(tx, Setting::Restored)?;
    if restored {
        forget_possible_grants(tx)?;
    }
    signals::pull_back_times(tx)?;
    // Versions start from the clock, so that none is used again after a restore. Microseconds stay
    // below 2^53.
    let floor = tx.wall * 1000;
    state::amend(tx, |state| {
        state.last_version = state.last_version.max(floor);
        state.restored |= restored;
        state.tags_complete &= !restored;
    })?;
    state::ask_for_reconcile(tx)
}

/// Forgets whatever in a backup could grant something that has been revoked since.
fn forget_possible_grants(tx: &mut Tx) -> Result<()> {
    tx.run(
        "UPDATE org_staff SET permissions = NULL, status = CASE
             WHEN status IN ('active', 'not_activated') THEN 'hidden'
             WHEN status = 'unverified' THEN 'unread' ELSE status END",
        [],
    )?;
    tx.run("DELETE FROM org_tag", [])?;
    tx.run(
        "UPDATE outbox SET state = 'dropped', hold = NULL, finished_ms = ?, detail = 'from before a restore'
         WHERE state IN ('queued', 'sending', 'held') AND channel = ? AND target = ?",
        (tx.now, channels::CALL, PUSH_TARGET),
    )?;
    Ok(())
}

/// Counts the waiting signals, the people to recompute, and the changes that have yet to be pushed.
pub fn pending(db: &Connection) -> Result<i64> {
    let state = state::get(db)?;
    let signals = signals::count(db)? + i64::from(state.saving);
    if state.restored {
        // Nothing is recomputed or pushed until a directory reconcile has ended.
        return Ok(signals);
    }
    let unpushed =
        state.push.as_ref().map_or(Ok(0), |push| snapshots::count_after(db, push.cursor))?;
    Ok(signals + snapshots::count_dirty(db, &state)? + unpushed)
}

/// Once nobody is left to recompute, ends the open storm and marks the first import as done.
pub fn note_if_settled(tx: &mut Tx) -> Result<()> {
    let state = state::get(tx)?;
    if state.saving || (!state.restored && snapshots::any_dirty(tx, &state)?) {
        return Ok(());
    }
    storms::close(tx)?;
    state::amend(tx, |state| state.ready |= state.reconciles_done > 0)
}
