//! Hints to the scheduler, the allocator and the disk. None of them changes a result. Each is here
//! because users would notice its absence; `docs/performance.md` has the measurements.

use std::cell::Cell;
use std::fs::File;
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use crate::model::time::Millis;

/// Once the bot has read `BURST_MESSAGES` within `BURST_WINDOW`, it waits for the window's end
/// before it reads again. Each read and each write then serves many more messages.
pub const BURST_MESSAGES: i64 = 128;
pub const BURST_WINDOW: Millis = 40;

/// As much as a disk writes or frees in about a millisecond.
pub const DISK_STEP_BYTES: u64 = 512 << 10;
const FLUSH_EVERY: Duration = Duration::from_millis(10);

/// Call it when a thread goes idle. The allocator returns memory only while it is being used.
pub fn release_memory() {
    mimalloc::collect(true);
}

thread_local! {
    static IS_BACKGROUND: Cell<bool> = const { Cell::new(false) };
}

pub fn is_background() -> bool {
    IS_BACKGROUND.get()
}

/// From now on, live work gets the CPU and the database writer before the calling thread does.
pub fn lower_priority() {
    IS_BACKGROUND.set(true);
    // On Linux a priority belongs to one thread.
    #[cfg(target_os = "linux")]
    rustix::process::setpriority_process(Some(rustix::thread::gettid()), 10).ok();
}

/// Runs `work` at a low priority. It takes a thread of its own, since a priority cannot be raised again.
pub fn in_background<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| {
        let thread = scope.spawn(|| {
            lower_priority();
            work()
        });
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// Runs `work`, and meanwhile flushes what it writes, a little at a time. The kernel would flush it
/// all at once, and every commit would wait behind that.
pub fn while_flushing<T>(folder: &Path, work: impl FnOnce() -> T) -> T {
    let (working, ended) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            while ended.recv_timeout(FLUSH_EVERY) == Err(RecvTimeoutError::Timeout) {
                // The whole file system, since SQLite's files for sorting have no names.
                #[cfg(target_os = "linux")]
                File::open(folder).map(rustix::fs::syncfs).ok();
            }
        });
        let result = work();
        drop(working);
        result
    })
}

/// Empties a temporary file in steps. Freeing it all at once can keep the disk from doing anything
/// else for a while.
pub fn empty_in_steps(file: &File) {
    let size = file.metadata().map_or(0, |about| about.len());
    for steps_left in (0..size / DISK_STEP_BYTES).rev() {
        let began = Instant::now();
        file.set_len(steps_left * DISK_STEP_BYTES).ok();
        std::thread::sleep(began.elapsed() * 2);
    }
}
