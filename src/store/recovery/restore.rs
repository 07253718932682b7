//! Puts a backup or a replica in place of the database. All the work is done on a copy, which
//! replaces the database as the last step.

use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rusqlite::Connection;
use serde::Serialize;

use crate::disk::suffixed;
use crate::model::time::{Clock, Millis};
use crate::store::audit::{self, AuditedAction};
use crate::store::carry_over::{self, Carried};
use crate::store::replace_files::{self, Header};
use crate::store::settings::{self, Setting};
use crate::store::sql::Sql;
use crate::store::{Store, copy, erase, file, migrate};

#[derive(Debug, Serialize)]
pub struct Report {
    /// When the backup was made; for a replica, when its last message came.
    pub as_of_ms: Millis,
    /// The folder that now holds the replaced files.
    pub kept: Option<PathBuf>,
    #[serde(flatten)]
    pub carried: Carried,
}

pub fn restore(from: &Path, data_dir: &Path, corp_id: &str) -> Result<Report> {
    let _lock = file::Lock::take(data_dir)?;
    let (database, staging) = (file::path(data_dir), data_dir.join(".restoring"));
    replace_files::resume(&database)?;
    // A restore that was killed may have left its copy.
    fs::remove_dir_all(&staging).ok();
    let run = || {
        let as_of_ms = stage(from, &staging, corp_id)
            .with_context(|| format!("{} was not restored, and nothing changed", from.display()))?;
        let name = from.file_name().unwrap_or_default().to_string_lossy();
        let carried =
            complete_copy(&database, &staging, corp_id, &AuditedAction::command("restore", &name))?;
        let kept = replace_files::replace(&database, &file::path(&staging))?;
        Ok(Report { as_of_ms, kept, carried })
    };
    let report = run();
    fs::remove_dir_all(&staging).ok();
    report
}

/// Copies the file into `staging`, verifies it, and marks it as a backup. Returns the time that its
/// data is from.
fn stage(from: &Path, staging: &Path, corp_id: &str) -> Result<Millis> {
    let header = replace_files::header(from)?;
    ensure!(header != Header::NotSqlite, "it is not a SQLite file");
    DirBuilder::new().mode(0o700).create(staging)?;
    let staged = file::path(staging);
    copy_with_wal(from, &staged)?;
    let db = Connection::open(&staged)?;
    copy::verify(&db)?;
    file::check_identity(&db, corp_id)?;
    let last_message = db.maybe("SELECT received_ms FROM inbox ORDER BY seq DESC LIMIT 1", [])?;
    let as_of_ms = settings::get(&db, Setting::BackupTaken)?.or(last_message).unwrap_or(0);
    settings::put(&db, Setting::BackupTaken, as_of_ms)?;
    Ok(as_of_ms)
}

/// If `database` has an older format, copies it into `staging` and upgrades the copy. The original
/// is kept as it was.
fn upgraded_copy(database: &Path, staging: &Path) -> Result<Option<PathBuf>> {
    let original = Connection::open_with_flags(database, file::READ_ONLY)?;
    if migrate::format_of(&original)? >= migrate::FORMAT {
        return Ok(None);
    }
    let copy = staging.join("replaced.db");
    copy_with_wal(database, &copy)?;
    migrate::upgrade(&mut Connection::open(&copy)?)?;
    Ok(Some(copy))
}

/// A replica, or a database that an earlier restore moved aside, may have a WAL beside it.
fn copy_with_wal(from: &Path, to: &Path) -> std::io::Result<()> {
    copy_private(from, to)?;
    let wal = suffixed(from, "-wal");
    if replace_files::header(from)? == Header::WithWal && wal.exists() {
        copy_private(&wal, &suffixed(to, "-wal"))?;
    }
    Ok(())
}

fn copy_private(from: &Path, to: &Path) -> std::io::Result<u64> {
    let mut copy = File::options().write(true).create_new(true).mode(0o600).open(to)?;
    std::io::copy(&mut File::open(from)?, &mut copy)
}

/// Carries facts over from `replaced`, records the restore in the audit log, and repeats erasures
/// that the backup lacks. It leaves the copy as one file, with an empty WAL.
fn complete_copy(
    replaced: &Path,
    staging: &Path,
    corp_id: &str,
    audited: &AuditedAction,
) -> Result<Carried> {
    let db = file::open_for_writing(staging, corp_id)?;
    // If this fails, the file is damaged. The merge then reads what it can and reports the rest.
    let upgraded = upgraded_copy(replaced, staging).ok().flatten();
    let carried = carry_over::merge(&db, upgraded.as_deref().unwrap_or(replaced), corp_id)?;
    audit::record_done(&db, audited)?;
    let erased = erase::erased_but_present(&db)?;
    if !erased.is_empty() {
        let store = Store::open(staging, corp_id, Clock::system())?;
        erased.iter().try_for_each(|customer| erase::erase(&store, customer))?;
    }
    let is_busy: bool = db.one("PRAGMA main.wal_checkpoint(TRUNCATE)", [])?;
    ensure!(!is_busy, "another program has opened the copy in {}", staging.display());
    Ok(carried)
}
