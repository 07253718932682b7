//! Recent storms. A storm is one window of directory events, with the calls that it cost and the
//! people whom it changed.

use anyhow::Result;
use rusqlite::Connection;
use schemars::JsonSchema;
use serde::Serialize;

use super::signals;
use crate::model::time::Millis;
use crate::store::Tx;
use crate::store::settings::{self, Setting};
use crate::store::sql::Sql;

const KEPT: i64 = 200;

#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
pub struct Storm {
    pub id: i64,
    pub callbacks: u64,
    /// How many signals the callbacks merged into.
    pub signals: u64,
    pub calls: u64,
    pub people_changed: u64,
    pub first_signal_ms: Millis,
    /// When its last pull was due: the window's end, unless events came too late for that pull.
    pub due_ms: Millis,
    /// `None` while people are still waiting to be recomputed.
    pub settled_ms: Option<Millis>,
}

pub fn open(tx: &mut Tx, storm: &Storm) -> Result<()> {
    let people_changed = early_changes(tx)?;
    settings::remove(tx, Setting::EarlyStormChanges)?;
    tx.run(
        "INSERT INTO org_storm (callbacks, signals, calls, people_changed, first_signal_ms, due_ms)
         VALUES (?, ?, ?, ?, ?, ?)",
        (
            storm.callbacks,
            storm.signals,
            storm.calls,
            people_changed,
            storm.first_signal_ms,
            storm.due_ms,
        ),
    )?;
    tx.run("DELETE FROM org_storm WHERE id <= ?", [tx.last_insert_rowid() - KEPT])?;
    Ok(())
}

/// Adds another pull to the newest storm.
pub fn extend(tx: &mut Tx, more: &Storm) -> Result<()> {
    tx.run(
        "UPDATE org_storm SET callbacks = callbacks + ?, signals = signals + ?, calls = calls + ?,
                              due_ms = ?, settled_ms = NULL WHERE id = (SELECT max(id) FROM org_storm)",
        (more.callbacks, more.signals, more.calls, more.due_ms),
    )?;
    Ok(())
}

fn early_changes(db: &Connection) -> Result<u64> {
    Ok(settings::get(db, Setting::EarlyStormChanges)?.unwrap_or(0))
}

pub fn count_changes(tx: &mut Tx, people: u64) -> Result<()> {
    let counted = tx.run(
        "UPDATE org_storm SET people_changed = people_changed + ?
         WHERE id = (SELECT max(id) FROM org_storm) AND settled_ms IS NULL",
        [people],
    )?;
    // A reconcile or a second pull has found the change while its storm's window is still open.
    if counted == 0 && signals::count(tx)? > 0 {
        settings::put(tx, Setting::EarlyStormChanges, early_changes(tx)? + people)?;
    }
    Ok(())
}

pub(super) fn close(tx: &mut Tx) -> Result<()> {
    tx.run("UPDATE org_storm SET settled_ms = ? WHERE settled_ms IS NULL", [tx.now])?;
    Ok(())
}

/// Newest first.
pub fn before(db: &Connection, id: i64, limit: usize) -> Result<Vec<Storm>> {
    let sql =
        "SELECT id, callbacks, signals, calls, people_changed, first_signal_ms, due_ms, settled_ms
               FROM org_storm WHERE id < ? ORDER BY id DESC LIMIT ?";
    db.rows(sql, (id, limit), |row| {
        Ok(Storm {
            id: row.get("id")?,
            callbacks: row.get("callbacks")?,
            signals: row.get("signals")?,
            calls: row.get("calls")?,
            people_changed: row.get("people_changed")?,
            first_signal_ms: row.get("first_signal_ms")?,
            due_ms: row.get("due_ms")?,
            settled_ms: row.get("settled_ms")?,
        })
    })
}
