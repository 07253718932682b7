//! Makes backups, deletes old ones, and notes when the last was made. It only reads the database,
//! so it can run beside the appliance.

use std::fs::{self, DirBuilder, Permissions};
use std::io::Write;
use std::num::NonZeroUsize;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use regex::Regex;
use serde::Serialize;

use crate::disk;
use crate::model::time::Millis;
use crate::store::replace_files::{self, Header};
use crate::store::{copy, file};

pub enum Destination<'a> {
    File(&'a Path),
    /// The file is named after the time. With `keep`, only that many of the newest backups are
    /// kept.
    Folder {
        path: &'a Path,
        keep: Option<NonZeroUsize>,
    },
}

#[derive(Debug, Serialize)]
pub struct Made {
    pub path: PathBuf,
    pub bytes: u64,
    pub removed: Vec<PathBuf>,
}

pub fn make(data_dir: &Path, corp_id: &str, to: Destination, now: Millis) -> Result<Made> {
    let source = file::open_any_format(data_dir, corp_id)?;
    let (path, keep) = match to {
        Destination::File(path) => (path.to_owned(), None),
        Destination::Folder { path, keep } => {
            (path.join(format!("wecom-edge-{}.db", disk::time_in_name(now))), keep)
        }
    };
    let write = || {
        DirBuilder::new().recursive(true).mode(0o700).create(disk::folder_of(&path))?;
        ensure_replaceable(&path, data_dir)?;
        copy::write(&source, &path, now)
    };
    let bytes = write().with_context(|| format!("no backup was written to {}", path.display()))?;
    if let Err(error) = note(data_dir, now) {
        tracing::error!("the backup is good, but its time cannot be noted in data_dir: {error}");
    }
    let removed = keep.map_or(Ok(Vec::new()), |keep| rotate(&path, keep))?;
    Ok(Made { path, bytes, removed })
}

/// Refuses to overwrite the database, or any file that is not a backup.
fn ensure_replaceable(path: &Path, data_dir: &Path) -> Result<()> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let in_data_dir = disk::folder_of(path).canonicalize()? == data_dir.canonicalize()?;
    ensure!(
        !(in_data_dir && (name.starts_with("wecom-edge.") || name == NOTE)),
        "that name belongs to the appliance; choose another"
    );
    let is_free = match path.metadata() {
        Ok(about) => {
            about.is_file() && (about.len() == 0 || replace_files::header(path)? == Header::Single)
        }
        Err(_) => true,
    };
    ensure!(is_free, "it exists and is not a backup; choose another name");
    Ok(())
}

/// `newest` always stays, even if a wrong clock has given it the oldest name.
fn rotate(newest: &Path, keep: NonZeroUsize) -> Result<Vec<PathBuf>> {
    let ours = Regex::new(r"^wecom-edge-\d{8}T\d{6}\.\d{3}Z\.db$")?;
    let mut older = disk::files_in(disk::folder_of(newest), |name| ours.is_match(name));
    older.retain(|path| path.file_name() != newest.file_name());
    older.truncate(older.len().saturating_sub(keep.get() - 1));
    for path in &older {
        fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))?;
    }
    Ok(older)
}

/// The file that holds the time of the last backup. It is not a row, because only the appliance
/// writes to the database.
const NOTE: &str = "last-backup";

fn note(data_dir: &Path, at: Millis) -> std::io::Result<()> {
    let readable = Permissions::from_mode(0o644);
    let mut file = tempfile::Builder::new().permissions(readable).tempfile_in(data_dir)?;
    disk::give_to_owner_of(data_dir, file.as_file());
    writeln!(file, "{at}")?;
    file.as_file().sync_all()?;
    Ok(file.persist(data_dir.join(NOTE)).map(drop)?)
}

/// When the last good backup was made.
pub fn last_made(data_dir: &Path) -> Option<Millis> {
    fs::read_to_string(data_dir.join(NOTE)).ok()?.trim().parse().ok()
}
