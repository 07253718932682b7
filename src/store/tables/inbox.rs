//! Incoming messages, and how far the bot has got in deciding them.

use anyhow::Result;
use rusqlite::{Connection, Row};

use crate::model::ids::fingerprint;
use crate::model::message::Message;
use crate::stage::Wakeup;
use crate::store::recent_ids::{GENERATION, RecentIds};
use crate::store::settings::{self, Setting};
use crate::store::sql::{Json, Sql, json, position};
use crate::store::{Tx, erased_ids};

/// Of a callback that we did not understand, this much is kept: enough to see what it was.
const STRAY_CHARS: usize = 16_384;
const STRAYS_KEPT: i64 = 1000;
/// A batch ends early once its texts pass this, so that long messages cannot fill memory.
const BATCH_BYTES: usize = 1 << 20;

#[derive(Debug, Clone)]
pub struct Stored {
    pub seq: i64,
    pub message: Message,
}

pub(in crate::store) const COLUMNS: &str =
    "seq, channel, message_id, chat_id, sender, kind, text, extras, received_ms, expires_ms";

pub(in crate::store) fn read_row(row: &Row) -> rusqlite::Result<Stored> {
    let message = Message {
        channel: row.get_ref(position!(COLUMNS, "channel"))?.as_str()?.into(),
        id: row.get(position!(COLUMNS, "message_id"))?,
        chat: row.get(position!(COLUMNS, "chat_id"))?,
        sender: row.get_ref(position!(COLUMNS, "sender"))?.as_str()?.into(),
        kind: row.get(position!(COLUMNS, "kind"))?,
        text: row.get(position!(COLUMNS, "text"))?,
        extras: json(row, position!(COLUMNS, "extras"))?,
        received_ms: row.get(position!(COLUMNS, "received_ms"))?,
        expires_ms: row.get(position!(COLUMNS, "expires_ms"))?,
    };
    Ok(Stored { seq: row.get(position!(COLUMNS, "seq"))?, message })
}

const INSERT: &str = "INSERT INTO inbox
    (channel, message_id, chat_id, sender, kind, text, extras, received_ms, expires_ms)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)";

/// Returns false for a repeat or an erased customer's message, neither of which is stored.
pub fn append(tx: &mut Tx, message: &Message) -> Result<bool> {
    let key = message.key();
    // The index does not yet show an erasure made in this same transaction. That is safe, because
    // the erasure scans the inbox afterwards.
    if tx.seen.contains(key) || tx.index().is_erased(|| erased_ids::digest(&message.sender)) {
        return Ok(false);
    }
    let insert = match &mut tx.append {
        Some(insert) => insert,
        none => none.insert(tx.db.prepare_cached(INSERT)?),
    };
    insert.execute((
        &*message.channel,
        &message.id,
        &message.chat,
        &*message.sender,
        message.kind,
        &message.text,
        message.extras.as_ref().map(Json),
        message.received_ms,
        message.expires_ms,
    ))?;
    tx.seen.insert(key);
    tx.appended.push(key);
    tx.wake(Wakeup::Bot);
    Ok(true)
}

pub(in crate::store) fn recent_keys(db: &Connection) -> Result<RecentIds> {
    let mut seen = RecentIds::default();
    db.rows(
        "SELECT channel, message_id FROM inbox WHERE seq > ?",
        [head(db)? - GENERATION as i64],
        |row| {
            let channel = row.get_ref("channel")?.as_str()?;
            let id = row.get_ref("message_id")?.as_str()?;
            seen.insert(fingerprint(&[channel, id]));
            Ok(())
        },
    )?;
    Ok(seen)
}

pub fn after(db: &Connection, seq: i64, limit: usize) -> Result<Vec<Stored>> {
    let mut query =
        db.prepare_cached(&format!("SELECT {COLUMNS} FROM inbox WHERE seq > ? ORDER BY seq"))?;
    let (mut batch, mut bytes) = (Vec::new(), 0);
    for stored in query.query_map([seq], read_row)?.take(limit) {
        let stored = stored?;
        bytes += stored.message.text.len();
        batch.push(stored);
        if bytes > BATCH_BYTES {
            break;
        }
    }
    Ok(batch)
}

pub fn get(db: &Connection, seq: i64) -> Result<Option<Stored>> {
    db.first(&format!("SELECT {COLUMNS} FROM inbox WHERE seq = ?"), [seq], read_row)
}

pub fn head(db: &Connection) -> Result<i64> {
    db.one("SELECT ifnull(max(seq), 0) FROM inbox", [])
}

pub fn cursor(db: &Connection) -> Result<i64> {
    Ok(settings::get(db, Setting::InboxCursor)?.unwrap_or(0))
}

pub fn advance_cursor(tx: &mut Tx, to: i64) -> Result<()> {
    tx.decided += to - cursor(tx)?;
    settings::put(tx, Setting::InboxCursor, to)
}

pub fn undecided(db: &Connection) -> Result<i64> {
    Ok(head(db)? - cursor(db)? + db.one::<i64>("SELECT count(*) FROM waiting", [])?)
}

pub fn waiting(db: &Connection) -> Result<Vec<i64>> {
    db.column("SELECT seq FROM waiting ORDER BY seq", [])
}

/// Lists a message as waiting, so that the cursor can pass it undecided, or takes it off that list.
pub fn set_waiting(tx: &mut Tx, seq: i64, waits: bool) -> Result<()> {
    if waits {
        tx.decided -= tx.run("INSERT OR IGNORE INTO waiting (seq) VALUES (?)", [seq])? as i64;
    } else {
        tx.decided += tx.run("DELETE FROM waiting WHERE seq = ?", [seq])? as i64;
    }
    Ok(())
}

pub fn keep_stray(tx: &mut Tx, receiver: &str, body: &str) -> Result<()> {
    tx.run(
        "INSERT INTO stray_callback (receiver, body, received_ms) VALUES (?, substr(?, 1, ?), ?)",
        (receiver, body, STRAY_CHARS, tx.now),
    )?;
    tx.run("DELETE FROM stray_callback WHERE id <= ?", [tx.last_insert_rowid() - STRAYS_KEPT])?;
    Ok(())
}

/// Notes that the sender took a message back. If it is still undecided, it is not acted on.
pub fn recall(tx: &mut Tx, channel: &str, message_id: &str) -> Result<()> {
    let key = fingerprint(&[channel, message_id]) as i64;
    tx.run("REPLACE INTO recalled (message_key, at_ms) VALUES (?, ?)", (key, tx.now))?;
    Ok(())
}

pub fn is_recalled(db: &Connection, message: &Message) -> Result<bool> {
    db.any("SELECT 1 FROM recalled WHERE message_key = ?", [message.key() as i64])
}
