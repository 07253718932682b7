//! Traffic over time, read back from the inbox and the outbox. Both are numbered in order of time,
//! so a moment's place is found by halving, and nothing is kept for the charts' sake.

use anyhow::Result;
use rusqlite::Connection;

use crate::model::time::Millis;
use crate::store::sql::{Sql, pair};

/// For each of the rising `moments`, the number from which messages are at least that new.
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
        // The first probe is at `low`, which ends the search at once in a quiet stretch.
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

/// How long up to `count` replies took, evenly spread over the sends in `from..to`. One that still
/// waits counts with its wait so far, or a jam would look like a quick minute.
pub fn reply_times(
    db: &Connection,
    from: i64,
    to: i64,
    count: i64,
    now: Millis,
) -> Result<Vec<Millis>> {
    // Ids leap at a start, so the spread begins at the first row that exists.
    let first: Option<i64> = db.one("SELECT min(id) FROM outbox WHERE id >= ?", [from])?;
    let Some(mut next) = first else { return Ok(Vec::new()) };
    let (stride, mut times) = (((to - next) as f64 / count as f64).ceil() as i64, Vec::new());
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
