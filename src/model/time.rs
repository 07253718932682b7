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

/// A step forward by more than this is the clock being set, not NTP's usual slewing.
const JUMP: Millis = SECOND / 2;

#[derive(Clone)]
pub struct Clock(Arc<ClockState>);

#[derive(Clone)]
enum Elapsed {
    Since(Instant),
    Manual(Arc<AtomicI64>),
}

struct ClockState {
    elapsed: Elapsed,
    /// `wall - elapsed` on a manual clock.
    manual_origin: AtomicI64,
    /// The largest `wall - elapsed` seen, so that setting the clock back does not stall a timer.
    origin: AtomicI64,
    jumped_at: AtomicI64,
}

impl Clock {
    pub fn system() -> Self {
        Self::new(Elapsed::Since(Instant::now()), 0)
    }

    /// A clock that moves only through [`Clock::advance`] and [`Clock::set_wall`].
    pub fn manual(wall: Millis) -> Self {
        Self::new(Elapsed::Manual(Arc::default()), wall)
    }

    /// What another process would have: time passes on both alike, and each has its own date.
    pub fn sibling(&self) -> Self {
        Self::new(self.0.elapsed.clone(), self.0.manual_origin.load(SeqCst))
    }

    fn new(elapsed: Elapsed, manual_origin: Millis) -> Self {
        let [manual_origin, origin, jumped_at] = [manual_origin, 0, 0].map(AtomicI64::new);
        let clock = Self(Arc::new(ClockState { elapsed, manual_origin, origin, jumped_at }));
        clock.0.origin.store(clock.wall() - clock.elapsed(), SeqCst);
        clock
    }

    fn elapsed(&self) -> Millis {
        match &self.0.elapsed {
            Elapsed::Since(started) => started.elapsed().as_millis() as Millis,
            Elapsed::Manual(elapsed) => elapsed.load(SeqCst),
        }
    }

    /// The time for deadlines and paces. It follows the wall clock forward but never back.
    pub fn now(&self) -> Millis {
        let (wall, elapsed) = (self.wall(), self.elapsed());
        let before = self.0.origin.fetch_max(wall - elapsed, SeqCst) + elapsed;
        if wall > before + JUMP {
            self.0.jumped_at.store(wall, SeqCst);
        }
        before.max(wall)
    }

    /// When [`Clock::now`] last leapt forward. A wait that spans it was shorter than it looks.
    pub fn jumped_at(&self) -> Millis {
        self.0.jumped_at.load(SeqCst)
    }

    /// For a start with waits from before it: the clock may have been set forward since they began.
    pub fn assume_jump(&self) {
        self.0.jumped_at.store(self.now(), SeqCst);
    }

    /// The time to compare with other people's timestamps and with the calendar.
    pub fn wall(&self) -> Millis {
        match self.0.elapsed {
            Elapsed::Since(_) => SystemTime::now()
                .duration_since(UNIX_EPOCH)
                .map_or(0, |since| since.as_millis() as Millis),
            Elapsed::Manual(_) => self.0.manual_origin.load(SeqCst) + self.elapsed(),
        }
    }

    /// Lets time pass on a manual clock and its siblings.
    pub fn advance(&self, by: Millis) {
        if let Elapsed::Manual(elapsed) = &self.0.elapsed {
            elapsed.fetch_add(by, SeqCst);
        }
    }

    /// Resets a manual clock's date, as NTP would, with no time passing.
    pub fn set_wall(&self, wall: Millis) {
        self.0.manual_origin.store(wall - self.elapsed(), SeqCst);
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
