//! 微信客服: each account's cursor and doorbell, and each visitor's allowance.

use anyhow::Result;
use rusqlite::Connection;

use super::sql::{Json, Sql};
use super::{Tx, outbox};
use crate::model::time::{HOUR, Millis, SECOND};
use crate::stage::Bell;

pub const WINDOW: Millis = 48 * HOUR;
const SENDS_IN_WINDOW: i64 = 5;

#[derive(Debug, Clone)]
pub struct Account {
    pub id: String,
    pub cursor: Option<String>,
    pub backlog_s: Option<i64>,
    pub rings: i64,
    pub answered: i64,
    pub token: Option<String>,
    pub token_ms: Millis,
    pub entry_link: Option<String>,
}

/// Registers the configured accounts, each with a pull due. Others keep their cursors but are left alone.
pub fn enrol(tx: &mut Tx, accounts: &[String]) -> Result<()> {
    tx.run("UPDATE kf_account SET answered = rings", [])?;
    for account in accounts {
        tx.run(
            "INSERT INTO kf_account (open_kfid, backlog_s) VALUES (?, ?) ON CONFLICT DO UPDATE SET rings = rings + 1",
            (account, tx.wall / SECOND),
        )?;
    }
    Ok(())
}

pub fn account(db: &Connection, id: &str) -> Result<Option<Account>> {
    db.first("SELECT * FROM kf_account WHERE open_kfid = ?", [id], |row| {
        let (id, cursor, backlog_s, rings, answered, token, token_ms, entry_link) =
            row.try_into()?;
        Ok(Account { id, cursor, backlog_s, rings, answered, token, token_ms, entry_link })
    })
}

pub fn ring(tx: &mut Tx, account: &str, token: Option<&str>) -> Result<()> {
    tx.ring(Bell::Kf);
    let sql =
        "UPDATE kf_account SET rings = rings + 1, token = ?, token_ms = ? WHERE open_kfid = ?";
    tx.run(sql, (token, tx.now, account)).map(drop)
}

/// Stores the cursor after a page. `covers` is the count of rings when the last page was asked for.
pub fn advance(
    tx: &mut Tx,
    account: &str,
    cursor: Option<&str>,
    covers: Option<i64>,
) -> Result<()> {
    tx.run(
        "UPDATE kf_account SET cursor = ifnull(?1, cursor), answered = ifnull(?2, answered),
                               rings = iif(?2 IS NULL, max(rings, answered + 1), rings),
                               backlog_s = iif(?2 IS NULL, backlog_s)
         WHERE open_kfid = ?3",
        (cursor, covers, account),
    )
    .map(drop)
}

pub fn forget_cursor(tx: &mut Tx, account: &str) -> Result<()> {
    tx.run("UPDATE kf_account SET cursor = NULL WHERE open_kfid = ?", [account]).map(drop)
}

/// Leaves an account that WeCom refuses to the poll, so that it does not count as pending for ever.
pub fn give_up_ring(tx: &mut Tx, account: &Account) -> Result<()> {
    tx.run("UPDATE kf_account SET answered = ? WHERE open_kfid = ?", (account.rings, &account.id))
        .map(drop)
}

pub fn set_entry_link(tx: &mut Tx, account: &str, link: &str) -> Result<()> {
    tx.run("UPDATE kf_account SET entry_link = ? WHERE open_kfid = ?", [link, account]).map(drop)
}

pub fn pulls_due(db: &Connection) -> Result<i64> {
    db.one("SELECT count(*) FROM kf_account WHERE rings > answered", [])
}

/// Renews a visitor's allowance, and releases what was held for them.
pub fn visitor_wrote(
    tx: &mut Tx,
    account: &str,
    visitor: &str,
    at: Millis,
    received_ms: Millis,
) -> Result<()> {
    tx.run(
        "INSERT INTO kf_visitor VALUES (?1, ?2, ?3, 0, '[]', 0) ON CONFLICT DO UPDATE SET wrote_ms = ?3, sends = 0",
        (visitor, account, at),
    )?;
    let held = "state = 'held' AND hold = 'visitor' AND channel = 'kf' AND target = ?1 AND +expires_ms > ?2";
    let released: Vec<i64> = tx.column(
        &format!(
            "UPDATE outbox SET extras = json_set(extras, '$.account', ?3) WHERE {held} RETURNING id"
        ),
        (visitor, tx.now, account),
    )?;
    if !released.is_empty() {
        let sql = "UPDATE kf_visitor SET released = ?, released_ms = ? WHERE external_userid = ? AND open_kfid = ?";
        tx.run(sql, (Json(released), received_ms, visitor, account))?;
    }
    outbox::requeue(tx, held, (visitor, tx.now)).map(drop)
}

/// The account that the visitor last wrote to.
pub fn last_account(db: &Connection, visitor: &str) -> Result<Option<String>> {
    db.maybe(
        "SELECT open_kfid FROM kf_visitor WHERE external_userid = ? ORDER BY wrote_ms DESC",
        [visitor],
    )
}

/// True for a visitor of whom we have no record: WeCom then judges.
pub fn has_allowance(db: &Connection, account: &str, visitor: &str, now: Millis) -> Result<bool> {
    let sql = "SELECT sends < ? AND wrote_ms > ? FROM kf_visitor WHERE external_userid = ? AND open_kfid = ?";
    Ok(db.maybe(sql, (SENDS_IN_WINDOW, now - WINDOW, visitor, account))?.unwrap_or(true))
}

pub fn count_send(tx: &mut Tx, account: &str, visitor: &str) -> Result<()> {
    let sql = "UPDATE kf_visitor SET sends = sends + 1 WHERE external_userid = ? AND open_kfid = ?";
    tx.run(sql, [visitor, account]).map(drop)
}

/// Whether the same text is held for this visitor, or was released by what they wrote at `wrote_ms`.
pub fn already_waits(db: &Connection, visitor: &str, text: &str, wrote_ms: Millis) -> Result<bool> {
    let held = "SELECT 1 FROM outbox WHERE state = 'held' AND hold != 'restore' AND channel = 'kf' AND target = ? AND text = ?";
    let released = "SELECT 1 FROM kf_visitor JOIN outbox ON outbox.id IN (SELECT value FROM json_each(released))
                    WHERE external_userid = ? AND text = ? AND released_ms >= ?";
    Ok(db.any(held, [visitor, text])? || db.any(released, (visitor, text, wrote_ms))?)
}
