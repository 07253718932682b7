//! The outbox as operators and other systems see it: requests, listings, resends and late reports.

use anyhow::Result;
use rusqlite::Connection;

use crate::model::ids::SendId;
use crate::model::outgoing::{Outgoing, SendState};
use crate::model::time::Millis;
use crate::store::outbox::{self, OutboxRow};
use crate::store::sql::{Sql, pair};
use crate::store::{Tx, erase};

pub enum Requested {
    New(SendId),
    Repeat(SendId),
    /// The idempotency key belongs to a different request.
    Conflict,
}

/// Queues a send for each recipient, unless `key` has been used.
pub fn request(
    tx: &mut Tx,
    batch: &[Outgoing],
    key: Option<&str>,
    digest: i64,
    dry_run: bool,
) -> Result<Requested> {
    let sql = "SELECT first_id, digest FROM send_request WHERE idempotency_key IN (?, ?)";
    // An erasure replaces a key that holds the customer's id by its hash.
    let keys = (key, key.map(erase::hashed_key));
    if let Some((id, earlier)) = tx.first(sql, keys, pair::<SendId, i64>("first_id", "digest"))? {
        return Ok(if earlier == digest { Requested::Repeat(id) } else { Requested::Conflict });
    }
    let now = tx.now;
    let ids = batch
        .iter()
        .map(|outgoing| outbox::enqueue(tx, outgoing, now, dry_run))
        .collect::<Result<Vec<_>>>()?;
    let first = *ids.first().ok_or_else(|| anyhow::anyhow!("a request has no recipient"))?;
    tx.run(
        "INSERT INTO send_request (first_id, last_id, idempotency_key, digest) VALUES (?, ?, ?, ?)",
        (first, ids.last(), key, digest),
    )?;
    Ok(Requested::New(first))
}

/// The send with this id or, if it is the first of a request, all the sends of that request.
pub fn sends_of_request(db: &Connection, id: SendId) -> Result<Vec<OutboxRow>> {
    let last = db.maybe("SELECT last_id FROM send_request WHERE first_id = ?", [id])?.unwrap_or(id);
    follow_merges(db, outbox::select(db, "WHERE id BETWEEN ? AND ?", [id, last])?)
}

pub fn caused_by(db: &Connection, seq: i64) -> Result<Vec<OutboxRow>> {
    follow_merges(db, outbox::select(db, "WHERE inbox_seq = ?", [seq])?)
}

/// Gives each merged send the state of the send that it was merged into.
fn follow_merges(db: &Connection, mut sends: Vec<OutboxRow>) -> Result<Vec<OutboxRow>> {
    for send in &mut sends {
        if let Some(id) = send.merged_into
            && let Some(merged) = outbox::get(db, id)?
        {
            send.state = merged.state;
            send.detail = merged.detail;
            send.finished_ms = merged.finished_ms;
        }
    }
    Ok(sends)
}

/// Newest first.
pub fn page(
    db: &Connection,
    state: Option<SendState>,
    before: SendId,
    limit: usize,
) -> Result<Vec<OutboxRow>> {
    match state {
        // Nearly every row has the state `sent`, so scanning the table finds those sooner than
        // sorting the index would.
        None | Some(SendState::Sent) => outbox::select(db, "WHERE id < ?1 AND (?2 IS NULL OR +state = ?2) ORDER BY id DESC LIMIT ?3",
            (before, state, limit),
        ),
        Some(_) => outbox::select(db, "WHERE id IN (
                 SELECT id FROM outbox INDEXED BY outbox_by_state WHERE state = ?2 AND id < ?1 ORDER BY id DESC LIMIT ?3)
             ORDER BY id DESC",
            (before, state, limit),
        ),
    }
}

/// Queues a row again; its guard is judged again when it is claimed. With `new_id` it leaves under
/// an id that the receiver has not seen.
pub fn resend(tx: &mut Tx, id: SendId, expires_ms: Millis, new_id: bool) -> Result<()> {
    tx.run(
        "UPDATE outbox SET attempts = 0, maybe_sent = (state != 'failed' AND maybe_sent),
             first_try_ms = iif(first_try_ms NOTNULL, ?), due_ms = 0, finished_ms = NULL, expires_ms = ?,
             reissues = reissues + ?
         WHERE id = ?",
        (tx.now, expires_ms, new_id, id),
    )?;
    outbox::requeue(tx, "id = ?", [id])?;
    Ok(())
}

/// Marks a send that has already ended as dropped.
pub fn mark_dropped(tx: &mut Tx, id: SendId) -> Result<()> {
    tx.run("UPDATE outbox SET state = ? WHERE id = ?", (SendState::Dropped, id))?;
    Ok(())
}

/// The send with this id. If it was merged, it has the state of the send that it was merged into.
pub fn with_merged_state(db: &Connection, id: SendId) -> Result<Option<OutboxRow>> {
    Ok(follow_merges(db, Vec::from_iter(outbox::get(db, id)?))?.pop())
}

/// Finds a send by the id that a gateway gave it.
pub fn by_receipt(db: &Connection, channel: &str, receipt: &str) -> Result<Option<SendId>> {
    db.maybe(
        "SELECT id FROM outbox WHERE channel = ? AND json_extract(result, '$.receipt') = ? ORDER BY id DESC",
        [channel, receipt],
    )
}
