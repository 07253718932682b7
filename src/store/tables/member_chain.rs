//! Applies events about a group's members without calling WeCom. Each event names the member list's
//! version before and after it. An event that starts at our version is applied, and one that comes
//! early waits for its predecessor. The group is pulled only if a gap lasts.

use anyhow::Result;
use rusqlite::Connection;

use crate::model::ids::ChatId;
use crate::model::records::{Group, GroupStatus, Member, MemberChange, MemberKind, Subject};
use crate::model::time::Millis;
use crate::store::marks::{self, ANYTHING, CHAIN_GAP, PULL_LAG};
use crate::store::sql::{Json, Sql, json};
use crate::store::{Tx, customers, erased_ids, groups};

pub fn on_event(tx: &mut Tx, chat: &ChatId, change: &MemberChange) -> Result<()> {
    let change =
        &MemberChange { members: erased_ids::others(tx, &change.members)?, ..change.clone() };
    let subject = Subject::Group(chat.clone());
    let group = groups::get(tx, chat)?.filter(|group| group.status == GroupStatus::Active);
    let mut version = group.and_then(|group| group.member_version);
    let already_pulled = version.as_ref() == Some(&change.to_version);
    tx.run(
        "INSERT INTO member_link (chat_id, from_version, to_version, change, applied, received_ms)
         VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET repeated = 1",
        (chat, &change.from_version, &change.to_version, Json(change), already_pulled, tx.now),
    )?;
    while let Some((id, next)) = tx.first(
        "SELECT id, change FROM member_link WHERE chat_id = ? AND from_version = ? AND NOT applied",
        (chat, &version),
        |row| Ok((row.get::<_, i64>("id")?, json::<MemberChange>(row, "change")?)),
    )? {
        apply(tx, chat, &next)?;
        tx.run("UPDATE member_link SET applied = 1 WHERE id = ?", [id])?;
        version = Some(next.to_version);
    }
    // The same members can give the same version again, so a repeated event may be a new change. A
    // pull settles it.
    if tx.any(
        "SELECT 1 FROM member_link WHERE chat_id = ? AND from_version = ? AND repeated",
        (chat, &version),
    )? {
        marks::after_event(tx, &subject, ANYTHING)?;
    }
    match has_gap(tx, chat)? {
        true => marks::after_event(tx, &subject, CHAIN_GAP),
        false => marks::remove(tx, &subject, CHAIN_GAP),
    }
}

fn has_gap(db: &Connection, chat: &ChatId) -> Result<bool> {
    db.any("SELECT 1 FROM member_link WHERE chat_id = ? AND NOT applied", [chat])
}

/// Events give only ids. A member who is not a known employee is stored as external, and the group
/// is pulled if that is in doubt.
fn newcomer(tx: &mut Tx, chat: &ChatId, id: &str, join_scene: i64) -> Result<Member> {
    let is_staff = customers::is_staff(tx, id)?;
    // Customers' ids usually begin with `wm` or `wo`, but so may a userid such as `wong`.
    let looks_external = !id.contains(['.', '@'])
        && (id.starts_with("wm") || (id.starts_with("wo") && id.len() > 24));
    if !is_staff && !looks_external && customers::of(tx, id)?.is_empty() {
        marks::after_event(tx, &Subject::Group(chat.clone()), ANYTHING)?;
    }
    let kind = if is_staff { MemberKind::Staff } else { MemberKind::External };
    Ok(Member { id: id.to_owned(), kind, join_scene, name: String::new() })
}

fn apply(tx: &mut Tx, chat: &ChatId, change: &MemberChange) -> Result<()> {
    for id in &change.members {
        groups::remove_member(tx, chat, id)?;
        if let Some(join_scene) = change.join_scene {
            let member = newcomer(tx, chat, id, join_scene)?;
            groups::put_member(tx, chat, &member)?;
        }
    }
    groups::set_member_version(tx, chat, Some(&change.to_version))
}

/// Stores a pull's members, and then applies the events that are newer than the pull. Returns
/// whether the pull showed a change that no event had reported.
pub fn on_pull(tx: &mut Tx, group: &Group, began: Millis) -> Result<bool> {
    let chat = &group.chat;
    let subject = Subject::Group(chat.clone());
    tx.run(
        "DELETE FROM member_link WHERE chat_id = ? AND received_ms <= ?",
        (chat, began - PULL_LAG),
    )?;
    let mut recent = tx.rows(
        "SELECT change, applied, id FROM member_link WHERE chat_id = ? ORDER BY id",
        [chat],
        |row| {
            Ok(Link {
                change: json(row, "change")?,
                applied: row.get("applied")?,
                id: row.get("id")?,
            })
        },
    )?;
    let pulled = group.member_version.as_deref().unwrap_or_default();
    let later = follow(&mut recent, pulled, |change| (&change.from_version, &change.to_version));
    let earlier = follow(&mut recent, pulled, |change| (&change.to_version, &change.from_version));
    let circular = later.iter().any(|link| link.change.to_version == pulled);
    if circular || recent.iter().any(|link| link.applied) {
        // We cannot tell whether this pull is before or after an event that we applied.
        marks::after_event(tx, &subject, ANYTHING)?;
        return Ok(false);
    }
    let changed = groups::put_members(tx, group)?;
    for link in &later {
        apply(tx, chat, &link.change)?;
    }
    for link in later.iter().chain(&earlier) {
        tx.run("UPDATE member_link SET applied = 1 WHERE id = ?", [link.id])?;
    }
    match recent.is_empty() {
        true => marks::remove(tx, &subject, CHAIN_GAP)?,
        false => marks::after_event(tx, &subject, CHAIN_GAP)?,
    }
    Ok(changed && later.is_empty())
}

struct Link {
    id: i64,
    applied: bool,
    change: MemberChange,
}

/// Removes from `links` the chain that starts at `version`, and returns it in order. `ends` gives a
/// link's start and end, which sets the direction.
fn follow(
    links: &mut Vec<Link>,
    version: &str,
    ends: fn(&MemberChange) -> (&String, &String),
) -> Vec<Link> {
    let mut chain: Vec<Link> = Vec::new();
    loop {
        let at = chain.last().map_or(version, |link| ends(&link.change).1);
        match links.iter().position(|link| ends(&link.change).0 == at) {
            Some(next) => chain.push(links.remove(next)),
            None => return chain,
        }
    }
}
