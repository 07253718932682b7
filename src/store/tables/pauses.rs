//! Pause switches. A switch is one row, which takes effect when a send is claimed.
//!
//! After a change, the dispatcher reviews the waiting sends a few at a time: it queues those that
//! no switch covers any more, and then holds those that one does.

use anyhow::Result;
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use crate::model::ids::SendId;
use crate::model::outgoing::Hold;
use crate::model::records::{Pausable, PauseScope};
use crate::stage::Wakeup;
use crate::store::settings::{self, Setting};
use crate::store::sql::{Json, Sql, pair};
use crate::store::tx::Touched;
use crate::store::{Tx, outbox};

/// Rows in one write, so that acknowledgements do not queue behind it.
const REVIEW_ROWS: usize = 250;

/// The last send reviewed. Sends are reviewed by channel, target and id, which keeps their order.
#[derive(Default, Serialize, Deserialize)]
struct Review {
    /// False while held sends are reviewed, and true for the queued ones after that.
    is_holding: bool,
    channel: String,
    target: String,
    id: i64,
}

struct Waiting {
    id: SendId,
    channel: String,
    target: String,
    is_covered: bool,
}

pub fn list(db: &Connection) -> Result<Vec<(PauseScope, String)>> {
    db.rows("SELECT scope, name FROM pause", [], pair("scope", "name"))
}

pub fn set(tx: &mut Tx, scope: PauseScope, name: &str, paused: bool) -> Result<()> {
    let sql = match paused {
        true => "INSERT OR IGNORE INTO pause (scope, name) VALUES (?, ?)",
        false => "DELETE FROM pause WHERE scope = ? AND name = ?",
    };
    tx.run(sql, (scope, name))?;
    tx.touch(Touched::Switches);
    if scope == PauseScope::Offers { Ok(()) } else { begin_review(tx) }
}

/// Reviews the held sends after a start or a reload, either of which may have ended a dry run that
/// held them.
pub fn review_held(tx: &mut Tx) -> Result<()> {
    if tx.any("SELECT 1 FROM outbox WHERE hold = 'pause'", [])? { begin_review(tx) } else { Ok(()) }
}

/// Runs two steps at once, one for held sends and one for queued ones, which is the whole review if
/// few are waiting.
fn begin_review(tx: &mut Tx) -> Result<()> {
    settings::put(tx, Setting::PauseReview, Json(Review::default()))?;
    tx.wake(Wakeup::Outbox);
    continue_review(tx)?;
    continue_review(tx)
}

fn review(db: &Connection) -> Result<Option<Review>> {
    Ok(settings::get(db, Setting::PauseReview)?.map(|Json(review)| review))
}

pub fn is_under_review(db: &Connection) -> Result<bool> {
    settings::has(db, Setting::PauseReview)
}

/// Whether the lane has held sends that the review has not reached. Later sends must not overtake
/// them.
pub fn awaits_review(db: &Connection, channel: &str, target: &str) -> Result<bool> {
    let Some(review) = review(db)?.filter(|review| !review.is_holding) else { return Ok(false) };
    db.any(
        "SELECT 1 FROM outbox INDEXED BY outbox_paused WHERE hold = 'pause' AND channel = ? AND target = ?
           AND (+channel, +target, +id) > (?, ?, ?) ORDER BY id DESC",
        (channel, target, &review.channel, &review.target, review.id),
    )
}

/// Reviews the next few sends, if a review is under way.
pub fn continue_review(tx: &mut Tx) -> Result<()> {
    let Some(review) = review(tx)? else { return Ok(()) };
    let mut sends = next_to_review(tx, &review)?;
    let mut released = Vec::new();
    for send in &sends {
        match (review.is_holding, send.is_covered) {
            (true, true) => outbox::hold(tx, send.id, Hold::Pause)?,
            (false, false) => released.push(send.id.0),
            _ => {}
        }
    }
    outbox::requeue(tx, "id IN (SELECT value FROM json_each(?))", [Json(released)])?;
    let has_more = sends.len() == REVIEW_ROWS;
    let next = match sends.pop().filter(|_| has_more) {
        Some(Waiting { id, channel, target, .. }) => Review { id: id.0, channel, target, ..review },
        None if review.is_holding || list(tx)?.is_empty() => {
            return settings::remove(tx, Setting::PauseReview);
        }
        None => Review { is_holding: true, ..Review::default() },
    };
    settings::put(tx, Setting::PauseReview, Json(next))
}

fn next_to_review(db: &Connection, after: &Review) -> Result<Vec<Waiting>> {
    let pauses = list(db)?;
    let rows = match after.is_holding {
        true => "outbox INDEXED BY outbox_lane WHERE state = 'queued'",
        false => "outbox INDEXED BY outbox_paused WHERE hold = 'pause'",
    };
    let sql = format!(
        "SELECT id, channel, target, to_group, rule, origin_chat FROM {rows}
           AND (channel, target, id) > (?, ?, ?) ORDER BY channel, target, id LIMIT ?"
    );
    db.rows(&sql, (&after.channel, &after.target, after.id, REVIEW_ROWS), |row| {
        let (channel, target): (String, String) = (row.get("channel")?, row.get("target")?);
        let to_group: bool = row.get("to_group")?;
        let rule: Option<String> = row.get("rule")?;
        let origin_chat: Option<String> = row.get("origin_chat")?;
        let chats = [origin_chat.as_deref(), to_group.then_some(&*target)];
        let send = Pausable { channel: &channel, chats: &chats, rule: rule.as_deref() };
        Ok(Waiting { id: row.get("id")?, is_covered: send.is_covered_by(&pauses), channel, target })
    })
}
