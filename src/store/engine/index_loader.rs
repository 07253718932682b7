//! Loads the in-memory index from the tables: all of it at start, and one key after each change.

use anyhow::Result;
use rusqlite::Connection;

use crate::index::{Change, GroupEntry, Index, Switches};
use crate::model::ids::{ChatId, CustomerId, StaffId, TagId};
use crate::store::settings::{self, Setting};
use crate::store::sql::{Sql, json, position};
use crate::store::tx::Touched;
use crate::store::{erased_ids, marks, pauses, spent_tags, tags};

pub fn index(db: &Connection) -> Result<Index> {
    let mut index = Index::with_capacity(db.one("SELECT count(*) FROM t_wecom_customer", [])?);
    const COLUMNS: &str = "external_userid, sales_userid, tags";
    let mut relations =
        db.prepare(&format!("SELECT {COLUMNS} FROM t_wecom_customer WHERE NOT unfollowed"))?;
    let mut rows = relations.query([])?;
    while let Some(row) = rows.next()? {
        let tags: Vec<TagId> = json(row, position!(COLUMNS, "tags"))?;
        let customer = row.get_ref(position!(COLUMNS, "external_userid"))?.as_str()?;
        let sales = row.get(position!(COLUMNS, "sales_userid"))?;
        index.load_relation(customer, &sales, &tags);
    }
    let in_doubt_or_spent = db.column(
        "SELECT subject FROM refetch_mark WHERE kind = 'customer' AND doubt
         UNION SELECT external_userid FROM spent_tag",
        [],
    )?;
    let groups = db.column("SELECT chat_id FROM t_wecom_group", [])?;
    let staff = db.column("SELECT userid FROM known_staff", [])?;
    let refetched = db.rows("SELECT kind, subject FROM refetched", [], marks::read_subject)?;
    let erased = db.column("SELECT digest FROM erased", [])?;
    let keys = [Touched::Switches, Touched::Library]
        .into_iter()
        .chain(in_doubt_or_spent.into_iter().map(Touched::Customer))
        .chain(groups.into_iter().map(Touched::Group))
        .chain(staff.into_iter().map(Touched::Staff))
        .chain(refetched.into_iter().map(Touched::Refetched))
        .chain(erased.into_iter().map(Touched::Erased));
    for key in keys {
        if let Some(change) = change(db, key)? {
            index.apply(change);
        }
    }
    Ok(index)
}

/// Reads the new state of one key. `None` if the write that touched it was rolled back.
pub fn change(db: &Connection, key: Touched) -> Result<Option<Change>> {
    Ok(match key {
        Touched::Customer(id) => Some(customer(db, id)?),
        Touched::Group(chat) => Some(group(db, chat)?),
        Touched::Staff(userid) => db
            .maybe("SELECT userid FROM known_staff WHERE userid = ?", [userid])?
            .map(Change::Staff),
        Touched::Library => Some(Change::Library(tags::library(db)?)),
        Touched::Switches => Some(Change::Switches(Switches {
            imported: settings::has(db, Setting::Imported)?,
            restored: settings::has(db, Setting::Restored)?,
            pauses: pauses::list(db)?,
        })),
        Touched::Refetched(subject) => db
            .any("SELECT 1 FROM refetched WHERE kind = ? AND subject = ?", marks::key(&subject))?
            .then_some(Change::Refetched(subject)),
        Touched::Erased(digest) => {
            Some(Change::Erased(digest, erased_ids::has_digest(db, digest)?))
        }
    })
}

fn customer(db: &Connection, id: CustomerId) -> Result<Change> {
    let mut relations: Vec<(StaffId, Vec<TagId>)> = db.rows(
        "SELECT sales_userid, tags FROM t_wecom_customer WHERE external_userid = ? AND NOT unfollowed",
        [&id],
        |row| Ok((row.get("sales_userid")?, json(row, "tags")?)),
    )?;
    for (spent_with, spent_tag) in spent_tags::of(db, &id)? {
        for (_, tags) in relations.iter_mut().filter(|(sales, _)| *sales == spent_with) {
            tags.retain(|tag| *tag != spent_tag);
        }
    }
    let in_doubt = db.column(
        "SELECT aspect FROM refetch_mark WHERE kind = 'customer' AND subject = ? AND doubt ORDER BY aspect",
        [&id],
    )?;
    Ok(Change::Customer { id, relations, in_doubt })
}

fn group(db: &Connection, chat: ChatId) -> Result<Change> {
    let entry = db.first(
        "SELECT owner, status,
                EXISTS (SELECT 1 FROM refetch_mark WHERE kind = 'group' AND subject = ?1 AND doubt) AS in_doubt
         FROM t_wecom_group WHERE chat_id = ?1
           -- Once something has marked an unreadable group, it is unknown again.
           AND (status != 'unreadable' OR NOT EXISTS (SELECT 1 FROM refetch_mark WHERE kind = 'group' AND subject = ?1))",
        [&chat],
        |row| {
            Ok(GroupEntry { owner: row.get("owner")?, status: row.get("status")?, owner_in_doubt: row.get("in_doubt")? })
        },
    )?;
    Ok(Change::Group(chat, entry))
}
