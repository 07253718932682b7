//! Writes a consistent copy of a live database, and marks it as a backup.

use std::fs::File;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rusqlite::Connection;
use rusqlite::backup::{Backup, StepResult};

use crate::model::time::Millis;
use crate::tuning;

use crate::disk;
use crate::store::settings::{self, Setting};
use crate::store::sql::Sql;

const PARTIAL_PREFIX: &str = ".wecom-edge-partial-";
/// A partial file untouched for this long belongs to a run that was killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);
/// Left free, so that a backup on the same disk does not stop the appliance.
const SPARE_BYTES: u64 = 32 << 20;

const PAGES_A_STEP: i32 = 64;

/// Writes `to` with mode 0600, whole and verified or not at all. Returns its size.
pub fn write(source: &Connection, to: &Path, taken_ms: Millis) -> Result<u64> {
    let folder = disk::folder_of(to);
    remove_abandoned(folder);
    let bytes: u64 =
        source.one("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size", [])?;
    let free = disk::space(folder)?.free;
    ensure!(
        free >= bytes + SPARE_BYTES,
        "the backup needs {} MiB and {} has {} MiB free",
        (bytes + SPARE_BYTES) >> 20,
        folder.display(),
        free >> 20
    );
    let partial = tempfile::Builder::new().prefix(PARTIAL_PREFIX).tempfile_in(folder)?;
    let mut copy = Connection::open(partial.path())?;
    copy.execute_batch(
        "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = 16",
    )?;
    copy_pages(source, &mut copy, partial.as_file())?;
    drop(copy);

    // The copied header says WAL. A backup must be one file, readable on a read-only disk.
    let copy = Connection::open(partial.path())?;
    copy.execute_batch("PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = OFF")?;
    settings::put(&copy, Setting::BackupTaken, taken_ms)?;
    verify(&copy)?;
    drop(copy);
    partial.as_file().sync_all()?;
    let file = partial.persist(to).map_err(|failed| failed.error)?;
    File::open(folder)?.sync_all()?;
    Ok(file.metadata()?.len())
}

/// Syncs after every few pages, and in the background rests for as long as it worked. One sync of
/// the whole file would hold up acknowledgements for seconds.
fn copy_pages(source: &Connection, copy: &mut Connection, file: &File) -> Result<()> {
    // Without one snapshot for all the steps, each commit would make them start over.
    let snapshot = source.unchecked_transaction()?;
    snapshot.any("SELECT 1 FROM sqlite_schema", [])?;
    let backup = Backup::new(&snapshot, copy)?;
    loop {
        let began = Instant::now();
        match backup.step(PAGES_A_STEP)? {
            StepResult::Done => return Ok(()),
            StepResult::More => file.sync_data()?,
            _ => bail!("the database is locked by another program"),
        }
        if tuning::is_background() {
            std::thread::sleep(began.elapsed());
        }
    }
}

/// Reads every page, and checks each index against its table.
pub fn verify(db: &Connection) -> Result<()> {
    let verdict: String = db.one("PRAGMA integrity_check(1)", []).context("it is damaged")?;
    ensure!(verdict == "ok", "it is damaged: {}", verdict.replace('\n', " "));
    Ok(())
}

fn remove_abandoned(folder: &Path) {
    for path in disk::files_in(folder, |name| name.starts_with(PARTIAL_PREFIX)) {
        let touched = path.metadata().and_then(|about| about.modified());
        if touched.is_ok_and(|at| at.elapsed().is_ok_and(|age| age > ABANDONED_AFTER)) {
            std::fs::remove_file(path).ok();
        }
    }
}
