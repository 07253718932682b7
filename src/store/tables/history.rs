//! Traffic over time, for the console's charts. The inbox and the outbox are numbered in order of
//! time, so a binary search finds the row for any moment, and no extra table is needed.

use anyhow::Result;
use rusqlite::Connection;

use crate::model::time::Millis;
use crate::store::sql::{Sql, pair};

/// For each of `moments`, which must ascend, the number of the first message received at or after
/// it.
pub fn inbox_places(db: &Connection, moments: &[Millis]) -> Result<Vec<i64>> {
    places(db, "inbox", "received_ms", moments)
}

pub fn outbox_places(db: &Connection, moments: &[Millis]) -> Result<Vec<i64>> {
    places(db, "outbox", "created_ms", moments)
}

fn places(db: &Connection, table: &str, time: &str, moments: &[Millis]) -> Result<Vec<i64>> {
    let bound = |end: &str| db.one::<i64>(&format!("SELECT ifnull({end}, 0) FROM {table}"), []);
    let (mut low, end) = (bound("min(rowid)")?, bound("max(rowid) + 1")?);
    let probe = format!(
        "SELECT rowid AS place, {time} AS at_ms FROM {table} WHERE rowid >= ? ORDER BY rowid"
    );
    let place = |&moment: &Millis| {
        // The first probe is at `low`, so the search ends at once if nothing came since the last
        // moment.
        let (mut middle, mut high) = (low, end);
        while low < high {
            match db.first(&probe, [middle], pair::<i64, Millis>("place", "at_ms"))? {
                Some((row, at)) if at < moment => low = row + 1,
                _ => high = middle,
            }
            middle = low.midpoint(high);
        }
        Ok(low)
    };
    moments.iter().map(place).collect()
}

/// Samples how long replies took, from up to `count` sends spread evenly over the ids `from..to`. A
/// reply that is still queued counts with its wait so far, or a blocked queue would look fast.
pub fn reply_times(
    db: &Connection,
    from: i64,
    to: i64,
    count: i64,
    now: Millis,
) -> Result<Vec<Millis>> {
    // Ids jump at each start, so the samples begin at the first row that exists.
    let first: Option<i64> = db.one("SELECT min(id) FROM outbox WHERE id >= ?", [from])?;
    let Some(mut next) = first else { return Ok(Vec::new()) };
    let stride = ((to - next) as f64 / count as f64).ceil() as i64;
    let mut times = Vec::new();
    while let Some((id, took)) = db.first(
        "SELECT id, iif(inbox_seq NOTNULL AND state IN ('sent', 'merged', 'queued', 'sending'),
                        ifnull(finished_ms, ?3) - created_ms) AS took_ms
         FROM outbox WHERE id >= ?1 AND id < ?2 ORDER BY id",
        [next, to, now],
        pair::<i64, Option<Millis>>("id", "took_ms"),
    )? {
        times.extend(took);
        next = id + stride;
    }
    Ok(times)
}

/// The sends from `id` on, none older than `since`, that failed, expired or may not have arrived.
pub fn lost_sends(db: &Connection, id: i64, since: Millis) -> Result<Vec<i64>> {
    db.column(
        "SELECT id FROM outbox WHERE state IN ('failed', 'unknown', 'expired') AND expires_ms >= ? AND +id >= ?",
        [since, id],
    )
}
