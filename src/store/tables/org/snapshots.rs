//! Each person's computed permissions. Read in order of version, the same rows are the change feed,
//! so the feed is never longer than the list of employees.

use anyhow::Result;
use rusqlite::{Connection, Params, Row};
use schemars::JsonSchema;
use serde::Serialize;

use super::staff::{self, COLUMNS};
use super::state::{self, State};
use crate::model::ids::StaffId;
use crate::model::org::Person;
use crate::stage::Wakeup;
use crate::store::Tx;
use crate::store::sql::{Sql, json};

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Snapshot {
    pub userid: StaffId,
    pub permissions: Vec<String>,
    /// 0 for someone who has never had a permission.
    pub version: i64,
}

fn read_snapshot(row: &Row) -> rusqlite::Result<Snapshot> {
    Ok(Snapshot {
        userid: row.get("userid")?,
        permissions: json::<Option<_>>(row, "permissions")?.unwrap_or_default(),
        version: row.get("version")?,
    })
}

/// The person's permissions, and whether they are waiting to be recomputed.
pub fn get(db: &Connection, userid: &str, state: &State) -> Result<Option<(Snapshot, bool)>> {
    db.first(
        "SELECT userid, permissions, version, is_org_dirty OR permissions IS NULL OR id >= ? AS is_dirty
         FROM org_staff WHERE userid = ?",
        (state.sweep.map_or(i64::MAX, |sweep| sweep.from_row), userid),
        |row| Ok((read_snapshot(row)?, row.get("is_dirty")?)),
    )
}

pub fn after(db: &Connection, version: i64, limit: usize) -> Result<Vec<Snapshot>> {
    db.rows(
        "SELECT userid, permissions, version FROM org_staff
         WHERE version > 0 AND version > ? AND permissions IS NOT NULL ORDER BY version LIMIT ?",
        (version, limit),
        read_snapshot,
    )
}

pub fn count_after(db: &Connection, version: i64) -> Result<i64> {
    db.one("SELECT count(*) FROM org_staff WHERE version > 0 AND version > ?", [version])
}

/// Those who hold the permission, each with their row.
pub fn holders(
    db: &Connection,
    permission: &str,
    after: i64,
    limit: usize,
) -> Result<Vec<(i64, Person)>> {
    let sql = format!(
        "SELECT {COLUMNS}, id FROM org_staff
         WHERE id > ?1 AND instr(permissions, json_quote(?2)) AND ?2 IN (SELECT value FROM json_each(permissions))
         ORDER BY id LIMIT ?3"
    );
    db.rows(&sql, (after, permission, limit), |row| Ok((row.get("id")?, staff::read_row(row)?)))
}

/// A person to recompute, with their mark and snapshot as they stood when read.
pub struct Stale {
    pub person: Person,
    pub row: i64,
    pub mark: i64,
    /// As stored. `None` after a restore, which differs from every answer.
    pub permissions: Option<String>,
}

fn stale(db: &Connection, filter: &str, params: impl Params) -> Result<Vec<Stale>> {
    let sql = format!(
        "SELECT {COLUMNS}, id, is_org_dirty, permissions FROM org_staff WHERE {filter} ORDER BY id LIMIT ?"
    );
    db.rows(&sql, params, |row| {
        Ok(Stale {
            person: staff::read_row(row)?,
            row: row.get("id")?,
            mark: row.get("is_org_dirty")?,
            permissions: row.get("permissions")?,
        })
    })
}

pub fn marked(db: &Connection, limit: usize) -> Result<Vec<Stale>> {
    stale(db, "is_org_dirty", [limit])
}

pub fn from_row(db: &Connection, row: i64, limit: usize) -> Result<Vec<Stale>> {
    stale(db, "id >= ?", (row, limit))
}

pub fn any_dirty(db: &Connection, state: &State) -> Result<bool> {
    Ok(state.sweep.is_some() || db.any("SELECT 1 FROM org_staff WHERE is_org_dirty", [])?)
}

pub fn count_dirty(db: &Connection, state: &State) -> Result<i64> {
    let marked = "SELECT count(*) FROM org_staff WHERE is_org_dirty AND id < ?";
    let Some(sweep) = state.sweep else { return db.one(marked, [i64::MAX]) };
    let last_row: i64 = db.one("SELECT ifnull(max(id), 0) FROM org_staff", [])?;
    Ok(db.one::<i64>(marked, [sweep.from_row])? + (last_row - sweep.from_row.max(1) + 1).max(1))
}

pub struct Recomputed {
    pub row: i64,
    pub mark: i64,
    /// A JSON list; `None` if it has not changed.
    pub permissions: Option<String>,
}

/// Stores results and clears their marks, skipping anyone who has been marked again since they were
/// read. Returns how many people changed.
pub fn store(tx: &mut Tx, results: impl Iterator<Item = Recomputed>) -> Result<u64> {
    let first = state::get(tx)?.last_version;
    let mut version = first;
    for Recomputed { row, mark, permissions } in results {
        match permissions {
            Some(permissions) => {
                version += tx.run(
                    "UPDATE org_staff SET permissions = ?, version = ?, is_org_dirty = 0
                     WHERE id = ? AND is_org_dirty = ?",
                    (permissions, version + 1, row, mark),
                )? as i64;
            }
            None => {
                let sql = "UPDATE org_staff SET is_org_dirty = 0 WHERE id = ? AND is_org_dirty = ?";
                tx.run(sql, [row, mark])?;
            }
        }
    }
    state::amend(tx, |state| state.last_version = version)?;
    Ok((version - first) as u64)
}

/// Takes all permissions from a deleted employee. The new mark makes a recompute that is under way
/// discard its result.
pub(super) fn revoke(tx: &mut Tx, userid: &StaffId) -> Result<()> {
    let (mark, version) = state::amend(tx, |state| {
        state.last_version += 1;
        (state.next_mark(), state.last_version)
    })?;
    tx.wake(Wakeup::Org);
    tx.run(
        "UPDATE org_staff SET deleted = 1, is_org_dirty = ?, permissions = '[]',
                              version = iif(permissions IS '[]', version, ?) WHERE userid = ?",
        (mark, version, userid),
    )?;
    Ok(())
}
