//! The jobs that wait for the writer. Live jobs, which a request or a message waits for, go before
//! background jobs.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

const MAX_LIVE_JOBS: usize = 8192;
/// A background job that has waited this long goes ahead of live jobs, so that it cannot starve.
const MAX_BACKGROUND_WAIT: Duration = Duration::from_millis(10);

/// For this long after a request, more are taken to be on their way.
const REQUESTS_EXPECTED_FOR: Duration = Duration::from_millis(50);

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

/// Wakes the writer when it is dropped, which happens even if the request is cancelled.
pub struct WakeWriter<'a>(&'a Condvar);

impl Drop for WakeWriter<'_> {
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

    /// Queues a job for a thread that then blocks. It needs no limit, because each thread has at
    /// most one job here.
    pub fn push(&self, job: Job, is_background: bool) -> Result<(), Refused> {
        let _wake_writer = WakeWriter(&self.filled);
        let mut waiting = self.waiting.lock();
        if waiting.is_closed {
            return Err(Refused::Closed);
        }
        if is_background {
            waiting.background.push_back((Instant::now(), job));
        } else {
            waiting.live.push_back(job);
        }
        Ok(())
    }

    /// Queues a live job, unless too many are waiting. The caller who finds the queue empty must
    /// wake the writer, and may first let other requests queue theirs.
    pub fn offer(&self, job: Job) -> Result<Option<WakeWriter<'_>>, Refused> {
        let mut waiting = self.waiting.lock();
        if waiting.is_closed {
            return Err(Refused::Closed);
        }
        if waiting.live.len() >= MAX_LIVE_JOBS {
            return Err(Refused::Full);
        }
        waiting.live.push_back(job);
        if waiting.live.len() > 1 {
            return Ok(None);
        }
        waiting.last_request = Some(Instant::now());
        Ok(Some(WakeWriter(&self.filled)))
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
            !has_live_work || since.elapsed() > MAX_BACKGROUND_WAIT
        };
        match waiting.background.pop_front_if(has_its_turn) {
            Some((_, job)) => Some((job, true)),
            None => waiting.live.pop_front().map(|job| (job, false)),
        }
    }

    /// The next job to add to an open transaction. Background jobs are never added, so that live
    /// work waits for at most one of them.
    pub fn next_live_job(&self) -> Option<Job> {
        self.waiting.lock().live.pop_front()
    }

    pub fn expects_requests(&self) -> bool {
        self.waiting.lock().last_request.is_some_and(|at| at.elapsed() < REQUESTS_EXPECTED_FOR)
    }

    pub fn has_live_work(&self) -> bool {
        !self.waiting.lock().live.is_empty()
    }

    pub fn close(&self) {
        self.waiting.lock().is_closed = true;
        self.filled.notify_one();
    }
}
