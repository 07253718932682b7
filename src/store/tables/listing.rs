//! Keyset pages, for the admin API and exports.

use anyhow::Result;
use rusqlite::Connection;

use crate::model::ids::{ChatId, CustomerId, StaffId};
use crate::model::org::DepartmentId;
use crate::model::records::Member;
use crate::store::groups::{self, Summary};
use crate::store::inbox::{self, Stored};
use crate::store::sql::Sql;

pub fn customer_ids(db: &Connection, after: &str, limit: usize) -> Result<Vec<CustomerId>> {
    let sql = "SELECT DISTINCT external_userid FROM t_wecom_customer WHERE external_userid > ? ORDER BY 1 LIMIT ?";
    db.column(sql, (after, limit))
}

pub fn attribute_names(db: &Connection) -> Result<Vec<String>> {
    db.column("SELECT DISTINCT key FROM attributes, json_each(data) ORDER BY key", [])
}

/// Groups whose id or owner is `text`, or whose name holds it; all of them for an empty `text`.
pub fn groups(db: &Connection, text: &str, after: &str, limit: usize) -> Result<Vec<Summary>> {
    let sql = format!(
        "SELECT {} FROM t_wecom_group WHERE chat_id > ?2 AND status != 'unreadable'
           AND (?1 IN ('', chat_id) OR owner = ?1 OR instr(lower(name), lower(?1))) ORDER BY chat_id LIMIT ?3",
        groups::COLUMNS
    );
    db.rows(&sql, (text, after, limit), groups::read_row)
}

/// External members who are not the owner's contacts.
pub fn strangers(db: &Connection, chat: &ChatId, owner: &StaffId) -> Result<Vec<Member>> {
    db.rows(
        "SELECT external_userid, kind, join_scene, name FROM t_wecom_group_member AS member
         WHERE chat_id = ? AND kind = 'external' AND NOT EXISTS (
             SELECT 1 FROM t_wecom_customer
             WHERE external_userid = member.external_userid AND sales_userid = ? AND NOT unfollowed)",
        (chat, owner),
        groups::read_member,
    )
}

pub fn count_children(db: &Connection, department: DepartmentId) -> Result<i64> {
    db.one("SELECT count(*) FROM org_department WHERE parent = ?", [department])
}

/// The inbox has no index, so one request scans at most this many rows.
const INBOX_SPAN: i64 = 200_000;

/// Messages before `before`, newest first, and where the next page starts.
pub fn messages(
    db: &Connection,
    sender: Option<&str>,
    wanted_only: bool,
    before: i64,
    limit: usize,
) -> Result<(Vec<Stored>, Option<i64>)> {
    let columns = inbox::COLUMNS;
    let before = before.min(inbox::head(db)? + 1);
    let floor = if wanted_only { 0 } else { (before - INBOX_SPAN).max(0) };
    let filter = match (wanted_only, sender) {
        (true, Some(_)) => {
            "seq IN (SELECT seq FROM decision WHERE sender = ?4 AND seq < ?1 ORDER BY seq DESC LIMIT ?3)"
        }
        (true, None) => {
            "?4 ISNULL AND seq IN (SELECT seq FROM decision WHERE seq < ?1 ORDER BY seq DESC LIMIT ?3)"
        }
        (false, _) => "sender = ifnull(?4, sender) AND sender != ''",
    };
    let sql = format!(
        "SELECT {columns} FROM inbox WHERE seq < ?1 AND seq >= ?2 AND {filter} ORDER BY seq DESC LIMIT ?3"
    );
    let found = db.rows(&sql, (before, floor, limit, sender), inbox::read_row)?;
    let next = match found.last() {
        Some(last) if found.len() == limit => Some(last.seq),
        _ => db.any("SELECT 1 FROM inbox WHERE seq < ?", [floor])?.then_some(floor),
    };
    Ok((found, next))
}

/// Whether any customer has this attribute. It reads every row if none has.
pub fn anyone_has_attribute(db: &Connection, name: &str) -> Result<bool> {
    db.any("SELECT 1 FROM attributes, json_each(data) WHERE key = ?", [name])
}

/// A value that changes whenever attributes do.
pub fn attributes_version(db: &Connection) -> Result<i64> {
    db.one("SELECT ifnull(max(id), 0) FROM attribute_import", [])
}
