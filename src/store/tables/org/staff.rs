//! Employees and their departments.

use anyhow::Result;
use rusqlite::types::FromSqlError;
use rusqlite::{Connection, Row};

use crate::model::ids::StaffId;
use crate::model::org::{DepartmentId, Person};
use crate::store::sql::{Json, Sql, json, position};
use crate::store::{Tx, customers};

pub(super) const COLUMNS: &str = "userid, name, status, deleted, departments, leads, former_userid";

pub(super) fn read_row(row: &Row) -> rusqlite::Result<Person> {
    Ok(Person {
        userid: row.get(position!(COLUMNS, "userid"))?,
        name: row.get(position!(COLUMNS, "name"))?,
        status: row
            .get_ref(position!(COLUMNS, "status"))?
            .as_str()?
            .parse()
            .map_err(FromSqlError::other)?,
        deleted: row.get(position!(COLUMNS, "deleted"))?,
        departments: json(row, position!(COLUMNS, "departments"))?,
        leads: json(row, position!(COLUMNS, "leads"))?,
        former_userid: row.get(position!(COLUMNS, "former_userid"))?,
    })
}

pub fn get(db: &Connection, userid: &str) -> Result<Option<Person>> {
    db.first(&format!("SELECT {COLUMNS} FROM org_staff WHERE userid = ?"), [userid], read_row)
}

/// The next employees in row order, the deleted included, each with their row number.
pub fn page(db: &Connection, after: i64, limit: usize) -> Result<Vec<(i64, Person)>> {
    db.rows(
        &format!("SELECT {COLUMNS}, id FROM org_staff WHERE id > ? ORDER BY id LIMIT ?"),
        (after, limit),
        |row| Ok((row.get("id")?, read_row(row)?)),
    )
}

/// Current employees whose userid or name contains `text`, each with their row number.
pub fn search(
    db: &Connection,
    text: &str,
    department: Option<DepartmentId>,
    after: i64,
    limit: usize,
) -> Result<Vec<(i64, Person)>> {
    let sql = format!(
        "SELECT {COLUMNS}, id FROM org_staff
         WHERE id > ?1 AND NOT deleted AND (?2 = '' OR instr(lower(userid), ?2) OR instr(lower(name), ?2))
           AND (?3 IS NULL OR (instr(departments, ?3) AND instr(',' || trim(departments, '[]') || ',', ',' || ?3 || ',')))
         ORDER BY id LIMIT ?4"
    );
    db.rows(&sql, (after, text.to_ascii_lowercase(), department, limit), |row| {
        Ok((row.get("id")?, read_row(row)?))
    })
}

/// Stores the person and marks them dirty.
pub fn put(tx: &mut Tx, person: &Person, mark: i64) -> Result<()> {
    tx.run(
        &format!(
            "INSERT INTO org_staff ({COLUMNS}, is_org_dirty) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)
             ON CONFLICT DO UPDATE SET ({COLUMNS}, is_org_dirty) = (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)"
        ),
        (
            &person.userid,
            &person.name,
            <&str>::from(person.status),
            person.deleted,
            Json(&person.departments),
            Json(&person.leads),
            &person.former_userid,
            mark,
        ),
    )?;
    customers::note_staff(tx, &person.userid)
}

pub fn mark_dirty(tx: &mut Tx, userid: &StaffId, mark: i64) -> Result<()> {
    tx.run("UPDATE org_staff SET is_org_dirty = ? WHERE userid = ?", (mark, userid))?;
    Ok(())
}

pub fn count(db: &Connection) -> Result<i64> {
    // Each count reads a narrow index, where `WHERE NOT deleted` would read the table.
    db.one("SELECT (SELECT count(*) FROM org_staff) - count(*) FROM org_staff WHERE deleted", [])
}

pub fn count_unverified(db: &Connection) -> Result<i64> {
    db.one("SELECT count(*) FROM org_staff WHERE status = 'unverified' AND NOT deleted", [])
}
