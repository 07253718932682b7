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

/// The outbox lane of the push.
pub const PUSH_TARGET: &str = "org:permissions";

/// At start, before anything is served.
pub fn prepare(tx: &mut Tx) -> Result<()> {
    let restored = settings::has(tx, Setting::Restored)?;
    if restored {
        distrust(tx)?;
    }
    signals::pull_back_times(tx)?;
    // Past any version that a later copy of this file can have used, and below 2^53.
    let floor = tx.wall * 1000;
    state::amend(tx, |state| {
        state.last_version = state.last_version.max(floor);
        state.restored |= restored;
        state.tags_complete &= !restored;
    })?;
    state::ask_for_survey(tx)
}

/// Forgets whatever in a backup could grant something that has been revoked since.
fn distrust(tx: &mut Tx) -> Result<()> {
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
    )
    .map(drop)
}

/// Signals, dirty people and changes that have yet to enter the outbox.
pub fn pending(db: &Connection) -> Result<i64> {
    let state = state::get(db)?;
    let signals = signals::count(db)? + i64::from(state.landing);
    if state.restored {
        // Nothing else moves until a survey has read the directory.
        return Ok(signals);
    }
    let unpushed =
        state.push.as_ref().map_or(Ok(0), |push| snapshots::count_after(db, push.cursor))?;
    Ok(signals + snapshots::count_dirty(db, &state)? + unpushed)
}

/// Ends the open storm, and a first import, once nobody is dirty.
pub fn note_if_settled(tx: &mut Tx) -> Result<()> {
    let state = state::get(tx)?;
    if state.landing || (!state.restored && snapshots::any_dirty(tx, &state)?) {
        return Ok(());
    }
    storms::close(tx)?;
    state::amend(tx, |state| state.ready |= state.surveys_done > 0)
}
