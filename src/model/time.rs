//! Time as the stages see it. Tests and the simulation drive it by hand.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::time::{Instant, SystemTime, UNIX_EPOCH};

/// Milliseconds: since the Unix epoch for a moment, otherwise a length of time.
pub type Millis = i64;

pub const SECOND: Millis = 1_000;
pub const MINUTE: Millis = 60 * SECOND;
pub const HOUR: Millis = 60 * MINUTE;
pub const DAY: Millis = 24 * HOUR;

#[derive(Clone)]
pub struct Clock(Arc<Hands>);

struct Hands {
    /// `None` on a manual clock.
    started: Option<Instant>,
    manual_elapsed: AtomicI64,
    manual_wall: AtomicI64,
    /// The largest `wall - elapsed` seen, so that setting the clock back does not stall a timer.
    origin: AtomicI64,
}

impl Clock {
    pub fn system() -> Self {
        Self::new(Some(Instant::now()), 0)
    }

    /// A clock that moves only through [`Clock::advance`] and [`Clock::set_wall`].
    pub fn manual(wall: Millis) -> Self {
        Self::new(None, wall)
    }

    fn new(started: Option<Instant>, wall: Millis) -> Self {
        Self(Arc::new(Hands {
            started,
            manual_elapsed: AtomicI64::new(0),
            manual_wall: AtomicI64::new(wall),
            origin: AtomicI64::new(Millis::MIN),
        }))
    }

    /// The time for deadlines and paces. It follows the wall clock forward but never back.
    pub fn now(&self) -> Millis {
        let wall = self.wall();
        let elapsed = match self.0.started {
            Some(started) => started.elapsed().as_millis() as Millis,
            None => self.0.manual_elapsed.load(SeqCst),
        };
        let origin = wall - elapsed;
        self.0.origin.fetch_max(origin, SeqCst).max(origin) + elapsed
    }

    /// The time to compare with other people's timestamps and with the calendar.
    pub fn wall(&self) -> Millis {
        match self.0.started {
            Some(_) => SystemTime::now()
                .duration_since(UNIX_EPOCH)
                .map_or(0, |since| since.as_millis() as Millis),
            None => self.0.manual_wall.load(SeqCst),
        }
    }

    /// Lets time pass on a manual clock.
    pub fn advance(&self, by: Millis) {
        self.0.manual_elapsed.fetch_add(by, SeqCst);
        self.0.manual_wall.fetch_add(by, SeqCst);
    }

    /// Resets a manual clock's date, as NTP would, with no time passing.
    pub fn set_wall(&self, wall: Millis) {
        self.0.manual_wall.store(wall, SeqCst);
    }
}

/// The pause before the next try: half a second, doubling up to `cap`, less up to a quarter of jitter.
pub fn backoff(failures: u32, cap: Millis) -> Millis {
    let full = (500 << failures.saturating_sub(1).min(20)).min(cap);
    full - fastrand::i64(0..=full / 4)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn now_keeps_running_when_the_date_is_set_back() {
        let clock = Clock::manual(DAY);
        assert_eq!(clock.now(), DAY);
        clock.set_wall(HOUR);
        clock.advance(SECOND);
        assert_eq!((clock.now(), clock.wall()), (DAY + SECOND, HOUR + SECOND));
        clock.set_wall(2 * DAY);
        assert_eq!(clock.now(), 2 * DAY);
    }
}
