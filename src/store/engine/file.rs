//! The data folder: its lock, and opening the one database in it.

use std::fs::{DirBuilder, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::net::SocketAddr;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use crate::config::EXAMPLE_CORP_ID;
use crate::disk;
use crate::store::settings::{self, Setting};
use crate::store::sql::Sql;
use crate::store::{migrate, replace_files};

const SCHEMA: &str = include_str!("../../../schema.sql");
const APPLICATION_ID: i64 = 0x5743_4544;

/// Only Litestream ever competes for the write lock, and briefly.
const WRITE_LOCK_TIMEOUT: Duration = Duration::from_secs(3);

pub(in crate::store) const READ_ONLY: OpenFlags =
    OpenFlags::SQLITE_OPEN_READ_ONLY.union(OpenFlags::SQLITE_OPEN_NO_MUTEX);

pub fn path(data_dir: &Path) -> PathBuf {
    data_dir.join("wecom-edge.db")
}

fn lock_path(data_dir: &Path) -> PathBuf {
    data_dir.join("wecom-edge.lock")
}

fn open_private(path: &Path) -> Result<File> {
    let open = |is_new| File::options().create_new(is_new).append(true).mode(0o600).open(path);
    let created = open(true).inspect(|file| disk::give_to_owner_of(disk::folder_of(path), file));
    let opened = created.or_else(|error| match error.kind() {
        ErrorKind::AlreadyExists => open(false),
        _ => Err(error),
    });
    opened.with_context(|| format!("cannot open {}; check data_dir and its owner", path.display()))
}

#[derive(Debug, thiserror::Error)]
#[error("another wecom-edge is already running on {0}; stop it first, or choose another data_dir")]
pub struct InUse(String);

/// Held for as long as a process may write. The kernel releases it however the process ends.
pub struct Lock(File);

impl Lock {
    pub fn take(data_dir: &Path) -> Result<Self> {
        (DirBuilder::new().recursive(true).mode(0o700).create(data_dir))
            .with_context(|| format!("cannot create data_dir {}", data_dir.display()))?;
        let file = open_private(&lock_path(data_dir))?;
        match file.try_lock() {
            Ok(()) => file.set_len(0)?,
            Err(TryLockError::WouldBlock) => bail!(InUse(data_dir.display().to_string())),
            Err(TryLockError::Error(error)) => return Err(error).context("cannot lock data_dir"),
        }
        Ok(Self(file))
    }

    /// Writes the admin API's address into the lock file. Commands cannot learn it from a config
    /// that says port 0.
    pub fn announce(&self, admin: SocketAddr) -> std::io::Result<()> {
        write!(&self.0, "{admin}")
    }

    pub fn announced(data_dir: &Path) -> Option<SocketAddr> {
        std::fs::read_to_string(lock_path(data_dir)).ok()?.parse().ok()
    }
}

/// Deals with what a crash, or a backup copied in by hand, has left behind.
fn clean_up(data_dir: &Path) -> std::io::Result<()> {
    let database = path(data_dir);
    replace_files::resume(&database)?;
    if database.exists()
        && let Some(kept) = replace_files::remove_foreign_wal(&database)?
    {
        tracing::warn!("the WAL belonged to an earlier database; it is now in {}", kept.display());
    }
    // Temporary files that an import left behind.
    let is_spool = |name: &str| {
        let random = name.trim_end_matches("-journal").strip_prefix(".tmp");
        random.is_some_and(|random| random.len() == 6)
    };
    for spool in disk::files_in(data_dir, is_spool) {
        std::fs::remove_file(spool).ok();
    }
    Ok(())
}

pub(in crate::store) fn open_for_writing(data_dir: &Path, corp_id: &str) -> Result<Connection> {
    let path = path(data_dir);
    clean_up(data_dir).with_context(|| format!("cannot tidy {}", data_dir.display()))?;
    // SQLite gives the WAL the mode of the database.
    drop(open_private(&path)?);
    let open = || -> Result<Connection> {
        let mut db = Connection::open(&path)?;
        db.busy_timeout(WRITE_LOCK_TIMEOUT)?;
        keep_statements(&db, 256)?;
        // Litestream may add its own tables to the empty file before we do.
        let is_new =
            !db.any("SELECT 1 FROM sqlite_schema WHERE name NOT GLOB '_litestream_*'", [])?;
        if !is_new {
            check_identity(&db, corp_id)?;
        }
        db.execute_batch(
            "PRAGMA journal_mode = WAL;
             PRAGMA synchronous = FULL;
             PRAGMA secure_delete = ON;
             PRAGMA temp_store = MEMORY;
             PRAGMA cache_size = -8192;
             PRAGMA journal_size_limit = 67108864;",
        )?;
        if is_new {
            let tx = db.transaction()?;
            tx.execute_batch(SCHEMA)?;
            settings::put(&tx, Setting::CorpId, corp_id)?;
            tx.commit()?;
        } else if owner(&db)? != corp_id {
            settings::put(&db, Setting::CorpId, corp_id)?;
        }
        migrate::back_up_and_upgrade(&mut db, data_dir)?;
        Ok(db)
    };
    open().map_err(|error| explain(error, &path))
}

/// Returns false if a reader holds the WAL. It never waits for one, since writes would wait too.
pub(in crate::store) fn empty_wal(db: &Connection) -> Result<bool> {
    db.busy_timeout(Duration::ZERO)?;
    let is_busy = db.one::<bool>("PRAGMA wal_checkpoint(TRUNCATE)", []);
    db.busy_timeout(WRITE_LOCK_TIMEOUT)?;
    Ok(!is_busy?)
}

/// For commands that read beside a running appliance, or without one.
pub fn open_for_reading(data_dir: &Path, corp_id: &str) -> Result<Connection> {
    let db = open_any_format(data_dir, corp_id)?;
    let is_current = migrate::format_of(&db)? == migrate::FORMAT;
    ensure!(is_current, "the database has an older format; `wecom-edge serve` upgrades it");
    Ok(db)
}

/// As [`open_for_reading`], but also a file that the next start will upgrade.
pub fn open_any_format(data_dir: &Path, corp_id: &str) -> Result<Connection> {
    let path = path(data_dir);
    ensure!(path.exists(), "{} does not exist yet; run `wecom-edge serve` first", path.display());
    let open = || -> Result<Connection> {
        let mut db = Connection::open_with_flags(&path, READ_ONLY)?;
        tune_reader(&mut db)?;
        check_identity(&db, corp_id)?;
        Ok(db)
    };
    open().map_err(|error| explain(error, &path))
}

fn keep_statements(db: &Connection, count: usize) -> rusqlite::Result<()> {
    db.set_prepared_statement_cache_capacity(count);
    // Without this, a statement with a bound LIMIT, or on a table with a partial index, is compiled
    // again on every use.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    Ok(())
}

pub(in crate::store) fn tune_reader(db: &mut Connection) -> rusqlite::Result<()> {
    keep_statements(db, 64)?;
    db.execute_batch("PRAGMA cache_size = -128")
}

pub fn check_identity(db: &Connection, corp_id: &str) -> Result<()> {
    ensure!(
        db.one::<i64>("PRAGMA application_id", [])? == APPLICATION_ID,
        "it is not a wecom-edge database"
    );
    let (format, ours) = (migrate::format_of(db)?, migrate::FORMAT);
    ensure!(
        format <= ours,
        "it has format {format}, from a newer wecom-edge (this one has {ours}); upgrade"
    );
    let owner = owner(db)?;
    // A file that was created with the example config belongs to no company yet.
    ensure!(
        owner == corp_id || owner == EXAMPLE_CORP_ID,
        "it belongs to the company {owner}; check wecom.corp_id and data_dir"
    );
    Ok(())
}

fn owner(db: &Connection) -> Result<String> {
    Ok(settings::get(db, Setting::CorpId)?.unwrap_or_default())
}

pub fn is_damage(error: &anyhow::Error) -> bool {
    let code = error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code);
    matches!(code, Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("{0} is damaged; put a backup in its place with `wecom-edge restore --from FILE`")]
pub struct Damaged(pub(in crate::store) String);

/// If the error means that the file is damaged, adds the remedy to it, once.
pub fn explain_damage(error: anyhow::Error, path: &Path) -> anyhow::Error {
    match is_damage(&error) && !error.is::<Damaged>() {
        true => error.context(Damaged(path.display().to_string())),
        false => error,
    }
}

fn explain(error: anyhow::Error, path: &Path) -> anyhow::Error {
    match is_damage(&error) {
        true => explain_damage(error, path),
        false => error.context(format!("cannot use {}", path.display())),
    }
}
