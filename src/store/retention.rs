//! Deletes what has outlived its use, a little at a time.

use anyhow::Result;

use super::sql::Sql;
use super::tx::Touched;
use super::{Tx, inbox, kf};
use crate::model::time::{DAY, HOUR, MINUTE, Millis};

/// Rows in one write, so that acknowledgements do not queue behind it.
const BATCH: i64 = 150;

/// Deletes the oldest messages, with their decisions, that are from before `before` or beyond the
/// newest `keep`. Returns whether there may be more.
pub fn prune_messages(tx: &mut Tx, before: Millis, keep: i64) -> Result<bool> {
    let head = inbox::head(tx)?;
    let first_waiting: Option<i64> = tx.one("SELECT min(seq) FROM waiting", [])?;
    let decided = inbox::cursor(tx)?.min(first_waiting.map_or(head, |seq| seq - 1));
    let last: Option<i64> = tx.one(
        "SELECT max(seq) FROM (SELECT seq, received_ms FROM inbox WHERE seq <= ? ORDER BY seq LIMIT ?)
         WHERE received_ms < ? OR seq <= ?",
        (decided, BATCH, before, head - keep),
    )?;
    tx.run("DELETE FROM decision WHERE seq <= ?", [last])?;
    // The newest row stays, emptied, or SQLite would start its numbers again behind the cursor.
    tx.run(
        "UPDATE inbox SET sender = '', text = '', extras = NULL WHERE seq = ?1 AND seq = ?2 AND sender != ''",
        (head, last),
    )?;
    Ok(tx.run("DELETE FROM inbox WHERE seq <= ? AND seq < ?", (last, head))? > 0)
}

/// Returns whether there may be more.
pub fn prune_sends(tx: &mut Tx, before: Millis) -> Result<bool> {
    let deleted = tx.run(
        "DELETE FROM outbox WHERE id IN (
             SELECT id FROM outbox
             WHERE state IN ('sent', 'merged', 'failed', 'unknown', 'expired', 'dropped', 'dry_run')
               AND expires_ms < ? LIMIT ?)",
        (before, BATCH),
    )?;
    let requests = tx.run(
        "DELETE FROM send_request WHERE first_id IN (
             SELECT first_id FROM send_request
             WHERE last_id < (SELECT ifnull(min(id), 9e18) FROM outbox) ORDER BY first_id LIMIT ?)",
        [BATCH],
    )?;
    Ok(deleted + requests > 0)
}

/// The small tables. `before` is the retention limit for anything that holds people's text.
pub fn prune_rest(tx: &mut Tx, before: Millis) -> Result<()> {
    // An undecided message is judged as of its arrival, so what held then must outlast it.
    let settled = if inbox::undecided(tx)? == 0 { tx.now } else { tx.now - HOUR };
    tx.run("DELETE FROM cooldown WHERE until_ms < ?", [settled])?;
    tx.run("DELETE FROM conversation WHERE until_ms < ?", [settled])?;
    tx.run("DELETE FROM stray_callback WHERE received_ms < ?", [before])?;
    tx.run("DELETE FROM member_link WHERE applied AND received_ms < ?", [tx.now - 10 * MINUTE])?;
    tx.run("DELETE FROM kf_visitor WHERE wrote_ms < ?", [tx.now - kf::WINDOW - DAY])?;
    // A group that was never readable is asked about again when someone next speaks in it.
    let forgotten = tx.column(
        "DELETE FROM t_wecom_group WHERE status != 'active' AND changed_ms < iif(status = 'unreadable', ?, ?)
         RETURNING chat_id",
        [tx.now - 10 * MINUTE, before.min(tx.now - DAY)],
    )?;
    forgotten.into_iter().for_each(|chat| tx.touch(Touched::Group(chat)));
    Ok(())
}
