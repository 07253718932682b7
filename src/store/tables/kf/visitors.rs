//! What may still be sent to each visitor, the texts held for them, and who has had no answer.

use anyhow::Result;
use rusqlite::Connection;

use super::Visitor;
use crate::model::ids::SendId;
use crate::model::message::channels::KF;
use crate::model::time::{DAY, HOUR, Millis};
use crate::stage::Wakeup;
use crate::store::sql::{Json, Sql, pair};
use crate::store::{Tx, erased_ids, outbox};

/// WeCom allows five sends in the 48 hours after a visitor's latest message.
pub const WINDOW: Millis = 48 * HOUR;
const SENDS_IN_WINDOW: i64 = 5;

pub(super) const IS_VISITOR: &str = "external_userid = ?1 AND open_kfid = ?2";

/// The sends that wait for the visitor `?1` to write to the account `?2`, at the time `?3`.
/// The channel is `?4`.
const HELD: &str = "state = 'held' AND hold = 'visitor' AND channel = ?4 AND target = ?1
    AND (ifnull(extras ->> 'account', ?2) = ?2 OR extras ->> 'any_account') AND +expires_ms > ?3";

/// Makes sure that the visitor has a row, unless they have been erased.
pub(super) fn add(tx: &mut Tx, visitor: Visitor) -> Result<()> {
    if !erased_ids::is_erased(tx, visitor.id)? {
        tx.run(
            "INSERT OR IGNORE INTO kf_visitor (external_userid, open_kfid, wrote_ms, sends, released, released_ms)
             VALUES (?, ?, 0, 0, '[]', 0)",
            [visitor.id, visitor.account],
        )?;
    }
    Ok(())
}

/// The visitor has written, which allows five more sends.
pub fn note_message(tx: &mut Tx, visitor: Visitor, said_ms: Millis) -> Result<()> {
    add(tx, visitor)?;
    let sql = format!(
        "UPDATE kf_visitor SET wrote_ms = ?3, sends = 0, unanswered_ms = NULL WHERE {IS_VISITOR}"
    );
    tx.run(&sql, (visitor.id, visitor.account, said_ms))?;
    Ok(())
}

pub fn has_held(tx: &Tx, visitor: Visitor) -> Result<bool> {
    tx.any(&format!("SELECT 1 FROM outbox WHERE {HELD}"), (visitor.id, visitor.account, tx.now, KF))
}

/// Queues what was held for the visitor, to leave by this account.
pub fn release_held(tx: &mut Tx, visitor: Visitor, received_ms: Millis) -> Result<()> {
    let held = (visitor.id, visitor.account, tx.now, KF);
    // A text that was tied to no account may use any account again, if it has to wait once more.
    let sql = format!(
        "UPDATE outbox SET extras = json_set(
             iif(extras ->> 'account' ISNULL, json_set(extras, '$.any_account', json('true')), extras),
             '$.account', ?2)
         WHERE {HELD} RETURNING id"
    );
    let released: Vec<i64> = tx.column(&sql, held)?;
    if !released.is_empty() {
        let sql =
            format!("UPDATE kf_visitor SET released = ?3, released_ms = ?4 WHERE {IS_VISITOR}");
        tx.run(&sql, (visitor.id, visitor.account, Json(released), received_ms))?;
        outbox::requeue(tx, HELD, held)?;
    }
    Ok(())
}

/// A send with the same text that is held for this visitor, or was released by what they wrote at
/// `wrote_ms` and has not been given up.
pub fn same_text_on_its_way(
    db: &Connection,
    visitor: &str,
    text: &str,
    wrote_ms: Millis,
) -> Result<Option<SendId>> {
    let held = "SELECT id FROM outbox WHERE state = 'held' AND hold != 'restore' AND channel = ? AND target = ? AND text = ?";
    if let Some(id) = db.maybe(held, [KF, visitor, text])? {
        return Ok(Some(SendId(id)));
    }
    let released = "SELECT outbox.id FROM kf_visitor JOIN outbox ON outbox.id IN (SELECT value FROM json_each(released))
                    WHERE external_userid = ? AND text = ? AND released_ms >= ? AND outbox.state NOT IN ('expired', 'failed')";
    Ok(db.maybe(released, (visitor, text, wrote_ms))?.map(SendId))
}

pub fn any_held(db: &Connection) -> Result<bool> {
    db.any("SELECT 1 FROM outbox WHERE state = 'held' AND channel = ? AND +hold = 'visitor'", [KF])
}

/// The account that the visitor last wrote to.
pub fn last_account(db: &Connection, visitor: &str) -> Result<Option<String>> {
    db.maybe(
        "SELECT open_kfid FROM kf_visitor WHERE external_userid = ? ORDER BY wrote_ms DESC",
        [visitor],
    )
}

