//! What waits for the writer, and whose turn it is.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

const LIVE_JOBS: usize = 8192;
/// Background work stays out of the commits of live work until it has waited this long.
const BACKGROUND_PATIENCE: Duration = Duration::from_millis(10);

const LULL: Duration = Duration::from_millis(50);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Refused {
    Full,
    Closed,
}

struct Waiting<Job> {
    live: VecDeque<Job>,
    background: VecDeque<(Instant, Job)>,
    is_closed: bool,
    /// When a request last found the queue empty.
    last_request: Option<Instant>,
}

impl<Job> Waiting<Job> {
    fn is_idle(&mut self) -> bool {
        self.live.is_empty() && self.background.is_empty() && !self.is_closed
    }
}

pub struct Queue<Job> {
    waiting: Mutex<Waiting<Job>>,
    filled: Condvar,
}

/// Wakes the writer when it is dropped, so that even a cancelled request does.
pub struct Alarm<'a>(&'a Condvar);

impl Drop for Alarm<'_> {
    fn drop(&mut self) {
        self.0.notify_one();
    }
}

impl<Job> Queue<Job> {
    pub fn new() -> Self {
        let waiting = Waiting {
            live: [].into(),
            background: [].into(),
            is_closed: false,
            last_request: None,
        };
        Self { waiting: Mutex::new(waiting), filled: Condvar::new() }
    }

    /// For a thread that then waits, so that their number is the bound.
    pub fn push(&self, job: Job, is_background: bool) -> Result<(), Refused> {
        let _alarm = Alarm(&self.filled);
        let mut waiting = self.waiting.lock();
        match is_background {
            _ if waiting.is_closed => return Err(Refused::Closed),
            true => waiting.background.push_back((Instant::now(), job)),
            false => waiting.live.push_back(job),
        }
        Ok(())
    }

    /// Whoever finds the queue empty gets the alarm, and may let others join before it goes off.
    pub fn offer(&self, job: Job) -> Result<Option<Alarm<'_>>, Refused> {
        let mut waiting = self.waiting.lock();
        match waiting.live.len() {
            _ if waiting.is_closed => Err(Refused::Closed),
            LIVE_JOBS.. => Err(Refused::Full),
            ahead => {
                waiting.live.push_back(job);
                if ahead == 0 {
                    waiting.last_request = Some(Instant::now());
                }
                Ok((ahead == 0).then(|| Alarm(&self.filled)))
            }
        }
    }

    /// Returns false if nothing came in that time.
    pub fn fills_within(&self, time: Duration) -> bool {
        !self.filled.wait_while_for(&mut self.waiting.lock(), Waiting::is_idle, time).timed_out()
    }

    /// The job that opens a transaction, and whether it is background work. `None` once the queue
    /// is closed and empty.
    pub fn wait_for_first(&self) -> Option<(Job, bool)> {
        let mut waiting = self.waiting.lock();
        self.filled.wait_while(&mut waiting, Waiting::is_idle);
        let has_live_work = !waiting.live.is_empty();
        let has_its_turn = |(since, _): &mut (Instant, Job)| {
            !has_live_work || since.elapsed() > BACKGROUND_PATIENCE
        };
        let background = waiting.background.pop_front_if(has_its_turn);
        background.map(|(_, job)| (job, true)).or_else(|| Some((waiting.live.pop_front()?, false)))
    }

    /// Only live work joins an open transaction, so it never waits for two pieces of the other kind.
    pub fn joiner(&self) -> Option<Job> {
        self.waiting.lock().live.pop_front()
    }

    pub fn expects_requests(&self) -> bool {
        self.waiting.lock().last_request.is_some_and(|at| at.elapsed() < LULL)
    }

    pub fn has_live_work(&self) -> bool {
        !self.waiting.lock().live.is_empty()
    }

    pub fn close(&self) {
        self.waiting.lock().is_closed = true;
        self.filled.notify_one();
    }
}
