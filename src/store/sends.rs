//! The outbox as operators and other systems see it: requests, listings, resends and late reports.

use anyhow::Result;
use rusqlite::Connection;

use super::outbox::{self, Send, read_row};
use super::sql::Sql;
use super::{Tx, erase};
use crate::model::ids::SendId;
use crate::model::parcel::{Parcel, SendState};
use crate::model::time::Millis;

pub enum Requested {
    New(SendId),
    Repeat(SendId),
    /// The idempotency key belongs to a different request.
    Conflict,
}

/// Queues a parcel for each recipient, unless `key` has been used.
pub fn request(
    tx: &mut Tx,
    parcels: &[Parcel],
    key: Option<&str>,
    digest: i64,
    dry_run: bool,
) -> Result<Requested> {
    let sql = "SELECT first_id, digest FROM send_request WHERE idempotency_key IN (?, ?)";
    // An erasure replaces a key that holds the customer's id by its hash.
    let keys = (key, key.map(erase::hashed_key));
    if let Some((id, earlier)) = tx.tuple::<(SendId, i64)>(sql, keys)? {
        return Ok(if earlier == digest { Requested::Repeat(id) } else { Requested::Conflict });
    }
    let now = tx.now;
    let ids = parcels
        .iter()
        .map(|parcel| outbox::enqueue(tx, parcel, now, dry_run))
        .collect::<Result<Vec<_>>>()?;
    let first = *ids.first().ok_or_else(|| anyhow::anyhow!("a request has no recipient"))?;
    tx.run("INSERT INTO send_request VALUES (?, ?, ?, ?)", (first, ids.last(), key, digest))?;
    Ok(Requested::New(first))
}

/// A row, or all the rows of the request that it heads.
pub fn with_siblings(db: &Connection, id: SendId) -> Result<Vec<Send>> {
    let last = db.maybe("SELECT last_id FROM send_request WHERE first_id = ?", [id])?.unwrap_or(id);
    with_carriers(
        db,
        db.rows("SELECT * FROM outbox WHERE id BETWEEN ? AND ?", [id, last], read_row)?,
    )
}

pub fn caused_by(db: &Connection, seq: i64) -> Result<Vec<Send>> {
    with_carriers(db, db.rows("SELECT * FROM outbox WHERE inbox_seq = ?", [seq], read_row)?)
}

/// Gives each merged row the fate of the row that carries it.
fn with_carriers(db: &Connection, mut sends: Vec<Send>) -> Result<Vec<Send>> {
    for send in &mut sends {
        if let Some(carrier) = send.carrier.map(|id| outbox::get(db, id)).transpose()?.flatten() {
            (send.state, send.detail, send.finished_ms) =
                (carrier.state, carrier.detail, carrier.finished_ms);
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
) -> Result<Vec<Send>> {
    match state {
        // Nearly every row is sent, so walking the table finds those sooner than sorting the index.
        None | Some(SendState::Sent) => db.rows(
            "SELECT * FROM outbox WHERE id < ?1 AND (?2 IS NULL OR +state = ?2) ORDER BY id DESC LIMIT ?3",
            (before, state, limit),
            read_row,
        ),
        Some(_) => db.rows(
            "SELECT * FROM outbox WHERE id IN (
                 SELECT id FROM outbox INDEXED BY outbox_by_state WHERE state = ?2 AND id < ?1 ORDER BY id DESC LIMIT ?3)
             ORDER BY id DESC",
            (before, state, limit),
            read_row,
        ),
    }
}

/// Queues a row again; its guard is judged again when it is claimed. One that may have arrived
/// keeps its id. One that failed gets a new one, since a receiver may have noted the old.
pub fn resend(tx: &mut Tx, id: SendId, ttl: Millis) -> Result<bool> {
    let reset = tx.run(
        "UPDATE outbox SET attempts = 0, maybe_sent = (state != 'failed' AND maybe_sent), first_try_ms = iif(first_try_ms NOTNULL, ?3), due_ms = 0, finished_ms = NULL, expires_ms = ?1,
                           reissues = reissues + (state = 'failed' AND channel != 'call')
         WHERE id = ?2 AND (state IN ('failed', 'unknown', 'expired') OR hold = 'restore')",
        (tx.now + ttl, id, tx.now),
    )?;
    Ok(reset > 0 && outbox::requeue(tx, "id = ?", [id])? > 0)
}

pub fn drop_send(tx: &mut Tx, id: SendId) -> Result<bool> {
    use SendState::{Dropped, Expired, Failed, Held, Queued, Unknown};
    match outbox::get(tx, id)? {
        // What follows from its end has been set off already.
        Some(send) if matches!(send.state, Failed | Unknown | Expired) => {
            tx.run("UPDATE outbox SET state = ? WHERE id = ?", (Dropped, id)).map(|_| true)
        }
        Some(send) if matches!(send.state, Queued | Held) => {
            outbox::end(tx, &send, Dropped, send.detail.as_deref(), None).map(|()| true)
        }
        _ => Ok(false),
    }
}

/// Returns whether the send had not failed already.
pub fn fail_late(tx: &mut Tx, channel: &str, id: SendId, why: &str) -> Result<bool> {
    let changed = tx.run(
        "UPDATE outbox SET state = 'failed', hold = NULL, finished_ms = ?, detail = ?
         WHERE id = ? AND channel = ? AND state IN ('sent', 'sending', 'unknown', 'queued', 'held')",
        (tx.now, why, id, channel),
    )?;
    Ok(changed > 0)
}

/// A send, with the state of the row that carries it if it was merged.
pub fn with_fate(db: &Connection, id: SendId) -> Result<Option<Send>> {
    Ok(with_carriers(db, Vec::from_iter(outbox::get(db, id)?))?.pop())
}

/// Finds a send by the id that a gateway gave it.
pub fn by_receipt(db: &Connection, channel: &str, receipt: &str) -> Result<Option<SendId>> {
    db.maybe(
        "SELECT id FROM outbox WHERE channel = ? AND json_extract(result, '$.receipt') = ? ORDER BY id DESC",
        [channel, receipt],
    )
}
