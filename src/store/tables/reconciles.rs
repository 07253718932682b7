//! The state of an import or reconcile, kept so that a restart resumes it.

use anyhow::Result;
use rusqlite::Connection;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::ids::{CustomerId, StaffId, fingerprint};
use crate::model::time::Millis;
use crate::stage::Wakeup;
use crate::store::customers::Drift;
use crate::store::settings::{self, Setting};
use crate::store::sql::{Json, Sql, json};
use crate::store::tx::Touched;
use crate::store::{Tx, marks};

const RUNS_KEPT: i64 = 30;
const PROBLEMS_KEPT: usize = 50;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    /// Lists the staff and queues the rest.
    Plan,
    /// Finds employees who left, whose groups are listed only by name.
    Departed {
        cursor: String,
        asked: Vec<StaffId>,
        #[serde(default)]
        paging: Paging,
    },
    Contacts(Listing),
    /// With no staff: the later pages of `AllGroups`.
    Groups(Listing),
    /// Every visible group, or those of `staff` if WeCom finds that too many to list.
    AllGroups {
        staff: Vec<StaffId>,
    },
    /// Runs last, and refetches each relation that no listing showed.
    Absentees,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Listing {
    pub staff: Vec<StaffId>,
    pub cursor: String,
    /// It has lost its cursor once already.
    pub restarted: bool,
    #[serde(default)]
    pub paging: Paging,
}

/// Detects a listing whose cursors repeat in a cycle of any length. It remembers only one cursor,
/// that of page 1, 2, 4, 8 and so on (Brent's algorithm).
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Paging {
    pages: u32,
    remembered: String,
}

impl Paging {
    /// Counts a page. Returns true if the cursors repeat, or if the listing has reached
    /// `max_pages`.
    pub fn loops_at(&mut self, next_cursor: &str, max_pages: u32) -> bool {
        self.pages += 1;
        let loops = next_cursor == self.remembered || self.pages >= max_pages;
        if self.pages.is_power_of_two() {
            self.remembered = next_cursor.into();
        }
        loops && !next_cursor.is_empty()
    }
}

#[derive(Debug, Clone)]
pub struct QueuedTask {
    pub id: i64,
    pub task: Task,
    pub due_ms: Millis,
    pub attempts: u32,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tally {
    pub added: u64,
    pub changed: u64,
    pub removed: u64,
}

impl Tally {
    pub fn count(&mut self, drift: Drift) {
        match drift {
            Drift::None => {}
            Drift::Added => self.added += 1,
            Drift::Changed => self.changed += 1,
            Drift::Removed => self.removed += 1,
        }
    }

