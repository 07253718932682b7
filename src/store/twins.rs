//! Sends through the app whose words went to the same employee a short while before.

use anyhow::Result;
use rusqlite::Connection;

use super::sql::Sql;
use crate::model::ids::SendId;
use crate::model::time::Millis;

pub struct Twin {
    /// An earlier attempt at this one got no answer, and no operator has resent it since.
    pub may_have_arrived: bool,
}

/// Counts from the send's first attempt, so that every attempt gets the same answer.
pub fn of(db: &Connection, id: SendId, within: Millis) -> Result<Option<Twin>> {
    db.first(
        "SELECT maybe_sent AND attempts > 1 FROM outbox AS own WHERE id = ? AND first_try_ms - ? < (
             SELECT ifnull(finished_ms, first_try_ms) FROM outbox
             WHERE channel = 'app' AND target = own.target AND text = own.text AND text != ''
               AND id < own.id AND first_try_ms NOTNULL
             ORDER BY id DESC LIMIT 1)",
        (id, within),
        |row| Ok(Twin { may_have_arrived: row.get(0)? }),
    )
}
