//! Swaps the database's files in a way that survives a crash. Its WAL must move with it, because a
//! WAL left beside another database corrupts that one.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use crate::disk::{self, suffixed};

/// What a file's first bytes say about it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Header {
    NotSqlite,
    /// Complete in itself, as a backup is.
    Single,
    WithWal,
}

pub fn header(path: &Path) -> io::Result<Header> {
    let mut start = Vec::new();
    File::open(path)?.take(19).read_to_end(&mut start)?;
    Ok(match start.strip_prefix(b"SQLite format 3\0") {
        Some([_, _, 2]) => Header::WithWal,
        Some(_) => Header::Single,
        None => Header::NotSqlite,
    })
}

fn incoming(database: &Path) -> PathBuf {
    suffixed(database, ".incoming")
}

fn side_files(database: &Path) -> Vec<PathBuf> {
    let name = database.file_name().unwrap_or_default().display();
    // Litestream's folder describes the old file. Without it, Litestream starts from a fresh
    // snapshot.
    let replication = database.with_file_name(format!(".{name}-litestream"));
    let journals = ["-wal", "-shm", "-journal"].map(|suffix| suffixed(database, suffix));
    journals.into_iter().chain([replication]).collect()
}

/// Puts `staged` in the place of `database`, and returns the folder that keeps what was there.
pub fn replace(database: &Path, staged: &Path) -> io::Result<Option<PathBuf>> {
    let (folder, file) = (disk::folder_of(database), File::open(staged)?);
    disk::give_to_owner_of(folder, &file);
    file.sync_all()?;
    // If the process dies after this rename, the next start finishes the swap with `resume`.
    fs::rename(staged, incoming(database))?;
    File::open(folder)?.sync_all()?;
    resume(database)
}

/// Finishes a replacement, if one has begun.
pub fn resume(database: &Path) -> io::Result<Option<PathBuf>> {
    let incoming = incoming(database);
    if !incoming.exists() {
        return Ok(None);
    }
    let old = [vec![database.to_owned()], side_files(database)].concat();
    let kept = move_aside(&old, &incoming)?;
    fs::rename(incoming, database)?;
    File::open(disk::folder_of(database))?.sync_all()?;
    Ok(kept)
}

/// Moves aside a WAL that lies beside a backup which was copied into place by hand. A backup has no
/// WAL, so that one belongs to the old database.
pub fn remove_foreign_wal(database: &Path) -> io::Result<Option<PathBuf>> {
    if disk::size(&suffixed(database, "-wal")) == 0 || header(database)? != Header::Single {
        return Ok(None);
    }
    move_aside(&side_files(database), database)
}

/// Moves `files` into a new folder, and returns it. It is named after the time at which `successor`
/// was modified, so that a second try chooses the same name.
fn move_aside(files: &[PathBuf], successor: &Path) -> io::Result<Option<PathBuf>> {
    let about = successor.metadata()?;
    let time = disk::time_in_name(about.mtime() * 1000 + about.mtime_nsec() / 1_000_000);
    let data_dir = disk::folder_of(successor);
    let kept = data_dir.join(format!("replaced-{time}"));
    for file in files.iter().filter(|file| file.exists()) {
        DirBuilder::new().recursive(true).mode(0o700).create(&kept)?;
        fs::rename(file, kept.join(file.file_name().unwrap_or_default()))?;
    }
    let Ok(folder) = File::open(&kept) else { return Ok(None) };
    disk::give_to_owner_of(data_dir, &folder);
    folder.sync_all()?;
    File::open(data_dir)?.sync_all()?;
    Ok(Some(kept))
}