    pub fn total(&self) -> u64 {
        self.added + self.changed + self.removed
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Report {
    pub first_import: bool,
    pub calls: u64,
    pub staff: u64,
    pub staff_done: u64,
    pub relations_before: u64,
    pub relations_listed: u64,
    pub relations: Tally,
    pub groups: Tally,
    pub tags_changed: u64,
    /// How many listings and records could not be read, and the first few with their causes.
    pub unread: u64,
    pub problems: Vec<String>,
    /// Employees whose customers were not all listed. None of their relations is treated as
    /// missing.
    pub unread_staff: Vec<StaffId>,
    /// Why the run is backing off.
    pub last_error: Option<String>,
    /// A read was given up that may work later, so the next run starts sooner.
    pub interrupted: bool,
    pub mass_removal: bool,
}

impl Report {
    pub fn could_not_read(&mut self, what: String) {
        self.unread += 1;
        self.note(what);
    }

    /// Records a problem that did not keep any record from being checked.
    pub fn note(&mut self, what: String) {
        if self.problems.len() < PROBLEMS_KEPT && !self.problems.contains(&what) {
            self.problems.push(what);
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Run {
    pub id: i64,
    pub started_ms: Millis,
    pub finished_ms: Option<Millis>,
    #[serde(flatten)]
    pub report: Report,
}

fn latest(db: &Connection, finished: bool) -> Result<Option<Run>> {
    db.first(
        "SELECT id, started_ms, finished_ms, report FROM sync_run
         WHERE (finished_ms IS NOT NULL) = ? ORDER BY id DESC",
        [finished],
        |row| {
            Ok(Run {
                id: row.get("id")?,
                started_ms: row.get("started_ms")?,
                finished_ms: row.get("finished_ms")?,
                report: json(row, "report")?,
            })
        },
    )
}

pub fn current(db: &Connection) -> Result<Option<Run>> {
    latest(db, false)
}

pub fn last_finished(db: &Connection) -> Result<Option<Run>> {
    latest(db, true)
}

/// Asks for a run that begins after now, and ends any backoff.
pub fn request(tx: &mut Tx) -> Result<()> {
    let has_read_nothing = tasks(tx, 1)?.first().is_some_and(|first| first.task == Task::Plan);
    if !has_read_nothing {
        settings::put(tx, Setting::SyncRequested, tx.now)?;
    }
    wake(tx)
}

/// At start: an unfinished run goes on, and otherwise a new one begins.
pub fn resume_or_request(tx: &mut Tx) -> Result<()> {
    if current(tx)?.is_some() { wake(tx) } else { request(tx) }
}

fn wake(tx: &mut Tx) -> Result<()> {
    tx.run("UPDATE sync_task SET due_ms = min(due_ms, ?)", [tx.now])?;
    marks::wake_all(tx)
}

/// Begins a run, unless one is unfinished.
pub fn begin(tx: &mut Tx) -> Result<()> {
    if current(tx)?.is_some() {
        return Ok(());
    }
    let report = Report {
        first_import: !settings::has(tx, Setting::Imported)?,
        relations_before: tx.index().relation_count() as u64,
        ..Report::default()
    };
    tx.run("INSERT INTO sync_run (started_ms, report) VALUES (?, ?)", (tx.now, Json(report)))?;
    tx.run("DELETE FROM sync_run WHERE id <= ?", [tx.last_insert_rowid() - RUNS_KEPT])?;
    settings::remove(tx, Setting::SyncRequested)?;
    add_task(tx, &Task::Plan)
}

/// Changes the report of the unfinished run, if there is one.
pub fn amend(tx: &mut Tx, change: impl FnOnce(&mut Report)) -> Result<()> {
    let Some(mut run) = current(tx)? else { return Ok(()) };
    change(&mut run.report);
    tx.run("UPDATE sync_run SET report = ? WHERE id = ?", (Json(run.report), run.id))?;
    Ok(())
}

pub fn finish(tx: &mut Tx, complete: bool, has_all_customers: bool) -> Result<()> {
    tx.run("UPDATE sync_run SET finished_ms = ? WHERE finished_ms IS NULL", [tx.now])?;
    tx.run("DELETE FROM sync_seen", [])?;
    tx.run("DELETE FROM sync_overtaken", [])?;
    if has_all_customers && !settings::has(tx, Setting::Imported)? {
        settings::put(tx, Setting::Imported, tx.now)?;
    }
    if complete {
        settings::remove(tx, Setting::Restored)?;
        tx.run("DELETE FROM refetched", [])?;
    }
    tx.touch(Touched::Switches);
    Ok(())
}

pub fn tasks(db: &Connection, limit: usize) -> Result<Vec<QueuedTask>> {
    db.rows(
        "SELECT id, task, due_ms, attempts FROM sync_task ORDER BY due_ms, id LIMIT ?",
        [limit],
        read_task,
    )
}

pub fn task(db: &Connection, id: i64) -> Result<Option<QueuedTask>> {
    db.first("SELECT id, task, due_ms, attempts FROM sync_task WHERE id = ?", [id], read_task)
}

fn read_task(row: &rusqlite::Row) -> rusqlite::Result<QueuedTask> {
    Ok(QueuedTask {
        id: row.get("id")?,
        task: json(row, "task")?,
        due_ms: row.get("due_ms")?,
        attempts: row.get("attempts")?,
    })
}

fn task_count(db: &Connection) -> Result<i64> {
    db.one("SELECT count(*) FROM sync_task", [])
}

pub fn add_task(tx: &mut Tx, task: &Task) -> Result<()> {
    tx.wake(Wakeup::Shadow);
    tx.run("INSERT INTO sync_task (task, due_ms) VALUES (?, 0)", [Json(task)])?;
    Ok(())
}

/// Moves a listing to its next page. It keeps its place in the queue, so listings end one by one.
pub fn continue_task(tx: &mut Tx, id: i64, task: &Task) -> Result<()> {
    tx.run(
        "UPDATE sync_task SET task = ?, due_ms = 0, attempts = 0 WHERE id = ?",
        (Json(task), id),
    )?;
    Ok(())
}

pub fn postpone_task(tx: &mut Tx, id: i64, until: Millis) -> Result<()> {
    tx.run("UPDATE sync_task SET due_ms = ?, attempts = attempts + 1 WHERE id = ?", [until, id])?;
    Ok(())
}

pub fn end_task(tx: &mut Tx, id: i64) -> Result<()> {
    tx.wake(Wakeup::Shadow);
    tx.run("DELETE FROM sync_task WHERE id = ?", [id])?;
    Ok(())
}

/// Some employee who has customers and is not one of these.
pub fn another_salesperson(db: &Connection, not: &[StaffId]) -> Result<Option<StaffId>> {
    let mut some: Vec<StaffId> =
        db.column("SELECT sales_userid FROM t_wecom_customer LIMIT 100", [])?;
    some.retain(|userid| !not.contains(userid));
    Ok(fastrand::choice(some))
}

pub fn pair_hash(customer: &CustomerId, sales: &StaffId) -> u64 {
    fingerprint(&[customer, &sales.folded()])
}

pub fn note_listed(tx: &mut Tx, pairs: &[u64]) -> Result<()> {
    let hashes: Vec<u8> = pairs.iter().flat_map(|hash| hash.to_le_bytes()).collect();
    tx.run("INSERT INTO sync_seen (hashes) VALUES (?)", [hashes])?;
    Ok(())
}

/// Notes that the customer was refetched during the run, so the run's pages may be older than what
/// is stored.
pub fn note_overtaken(tx: &mut Tx, customer: &CustomerId) -> Result<()> {
    let sql = "INSERT OR IGNORE INTO sync_overtaken (hash) SELECT ? FROM sync_run WHERE finished_ms IS NULL";
    tx.run(sql, [fingerprint(&[customer]) as i64])?;
    Ok(())
}

pub fn is_overtaken(db: &Connection, customer: &CustomerId) -> Result<bool> {
    db.any("SELECT 1 FROM sync_overtaken WHERE hash = ?", [fingerprint(&[customer]) as i64])
}

/// The hashes of the relations that the run has listed, sorted.
pub fn listed(db: &Connection) -> Result<Vec<u64>> {
    let bytes: usize = db.one("SELECT ifnull(sum(length(hashes)), 0) FROM sync_seen", [])?;
    let mut hashes = Vec::with_capacity(bytes / size_of::<u64>());
    db.rows("SELECT hashes FROM sync_seen", [], |row| {
        hashes.extend(
            row.get_ref("hashes")?.as_blob()?.as_chunks().0.iter().copied().map(u64::from_le_bytes),
        );
        Ok(())
    })?;
    hashes.sort_unstable();
    Ok(hashes)
}

/// How much work is left. It is above zero from a request until the end of its run.
pub fn pending(db: &Connection) -> Result<i64> {
    let runs =
        i64::from(settings::has(db, Setting::SyncRequested)?) + i64::from(current(db)?.is_some());
    Ok(runs + task_count(db)? + marks::count(db, true)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_circle_of_any_length_is_noticed_soon_and_a_long_listing_is_not_taken_for_one() {
        let pages_read = |cursor: &dyn Fn(u32) -> u32| {
            let mut paging = Paging::default();
            (0..).find(|&page| paging.loops_at(&cursor(page).to_string(), 1000)).unwrap() + 1
        };
        for (lead, circle) in (0..20).flat_map(|lead| (1..20).map(move |circle| (lead, circle))) {
            let read =
                pages_read(&|page| if page < lead { page } else { lead + (page - lead) % circle });
            assert!(read > lead + circle && read <= 3 * (lead + circle), "{lead} {circle}: {read}");
        }
        assert_eq!(pages_read(&|page| page), 1000);
    }

    #[test]
    fn tasks_stored_without_their_paging_still_open() {
        for stored in [
            r#"{"departed":{"cursor":"c","asked":[]}}"#,
            r#"{"contacts":{"staff":["lin"],"cursor":"c","restarted":false}}"#,
        ] {
            serde_json::from_str::<Task>(stored).unwrap();
        }
    }
}
