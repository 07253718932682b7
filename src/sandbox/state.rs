//! Everything the sandbox knows, behind one lock.

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use super::admission::Admission;
use super::archive::Archive;
use super::channel::Channels;
use super::corp::Corp;
use super::faults::Faults;
use super::history::History;
use super::{Credentials, Variations, VisibleRange};
use crate::model::time::{Clock, Millis, SECOND};

pub struct Shared {
    pub clock: Clock,
    state: Mutex<State>,
}

pub struct State {
    /// The clock when the lock was taken, for deadlines.
    pub now: Millis,
    /// The wall clock at that moment, for the timestamps in events and replies.
    pub unix_seconds: i64,
    pub credentials: Arc<Credentials>,
    pub variations: Variations,
    pub corp: Corp,
    pub visible: VisibleRange,
    pub admission: Admission,
    pub faults: Faults,
    pub history: History,
    pub channels: Channels,
    pub archive: Archive,
    /// Seeded, so that the same changes give the same events.
    pub rng: fastrand::Rng,
    lag: Millis,
}

impl Shared {
    pub fn new(clock: Clock, credentials: Arc<Credentials>) -> Self {
        let state = State {
            now: 0,
            unix_seconds: 0,
            credentials,
            variations: Variations::default(),
            corp: Corp::new(),
            visible: VisibleRange::everyone(),
            admission: Admission::default(),
            faults: Faults::default(),
            history: History::default(),
            channels: Channels::default(),
            archive: Archive::default(),
            rng: fastrand::Rng::with_seed(1),
            lag: 2 * SECOND,
        };
        Self { clock, state: Mutex::new(state) }
    }

    /// Locks the state, sets its time, and shows pulls the changes whose lag has passed.
    pub fn lock(&self) -> MutexGuard<'_, State> {
        let mut guard = self.state.lock();
        let state = &mut *guard;
        state.now = self.clock.now();
        state.unix_seconds = self.clock.wall() / SECOND;
        state.corp.tick(state.now, state.lag);
        guard
    }
}

impl State {
    /// Shows pulls every change so far, sets the lag for later changes, and returns the old lag.
    pub fn replace_lag(&mut self, lag: Millis) -> Millis {
        self.corp.tick(self.now, 0);
        std::mem::replace(&mut self.lag, lag)
    }

    /// Makes up an id, a code or a token.
    pub fn new_id(&mut self, prefix: &str) -> String {
        format!("{prefix}{:016x}", self.rng.u64(..))
    }
}
