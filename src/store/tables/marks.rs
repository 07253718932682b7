//! Refetch marks: stored notes that a record must be pulled again. Marks for the same thing merge,
//! and a pull clears them by sequence number.

use anyhow::Result;
use rusqlite::{Connection, Row};

use crate::index::EVERY_TAG;
use crate::model::join::Join;
use crate::model::records::Subject;
use crate::model::time::{Millis, SECOND};
use crate::stage::Wakeup;
use crate::store::Tx;
use crate::store::erased_ids;
use crate::store::settings::{self, Setting};
use crate::store::sql::Sql;
use crate::store::tx::Touched;

/// WeCom's API can return old data for about two seconds after an event, so we wait this long.
pub const PULL_LAG: Millis = 3 * SECOND;

pub const KINDS: [&str; 3] = ["tags", "group", "customer"];

/// A mark's aspect says what about the record changed. This one stands for any change.
pub const ANYTHING: &str = "";
pub const OWNER: &str = "owner";
pub const DISMISSAL: &str = "dismissal";
pub const CHAIN_GAP: &str = "gap";
/// The aspect of a second pull. The brackets keep it from equalling a userid or a tag id.
pub const SECOND_PULL: &str = "(second look)";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Urgency {
    MessageWaits = 0,
    Event = 1,
    Reconcile = 2,
}

#[derive(Debug, Clone)]
pub struct Mark {
    pub seq: i64,
    pub aspect: String,
    pub doubt: bool,
    pub from_reconcile: bool,
    /// An event or a waiting message asked for it.
    pub is_live: bool,
    pub message_waits: bool,
    pub due_ms: Millis,
    pub settle_ms: Millis,
    pub attempts: u32,
}

impl Mark {
    /// Whether an event made this mark.
    pub fn is_of_event(&self) -> bool {
        match &*self.aspect {
            SECOND_PULL => false,
            ANYTHING => self.is_live && !self.message_waits,
            _ => self.is_live,
        }
    }
}

pub fn key(subject: &Subject) -> (&'static str, &str) {
    match subject {
        Subject::Customer(id) => ("customer", id),
        Subject::Group(chat) => ("group", chat),
        Subject::TagLibrary => ("tags", ""),
    }
}

pub(in crate::store) fn read_subject(row: &Row) -> rusqlite::Result<Subject> {
    Ok(match row.get_ref("kind")?.as_str()? {
        "customer" => Subject::Customer(row.get("subject")?),
        "group" => Subject::Group(row.get("subject")?),
        _ => Subject::TagLibrary,
    })
}

/// Marks a record after an event that takes no privilege away, so answers go on meanwhile. No stage
/// is woken, because the fetchers poll before the mark is due.
pub fn after_event(tx: &mut Tx, subject: &Subject, aspect: &str) -> Result<()> {
    put(tx, subject, aspect, Answers::GoOn, Urgency::Event, tx.now + PULL_LAG)
}

/// As [`after_event`], but answers that depend on the aspect wait for the pull.
pub fn after_event_in_doubt(tx: &mut Tx, subject: &Subject, aspect: &str) -> Result<()> {
    put(tx, subject, aspect, Answers::Wait, Urgency::Event, tx.now + PULL_LAG)
}

/// Marks a record that no event was about, so it can be pulled without waiting for WeCom to catch
/// up.
pub fn to_confirm(tx: &mut Tx, subject: &Subject, urgency: Urgency) -> Result<()> {
    tx.wake(Wakeup::Shadow);
    put(tx, subject, ANYTHING, Answers::GoOn, urgency, tx.now)
}

/// Marks a record for a second pull, in case the first returned old data. No answer waits for it.
pub fn to_pull_again(tx: &mut Tx, subject: &Subject) -> Result<()> {
    tx.wake(Wakeup::Shadow);
    put(tx, subject, SECOND_PULL, Answers::GoOn, Urgency::Event, tx.now)
}

/// Picks another customer or another active group at random.
pub fn another_of_its_kind(db: &Connection, subject: &Subject) -> Result<Option<Subject>> {
    Ok(match subject {
        Subject::Customer(id) => {
            let sql =
                "SELECT external_userid FROM t_wecom_customer WHERE external_userid != ? LIMIT 100";
            fastrand::choice(db.column(sql, [id])?).map(Subject::Customer)
        }
        Subject::Group(chat) => {
            let sql = "SELECT chat_id FROM t_wecom_group WHERE chat_id != ? AND status = 'active' LIMIT 100";
            fastrand::choice(db.column(sql, [chat])?).map(Subject::Group)
        }
        Subject::TagLibrary => None,
    })
}

