//! For each kind of unfinished work, the time since which its oldest item has waited.

use anyhow::Result;
use rusqlite::Connection;

use crate::model::time::Millis;
use crate::store::sql::Sql;
use crate::store::{inbox, reconciles};

pub fn inbox(db: &Connection) -> Result<Option<Millis>> {
    db.maybe(
        "SELECT received_ms FROM inbox WHERE seq >= ifnull((SELECT min(seq) FROM waiting), ? + 1)
         ORDER BY seq LIMIT 1",
        [inbox::cursor(db)?],
    )
}

/// This uses `settle_ms`, because a failing pull keeps moving `due_ms`.
pub fn refetch(db: &Connection) -> Result<Option<Millis>> {
    db.one(
        "SELECT min(settle_ms) FROM refetch_mark
         WHERE kind IN ('tags', 'group', 'customer') AND urgency < 2",
        [],
    )
}

pub fn reconcile(db: &Connection) -> Result<Option<Millis>> {
    Ok(reconciles::current(db)?.map(|run| run.started_ms))
}

pub fn org(db: &Connection) -> Result<Option<Millis>> {
    db.one("SELECT min(first_ms) FROM org_signal", [])
}

pub fn outbox(db: &Connection) -> Result<Option<Millis>> {
    db.maybe(
        "SELECT created_ms FROM outbox
         WHERE id = (SELECT min(+id) FROM outbox WHERE state IN ('queued', 'sending'))",
        [],
    )
}
