//! The name to show beside an id.

use anyhow::Result;
use rusqlite::Connection;

use crate::store::sql::Sql;

pub fn of_staff(db: &Connection, userid: &str) -> Result<Option<String>> {
    db.maybe("SELECT name FROM org_staff WHERE userid = ? AND name != ''", [userid])
}

pub fn of_group(db: &Connection, chat: &str) -> Result<Option<String>> {
    db.maybe("SELECT name FROM t_wecom_group WHERE chat_id = ? AND name != ''", [chat])
}

/// The name of a customer, an employee, or another member of `chat`.
pub fn of_person(db: &Connection, id: &str, chat: Option<&str>) -> Result<Option<String>> {
    db.maybe(
        "SELECT name FROM t_wecom_customer WHERE external_userid = ?1 AND name != ''
         UNION ALL SELECT name FROM org_staff WHERE userid = ?1 AND name != ''
         UNION ALL SELECT name FROM t_wecom_group_member WHERE chat_id = ?2 AND external_userid = ?1 AND name != ''",
        (id, chat),
    )
}

/// Whether this userid is an employee's, as far as the directory and the shadow know.
pub fn is_employee(db: &Connection, userid: &str) -> Result<bool> {
    db.one(
        "SELECT ifnull((SELECT NOT deleted FROM org_staff WHERE userid = ?1),
                       EXISTS (SELECT 1 FROM known_staff WHERE userid = ?1))",
        [userid],
    )
}
