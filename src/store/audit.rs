//! The audit log.

use anyhow::Result;
use rusqlite::Connection;
use schemars::JsonSchema;
use serde::Serialize;

use super::sql::Sql;
use super::{Store, Tx, erase};
use crate::model::time::Millis;

const KEPT: i64 = 200_000;

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Deed {
    /// The token's name; empty for someone who had none.
    pub actor: String,
    pub address: String,
    /// An `operationId`, or `throttled`.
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
    /// The HTTP status; null if its end was never seen.
    pub status: Option<u16>,
}

pub fn begin(tx: &mut Tx, deed: &Deed, status: Option<u16>) -> Result<i64> {
    let subject = if erase::is_erased(tx, &deed.subject)? { "" } else { &deed.subject };
    tx.run(
        "INSERT INTO audit VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
        (tx.wall, &deed.actor, &deed.address, &deed.action, subject, deed.phones, status),
    )?;
    let id = tx.last_insert_rowid();
    tx.run("DELETE FROM audit WHERE id <= ?", [id - KEPT]).map(|_| id)
}

pub fn end(tx: &mut Tx, id: i64, status: u16) -> Result<()> {
    tx.run("UPDATE audit SET status = ? WHERE id = ?", (status, id)).map(drop)
}

/// Keeps the entries about a customer, without their id.
pub fn forget(store: &Store, customer: &str) -> Result<()> {
    let ids: Vec<i64> =
        store.read(|db| db.column("SELECT id FROM audit WHERE subject = ?", [customer]))?;
    store.write(move |tx| {
        ids.iter()
            .try_for_each(|id| tx.run("UPDATE audit SET subject = '' WHERE id = ?", [id]).map(drop))
    })
}

/// Newest first; all of them for an empty `text`, or else those with that actor, action or subject.
pub fn before(db: &Connection, text: &str, id: i64, limit: usize) -> Result<Vec<Entry>> {
    db.rows(
        "SELECT * FROM audit WHERE id < ?2 AND (?1 = '' OR ?1 IN (actor, action, subject)) ORDER BY id DESC LIMIT ?3",
        (text, id, limit),
        |row| {
            let (id, at_ms, actor, address, action, subject, phones, status) = row.try_into()?;
            Ok(Entry { id, at_ms, deed: Deed { actor, address, action, subject, phones }, status })
        },
    )
}
