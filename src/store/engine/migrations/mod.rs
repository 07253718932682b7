//! The steps from each released format to the next.

use anyhow::Result;
use rusqlite::Connection;

use crate::model::message::{channels, conversation_key};
use crate::store::sql::{Sql, pair};

pub fn to_format_2(db: &Connection) -> Result<()> {
    db.execute_batch(include_str!("format-2.sql"))?;
    key_kf_conversations_by_account(db)
}

/// In format 1, all 微信客服 accounts shared a visitor's dialogue and cooldowns. They now belong to
/// the account that the visitor last wrote to.
fn key_kf_conversations_by_account(db: &Connection) -> Result<()> {
    let visitors: Vec<(String, String)> = db.rows(
        "SELECT external_userid, open_kfid FROM kf_visitor ORDER BY wrote_ms DESC",
        [],
        pair("external_userid", "open_kfid"),
    )?;
    for (visitor, account) in visitors {
        let old = conversation_key(channels::KF, "", &visitor);
        let new = conversation_key(channels::KF, &account, &visitor);
        // The session's state has taken the place of this flag.
        db.run("DELETE FROM conversation WHERE id = ? AND state ->> 'handed_over'", [old])?;
        db.run("UPDATE conversation SET id = ? WHERE id = ?", [new, old])?;
        db.run("UPDATE cooldown SET conversation = ? WHERE conversation = ?", [new, old])?;
    }
    Ok(())
}
