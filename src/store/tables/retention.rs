//! Deletes old rows, a few in each write.

use anyhow::Result;

use crate::model::time::{DAY, HOUR, MINUTE, Millis};
use crate::store::sql::Sql;
use crate::store::tx::Touched;
use crate::store::{Tx, inbox, kf};

/// Rows in one write, so that acknowledgements do not queue behind it.
const BATCH: i64 = 150;

/// Deletes a batch of decided messages, with their decisions: those received before `before`, and
/// those beyond the newest `keep`. The batch grows by the number that `arrived` since the last one,
/// so that deletion keeps up with a flood. Returns whether there may be more.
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
    // The newest row is emptied and kept. Otherwise SQLite would number the next message 1, which
    // is behind the bot's cursor.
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
    // A message is judged as of its arrival. While some are undecided, ended rows are therefore
    // kept for another hour.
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

/// Prunes the small tables. `before` is the retention limit for anything that holds people's text.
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
    for chat in forgotten {
        tx.touch(Touched::Group(chat));
    }
    Ok(())
}
