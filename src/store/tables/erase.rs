//! Erasing one customer from every table, for good.

use anyhow::Result;
use rusqlite::Connection;
use sha2::{Digest, Sha256};

use crate::model::ids::{ChatId, CustomerId};
use crate::store::sql::Sql;
use crate::store::tx::Touched;
use crate::store::{Store, Tx, customers, groups};

/// Rows searched in one read, so that no read pins the WAL for long.
const SPAN: i64 = 50_000;

pub(in crate::store) fn digest(id: &str) -> [u8; 32] {
    Sha256::digest(id).into()
}

pub fn is_erased(db: &Connection, id: &str) -> Result<bool> {
    has_digest(db, digest(id))
}

pub(in crate::store) fn has_digest(db: &Connection, digest: [u8; 32]) -> Result<bool> {
    db.any("SELECT 1 FROM erased WHERE digest = ?", [digest])
}

/// Those of `ids` who are not erased.
pub fn others(db: &Connection, ids: &[String]) -> Result<Vec<String>> {
    let kept =
        |id: &String| is_erased(db, id).map(|erased| (!erased).then(|| id.clone())).transpose();
    ids.iter().filter_map(kept).collect()
}

/// Lets the next pull bring the customer back. Returns whether they were erased.
pub fn lift(tx: &mut Tx, id: &str) -> Result<bool> {
    tx.touch(Touched::Erased(digest(id)));
    Ok(tx.run("DELETE FROM erased WHERE digest = ?", [digest(id)])? > 0)
}

/// Safe to repeat, which is how one that was cut short is finished.
pub fn erase(store: &Store, customer: &CustomerId) -> Result<()> {
    let id = customer.clone();
    store.write(move |tx| erase_keyed(tx, &id))?;
    let chats: Vec<ChatId> = store.read(|db| {
        let sql =
            "SELECT chat_id FROM t_wecom_group CROSS JOIN t_wecom_group_member USING (chat_id)
                   WHERE external_userid = ?";
        db.column(sql, [customer])
    })?;
    let id = customer.clone();
    store.write(move |tx| {
        chats.iter().try_for_each(|chat| {
            groups::remove_member(tx, chat, &id)?;
            tx.run(
                "UPDATE t_wecom_group SET member_count = member_count - 1 WHERE chat_id = ?",
                [chat],
            )
            .map(drop)
        })
    })?;
    // Messages are emptied rather than deleted: their numbers are what the bot's cursor counts.
    scrub(
        store,
        customer,
        "inbox",
        "sender = ?1",
        &["UPDATE inbox SET sender = '', kind = 'other', text = '', extras = NULL, expires_ms = 0,
                  message_id = iif(instr(message_id, ?1), 'erased-' || seq, message_id)
           WHERE seq = ?2 AND sender = ?1"],
    )?;
    scrub(
        store,
        customer,
        "outbox",
        "target = ?1 OR person = ?1 OR instr(mentions, json_quote(?1)) OR instr(rich, json_quote(?1))",
        &[
            // A row that also serves other people loses only this one.
            "UPDATE outbox SET person = NULL, guard = NULL, extras = iif(finished_ms NOTNULL, '{}',
                    json_remove(extras, '$.fields.vendor_sender', '$.fields.sender_name', '$.fields.mention'))
             WHERE id = ?2 AND person = ?1 AND json_array_length(mentions) > 1",
            "UPDATE outbox SET result = NULL,
                    mentions = (SELECT json_group_array(value) FROM json_each(mentions) WHERE value != ?1)
             WHERE id = ?2 AND json_array_length(mentions) > 1",
            "UPDATE outbox SET result = NULL, rich = json_set(rich, '$.broadcast.recipients', json((
                    SELECT json_group_array(value) FROM json_each(rich, '$.broadcast.recipients') WHERE value != ?1)))
             WHERE id = ?2 AND json_array_length(rich, '$.broadcast.recipients') > 1",
            "DELETE FROM outbox WHERE id = ?2
               AND (target = ?1 OR person = ?1 OR instr(mentions, json_quote(?1)) OR instr(rich, json_quote(?1)))",
        ],
    )?;
    scrub(
        store,
        customer,
        "audit",
        "subject = ?1",
        &["UPDATE audit SET subject = '' WHERE id = ?2 AND subject = ?1"],
    )?;
    scrub_with(store, customer, "send_request", "instr(idempotency_key, ?1)", hash_request_key)?;
    // `secure_delete` has zeroed the pages, but the WAL still holds their earlier versions.
    store.write(|tx| {
        tx.empty_wal = true;
        Ok(())
    })
}

