//! The sends in the outbox: queuing, claiming, merging, retrying and ending them.

use std::collections::BTreeMap;

use anyhow::Result;
use rusqlite::{Connection, Params, Row};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::ids::{ChatId, SendId};
use crate::model::outgoing::{Content, Effect, Hold, Origin, Outgoing, SendState};
use crate::model::time::{MINUTE, Millis};
use crate::stage::Wakeup;
use crate::store::Tx;
use crate::store::sql::{Json, Sql, json, pair, position};

#[derive(Debug, Clone)]
pub struct OutboxRow {
    pub id: SendId,
    pub outgoing: Outgoing,
    pub state: SendState,
    pub hold: Option<Hold>,
    /// The send that this one was merged into.
    pub merged_into: Option<SendId>,
    pub parts_sent: usize,
    pub attempts: u32,
    pub first_try_ms: Option<Millis>,
    pub maybe_sent: bool,
    pub created_ms: Millis,
    pub due_ms: Millis,
    pub finished_ms: Option<Millis>,
    pub detail: Option<String>,
    pub result: Option<Value>,
    pub reissues: u32,
    /// The circuit breaker made it go as plain text.
    pub degraded: bool,
}

/// What the column `rich` holds.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum ContentOrEffect {
    Content(Content),
    Effect(Effect),
}

const COLUMNS: &str = "id, channel, target, to_group, mentions, text, rich, extras, guard,
    inbox_seq, rule, origin_chat, person, created_ms, expires_ms, state, hold, merged_into,
    parts_sent, attempts, first_try_ms, maybe_sent, due_ms, finished_ms, detail, result, reissues,
    degraded";

/// Whole rows. `clauses` is the rest of the query, after `FROM outbox`.
pub(in crate::store) fn select(
    db: &Connection,
    clauses: &str,
    params: impl Params,
) -> Result<Vec<OutboxRow>> {
    db.rows(&format!("SELECT {COLUMNS} FROM outbox {clauses}"), params, read_row)
}

fn read_row(row: &Row) -> rusqlite::Result<OutboxRow> {
    let (content, effect) = match json(row, position!(COLUMNS, "rich"))? {
        Some(ContentOrEffect::Content(content)) => (Some(content), None),
        Some(ContentOrEffect::Effect(effect)) => (None, Some(effect)),
        None => (None, None),
    };
    let outgoing = Outgoing {
        channel: row.get_ref(position!(COLUMNS, "channel"))?.as_str()?.into(),
        target: row.get(position!(COLUMNS, "target"))?,
        to_group: row.get(position!(COLUMNS, "to_group"))?,
        mentions: json(row, position!(COLUMNS, "mentions"))?,
        text: row.get(position!(COLUMNS, "text"))?,
        content,
        effect,
        extras: json(row, position!(COLUMNS, "extras"))?,
        guard: json(row, position!(COLUMNS, "guard"))?,
        origin: Origin {
            seq: row.get(position!(COLUMNS, "inbox_seq"))?,
            rule: row.get(position!(COLUMNS, "rule"))?,
            chat: row.get(position!(COLUMNS, "origin_chat"))?,
            person: row.get(position!(COLUMNS, "person"))?,
        },
        expires_ms: row.get(position!(COLUMNS, "expires_ms"))?,
    };
    Ok(OutboxRow {
        id: row.get(position!(COLUMNS, "id"))?,
        outgoing,
        created_ms: row.get(position!(COLUMNS, "created_ms"))?,
        state: row.get(position!(COLUMNS, "state"))?,
        hold: row.get(position!(COLUMNS, "hold"))?,
        merged_into: row.get(position!(COLUMNS, "merged_into"))?,
        parts_sent: row.get(position!(COLUMNS, "parts_sent"))?,
        attempts: row.get(position!(COLUMNS, "attempts"))?,
        first_try_ms: row.get(position!(COLUMNS, "first_try_ms"))?,
        maybe_sent: row.get(position!(COLUMNS, "maybe_sent"))?,
        due_ms: row.get(position!(COLUMNS, "due_ms"))?,
        finished_ms: row.get(position!(COLUMNS, "finished_ms"))?,
        detail: row.get(position!(COLUMNS, "detail"))?,
        result: json(row, position!(COLUMNS, "result"))?,
        reissues: row.get(position!(COLUMNS, "reissues"))?,
        degraded: row.get(position!(COLUMNS, "degraded"))?,
    })
}

