//! The audit log: who did what through the admin API or on the machine itself.

use std::path::Path;

use anyhow::Result;
use rusqlite::Connection;
use schemars::JsonSchema;
use serde::Serialize;

use crate::model::time::{Clock, Millis};
use crate::store::file::{self, Lock};
use crate::store::sql::Sql;
use crate::store::{Tx, erased_ids};

const KEPT: i64 = 200_000;

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct AuditedAction {
    /// The token's name, `command line` or `SIGHUP`; empty for someone who had none.
    pub actor: String,
    pub address: String,
    /// An `operationId`, `throttled`, `reload` or `restore`.
    pub action: String,
    /// The parameters in the route's path. Empty once the customer that it named is erased.
    pub subject: String,
    /// Whole phone numbers were asked for.
    pub phones: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "AuditEntry")]
pub struct Entry {
    pub id: i64,
    pub at_ms: Millis,
    #[serde(flatten)]
    pub audited: AuditedAction,
    /// The HTTP status, or the one that fits; null if its end was never seen.
    pub status: Option<u16>,
}

impl AuditedAction {
    /// Something that was done on the machine itself, with no token.
    pub fn local(actor: &str, action: &str, subject: &str) -> Self {
        let (actor, action, subject) = (actor.into(), action.into(), subject.into());
        Self { actor, address: String::new(), action, subject, phones: false }
    }

    pub fn command(action: &str, subject: &str) -> Self {
        Self::local("command line", action, subject)
    }
}

pub fn begin(tx: &mut Tx, audited: &AuditedAction, status: Option<u16>) -> Result<i64> {
    insert(tx, tx.wall, audited, status)
}

/// For a command that holds the data folder's lock and has no `Store`.
pub fn record_directly(
    _: &Lock,
    data_dir: &Path,
    corp_id: &str,
    audited: &AuditedAction,
) -> Result<()> {
    record_done(&file::open_for_writing(data_dir, corp_id)?, audited)
}

pub(in crate::store) fn record_done(db: &Connection, audited: &AuditedAction) -> Result<()> {
    insert(db, Clock::system().wall(), audited, Some(200))?;
    Ok(())
}

fn insert(
    db: &Connection,
    at_ms: Millis,
    audited: &AuditedAction,
    status: Option<u16>,
) -> Result<i64> {
    let subject = if erased_ids::is_erased(db, &audited.subject)? { "" } else { &audited.subject };
    db.run(
        "INSERT INTO audit (at_ms, actor, address, action, subject, phones, status)
         VALUES (?, ?, ?, ?, ?, ?, ?)",
        (at_ms, &audited.actor, &audited.address, &audited.action, subject, audited.phones, status),
    )?;
    let id = db.last_insert_rowid();
    db.run("DELETE FROM audit WHERE id <= ?", [id - KEPT]).map(|_| id)
}

pub fn end(tx: &mut Tx, id: i64, status: u16) -> Result<()> {
    tx.run("UPDATE audit SET status = ? WHERE id = ?", (status, id))?;
    Ok(())
}

/// The entries before `id`, newest first. Unless `text` is empty, only those with that actor,
/// action or subject.
pub fn before(db: &Connection, text: &str, id: i64, limit: usize) -> Result<Vec<Entry>> {
    db.rows(
        "SELECT id, at_ms, actor, address, action, subject, phones, status FROM audit
         WHERE id < ?2 AND (?1 = '' OR ?1 IN (actor, action, subject)) ORDER BY id DESC LIMIT ?3",
        (text, id, limit),
        |row| {
            let audited = AuditedAction {
                actor: row.get("actor")?,
                address: row.get("address")?,
                action: row.get("action")?,
                subject: row.get("subject")?,
                phones: row.get("phones")?,
            };
            Ok(Entry {
                id: row.get("id")?,
                at_ms: row.get("at_ms")?,
                audited,
                status: row.get("status")?,
            })
        },
    )
}
