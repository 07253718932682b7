//! The interface between a stage and the loop that runs it. Stages never call each other: one
//! writes rows and wakes the next.

use std::cell::Cell;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use strum::{EnumCount, EnumIter, IntoEnumIterator};

use crate::model::time::Millis;

/// When a stage wants its next step, unless it is woken first.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Next {
    Now,
    At(Millis),
    /// As `At`, but another thread is working for the stage and will wake it. A test that steps
    /// stages by hand needs this to know that it must wait rather than move its clock.
    Awaiting(Millis),
    Idle,
}

pub trait Stage: Send {
    /// Does a bounded piece of work. After an error nothing is lost, and the step is tried again.
    fn step(&mut self) -> anyhow::Result<Next>;

    /// Called once at shutdown, to store what only memory holds.
    fn finish(&mut self) -> anyhow::Result<()> {
        Ok(())
    }
}

/// For a thread that has gone quiet. The allocator returns memory only while it is being used.
pub fn release_memory() {
    mimalloc::collect(true);
}

/// How long background work runs before it lets live work have a turn.
pub const TURN: Duration = Duration::from_micros(200);

thread_local! {
    /// When a background thread's turn ends. `None` on any other thread.
    static TURN_ENDS: Cell<Option<Instant>> = const { Cell::new(None) };
}

pub fn is_background() -> bool {
    TURN_ENDS.get().is_some()
}

/// For long work to call often. A low priority alone leaves it a shared core until the kernel's
/// next tick, which may be 4 ms away.
pub fn take_turns() {
    let Some(ends) = TURN_ENDS.get() else { return };
    let now = Instant::now();
    if now > ends {
        std::thread::yield_now();
        // If another program took the core for long, short turns would starve the work.
        let lost = now.elapsed();
        TURN_ENDS.set(Some(now + lost + if lost > 10 * TURN { lost } else { TURN }));
    }
}

/// Lets acknowledgements have the core and the writer before the calling thread. It cannot be undone.
pub fn yield_to_live_work() {
    TURN_ENDS.set(Some(Instant::now() + TURN));
    // On Linux a priority belongs to one thread.
    #[cfg(target_os = "linux")]
    rustix::process::setpriority_process(Some(rustix::thread::gettid()), 10).ok();
}

/// Runs long work on a thread of its own, behind live work.
pub fn in_background<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| {
        let thread = scope.spawn(|| {
            yield_to_live_work();
            work()
        });
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

#[derive(Debug, Clone, Copy, PartialEq, EnumCount, EnumIter)]
pub enum Wakeup {
    Bot,
    Outbox,
    Shadow,
    Org,
    Kf,
    Upkeep,
}

/// A counter for each wake-up. They carry no data and may be lost, since every stage also steps
/// once a second.
#[derive(Default)]
pub struct Wakeups([(Mutex<u64>, Condvar); Wakeup::COUNT]);

impl Wakeups {
    pub fn wake(&self, wakeup: Wakeup) {
        let (count, waiters) = &self.0[wakeup as usize];
        *count.lock() += 1;
        waiters.notify_all();
    }

    pub fn wake_all(&self) {
        Wakeup::iter().for_each(|wakeup| self.wake(wakeup));
    }

    pub fn count(&self, wakeup: Wakeup) -> u64 {
        *self.0[wakeup as usize].0.lock()
    }

    /// Waits until the count differs from `seen`. Returns false if the time ran out first.
    pub fn wait(&self, wakeup: Wakeup, seen: u64, longest: Duration) -> bool {
        let (count, waiters) = &self.0[wakeup as usize];
        !waiters.wait_while_for(&mut count.lock(), |count| *count == seen, longest).timed_out()
    }
}
