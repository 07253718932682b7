//! Deletes what has outlived its use, a little at a time.

use anyhow::Result;

use crate::model::time::{DAY, HOUR, MINUTE, Millis};
use crate::store::sql::Sql;
use crate::store::tx::Touched;
use crate::store::{Tx, inbox, kf};

/// Rows in one write, so that acknowledgements do not queue behind it.
const BATCH: i64 = 150;

/// Deletes the oldest messages, with their decisions, that are from before `before` or beyond the
/// newest `keep`. It takes as many more as have `arrived` since the last batch, so that it gains
/// on any flood. Returns whether there may be more.
pub fn prune_messages(tx: &mut Tx, before: Millis, keep: i64, arrived: i64) -> Result<bool> {
    let batch = BATCH + arrived.min(20 * BATCH);
    let head = inbox::head(tx)?;
    let first_waiting: Option<i64> = tx.one("SELECT min(seq) FROM waiting", [])?;
    let decided = inbox::cursor(tx)?.min(first_waiting.map_or(head, |seq| seq - 1));
    let last: Option<i64> = tx.one(
        "SELECT max(seq) FROM (SELECT seq, received_ms FROM inbox WHERE seq <= ? ORDER BY seq LIMIT ?)
         WHERE received_ms < ? OR seq <= ?",
        (decided, batch, before, head - keep),
    )?;
    tx.run("DELETE FROM decision WHERE seq <= ?", [last])?;
    // The newest row stays, emptied, or SQLite would start its numbers again behind the cursor.
    tx.run(
        "UPDATE inbox SET sender = '', text = '', extras = NULL WHERE seq = ?1 AND seq = ?2 AND sender != ''",
        (head, last),
    )?;
    Ok(tx.run("DELETE FROM inbox WHERE seq <= ? AND seq < ?", (last, head))? as i64 == batch)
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
             WHERE first_id < ?1 AND last_id < ?1 ORDER BY first_id LIMIT ?2)",
        [tx.one::<Option<i64>>("SELECT min(id) FROM outbox", [])?.unwrap_or(i64::MAX), BATCH],
    )?;
    Ok(deleted.max(requests) as i64 == BATCH)
}

/// Cooldowns and conversations that are over. Returns whether there may be more.
pub fn prune_ended(tx: &mut Tx) -> Result<bool> {
    // An undecided message is judged as of its arrival, so what held then must outlast it.
    let settled = if inbox::undecided(tx)? == 0 { tx.now } else { tx.now - HOUR };
    let cooldowns = tx.run(
        "DELETE FROM cooldown WHERE (conversation, rule) IN (
             SELECT conversation, rule FROM cooldown WHERE until_ms < ? LIMIT ?)",
        [settled, BATCH],
    )?;
    let conversations = tx.run(
        "DELETE FROM conversation WHERE id IN (SELECT id FROM conversation WHERE until_ms < ? LIMIT ?)",
        [settled, BATCH],
    )?;
    Ok(cooldowns.max(conversations) as i64 == BATCH)
}

/// The small tables. `before` is the retention limit for anything that holds people's text.
pub fn prune_rest(tx: &mut Tx, before: Millis) -> Result<()> {
    tx.run("DELETE FROM stray_callback WHERE received_ms < ?", [before])?;
    tx.run("DELETE FROM member_link WHERE applied AND received_ms < ?", [tx.now - 10 * MINUTE])?;
    tx.run("DELETE FROM recalled WHERE at_ms < ?", [tx.now - DAY])?;
    kf::visitors::forget_old(tx)?;
    // A group that was never readable is asked about again when someone next speaks in it.
    let forgotten = tx.column(
        "DELETE FROM t_wecom_group WHERE status != 'active' AND changed_ms < iif(status = 'unreadable', ?, ?)
         RETURNING chat_id",
        [tx.now - 10 * MINUTE, before.min(tx.now - DAY)],
    )?;
    forgotten.into_iter().for_each(|chat| tx.touch(Touched::Group(chat)));
    Ok(())
}