const HASHED_KEY_PREFIX: &str = "erased-sha256:";

pub(in crate::store) fn hashed_key(key: &str) -> String {
    format!("{HASHED_KEY_PREFIX}{}", hex::encode(digest(key)))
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

fn erase_keyed(tx: &mut Tx, id: &CustomerId) -> Result<()> {
    tx.run("INSERT OR IGNORE INTO erased VALUES (?)", [digest(id)])?;
    tx.touch(Touched::Erased(digest(id)));
    for relation in customers::of(tx, id)? {
        customers::remove(tx, id, &relation.contact.sales)?;
    }
    for sql in [
        "DELETE FROM follow_event WHERE external_userid = ?",
        "DELETE FROM customer_attribute WHERE external_userid = ?",
        "DELETE FROM refetch_mark WHERE kind = 'customer' AND subject = ?",
        "DELETE FROM refetched WHERE kind = 'customer' AND subject = ?",
        "DELETE FROM kf_visitor WHERE external_userid = ?",
        "DELETE FROM spent_tag WHERE external_userid = ?",
        "DELETE FROM conversation WHERE sender = ?",
        "DELETE FROM decision WHERE sender = ?",
        "DELETE FROM stray_callback WHERE instr(body, ?)",
        "UPDATE offer_claim SET customer = NULL WHERE customer = ?",
        "UPDATE member_link SET change = json_set(change, '$.members', json((
             SELECT json_group_array(value) FROM json_each(change, '$.members') WHERE value != ?1)))
         WHERE instr(change, json_quote(?1))",
    ] {
        tx.run(sql, [id])?;
    }
    tx.touch(Touched::Customer(id.clone()));
    Ok(())
}

/// Each of the statements in `mends` gets the id and the row's number.
fn scrub(
    store: &Store,
    customer: &CustomerId,
    table: &str,
    filter: &str,
    mends: &'static [&str],
) -> Result<()> {
    scrub_with(store, customer, table, filter, move |tx, id, row| {
        mends.iter().try_for_each(|sql| tx.run(sql, (id, row)).map(drop))
    })
}

/// Finds rows on a reader, since there is no index to find them by, and mends them by number.
/// `filter` gets the id.
fn scrub_with(
    store: &Store,
    customer: &CustomerId,
    table: &str,
    filter: &str,
    mend: impl Fn(&mut Tx, &CustomerId, i64) -> Result<()> + Copy + Send + 'static,
) -> Result<()> {
    let mut after = 0_i64;
    loop {
        let (last, found): (Option<i64>, Vec<i64>) = store.read(|db| {
            let span = format!("SELECT max(rowid) FROM (SELECT rowid FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT ?)");
            let last = db.one(&span, [after, SPAN])?;
            let search = format!("SELECT rowid FROM {table} WHERE rowid > ?2 AND rowid <= ?3 AND ({filter})");
            Ok((last, db.column(&search, (customer, after, last))?))
        })?;
        let Some(last) = last else { return Ok(()) };
        for rows in found.chunks(200) {
            let (id, rows) = (customer.clone(), rows.to_vec());
            store.write(move |tx| rows.iter().try_for_each(|&row| mend(tx, &id, row)))?;
        }
        after = last;
    }
}