pub fn get(db: &Connection, id: SendId) -> Result<Option<OutboxRow>> {
    Ok(select(db, "WHERE id = ?", [id])?.pop())
}

/// Runs at start. It ends every backoff, since a clock that was set back would lengthen them. It
/// also raises the next send id to the current time in microseconds, so that a restored database
/// does not reuse an id that was given out after its backup.
pub fn prepare(tx: &mut Tx) -> Result<()> {
    tx.run("UPDATE outbox SET due_ms = 0 WHERE state = 'queued' AND due_ms > ?", [tx.now])?;
    // Microseconds stay below 2^53, so receivers may treat the number as a double.
    let floor = tx.wall * 1000;
    if tx.run("UPDATE sqlite_sequence SET seq = max(seq, ?) WHERE name = 'outbox'", [floor])? == 0 {
        tx.run("INSERT INTO sqlite_sequence (name, seq) VALUES ('outbox', ?)", [floor])?;
    }
    Ok(())
}

/// Adds a send to the outbox. `since` is when the message or request that caused it arrived. In a
/// dry run the send is recorded but never sent.
pub fn enqueue(tx: &mut Tx, outgoing: &Outgoing, since: Millis, dry_run: bool) -> Result<SendId> {
    let content = outgoing.content.clone().map(ContentOrEffect::Content);
    let effect = outgoing.effect.clone().map(ContentOrEffect::Effect);
    tx.run(
        "INSERT INTO outbox (channel, target, to_group, mentions, text, rich, extras, guard, inbox_seq, rule,
                             origin_chat, person, created_ms, expires_ms, state, due_ms)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0)",
        (
            &*outgoing.channel,
            outgoing.lane_target(),
            outgoing.to_group,
            Json(&outgoing.mentions),
            &outgoing.text,
            content.or(effect).map(Json),
            Json(&outgoing.extras),
            outgoing.guard.as_ref().map(Json),
            outgoing.origin.seq,
            &outgoing.origin.rule,
            &outgoing.origin.chat,
            &outgoing.origin.person,
            since,
            outgoing.expires_ms,
            if dry_run { SendState::DryRun } else { SendState::Queued },
        ),
    )?;
    tx.wake(Wakeup::Outbox);
    Ok(SendId(tx.last_insert_rowid()))
}

/// Records a failed send for an answer that had no route, so that operators can see it.
pub fn record_failure(tx: &mut Tx, outgoing: &Outgoing, why: &str) -> Result<()> {
    let id = enqueue(tx, outgoing, tx.now, false)?;
    tx.run(
        "UPDATE outbox SET state = 'failed', finished_ms = ?, detail = ? WHERE id = ?",
        (tx.now, why, id),
    )?;
    Ok(())
}

/// A queue of sends that keep their order.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Lane {
    pub channel: String,
    pub target: String,
    pub to_group: bool,
}

/// The sends that were queued since the dispatcher last asked.
pub struct Arrivals {
    /// The lane of each, and whether the send expires within a minute, as a greeting does.
    pub lanes: Vec<(Lane, bool)>,
    pub last: SendId,
}

/// Returns the queued sends that are newer than `last` or listed in `requeued`. If `requeued` is
/// `None`, it returns every queued send.
pub fn arrivals(db: &Connection, last: SendId, requeued: Option<&[i64]>) -> Result<Arrivals> {
    const COLUMNS: &str = "channel, target, to_group, created_ms, expires_ms";
    let read = |row: &Row| {
        let lane = Lane {
            channel: row.get(position!(COLUMNS, "channel"))?,
            target: row.get(position!(COLUMNS, "target"))?,
            to_group: row.get(position!(COLUMNS, "to_group"))?,
        };
        let created_ms: Millis = row.get(position!(COLUMNS, "created_ms"))?;
        let expires_ms: Millis = row.get(position!(COLUMNS, "expires_ms"))?;
        Ok((lane, expires_ms.saturating_sub(created_ms) <= MINUTE))
    };
    let select = format!("SELECT {COLUMNS} FROM outbox");
    let lanes = match requeued {
        Some(ids) => db.rows(
            &format!(
                "{select} WHERE id IN (SELECT value FROM json_each(?)) AND +state = 'queued'
                 UNION ALL {select} WHERE id > ? AND +state = 'queued'"
            ),
            (Json(ids), last),
            read,
        ),
        None => db.rows(&format!("{select} WHERE state = 'queued' ORDER BY +id"), [], read),
    }?;
    Ok(Arrivals { lanes, last: db.one("SELECT ifnull(max(id), 0) FROM outbox", [])? })
}

