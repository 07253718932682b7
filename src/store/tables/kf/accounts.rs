//! Each account's cursor, and the notifications that ask for a pull.

use anyhow::Result;
use rusqlite::{Connection, Row};

use crate::model::time::Millis;
use crate::stage::Wakeup;
use crate::store::Tx;
use crate::store::sql::{Json, Sql};

#[derive(Debug, Clone)]
pub struct Account {
    pub id: String,
    pub cursor: Option<String>,
    /// Until the first pull ends: messages from before this Unix second get no answer.
    pub backlog_s: Option<i64>,
    pub notifications: i64,
    /// How many of the notifications a finished pull covers.
    pub handled: i64,
    pub token: Option<String>,
    pub token_ms: Millis,
    pub entry_link: Option<String>,
}

const SERVED: &str =
    "SELECT open_kfid, cursor, backlog_s, notifications, handled, token, token_ms, entry_link
     FROM kf_account WHERE position NOTNULL";

fn read_row(row: &Row) -> rusqlite::Result<Account> {
    Ok(Account {
        id: row.get("open_kfid")?,
        cursor: row.get("cursor")?,
        backlog_s: row.get("backlog_s")?,
        notifications: row.get("notifications")?,
        handled: row.get("handled")?,
        token: row.get("token")?,
        token_ms: row.get("token_ms")?,
        entry_link: row.get("entry_link")?,
    })
}

pub fn served(db: &Connection) -> Result<Vec<Account>> {
    db.rows(&format!("{SERVED} ORDER BY position"), [], read_row)
}

/// The account whose entry link the texts show.
pub fn first(db: &Connection) -> Result<Option<Account>> {
    db.first(&format!("{SERVED} ORDER BY position"), [], read_row)
}

pub fn get(db: &Connection, id: &str) -> Result<Option<Account>> {
    db.first(&format!("{SERVED} AND open_kfid = ?"), [id], read_row)
}

/// Serves these accounts and no others. The others keep their cursors.
pub fn serve_only(tx: &mut Tx, accounts: &[String], backlog_s: i64) -> Result<()> {
    tx.run(
        "UPDATE kf_account SET position = NULL WHERE open_kfid NOT IN (SELECT value FROM json_each(?))",
        [Json(accounts)],
    )?;
    for (position, account) in accounts.iter().enumerate() {
        tx.run(
            "INSERT INTO kf_account (open_kfid, backlog_s, position) VALUES (?, ?, ?)
             ON CONFLICT DO UPDATE SET position = excluded.position",
            (account, backlog_s, position),
        )?;
    }
    tx.wake(Wakeup::Kf);
    Ok(())
}

/// Serves this account too, after the others.
pub fn serve(tx: &mut Tx, account: &str, backlog_s: i64) -> Result<()> {
    tx.run(
        "INSERT INTO kf_account (open_kfid, backlog_s, position)
         VALUES (?, ?, (SELECT ifnull(max(position), 0) + 1 FROM kf_account))
         ON CONFLICT DO UPDATE SET position = ifnull(position, excluded.position)",
        (account, backlog_s),
    )?;
    Ok(())
}

pub fn note_notification(tx: &mut Tx, account: &str, token: Option<&str>) -> Result<()> {
    let sql = "UPDATE kf_account SET token = ?, token_ms = ? WHERE open_kfid = ?";
    tx.run(sql, (token, tx.now, account))?;
    ask_for_pull(tx, account)
}

pub fn ask_for_pull(tx: &mut Tx, account: &str) -> Result<()> {
    tx.wake(Wakeup::Kf);
    let sql = "UPDATE kf_account SET notifications = notifications + 1 WHERE open_kfid = ?";
    tx.run(sql, [account])?;
    Ok(())
}

/// Stores the cursor after a page. `account` is as it stood when the page was asked for.
pub fn advance(tx: &mut Tx, account: &Account, cursor: Option<&str>, has_more: bool) -> Result<()> {
    let sql = "UPDATE kf_account SET cursor = ifnull(?, cursor) WHERE open_kfid = ?";
    tx.run(sql, (cursor, &account.id))?;
    if has_more {
        return ask_for_pull(tx, &account.id);
    }
    tx.run("UPDATE kf_account SET backlog_s = NULL WHERE open_kfid = ?", [&account.id])?;
    mark_handled(tx, account)
}

pub fn mark_handled(tx: &mut Tx, account: &Account) -> Result<()> {
    let sql = "UPDATE kf_account SET handled = ? WHERE open_kfid = ?";
    tx.run(sql, (account.notifications, &account.id))?;
    Ok(())
}

pub fn forget_cursor(tx: &mut Tx, account: &str) -> Result<()> {
    tx.run("UPDATE kf_account SET cursor = NULL WHERE open_kfid = ?", [account])?;
    Ok(())
}

pub fn set_entry_link(tx: &mut Tx, account: &str, link: &str) -> Result<()> {
    tx.run("UPDATE kf_account SET entry_link = ? WHERE open_kfid = ?", [link, account])?;
    Ok(())
}

pub fn pulls_due(db: &Connection) -> Result<i64> {
    db.one("SELECT count(*) FROM kf_account WHERE position NOTNULL AND notifications > handled", [])
}
