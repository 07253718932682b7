//! The interface between a stage and the loop that runs it. Stages never call each other: one
//! writes rows and wakes the next.

use std::time::Duration;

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
