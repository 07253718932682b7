//! Customer groups and their members.

use anyhow::Result;
use foldhash::HashMap;
use rusqlite::Connection;
use schemars::JsonSchema;
use serde::Serialize;

use crate::model::ids::{ChatId, StaffId};
use crate::model::records::{Group, GroupStatus, Member, MemberKind};
use crate::store::customers::{self, Drift};
use crate::store::sql::{Sql, pair};
use crate::store::tx::Touched;
use crate::store::{Tx, erased_ids};

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[schemars(rename = "GroupSummary")]
pub struct Summary {
    pub chat_id: ChatId,
    pub name: String,
    pub owner: StaffId,
    pub status: GroupStatus,
    pub member_count: i64,
    #[serde(skip)]
    pub member_version: Option<String>,
}

pub(in crate::store) const COLUMNS: &str =
    "chat_id, name, owner, status, member_count, member_version";

pub(in crate::store) fn read_row(row: &rusqlite::Row) -> rusqlite::Result<Summary> {
    Ok(Summary {
        chat_id: row.get("chat_id")?,
        name: row.get("name")?,
        owner: row.get("owner")?,
        status: row.get("status")?,
        member_count: row.get("member_count")?,
        member_version: row.get("member_version")?,
    })
}

pub fn get(db: &Connection, chat: &str) -> Result<Option<Summary>> {
    db.first(&format!("SELECT {COLUMNS} FROM t_wecom_group WHERE chat_id = ?"), [chat], read_row)
}

pub(in crate::store) fn read_member(row: &rusqlite::Row) -> rusqlite::Result<Member> {
    Ok(Member {
        id: row.get("external_userid")?,
        kind: row.get("kind")?,
        join_scene: row.get("join_scene")?,
        name: row.get("name")?,
    })
}

pub fn members(db: &Connection, chat: &str) -> Result<Vec<Member>> {
    db.rows(
        "SELECT external_userid, kind, join_scene, name FROM t_wecom_group_member WHERE chat_id = ?",
        [chat],
        read_member,
    )
}

pub fn has_member(db: &Connection, chat: &str, id: &str) -> Result<bool> {
    db.any(
        "SELECT 1 FROM t_wecom_group_member WHERE chat_id = ? AND external_userid = ?",
        [chat, id],
    )
}

pub fn member_name(db: &Connection, chat: &str, id: &str) -> Result<Option<String>> {
    db.maybe(
        "SELECT name FROM t_wecom_group_member WHERE chat_id = ? AND external_userid = ?",
        [chat, id],
    )
}

pub fn active(db: &Connection) -> Result<Vec<(ChatId, StaffId)>> {
    db.rows(
        "SELECT chat_id, owner FROM t_wecom_group WHERE status = 'active'",
        [],
        pair("chat_id", "owner"),
    )
}

/// Stores a pulled group's name and owner.
pub fn put_details(tx: &mut Tx, group: &Group) -> Result<Drift> {
    let drift = match get(tx, &group.chat)? {
        Some(old) if old.status != GroupStatus::Active => Drift::Added,
        Some(old) if old.name == group.name && old.owner == group.owner => return Ok(Drift::None),
        Some(_) => Drift::Changed,
        None => Drift::Added,
    };
    tx.run(
        "INSERT INTO t_wecom_group (chat_id, name, owner, status, changed_ms) VALUES (?1, ?2, ?3, 'active', ?4)
         ON CONFLICT DO UPDATE SET name = ?2, owner = ?3, status = 'active', changed_ms = ?4",
        (&group.chat, &group.name, &group.owner, tx.now),
    )?;
    tx.touch(Touched::Group(group.chat.clone()));
    customers::note_staff(tx, &group.owner)?;
    Ok(drift)
}

/// Makes the members those of `group`, writing only differences. Returns whether anyone came or went.
pub fn put_members(tx: &mut Tx, group: &Group) -> Result<bool> {
    let stored = members(tx, &group.chat)?;
    let mut leavers: HashMap<&str, &Member> =
        stored.iter().map(|member| (&*member.id, member)).collect();
    let mut changed = false;
    for member in &group.members {
        let old = leavers.remove(&*member.id);
        if old != Some(member) {
            changed |= put_member(tx, &group.chat, member)? && old.is_none();
        }
    }
    for id in leavers.keys() {
        tx.run(
            "DELETE FROM t_wecom_group_member WHERE chat_id = ? AND external_userid = ?",
            (&group.chat, id),
        )?;
    }
    set_member_version(tx, &group.chat, group.member_version.as_deref())?;
    Ok(changed || !leavers.is_empty())
}

/// Returns false for an erased customer, who is left out.
pub(in crate::store) fn put_member(tx: &mut Tx, chat: &ChatId, member: &Member) -> Result<bool> {
    match member.kind {
        MemberKind::Staff => customers::note_staff(tx, &member.id.as_str().into())?,
        MemberKind::External if erased_ids::is_erased(tx, &member.id)? => return Ok(false),
        MemberKind::External => {}
    }
    tx.run(
        "REPLACE INTO t_wecom_group_member (chat_id, external_userid, kind, join_scene, name)
         VALUES (?, ?, ?, ?, ?)",
        (chat, &member.id, member.kind, member.join_scene, &member.name),
    )?;
    Ok(true)
}

pub(in crate::store) fn remove_member(tx: &mut Tx, chat: &ChatId, id: &str) -> Result<()> {
    let sql = "DELETE FROM t_wecom_group_member WHERE chat_id = ? AND external_userid = ?";
    if tx.run(sql, (chat, id))? == 0 && customers::is_staff(tx, id)? {
        tx.run(&format!("{sql} COLLATE NOCASE AND kind = 'staff'"), (chat, id))?;
    }
    Ok(())
}

pub(in crate::store) fn set_member_version(
    tx: &mut Tx,
    chat: &ChatId,
    version: Option<&str>,
) -> Result<()> {
    tx.run(
        "UPDATE t_wecom_group
         SET member_version = ?2, member_count = (SELECT count(*) FROM t_wecom_group_member WHERE chat_id = ?1)
         WHERE chat_id = ?1",
        (chat, version),
    )?;
    Ok(())
}

/// Ends all answers in a group and forgets its members.
pub fn close(tx: &mut Tx, chat: &ChatId, status: GroupStatus) -> Result<Drift> {
    let was_active = get(tx, chat)?.is_some_and(|old| old.status == GroupStatus::Active);
    tx.run(
        "INSERT INTO t_wecom_group (chat_id, status, changed_ms) VALUES (?1, ?2, ?3)
         ON CONFLICT DO UPDATE SET status = iif(status = 'dismissed', status, ?2), changed_ms = ?3,
                                   member_version = NULL, member_count = 0",
        (chat, status, tx.now),
    )?;
    tx.run("DELETE FROM t_wecom_group_member WHERE chat_id = ?", [chat])?;
    tx.run("DELETE FROM member_link WHERE chat_id = ?", [chat])?;
    tx.touch(Touched::Group(chat.clone()));
    Ok(if was_active { Drift::Removed } else { Drift::None })
}
