//! Who has each visitor's session. `channel/kf/session.rs` says how that changes.

use anyhow::Result;
use rusqlite::Connection;

use super::Visitor;
use super::visitors::{self, IS_VISITOR, WINDOW};
use crate::model::ids::SendId;
use crate::model::records::Session;
use crate::model::time::Millis;
use crate::stage::Wakeup;
use crate::store::sql::{Sql, pair};
use crate::store::{Tx, inbox};

#[derive(Debug, Clone, Copy)]
pub struct State {
    pub session: Session,
    /// Earlier messages were not meant for the bot.
    pub bot_from_seq: i64,
    /// Messages from here on wait until WeCom has told the session's state.
    pub unchecked_seq: Option<i64>,
    /// A transfer has been decided and has not ended.
    pub is_transferring: bool,
}

pub fn get(db: &Connection, visitor: Visitor) -> Result<State> {
    let sql = format!(
        "SELECT session, bot_from_seq, unchecked_seq, EXISTS (
             SELECT 1 FROM outbox WHERE id = transfer_id
               AND (state IN ('queued', 'sending') OR hold = 'pause')) AS is_transferring
         FROM kf_visitor WHERE {IS_VISITOR}"
    );
    let found = db.first(&sql, [visitor.id, visitor.account], |row| {
        Ok(State {
            session: row.get("session")?,
            bot_from_seq: row.get("bot_from_seq")?,
            unchecked_seq: row.get("unchecked_seq")?,
            is_transferring: row.get("is_transferring")?,
        })
    })?;
    Ok(found.unwrap_or(State {
        session: Session::Bot,
        bot_from_seq: 0,
        unchecked_seq: None,
        is_transferring: false,
    }))
}

/// Notes who has the session now. No message that has come so far is for the bot any more.
pub fn set(tx: &mut Tx, visitor: Visitor, session: Session) -> Result<()> {
    visitors::add(tx, visitor)?;
    let sql = format!(
        "UPDATE kf_visitor SET session_ms = iif(session = ?3 AND ?3 = 'queued', session_ms, ?4),
             session = ?3, bot_from_seq = ?5, unchecked_seq = NULL, lapsed = 0, transfer_id = NULL,
             hint_due_ms = NULL, unanswered_ms = NULL
         WHERE {IS_VISITOR}"
    );
    tx.run(&sql, (visitor.id, visitor.account, session, tx.now, inbox::head(tx)? + 1))?;
    Ok(())
}

pub fn note_transfer(tx: &mut Tx, visitor: Visitor, transfer: SendId) -> Result<()> {
    let sql =
        format!("UPDATE kf_visitor SET transfer_id = ?3, hint_due_ms = NULL WHERE {IS_VISITOR}");
    tx.run(&sql, (visitor.id, visitor.account, transfer))?;
    Ok(())
}

/// Notes that WeCom must be asked for the session's state. Until it answers, messages from `seq` on
/// wait.
pub fn ask_for_check(tx: &mut Tx, visitor: Visitor, seq: i64) -> Result<()> {
    let sql = format!(
        "UPDATE kf_visitor SET unchecked_seq = ifnull(unchecked_seq, ?3) WHERE {IS_VISITOR}"
    );
    tx.run(&sql, (visitor.id, visitor.account, seq))?;
    tx.wake(Wakeup::Kf);
    Ok(())
}

/// The visitors about whom WeCom has yet to be asked, the longest waiting first.
pub fn to_check(db: &Connection, account: &str, limit: usize) -> Result<Vec<String>> {
    db.column(
        "SELECT external_userid FROM kf_visitor INDEXED BY kf_visitor_unchecked
         WHERE open_kfid = ? AND unchecked_seq IS NOT NULL AND NOT lapsed ORDER BY unchecked_seq LIMIT ?",
        (account, limit),
    )
}

pub fn note_lapsed(tx: &mut Tx, visitor: Visitor) -> Result<()> {
    let sql =
        format!("UPDATE kf_visitor SET lapsed = 1 WHERE {IS_VISITOR} AND unchecked_seq NOTNULL");
    tx.run(&sql, [visitor.id, visitor.account])?;
    Ok(())
}

/// Gives the account's lapsed sessions back to the bot, with their waiting messages, and returns
/// whose they are.
pub fn end_lapsed(tx: &mut Tx, account: &str) -> Result<Vec<String>> {
    tx.column(
        "UPDATE kf_visitor INDEXED BY kf_visitor_unchecked
         SET session = 'bot', session_ms = ?, bot_from_seq = unchecked_seq, unchecked_seq = NULL, lapsed = 0
         WHERE open_kfid = ? AND unchecked_seq IS NOT NULL AND lapsed RETURNING external_userid",
        (tx.now, account),
    )
}

/// For each account: how many visitors have been queued for longer than `patience`.
pub fn long_queued(db: &Connection, now: Millis, patience: Millis) -> Result<Vec<(String, i64)>> {
    db.rows(
        "SELECT open_kfid, count(*) AS visitors FROM kf_visitor INDEXED BY kf_visitor_queued
         WHERE session = 'queued' AND session_ms BETWEEN ? AND ? GROUP BY open_kfid",
        [now - WINDOW, now - patience],
        pair("open_kfid", "visitors"),
    )
}
