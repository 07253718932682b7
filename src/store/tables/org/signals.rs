//! Signals: stored notes that something in the directory has changed. Signals about one topic
//! merge, and a pull clears them by sequence number.

use anyhow::Result;
use rusqlite::Connection;

use super::{snapshots, staff};
use crate::model::ids::StaffId;
use crate::model::org::{DepartmentId, DirectoryEvent, Hints, Topic};
use crate::model::time::Millis;
use crate::store::sql::{Json, Sql, json, pair};
use crate::store::{Tx, customers};

#[derive(Debug, Clone)]
pub struct Signal {
    pub seq: i64,
    pub topic: Topic,
    pub hints: Hints,
    pub first_ms: Millis,
    pub last_ms: Millis,
    pub callbacks: u64,
}

fn key(topic: &Topic) -> (&'static str, String) {
    match topic {
        Topic::Person(userid) => ("person", userid.to_string()),
        Topic::Department(id) => ("department", id.to_string()),
        Topic::Tag(id) => ("tag", id.to_string()),
    }
}

/// Stores a directory event before it is acknowledged. No stage is woken, because the debouncer
/// polls before the signal is due.
pub fn on_event(tx: &mut Tx, event: DirectoryEvent) -> Result<()> {
    let DirectoryEvent { topic, mut hints, status } = event;
    if let Topic::Person(userid) = &topic {
        customers::note_staff(tx, userid)?;
        if status.is_some() {
            hints.status_changed |= staff::get(tx, userid)?.map(|person| person.status) != status;
        }
        if hints.deleted {
            snapshots::revoke(tx, userid)?;
            // If their userid changed and we have not applied that yet, their permissions are
            // stored under the old one.
            if staff::get(tx, userid)?.is_none_or(|person| person.deleted) {
                for (former, _) in renames(tx)?.into_iter().filter(|(_, new)| new == userid) {
                    snapshots::revoke(tx, &former)?;
                    put(
                        tx,
                        &Topic::Person(former),
                        Hints { deleted: true, ..Hints::default() },
                        0,
                    )?;
                }
            }
        }
        if let Some(new) = &hints.new_userid {
            customers::note_staff(tx, new)?;
            let hints = Hints { departments: hints.departments.clone(), ..Hints::default() };
            put(tx, &Topic::Person(new.clone()), hints, 0)?;
        }
    }
    put(tx, &topic, hints, 1)
}

pub fn doubt_status(tx: &mut Tx, userid: StaffId) -> Result<()> {
    put(tx, &Topic::Person(userid), Hints { status_changed: true, ..Hints::default() }, 0)
}

/// Changes of userid that are still waiting, as old and new.
pub fn renames(db: &Connection) -> Result<Vec<(StaffId, StaffId)>> {
    db.rows(
        "SELECT subject, hints ->> 'new_userid' AS new_userid FROM org_signal
         WHERE instr(hints, '\"new_userid\":\"')",
        [],
        pair("subject", "new_userid"),
    )
}

fn put(tx: &mut Tx, topic: &Topic, hints: Hints, callbacks: u64) -> Result<()> {
    let (kind, subject) = key(topic);
    let earlier: Option<(Hints, Millis, u64)> = tx.first(
        "SELECT hints, first_ms, callbacks FROM org_signal WHERE kind = ? AND subject = ?",
        (kind, &subject),
        |row| Ok((json(row, "hints")?, row.get("first_ms")?, row.get("callbacks")?)),
    )?;
    let (earlier_hints, first_ms, earlier_callbacks) =
        earlier.unwrap_or((Hints::default(), tx.now, 0));
    tx.run(
        "REPLACE INTO org_signal (kind, subject, hints, first_ms, last_ms, callbacks)
         VALUES (?, ?, ?, ?, ?, ?)",
        (
            kind,
            &subject,
            Json(hints.after(earlier_hints)),
            first_ms,
            tx.now,
            earlier_callbacks + callbacks,
        ),
    )?;
    Ok(())
}

pub fn all(db: &Connection) -> Result<Vec<Signal>> {
    let sql = "SELECT seq, kind, subject, hints, first_ms, last_ms, callbacks FROM org_signal";
    db.rows(sql, [], |row| {
        let subject = row.get_ref("subject")?.as_str()?;
        let topic = match row.get_ref("kind")?.as_str()? {
            "person" => Topic::Person(subject.into()),
            "department" => Topic::Department(subject.parse().unwrap_or_default()),
            _ => Topic::Tag(subject.parse().unwrap_or_default()),
        };
        Ok(Signal {
            seq: row.get("seq")?,
            topic,
            hints: json(row, "hints")?,
            first_ms: row.get("first_ms")?,
            last_ms: row.get("last_ms")?,
            callbacks: row.get("callbacks")?,
        })
    })
}

/// When the oldest and the newest waiting events came.
pub fn span(db: &Connection) -> Result<Option<(Millis, Millis)>> {
    db.first("SELECT min(first_ms) AS first_ms, max(last_ms) AS last_ms FROM org_signal HAVING count(*) > 0", [], pair("first_ms", "last_ms"))
}

pub fn count(db: &Connection) -> Result<i64> {
    db.one("SELECT count(*) FROM org_signal", [])
}

/// By seq, not by topic: a signal touched during the pull has to survive it.
pub fn clear(tx: &mut Tx, seq: i64) -> Result<()> {
    tx.run("DELETE FROM org_signal WHERE seq = ?", [seq])?;
    Ok(())
}

/// For a signal that outlived a pull, records that its events up to `until` have been dealt with.
pub fn served_until(tx: &mut Tx, topic: &Topic, until: Millis) -> Result<()> {
    let (kind, subject) = key(topic);
    let sql = "UPDATE org_signal SET first_ms = max(first_ms, ?) WHERE kind = ? AND subject = ?";
    tx.run(sql, (until, kind, subject))?;
    Ok(())
}

/// Corrects times that a wrong clock left in the future.
pub(super) fn pull_back_times(tx: &mut Tx) -> Result<()> {
    let sql = "UPDATE org_signal SET first_ms = min(first_ms, ?1), last_ms = ?1 WHERE last_ms > ?1";
    tx.run(sql, [tx.now])?;
    Ok(())
}

/// The seq of the person's signal, if it reports a deletion.
pub fn deletion(db: &Connection, userid: &StaffId) -> Result<Option<i64>> {
    db.maybe(
        "SELECT seq FROM org_signal WHERE kind = 'person' AND subject = ? AND hints ->> 'deleted'",
        [userid],
    )
}

/// Whether a waiting signal is about the person, one of these departments or, if asked, any tag.
pub fn any_about(
    db: &Connection,
    userid: &StaffId,
    departments: &[DepartmentId],
    tags: bool,
) -> Result<bool> {
    db.any(
        "SELECT 1 FROM org_signal WHERE kind = 'person' AND subject = ?
         UNION ALL SELECT 1 FROM org_signal
             WHERE kind = 'department' AND subject IN (SELECT CAST(value AS TEXT) FROM json_each(?))
         UNION ALL SELECT 1 FROM org_signal WHERE kind = 'tag' AND ?",
        (userid, Json(departments), tags),
    )
}