/// Puts the rows that match `filter` back in their lanes. The dispatcher is told which.
pub(in crate::store) fn requeue(tx: &mut Tx, filter: &str, params: impl Params) -> Result<usize> {
    let sql =
        format!("UPDATE outbox SET state = 'queued', hold = NULL WHERE {filter} RETURNING id");
    let ids: Vec<i64> = tx.column(&sql, params)?;
    if !ids.is_empty() {
        tx.requeued.extend(&ids);
        tx.wake(Wakeup::Outbox);
    }
    Ok(ids.len())
}

/// The lane's queued rows after `after`, oldest first.
pub fn queued(db: &Connection, lane: &Lane, after: SendId, limit: usize) -> Result<Vec<OutboxRow>> {
    select(db, "INDEXED BY outbox_lane
         WHERE state = 'queued' AND channel = ? AND target = ? AND id > ? AND to_group = ? ORDER BY id LIMIT ?",
        (&lane.channel, &lane.target, after, lane.to_group, limit),
    )
}

/// Marks an attempt as begun. From the first attempt on, the body must not change.
pub fn claim(tx: &mut Tx, send: &mut OutboxRow) -> Result<()> {
    send.attempts += 1;
    send.first_try_ms.get_or_insert(tx.now);
    let outgoing = &send.outgoing;
    tx.run(
        "UPDATE outbox SET state = 'sending', attempts = ?, first_try_ms = ?, due_ms = ?,
                           mentions = ?, degraded = ?, guard = ?, extras = ? WHERE id = ?",
        (
            send.attempts,
            send.first_try_ms,
            tx.now,
            Json(&outgoing.mentions),
            send.degraded,
            outgoing.guard.as_ref().map(Json),
            Json(&outgoing.extras),
            send.id,
        ),
    )?;
    Ok(())
}

pub fn merge(tx: &mut Tx, id: SendId, into: SendId) -> Result<()> {
    let sql = "UPDATE outbox SET state = 'merged', merged_into = ?, finished_ms = ? WHERE id = ?";
    tx.run(sql, (into, tx.now, id))?;
    Ok(())
}

/// The rows that were merged into this one.
pub fn merged_in(db: &Connection, id: SendId) -> Result<Vec<OutboxRow>> {
    select(db, "WHERE merged_into = ?", [id])
}

/// Splits a merged send into its separate sends again. Its body changes, so it will leave under a
/// new id.
pub fn unmerge(tx: &mut Tx, id: SendId) -> Result<()> {
    tx.run(
        "UPDATE outbox SET state = 'queued', merged_into = NULL, finished_ms = NULL WHERE merged_into = ?",
        [id],
    )?;
    tx.run(
        "UPDATE outbox SET mentions = iif(to_group, json_array(mentions ->> 0), mentions),
                           first_try_ms = NULL, attempts = 0, reissues = reissues + 1 WHERE id = ?",
        [id],
    )?;
    Ok(())
}

/// Makes a guarded send that has not left yet depend on the guard, rule and group of `newer`.
pub fn replace_guard(tx: &mut Tx, id: SendId, newer: &Outgoing) -> Result<()> {
    tx.run(
        "UPDATE outbox SET guard = ?, rule = ?, origin_chat = ?
         WHERE id = ? AND guard NOTNULL AND state IN ('held', 'queued')",
        (newer.guard.as_ref().map(Json), &newer.origin.rule, &newer.origin.chat, id),
    )?;
    Ok(())
}

