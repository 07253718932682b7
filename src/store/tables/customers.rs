//! Relations between salespeople and customers.

use anyhow::Result;
use rusqlite::{Connection, Row};

use crate::model::ids::{CustomerId, StaffId, TagId};
use crate::model::records::Contact;
use crate::store::sql::{Json, Sql, json, pair, position};
use crate::store::tx::Touched;
use crate::store::{Tx, erased_ids, spent_tags};

/// What a pull did to one record.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Drift {
    None,
    Added,
    Changed,
    Removed,
}

#[derive(Debug, Clone)]
pub struct Relation {
    pub contact: Contact,
    pub unfollowed: bool,
    pub vip_level: u32,
}

pub(in crate::store) const COLUMNS: &str = "sales_userid, external_userid, name, remark, tags, phone, unionid, added_s, unfollowed, vip_level";

pub(in crate::store) fn read_row(row: &Row) -> rusqlite::Result<Relation> {
    let contact = Contact {
        sales: row.get(position!(COLUMNS, "sales_userid"))?,
        customer: row.get(position!(COLUMNS, "external_userid"))?,
        name: row.get(position!(COLUMNS, "name"))?,
        remark: row.get(position!(COLUMNS, "remark"))?,
        tags: json(row, position!(COLUMNS, "tags"))?,
        phones: json(row, position!(COLUMNS, "phone"))?,
        unionid: row.get(position!(COLUMNS, "unionid"))?,
        added_s: row.get(position!(COLUMNS, "added_s"))?,
    };
    Ok(Relation {
        contact,
        unfollowed: row.get(position!(COLUMNS, "unfollowed"))?,
        vip_level: row.get(position!(COLUMNS, "vip_level"))?,
    })
}

pub fn of(db: &Connection, customer: &str) -> Result<Vec<Relation>> {
    db.rows(
        &format!("SELECT {COLUMNS} FROM t_wecom_customer WHERE external_userid = ?"),
        [customer],
        read_row,
    )
}

pub fn exists(db: &Connection, customer: &str) -> Result<bool> {
    db.any("SELECT 1 FROM t_wecom_customer WHERE external_userid = ?", [customer])
}

pub fn get(db: &Connection, customer: &CustomerId, sales: &StaffId) -> Result<Option<Relation>> {
    let sql = format!(
        "SELECT {COLUMNS} FROM t_wecom_customer WHERE external_userid = ? AND sales_userid = ?"
    );
    db.first(&sql, (customer, sales), read_row)
}

/// The next relations in key order. Long jobs read page by page, so that no read stays open for
/// long.
pub fn page(db: &Connection, after: Option<&Contact>, limit: usize) -> Result<Vec<Relation>> {
    let (customer, sales) = after.map_or(("", ""), |last| (&last.customer, &last.sales));
    let sql = format!(
        "SELECT {COLUMNS} FROM t_wecom_customer WHERE (external_userid, sales_userid) > (?, ?)
         ORDER BY external_userid, sales_userid LIMIT ?"
    );
    db.rows(&sql, (customer, sales, limit), read_row)
}

/// As [`page`], with the keys alone.
pub fn pairs(
    db: &Connection,
    after: &(CustomerId, StaffId),
    limit: usize,
) -> Result<Vec<(CustomerId, StaffId)>> {
    db.rows(
        "SELECT external_userid, sales_userid FROM t_wecom_customer
         WHERE (external_userid, sales_userid) > (?, ?) ORDER BY external_userid, sales_userid LIMIT ?",
        (&after.0, &after.1, limit), pair("external_userid", "sales_userid"))
}

/// Splits text into what the search index treats as words. Each Chinese character is one, so a
/// phrase finds any part of a name.
pub(in crate::store) fn search_words(text: &str) -> String {
    let mut words = String::with_capacity(text.len() * 2);
    for c in text.chars() {
        match c {
            '\u{2e80}'.. => words.extend([' ', c, ' ']),
            _ => words.push(c),
        }
    }
    words
}

/// Stores a pulled relation. Returns what changed; an unchanged one costs no write.
pub fn put(tx: &mut Tx, contact: &Contact, vip_level: u32) -> Result<Drift> {
    let Contact { sales, customer, .. } = contact;
    let old = get(tx, customer, sales)?.map(|old| old.contact);
    if old.as_ref() == Some(contact) || erased_ids::is_erased(tx, customer)? {
        return Ok(Drift::None);
    }
    // A later creation time means that the customer added the salesperson again. We may have missed
    // that event.
    let recreated = match &old {
        Some(old) => old.added_s < contact.added_s,
        None => tx.any(
            "SELECT 1 FROM follow_event WHERE external_userid = ? AND sales_userid = ?",
            (customer, sales),
        )?,
    };
    if recreated {
        note_follow(tx, customer, sales, Follow::Added, contact.added_s)?;
    }
    if old.is_some() {
        spent_tags::note_pulled(tx, contact)?;
    }
    let search_id = reindex(tx, old.as_ref(), contact)?;
    tx.run(
        &format!("REPLACE INTO t_wecom_customer ({COLUMNS}, search_id) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"),
        (
            sales,
            customer,
            &contact.name,
            &contact.remark,
            Json(&contact.tags),
            Json(&contact.phones),
            &contact.unionid,
            contact.added_s,
            is_unfollowed(tx, customer, sales)?,
            vip_level,
            search_id,
        ),
    )?;
    tx.touch(Touched::Customer(customer.clone()));
    note_staff(tx, sales)?;
    Ok(if old.is_some() { Drift::Changed } else { Drift::Added })
}

