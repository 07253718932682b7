//! Departments and directory tags.

use anyhow::Result;
use rusqlite::{Connection, Row};

use super::state;
use crate::config::org::{Org, TagName};
use crate::model::org::{
    Chart, Department, DepartmentId, DirectoryTag, DirectoryTagId, FollowedTags,
};
use crate::store::Tx;
use crate::store::sql::{Json, Sql, json};

fn read_department(row: &Row) -> rusqlite::Result<Department> {
    Ok(Department {
        id: row.get("id")?,
        parent: row.get("parent")?,
        name: row.get("name")?,
        hidden: row.get("hidden")?,
    })
}

pub fn load(db: &Connection) -> Result<Chart> {
    let state = state::get(db)?;
    Ok(Chart {
        departments: db.rows(
            "SELECT id, parent, name, hidden FROM org_department",
            [],
            read_department,
        )?,
        tags: db.rows("SELECT id, name, users, departments FROM org_tag", [], |row| {
            Ok(DirectoryTag {
                id: row.get("id")?,
                name: row.get("name")?,
                users: json(row, "users")?,
                departments: json(row, "departments")?,
            })
        })?,
        tags_complete: state.tags_complete,
        followed_tags: state.followed_tags,
    })
}

/// Remembers the tags that the denies name now, so that a later rename lifts no deny. It forgets
/// deleted tags, whose ids may be used again, and names that have left the policy.
pub fn follow_denied_tags(tx: &mut Tx, policy: &Org) -> Result<()> {
    let state = state::get(tx)?;
    let (tags, mut followed) = (tag_names(tx)?, FollowedTags::new());
    for denied in policy.denied_tags() {
        let TagName::Name(name) = denied else { continue };
        let mut ids = state.followed_tags.get(name).cloned().unwrap_or_default();
        ids.retain(|id| !state.tags_complete || tags.iter().any(|(stored, _)| stored == id));
        ids.extend(tags.iter().filter(|(id, name)| denied.matches(*id, name)).map(|(id, _)| id));
        followed.insert(name.clone(), ids);
    }
    if followed == state.followed_tags {
        return Ok(());
    }
    state::amend(tx, |state| {
        state.followed_tags = followed;
        state.chart_version += 1;
    })
}

pub fn tag_names(db: &Connection) -> Result<Vec<(DirectoryTagId, String)>> {
    db.rows("SELECT id, name FROM org_tag", [], |row| Ok((row.get("id")?, row.get("name")?)))
}

pub fn department(db: &Connection, id: DepartmentId) -> Result<Option<Department>> {
    db.first(
        "SELECT id, parent, name, hidden FROM org_department WHERE id = ?",
        [id],
        read_department,
    )
}

pub fn department_ids(db: &Connection) -> Result<Vec<DepartmentId>> {
    db.column("SELECT id FROM org_department", [])
}

pub fn tag_ids(db: &Connection) -> Result<Vec<DirectoryTagId>> {
    db.column("SELECT id FROM org_tag", [])
}

pub fn count_departments(db: &Connection) -> Result<i64> {
    db.one("SELECT count(*) FROM org_department", [])
}

/// Departments with this id or whose name holds `text`; with `parent`, only its children.
pub fn search(
    db: &Connection,
    text: &str,
    parent: Option<DepartmentId>,
    after: DepartmentId,
    limit: usize,
) -> Result<Vec<Department>> {
    let place = if parent.is_some() { "parent = ?3" } else { "?3 IS NULL" };
    let sql = format!(
        "SELECT id, parent, name, hidden FROM org_department
         WHERE {place} AND id > ?1 AND (instr(lower(name), ?2) OR CAST(id AS TEXT) = ?2) ORDER BY id LIMIT ?4"
    );
    db.rows(&sql, (after, text.to_ascii_lowercase(), parent, limit), read_department)
}

pub fn put_department(tx: &mut Tx, department: &Department) -> Result<()> {
    let Department { id, parent, name, hidden } = department;
    tx.run(
        "REPLACE INTO org_department (id, parent, name, hidden) VALUES (?, ?, ?, ?)",
        (id, parent, name, hidden),
    )?;
    Ok(())
}

pub fn remove_department(tx: &mut Tx, id: DepartmentId) -> Result<()> {
    tx.run("DELETE FROM org_department WHERE id = ?", [id])?;
    Ok(())
}

pub fn put_tag(tx: &mut Tx, tag: &DirectoryTag) -> Result<()> {
    tx.run(
        "REPLACE INTO org_tag (id, name, users, departments) VALUES (?, ?, ?, ?)",
        (tag.id, &tag.name, Json(&tag.users), Json(&tag.departments)),
    )?;
    Ok(())
}

pub fn remove_tag(tx: &mut Tx, id: DirectoryTagId) -> Result<()> {
    tx.run("DELETE FROM org_tag WHERE id = ?", [id])?;
    Ok(())
}
