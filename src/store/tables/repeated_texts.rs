//! Finds out whether a send repeats a text that went to the same target shortly before.

use anyhow::Result;
use rusqlite::Connection;

use crate::model::ids::SendId;
use crate::model::time::Millis;
use crate::store::sql::Sql;

pub struct Earlier {
    /// An earlier attempt at this very send got no answer, and no operator has resent it since.
    pub may_have_arrived: bool,
}

/// `None` unless the same text went to the target less than `within` before this send's first
/// attempt. Measuring from there gives every attempt the same result.
pub fn earlier(db: &Connection, id: SendId, within: Millis) -> Result<Option<Earlier>> {
    db.first(
        "SELECT maybe_sent AND attempts > 1 AS may_have_arrived FROM outbox AS own
         WHERE id = ? AND first_try_ms - ? < (
             SELECT ifnull(finished_ms, first_try_ms) FROM outbox
             WHERE extras ->> 'compares_text' AND target = own.target AND text = own.text AND text != ''
               AND id < own.id AND first_try_ms NOTNULL
             ORDER BY id DESC LIMIT 1)",
        (id, within),
        |row| Ok(Earlier { may_have_arrived: row.get("may_have_arrived")? }),
    )
}