pub fn hold(tx: &mut Tx, id: SendId, why: Hold) -> Result<()> {
    tx.run(
        "UPDATE outbox SET state = 'held', hold = ? WHERE id = ? AND state != 'dry_run'",
        (why, id),
    )?;
    Ok(())
}

/// Queues another attempt, with the counts that `send` has now.
pub fn retry(tx: &mut Tx, send: &OutboxRow, at: Millis, why: &str) -> Result<()> {
    tx.run(
        "UPDATE outbox SET state = 'queued', due_ms = ?, attempts = ?, maybe_sent = ?, detail = ? WHERE id = ?",
        (at, send.attempts, send.maybe_sent, why, send.id),
    )?;
    Ok(())
}

/// Queues the next part of a long text, with at least two minutes to leave: half a text is worse
/// than a late one.
pub fn next_part(tx: &mut Tx, id: SendId) -> Result<()> {
    tx.run(
        "UPDATE outbox SET state = 'queued', parts_sent = parts_sent + 1, attempts = 0, maybe_sent = 0,
                           due_ms = 0, detail = NULL, expires_ms = max(expires_ms, ?) WHERE id = ?",
        (tx.now + 2 * MINUTE, id),
    )?;
    Ok(())
}

pub fn end(
    tx: &mut Tx,
    send: &OutboxRow,
    state: SendState,
    detail: Option<&str>,
    result: Option<&Value>,
) -> Result<()> {
    tx.run(
        "UPDATE outbox SET state = ?, hold = NULL, maybe_sent = ?, finished_ms = ?, detail = ?, result = ? WHERE id = ?",
        (state, send.maybe_sent, tx.now, detail, result.map(Json), send.id),
    )?;
    Ok(())
}

/// Queued and held sends that have expired.
pub fn overdue(db: &Connection, now: Millis, limit: usize) -> Result<Vec<OutboxRow>> {
    select(db, "WHERE state IN ('queued', 'held') AND expires_ms <= ? LIMIT ?", (now, limit))
}

pub fn sending(db: &Connection) -> Result<Vec<OutboxRow>> {
    select(db, "WHERE state = 'sending'", [])
}

/// Queued, sending and held sends. Each count is read from an index that is sorted by channel.
pub fn unsent_by_channel(db: &Connection) -> Result<BTreeMap<String, i64>> {
    let counts = db.rows(
        "SELECT channel, sum(sends) AS sends FROM (
             SELECT channel, count(*) AS sends FROM outbox INDEXED BY outbox_lane
             WHERE state = 'queued' GROUP BY channel
             UNION ALL SELECT channel, count(*) FROM outbox INDEXED BY outbox_held
             WHERE state = 'held' GROUP BY channel
             UNION ALL SELECT channel, 1 FROM outbox WHERE state = 'sending')
         GROUP BY channel",
        [],
        pair("channel", "sends"),
    )?;
    Ok(counts.into_iter().collect())
}

/// Counts the queued sends that answer what `person` said in `chat`, up to `limit`. `to_group`
/// chooses between sends to a group and private ones.
pub fn count_queued_for(
    db: &Connection,
    person: &str,
    chat: Option<&ChatId>,
    to_group: bool,
    limit: usize,
) -> Result<usize> {
    db.one(
        "SELECT count(*) FROM (SELECT 1 FROM outbox INDEXED BY outbox_by_person
             WHERE state = 'queued' AND person = ? AND origin_chat IS ? AND to_group = ? LIMIT ?)",
        (person, chat, to_group, limit),
    )
}

/// Gives a send more time.
pub fn extend(tx: &mut Tx, id: SendId, expires_ms: Millis) -> Result<()> {
    tx.run("UPDATE outbox SET expires_ms = ? WHERE id = ?", (expires_ms, id))?;
    Ok(())
}

/// Keeps a send from leaving before `due_ms`.
pub fn postpone(tx: &mut Tx, id: SendId, due_ms: Millis) -> Result<()> {
    tx.run("UPDATE outbox SET due_ms = ? WHERE id = ?", (due_ms, id))?;
    Ok(())
}

pub fn unfinished(db: &Connection) -> Result<i64> {
    db.one("SELECT count(*) FROM outbox WHERE state IN ('queued', 'sending')", [])
}
