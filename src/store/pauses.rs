//! Pause switches.

use anyhow::Result;
use rusqlite::Connection;

use super::sql::Sql;
use super::tx::Touched;
use super::{Tx, outbox};
use crate::model::records::PauseScope;

/// True of an outbox row that some switch covers.
pub(super) const COVERS_ROW: &str = "EXISTS (
    SELECT 1 FROM pause WHERE scope = 'all'
        OR (scope = 'channel' AND name = outbox.channel)
        OR (scope = 'rule' AND name = outbox.rule)
        OR (scope = 'group' AND name IN (outbox.origin_chat, iif(outbox.to_group, outbox.target))))";

pub fn list(db: &Connection) -> Result<Vec<(PauseScope, String)>> {
    db.tuples("SELECT scope, name FROM pause", [])
}

/// Sets or lifts a switch, and holds or releases the sends that it covers.
pub fn set(tx: &mut Tx, scope: PauseScope, name: &str, paused: bool) -> Result<()> {
    let sql = match paused {
        true => "INSERT OR IGNORE INTO pause VALUES (?, ?)",
        false => "DELETE FROM pause WHERE scope = ? AND name = ?",
    };
    tx.run(sql, (scope, name))?;
    tx.touch(Touched::Switches);
    tx.run(&format!("UPDATE outbox SET state = 'held', hold = 'pause' WHERE state = 'queued' AND {COVERS_ROW}"), [])?;
    release(tx)
}

/// Queues the paused sends that no switch covers any more.
pub fn release(tx: &mut Tx) -> Result<()> {
    outbox::requeue(tx, &format!("state = 'held' AND hold = 'pause' AND NOT {COVERS_ROW}"), [])
        .map(drop)
}
