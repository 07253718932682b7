//! Unfinished work and totals, read from one snapshot.

use anyhow::Result;
use rusqlite::Connection;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::store::sql::{Sql, pair};
use crate::store::{inbox, kf, marks, org, outbox, pauses, reconciles};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Pending {
    pub inbox: i64,
    pub refetch: i64,
    pub sync: i64,
    pub org: i64,
    pub outbox: i64,
}

pub fn pending(db: &Connection) -> Result<Pending> {
    Ok(Pending {
        inbox: inbox::undecided(db)? + kf::accounts::pulls_due(db)?,
        refetch: marks::count(db, false)?,
        sync: reconciles::pending(db)? + i64::from(org::state::get(db)?.wants_reconcile()),
        org: org::pending(db)?,
        outbox: outbox::unfinished(db)?.max(pauses::is_under_review(db)?.into()),
    })
}

pub fn has_unserved_events(db: &Connection) -> Result<bool> {
    Ok(marks::count(db, false)? > 0 || org::signals::span(db)?.is_some())
}

/// Active groups, and their members.
pub fn group_counts(db: &Connection) -> Result<(i64, i64)> {
    let sql = "SELECT count(*) AS active, ifnull(sum(member_count), 0) AS members
         FROM t_wecom_group WHERE status = 'active'";
    Ok(db.first(sql, [], pair("active", "members"))?.unwrap_or_default())
}

/// The counts of failed, unknown and held sends.
pub fn troubled_sends(db: &Connection) -> Result<[i64; 3]> {
    let count = |state: &str| db.one("SELECT count(*) FROM outbox WHERE state = ?", [state]);
    Ok([count("failed")?, count("unknown")?, count("held")?])
}

/// For each channel with queued sends: how many, and to how many targets.
pub fn queued_sends(db: &Connection) -> Result<Vec<(String, i64, i64)>> {
    db.rows(
        "SELECT channel, sum(sends) AS sends, count(*) AS targets FROM (
             SELECT channel, count(*) AS sends FROM outbox INDEXED BY outbox_lane
             WHERE state = 'queued' GROUP BY channel, target)
         GROUP BY channel",
        [],
        |row| Ok((row.get("channel")?, row.get("sends")?, row.get("targets")?)),
    )
}

pub fn has_sent(db: &Connection) -> Result<bool> {
    db.any("SELECT 1 FROM outbox WHERE state = 'sent'", [])
}
