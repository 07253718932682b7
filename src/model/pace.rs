//! Keeps calls under a quota.

use std::collections::VecDeque;

use super::time::{HOUR, MINUTE, Millis};

/// Covers the difference between when we count a call and when the receiver does.
const WINDOW_MARGIN: Millis = 250;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Quota {
    pub per_minute: f64,
    pub per_hour: Option<usize>,
    /// Spread the calls over the minute. Otherwise they may all go at once.
    pub spread: bool,
}

impl Quota {
    pub const fn spread(per_minute: f64) -> Self {
        Self { per_minute, per_hour: None, spread: true }
    }

    pub const fn at_once(per_minute: f64, per_hour: Option<usize>) -> Self {
        Self { per_minute, per_hour, spread: false }
    }
}

/// Never exceeds the quota in any window, whether the receiver's windows are fixed or sliding.
#[derive(Debug)]
pub struct Pace {
    quota: Quota,
    /// When the calls so far would have ended had they been evenly spaced.
    even_at: f64,
    recent: VecDeque<Millis>,
}

impl Pace {
    pub fn new(quota: Quota) -> Self {
        Self { quota, even_at: 0.0, recent: VecDeque::new() }
    }

    fn interval(&self) -> f64 {
        MINUTE as f64 / self.quota.per_minute
    }

    fn window(&self) -> Millis {
        WINDOW_MARGIN + if self.quota.per_hour.is_some() { HOUR } else { MINUTE }
    }

    /// The earliest time of the next call; in the past if one may go now.
    pub fn open_at(&self) -> Millis {
        let per_minute = self.quota.per_minute;
        let burst = match self.quota.spread {
            // Enough for a short exchange, or for one second's worth.
            true => (per_minute / 4.0).clamp(1.0, 5.0).max(per_minute / 60.0),
            false => per_minute.max(1.0),
        };
        let spaced = (self.even_at - (burst - 1.0) * self.interval()) as Millis;
        let freed = |count: usize, window: Millis| {
            let oldest = self.recent.len().checked_sub(count.max(1));
            oldest.map_or(0, |oldest| self.recent[oldest] + window + WINDOW_MARGIN)
        };
        let hourly = self.quota.per_hour.map_or(0, |count| freed(count, HOUR));
        spaced.max(freed(per_minute as usize, MINUTE)).max(hourly)
    }

    pub fn take(&mut self, now: Millis) {
        self.even_at = self.even_at.max(now as f64) + self.interval();
        while self.recent.front().is_some_and(|&at| at + self.window() <= now) {
            self.recent.pop_front();
        }
        self.recent.push_back(now);
    }

    /// Gives back the last call, which was not made after all.
    pub fn refund(&mut self) {
        self.even_at -= self.interval();
        self.recent.pop_back();
    }

    pub fn used_in_last_minute(&self, now: Millis) -> usize {
        self.recent.len() - self.recent.partition_point(|&at| at + MINUTE <= now)
    }

    /// Whether a new `Pace` would behave the same, so that this one can be forgotten.
    pub fn is_rested(&self, now: Millis) -> bool {
        self.even_at <= now as f64 && self.recent.back().is_none_or(|&at| at + self.window() <= now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::time::DAY;

    fn greedy(quota: Quota, length: Millis) -> Vec<Millis> {
        let (mut pace, mut calls, mut now) = (Pace::new(quota), Vec::new(), DAY);
        while now < DAY + length {
            pace.take(now);
            calls.push(now);
            now = now.max(pace.open_at());
        }
        calls
    }

    #[test]
    fn no_minute_exceeds_the_quota_and_little_of_it_is_wasted() {
        let mut rng = fastrand::Rng::with_seed(1);
        for per_minute in [1, 2, 20].into_iter().chain((0..30).map(|_| rng.usize(1..5000))) {
            let calls = greedy(Quota::spread(per_minute as f64), 10 * MINUTE);
            assert!(calls.windows(per_minute + 1).all(|run| run[per_minute] - run[0] > MINUTE));
            assert!(calls.len() * 100 >= per_minute * 10 * 98, "{per_minute}: {}", calls.len());
        }
    }

    #[test]
    fn fractional_and_hourly_quotas_hold() {
        assert_eq!(greedy(Quota::spread(0.5), 10 * MINUTE).len(), 5);
        assert_eq!(greedy(Quota::at_once(30.0, Some(1000)), HOUR).len(), 1000);
    }
}