/// Marks the tag library, and distrusts every tag's name until it has been read.
pub fn doubt_tag_names(tx: &mut Tx) -> Result<()> {
    tx.wake(Wakeup::Shadow);
    put(tx, &Subject::TagLibrary, EVERY_TAG, Answers::Wait, Urgency::Reconcile, tx.now)
}

/// What answers that depend on the marked aspect do until it has been pulled.
#[derive(Clone, Copy, PartialEq)]
enum Answers {
    GoOn,
    Wait,
}

/// What a mark keeps when it is made again.
struct Schedule {
    urgency: i64,
    due_ms: Millis,
    settle_ms: Millis,
    attempts: u32,
    for_reconcile: bool,
}

/// Makes a mark, or gives an existing one a new `seq`. Only a pull begun at or after `settle` clears it.
fn put(
    tx: &mut Tx,
    subject: &Subject,
    aspect: &str,
    answers: Answers,
    urgency: Urgency,
    settle: Millis,
) -> Result<()> {
    if matches!(subject, Subject::Customer(id) if erased_ids::is_erased(tx, id)?) {
        return Ok(());
    }
    let doubt = answers == Answers::Wait;
    let (kind, id) = key(subject);
    let earlier = tx.first(
        "SELECT urgency, due_ms, settle_ms, attempts, for_reconcile FROM refetch_mark
         WHERE kind = ? AND subject = ? AND aspect = ?",
        (kind, id, aspect),
        |row| {
            Ok(Schedule {
                urgency: row.get("urgency")?,
                due_ms: row.get("due_ms")?,
                settle_ms: row.get("settle_ms")?,
                attempts: row.get("attempts")?,
                for_reconcile: row.get("for_reconcile")?,
            })
        },
    )?;
    let earlier = earlier.unwrap_or(Schedule {
        urgency: urgency as i64,
        due_ms: settle,
        settle_ms: settle,
        attempts: 0,
        for_reconcile: false,
    });
    tx.run(
        "REPLACE INTO refetch_mark
             (kind, subject, aspect, doubt, urgency, due_ms, settle_ms, attempts, for_reconcile)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (
            kind,
            id,
            aspect,
            doubt,
            earlier.urgency.min(urgency as i64),
            earlier.due_ms,
            earlier.settle_ms.max(settle),
            earlier.attempts,
            earlier.for_reconcile || urgency == Urgency::Reconcile,
        ),
    )?;
    if doubt || aspect != ANYTHING || kind == "group" {
        tx.touch(subject);
    }
    Ok(())
}

/// Gives the highest urgency to the records that a join is waiting for.
pub fn hurry(tx: &mut Tx, join: &Join) -> Result<()> {
    for subject in &join.wants {
        let (kind, id) = key(subject);
        let unknown_group = join.group_unknown && kind == "group";
        // Even old data tells who owns an unknown group, so that pull is due at once.
        let marked = tx.run(
            "UPDATE refetch_mark SET urgency = 0, due_ms = iif(?3 AND urgency > 0, min(due_ms, ?4), due_ms)
             WHERE kind = ?1 AND subject = ?2",
            (kind, id, unknown_group, tx.now),
        )?;
        if marked == 0 {
            to_confirm(tx, subject, Urgency::MessageWaits)?;
        }
        tx.wake(Wakeup::Shadow);
    }
    Ok(())
}

pub fn of(db: &Connection, subject: &Subject) -> Result<Vec<Mark>> {
    db.rows(
        "SELECT seq, aspect, doubt, for_reconcile, due_ms, settle_ms, attempts, urgency FROM refetch_mark
         WHERE kind = ? AND subject = ?",
        key(subject),
        |row| {
            let urgency: i64 = row.get("urgency")?;
            Ok(Mark {
                seq: row.get("seq")?,
                aspect: row.get("aspect")?,
                doubt: row.get("doubt")?,
                from_reconcile: row.get("for_reconcile")?,
                due_ms: row.get("due_ms")?,
                settle_ms: row.get("settle_ms")?,
                attempts: row.get("attempts")?,
                is_live: urgency != Urgency::Reconcile as i64,
                message_waits: urgency == Urgency::MessageWaits as i64,
            })
        },
    )
}

