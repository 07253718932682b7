//! The audit log.

use std::path::Path;

use anyhow::Result;
use rusqlite::Connection;
use schemars::JsonSchema;
use serde::Serialize;

use super::file::{self, Lock};
use super::sql::Sql;
use super::{Tx, erase};
use crate::model::time::{Clock, Millis};

const KEPT: i64 = 200_000;

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Deed {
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
    pub deed: Deed,
    /// The HTTP status, or the one that fits; null if its end was never seen.
    pub status: Option<u16>,
}

impl Deed {
    /// Something that was done on the machine itself, with no token.
    pub fn local(actor: &str, action: &str, subject: &str) -> Self {
        let (actor, action, subject) = (actor.into(), action.into(), subject.into());
        Self { actor, address: String::new(), action, subject, phones: false }
    }

    pub fn command(action: &str, subject: &str) -> Self {
        Self::local("command line", action, subject)
    }
}

pub fn begin(tx: &mut Tx, deed: &Deed, status: Option<u16>) -> Result<i64> {
    insert(tx, tx.wall, deed, status)
}

/// For a command that holds the data folder's lock and has no `Store`.
pub fn record_directly(_: &Lock, data_dir: &Path, corp_id: &str, deed: &Deed) -> Result<()> {
    record_done(&file::open_for_writing(data_dir, corp_id)?, deed)
}

pub(super) fn record_done(db: &Connection, deed: &Deed) -> Result<()> {
    insert(db, Clock::system().wall(), deed, Some(200)).map(drop)
}

fn insert(db: &Connection, at_ms: Millis, deed: &Deed, status: Option<u16>) -> Result<i64> {
    let subject = if erase::is_erased(db, &deed.subject)? { "" } else { &deed.subject };
    db.run(
        "INSERT INTO audit (at_ms, actor, address, action, subject, phones, status)
         VALUES (?, ?, ?, ?, ?, ?, ?)",
        (at_ms, &deed.actor, &deed.address, &deed.action, subject, deed.phones, status),
    )?;
    let id = db.last_insert_rowid();
    db.run("DELETE FROM audit WHERE id <= ?", [id - KEPT]).map(|_| id)
}

pub fn end(tx: &mut Tx, id: i64, status: u16) -> Result<()> {
    tx.run("UPDATE audit SET status = ? WHERE id = ?", (status, id)).map(drop)
}

/// Newest first; all of them for an empty `text`, or else those with that actor, action or subject.
pub fn before(db: &Connection, text: &str, id: i64, limit: usize) -> Result<Vec<Entry>> {
    db.rows(
        "SELECT id, at_ms, actor, address, action, subject, phones, status FROM audit
         WHERE id < ?2 AND (?1 = '' OR ?1 IN (actor, action, subject)) ORDER BY id DESC LIMIT ?3",
        (text, id, limit),
        |row| {
            let deed = Deed {
                actor: row.get("actor")?,
                address: row.get("address")?,
                action: row.get("action")?,
                subject: row.get("subject")?,
                phones: row.get("phones")?,
            };
            Ok(Entry {
                id: row.get("id")?,
                at_ms: row.get("at_ms")?,
                deed,
                status: row.get("status")?,
            })
        },
    )
}
