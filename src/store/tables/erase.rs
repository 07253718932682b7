//! Erasing one customer from every table, for good. `personal_data.rs` lists the tables.

use anyhow::Result;
use rusqlite::Connection;

use crate::model::ids::{ChatId, CustomerId};
pub use crate::store::erased_ids::{is_erased, lift, others};
use crate::store::personal_data::{Erasure, TABLES};
use crate::store::sql::Sql;
use crate::store::tx::Touched;
use crate::store::{Store, Tx, customers, erased_ids, groups};

/// Rows searched in one read. A long read would keep the WAL from being checkpointed.
const ROWS_PER_READ: i64 = 50_000;
const ROWS_PER_WRITE: usize = 200;

/// An erasure that was cut short is finished by running it again.
pub fn erase(store: &Store, customer: &CustomerId) -> Result<()> {
    let id = customer.clone();
    store.write(move |tx| erase_at_once(tx, &id))?;
    for table in TABLES {
        match table.erasure {
            Erasure::AtOnce(_) | Erasure::Relations => {}
            Erasure::Memberships => remove_from_groups(store, customer)?,
            Erasure::Scan { filter, statements } => {
                scan(store, customer, table.name, filter, move |tx, id, row| {
                    for sql in statements {
                        tx.run(sql, (id, row))?;
                    }
                    Ok(())
                })?;
            }
            Erasure::RequestKeys => {
                scan(store, customer, table.name, "instr(idempotency_key, ?1)", hash_request_key)?;
            }
        }
    }
    // `secure_delete` has zeroed the pages, but the WAL still holds their earlier versions.
    store.write(|tx| {
        tx.empty_wal = true;
        Ok(())
    })
}

/// The first write. From its commit on, nothing new about the customer is stored.
fn erase_at_once(tx: &mut Tx, id: &CustomerId) -> Result<()> {
    erased_ids::add(tx, id)?;
    for table in TABLES {
        match table.erasure {
            Erasure::AtOnce(sql) => {
                tx.run(sql, [id])?;
            }
            Erasure::Relations => {
                for relation in customers::of(tx, id)? {
                    customers::remove(tx, id, &relation.contact.sales)?;
                }
            }
            Erasure::Memberships | Erasure::Scan { .. } | Erasure::RequestKeys => {}
        }
    }
    tx.touch(Touched::Customer(id.clone()));
    Ok(())
}

fn remove_from_groups(store: &Store, customer: &CustomerId) -> Result<()> {
    let sql = "SELECT chat_id FROM t_wecom_group CROSS JOIN t_wecom_group_member USING (chat_id)
               WHERE external_userid = ?";
    let chats: Vec<ChatId> = store.read(|db| db.column(sql, [customer]))?;
    let id = customer.clone();
    store.write(move |tx| {
        for chat in &chats {
            groups::remove_member(tx, chat, &id)?;
            let sql = "UPDATE t_wecom_group SET member_count = member_count - 1 WHERE chat_id = ?";
            tx.run(sql, [chat])?;
        }
        Ok(())
    })
}

const HASHED_KEY_PREFIX: &str = "erased-sha256:";

pub(in crate::store) fn hashed_key(key: &str) -> String {
    format!("{HASHED_KEY_PREFIX}{}", hex::encode(erased_ids::digest(key)))
}

/// An `idempotency_key` that holds the id is hashed rather than deleted, or a repeat would be sent.
fn hash_request_key(tx: &mut Tx, _: &CustomerId, first_id: i64) -> Result<()> {
    let key: Option<String> =
        tx.maybe("SELECT idempotency_key FROM send_request WHERE first_id = ?", [first_id])?;
    if let Some(key) = key.filter(|key| !key.starts_with(HASHED_KEY_PREFIX)) {
        let sql = "UPDATE OR REPLACE send_request SET idempotency_key = ? WHERE first_id = ?";
        tx.run(sql, (hashed_key(&key), first_id))?;
    }
    Ok(())
}

/// Searches a whole table on a reader, so that writes go on meanwhile, and calls `erase_row` with
/// the rowid of each row that matches `filter`. In `filter`, `?1` is the customer's id.
fn scan(
    store: &Store,
    customer: &CustomerId,
    table: &str,
    filter: &str,
    erase_row: impl Fn(&mut Tx, &CustomerId, i64) -> Result<()> + Copy + Send + 'static,
) -> Result<()> {
    let mut after = 0_i64;
    loop {
        let (last, found): (Option<i64>, Vec<i64>) = store.read(|db| {
            let span = format!("SELECT max(rowid) FROM (SELECT rowid FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT ?)");
            let last = db.one(&span, [after, ROWS_PER_READ])?;
            let search = format!("SELECT rowid FROM {table} WHERE rowid > ?2 AND rowid <= ?3 AND ({filter})");
            Ok((last, db.column(&search, (customer, after, last))?))
        })?;
        let Some(last) = last else { return Ok(()) };
        for rows in found.chunks(ROWS_PER_WRITE) {
            let (id, rows) = (customer.clone(), rows.to_vec());
            store.write(move |tx| rows.iter().try_for_each(|&row| erase_row(tx, &id, row)))?;
        }
        after = last;
    }
}

/// The erased customers whom some table still names, as happens in a restored backup. Only a
/// digest of each id is kept, so every id in the tables has to be checked.
pub(in crate::store) fn erased_but_present(db: &Connection) -> Result<Vec<CustomerId>> {
    let mut found = Vec::new();
    if !db.any("SELECT 1 FROM erased", [])? {
        return Ok(found);
    }
    let queries: Vec<&str> = TABLES.iter().flat_map(|table| table.ids).copied().collect();
    let mut query = db.prepare(&queries.join(" UNION "))?;
    for id in query.query_map([], |row| row.get::<_, Option<CustomerId>>(0))? {
        if let Some(id) = id?
            && is_erased(db, &id)?
        {
            found.push(id);
        }
    }
    Ok(found)
}
