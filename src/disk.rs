//! Helpers for files, folders and free disk space.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::model::time::Millis;

#[derive(Debug, Clone, Copy)]
pub struct Space {
    /// For an unprivileged user.
    pub free: u64,
    pub total: u64,
}

impl Space {
    pub fn is_low(self) -> bool {
        self.free < (self.total / 20).max(256 << 20)
    }
}

pub fn space(path: &Path) -> io::Result<Space> {
    let disk = rustix::fs::statvfs(path)?;
    Ok(Space { free: disk.f_bavail * disk.f_frsize, total: disk.f_blocks * disk.f_frsize })
}

/// Zero for a file that is not there.
pub fn size(path: &Path) -> u64 {
    path.metadata().map_or(0, |about| about.len())
}

/// Refuses a larger file. A device or a pipe has no size to check, so the read itself is limited.
pub fn read_at_most(path: &Path, most_kib: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match std::fs::File::open(path)?.take((most_kib << 10) + 1).read_to_end(&mut bytes)? as u64 {
        size if size > most_kib << 10 => {
            Err(io::Error::other(format!("it is over {most_kib} KiB")))
        }
        _ => Ok(bytes),
    }
}

pub fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// `file` with `suffix` after its whole name.
pub fn suffixed(file: &Path, suffix: &str) -> PathBuf {
    let mut name = file.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Sorted by name. A folder that cannot be read has none.
pub fn files_in(folder: &Path, is_wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut files: Vec<PathBuf> = entries
        .filter(|entry| entry.file_name().to_str().is_some_and(&is_wanted))
        .map(|entry| entry.path())
        .filter(|path| path.is_file())
        .collect();
    files.sort();
    files
}

/// A moment for a file's name, which sorts by time: `20270102T030405.678Z`.
pub fn time_in_name(at: Millis) -> String {
    let at = jiff::Timestamp::from_millisecond(at).unwrap_or_default();
    at.strftime("%Y%m%dT%H%M%S%.3fZ").to_string()
}

/// Gives a new file to the owner of its folder, so that a command run as root does not lock the
/// service out. For anyone else it fails, and is not needed.
pub fn give_to_owner_of(folder: &Path, file: &std::fs::File) {
    use std::os::unix::fs::{MetadataExt, fchown};
    if let Ok(about) = folder.metadata() {
        fchown(file, Some(about.uid()), Some(about.gid())).ok();
    }
}
