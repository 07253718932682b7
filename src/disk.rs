//! Small questions about files and the disks under them.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use crate::model::time::Millis;

/// As much as a disk writes or frees in about a millisecond.
pub const STEP_BYTES: u64 = 512 << 10;
const FLUSH_EVERY: Duration = Duration::from_millis(10);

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

/// A device or a pipe tells no size beforehand, so the read itself stops.
pub fn read_at_most(path: &Path, most_kib: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match std::fs::File::open(path)?.take((most_kib << 10) + 1).read_to_end(&mut bytes)? as u64 {
        size if size > most_kib << 10 => {
            Err(io::Error::other(format!("it is over {most_kib} KiB")))
        }
        _ => Ok(bytes),
    }
}

/// Runs `work`, and meanwhile writes out what it leaves in the page cache, a little at a time. Left
/// to the kernel, it would all go at once, and every commit would wait behind it.
pub fn while_flushing<T>(folder: &Path, work: impl FnOnce() -> T) -> T {
    let (working, ended) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            while ended.recv_timeout(FLUSH_EVERY) == Err(RecvTimeoutError::Timeout) {
                // The whole file system, since SQLite's files for sorting have no names.
                #[cfg(target_os = "linux")]
                std::fs::File::open(folder).map(rustix::fs::syncfs).ok();
            }
        });
        let _working = working;
        work()
    })
}

/// Empties a scratch file in steps. A disk that trims what is freed does nothing else meanwhile.
pub fn shrink(file: &std::fs::File) {
    let size = file.metadata().map_or(0, |about| about.len());
    for steps in (0..size / STEP_BYTES).rev() {
        let began = Instant::now();
        file.set_len(steps * STEP_BYTES).ok();
        std::thread::sleep(began.elapsed() * 2);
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