/// The first few subjects of one kind and urgency, with when each is due.
pub fn soonest(
    db: &Connection,
    kind: &str,
    urgency: Urgency,
    limit: usize,
) -> Result<Vec<(Subject, Millis)>> {
    db.rows(
        "SELECT kind, subject, due_ms FROM refetch_mark WHERE kind = ? AND urgency = ? ORDER BY due_ms LIMIT ?",
        (kind, urgency as i64, limit),
        |row| Ok((read_subject(row)?, row.get("due_ms")?)),
    )
}

/// After a pull that began at `began`, clears those of the marks in `read_before` that it was late
/// enough for. Returns the marks that remain.
pub fn clear(
    tx: &mut Tx,
    subject: &Subject,
    read_before: &[Mark],
    began: Millis,
) -> Result<Vec<Mark>> {
    for mark in read_before.iter().filter(|mark| mark.settle_ms <= began) {
        // By seq, not by key: a mark made during the fetch has to survive it.
        tx.run("DELETE FROM refetch_mark WHERE seq = ?", [mark.seq])?;
    }
    let (kind, id) = key(subject);
    let served_reconcile = read_before.iter().any(|mark| mark.from_reconcile);
    tx.run(
        "UPDATE refetch_mark SET due_ms = settle_ms, attempts = 0, for_reconcile = for_reconcile AND (urgency = 2 OR NOT ?)
         WHERE kind = ? AND subject = ?",
        (served_reconcile, kind, id),
    )?;
    tx.touch(subject);
    of(tx, subject)
}

pub fn remove(tx: &mut Tx, subject: &Subject, aspect: &str) -> Result<()> {
    let (kind, id) = key(subject);
    let sql = "DELETE FROM refetch_mark WHERE kind = ? AND subject = ? AND aspect = ?";
    if tx.run(sql, (kind, id, aspect))? > 0 {
        tx.touch(subject);
    }
    Ok(())
}

pub fn postpone(tx: &mut Tx, subject: &Subject, until: Millis) -> Result<()> {
    let (kind, id) = key(subject);
    tx.run(
        "UPDATE refetch_mark SET due_ms = max(due_ms, ?), attempts = attempts + 1 WHERE kind = ? AND subject = ?",
        (until, kind, id),
    )?;
    Ok(())
}

/// Ends every backoff, and corrects times that a wrong clock left in the future.
pub fn wake_all(tx: &mut Tx) -> Result<()> {
    tx.run(
        "UPDATE refetch_mark SET settle_ms = min(settle_ms, ?1), due_ms = min(due_ms, settle_ms, ?1)
         WHERE due_ms > settle_ms OR settle_ms > ?1",
        [tx.now + PULL_LAG],
    )?;
    tx.run("UPDATE member_link SET received_ms = ?1 WHERE received_ms > ?1", [tx.now])?;
    tx.wake(Wakeup::Shadow);
    Ok(())
}

/// Records that `subject` has been read since a restore.
pub fn trust(tx: &mut Tx, subject: &Subject) -> Result<()> {
    if settings::has(tx, Setting::Restored)? {
        tx.run("INSERT OR IGNORE INTO refetched (kind, subject) VALUES (?, ?)", key(subject))?;
        tx.touch(Touched::Refetched(subject.clone()));
    }
    Ok(())
}

pub fn count(db: &Connection, from_reconcile: bool) -> Result<i64> {
    let live = "kind IN ('tags', 'group', 'customer') AND urgency < 2";
    db.one(
        &format!(
            "SELECT count(*) FROM refetch_mark WHERE {}",
            if from_reconcile { "for_reconcile" } else { live }
        ),
        [],
    )
}

pub fn has_live_due(db: &Connection, kind: &str, now: Millis) -> Result<bool> {
    db.any(
        "SELECT 1 FROM refetch_mark WHERE kind = ? AND urgency IN (0, 1) AND due_ms <= ?",
        (kind, now),
    )
}

pub fn any_from_reconcile(db: &Connection) -> Result<bool> {
    db.any("SELECT 1 FROM refetch_mark WHERE for_reconcile", [])
}