/// Whether WeCom's limit allows another send. For an unknown visitor we try, and WeCom decides.
pub fn has_allowance(db: &Connection, visitor: Visitor, now: Millis) -> Result<bool> {
    let sql = format!("SELECT sends < ?3 AND wrote_ms > ?4 FROM kf_visitor WHERE {IS_VISITOR}");
    let found = db.maybe(&sql, (visitor.id, visitor.account, SENDS_IN_WINDOW, now - WINDOW))?;
    Ok(found.unwrap_or(true))
}

pub fn wrote_within_window(db: &Connection, visitor: Visitor, now: Millis) -> Result<bool> {
    let sql = format!("SELECT 1 FROM kf_visitor WHERE {IS_VISITOR} AND wrote_ms > ?3");
    db.any(&sql, (visitor.id, visitor.account, now - WINDOW))
}

pub fn count_send(tx: &mut Tx, visitor: Visitor) -> Result<()> {
    let sql =
        format!("UPDATE kf_visitor SET sends = sends + 1, hint_due_ms = NULL WHERE {IS_VISITOR}");
    tx.run(&sql, [visitor.id, visitor.account])?;
    Ok(())
}

/// Plans the hint for `due_ms`, unless it is planned for earlier. Any send before then cancels it.
pub fn plan_hint(tx: &mut Tx, visitor: Visitor, due_ms: Millis) -> Result<()> {
    let sql = format!(
        "UPDATE kf_visitor SET hint_due_ms = min(ifnull(hint_due_ms, ?3), ?3) WHERE {IS_VISITOR}"
    );
    tx.run(&sql, (visitor.id, visitor.account, due_ms))?;
    tx.wake(Wakeup::Kf);
    Ok(())
}

pub fn next_hint(db: &Connection) -> Result<Option<Millis>> {
    db.one("SELECT min(hint_due_ms) FROM kf_visitor WHERE hint_due_ms IS NOT NULL", [])
}

/// Returns the visitor and account of up to `limit` hints that are due, and marks them as no longer
/// planned.
pub fn take_due_hints(tx: &mut Tx, limit: usize) -> Result<Vec<(String, String)>> {
    tx.rows(
        "UPDATE kf_visitor SET hint_due_ms = NULL WHERE (external_userid, open_kfid) IN (
             SELECT external_userid, open_kfid FROM kf_visitor
             WHERE hint_due_ms IS NOT NULL AND hint_due_ms <= ? LIMIT ?)
         RETURNING external_userid, open_kfid",
        (tx.now, limit),
        pair("external_userid", "open_kfid"),
    )
}

/// Notes that the visitor gets the hint now. Returns false if they had it within the last day.
pub fn claim_hint(tx: &mut Tx, visitor: Visitor) -> Result<bool> {
    let sql = format!("UPDATE kf_visitor SET hinted_ms = ?3 WHERE {IS_VISITOR} AND hinted_ms < ?4");
    Ok(tx.run(&sql, (visitor.id, visitor.account, tx.now, tx.now - DAY))? > 0)
}

pub fn note_unanswered(tx: &mut Tx, visitor: Visitor) -> Result<()> {
    let sql = format!("UPDATE kf_visitor SET unanswered_ms = ?3 WHERE {IS_VISITOR}");
    tx.run(&sql, (visitor.id, visitor.account, tx.now))?;
    Ok(())
}

/// The bot has answered a later message of the visitor's.
pub fn note_answered(tx: &mut Tx, visitor: Visitor) -> Result<()> {
    let sql = format!(
        "UPDATE kf_visitor SET unanswered_ms = NULL, hint_due_ms = NULL
         WHERE {IS_VISITOR} AND (unanswered_ms NOTNULL OR hint_due_ms NOTNULL)"
    );
    tx.run(&sql, [visitor.id, visitor.account])?;
    Ok(())
}

/// For each account: how many visitors were left unanswered in the last day and have not written since.
pub fn unanswered(db: &Connection, now: Millis) -> Result<Vec<(String, i64)>> {
    db.rows(
        "SELECT open_kfid, count(*) AS visitors FROM kf_visitor INDEXED BY kf_visitor_unanswered
         WHERE unanswered_ms IS NOT NULL AND unanswered_ms > ? GROUP BY open_kfid",
        [now - DAY],
        pair("open_kfid", "visitors"),
    )
}

/// Forgets the visitors whose sessions are certainly over.
pub fn forget_old(tx: &mut Tx) -> Result<()> {
    let sql =
        "DELETE FROM kf_visitor WHERE max(wrote_ms, session_ms, ifnull(unanswered_ms, 0)) < ?";
    tx.run(sql, [tx.now - WINDOW - DAY])?;
    Ok(())
}