/// Returns the relation's row in the search index.
fn reindex(tx: &mut Tx, old: Option<&Contact>, new: &Contact) -> Result<i64> {
    let words = |contact: &Contact| {
        search_words(&format!("{} {} {}", contact.name, contact.remark, contact.phones.join(" ")))
    };
    if let Some(old) = old {
        let sql =
            "SELECT search_id FROM t_wecom_customer WHERE external_userid = ? AND sales_userid = ?";
        let search_id = tx.one(sql, (&old.customer, &old.sales))?;
        if words(old) == words(new) {
            return Ok(search_id);
        }
        tx.run("DELETE FROM customer_search WHERE rowid = ?", [search_id])?;
    }
    tx.run(
        "INSERT INTO customer_search (words, external_userid) VALUES (?, ?)",
        (words(new), &new.customer),
    )?;
    Ok(tx.last_insert_rowid())
}

pub fn remove(tx: &mut Tx, customer: &CustomerId, sales: &StaffId) -> Result<Drift> {
    let sql = "DELETE FROM t_wecom_customer WHERE external_userid = ? AND sales_userid = ? RETURNING search_id";
    let Some(search_id) = tx.maybe::<i64>(sql, (customer, sales))? else { return Ok(Drift::None) };
    tx.run("DELETE FROM customer_search WHERE rowid = ?", [search_id])?;
    tx.touch(Touched::Customer(customer.clone()));
    Ok(Drift::Removed)
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Follow {
    Added,
    Removed,
}

/// Records that the customer added or removed the salesperson at `at_s`. The later event wins,
/// whichever arrives first. If the times are equal, the removal wins.
pub fn note_follow(
    tx: &mut Tx,
    customer: &CustomerId,
    sales: &StaffId,
    what: Follow,
    at_s: i64,
) -> Result<()> {
    if erased_ids::is_erased(tx, customer)? {
        return Ok(());
    }
    let column = if what == Follow::Added { "added_s" } else { "removed_s" };
    // The relation's creation counts as an add, even if we never received that event.
    tx.run(
        "INSERT OR IGNORE INTO follow_event (external_userid, sales_userid, added_s)
         SELECT external_userid, sales_userid, added_s FROM t_wecom_customer
         WHERE external_userid = ? AND sales_userid = ?",
        (customer, sales),
    )?;
    let unfollowed: bool = tx.one(
        &format!(
            "INSERT INTO follow_event (external_userid, sales_userid, {column}) VALUES (?1, ?2, ?3)
             ON CONFLICT DO UPDATE SET {column} = max({column}, ?3) RETURNING removed_s >= added_s"
        ),
        (customer, sales, at_s),
    )?;
    tx.run(
        "UPDATE t_wecom_customer SET unfollowed = ? WHERE external_userid = ? AND sales_userid = ?",
        (unfollowed, customer, sales),
    )?;
    tx.touch(Touched::Customer(customer.clone()));
    Ok(())
}

pub fn is_unfollowed(db: &Connection, customer: &CustomerId, sales: &StaffId) -> Result<bool> {
    db.any(
        "SELECT 1 FROM follow_event WHERE external_userid = ? AND sales_userid = ? AND removed_s >= added_s",
        (customer, sales),
    )
}

/// Stores the level, unless the tags have changed since it was worked out from them.
pub fn set_vip_level(tx: &mut Tx, contact: &Contact, level: u32) -> Result<()> {
    tx.run(
        "UPDATE t_wecom_customer SET vip_level = ? WHERE external_userid = ? AND sales_userid = ? AND tags = ?",
        (level, &contact.customer, &contact.sales, Json::<&[TagId]>(&contact.tags)),
    )?;
    Ok(())
}

pub fn note_staff(tx: &mut Tx, userid: &StaffId) -> Result<()> {
    if !userid.is_empty()
        && tx.run("INSERT OR IGNORE INTO known_staff (userid) VALUES (?)", [userid])? > 0
    {
        tx.touch(Touched::Staff(userid.clone()));
    }
    Ok(())
}

pub fn is_staff(db: &Connection, id: &str) -> Result<bool> {
    db.any("SELECT 1 FROM known_staff WHERE userid = ?", [id])
}
