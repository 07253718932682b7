//! The circuit breaker, which chooses between WeCom's primary and backup address. It counts only
//! transport errors, because a reply with an error code shows that the address works.

use std::collections::VecDeque;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::wecom::Thresholds;
use crate::model::time::{Millis, SECOND};

/// Probes in a row that must succeed before the primary address is trusted again.
const PROBES_TO_RECOVER: u32 = 3;
/// Tripping again within this time of a recovery triples the number of probes needed, up to about
/// eight minutes' worth.
const RELAPSE: Millis = 60 * SECOND;
const MAX_RELAPSES: u32 = 4;

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Healthy = 0,
    Alert = 1,
    Backup = 2,
    PlainText = 3,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Address {
    Primary = 0,
    Backup = 1,
}

/// The calls of one second.
struct Bucket {
    start: Millis,
    calls: usize,
    failures: usize,
}

/// The recent calls to one address.
#[derive(Default)]
struct Window {
    seconds: VecDeque<Bucket>,
    failures_in_a_row: u32,
}

pub struct Breaker {
    thresholds: Thresholds,
    has_backup: bool,
    windows: [Window; 2],
    /// Set when failures pass `backup_percent`. Only probes clear it: once calls go to the backup
    /// address, the primary's window empties whether or not it has recovered.
    tripped: bool,
    good_probes: u32,
    /// How often in a row it tripped soon after recovering, because probes passed but real calls
    /// failed.
    relapses: u32,
    recovered_at: Option<Millis>,
}

impl Breaker {
    pub fn new(thresholds: Thresholds, has_backup: bool) -> Self {
        Self {
            thresholds,
            has_backup,
            windows: Default::default(),
            tripped: false,
            good_probes: 0,
            relapses: 0,
            recovered_at: None,
        }
    }

    pub fn record(&mut self, address: Address, failed: bool, now: Millis) {
        let oldest = now - self.thresholds.window_s.times(SECOND);
        let window = &mut self.windows[address as usize];
        window.failures_in_a_row = if failed { window.failures_in_a_row + 1 } else { 0 };
        while window.seconds.front().is_some_and(|bucket| bucket.start <= oldest) {
            window.seconds.pop_front();
        }
        let failures = usize::from(failed);
        match window.seconds.back_mut().filter(|bucket| now < bucket.start + SECOND) {
            Some(bucket) => {
                bucket.calls += 1;
                bucket.failures += failures;
            }
            None => window.seconds.push_back(Bucket { start: now, calls: 1, failures }),
        }
        if failed && address == Address::Primary {
            self.good_probes = 0;
            if !self.tripped && self.level_of(address, now) >= Level::Backup {
                let is_relapse =
                    self.has_backup && self.recovered_at.is_some_and(|at| now - at < RELAPSE);
                self.tripped = true;
                self.relapses = if is_relapse { (self.relapses + 1).min(MAX_RELAPSES) } else { 0 };
            }
        }
    }

    pub fn record_probe(&mut self, failed: bool, now: Millis) {
        self.record(Address::Primary, failed, now);
        if !failed {
            self.good_probes += 1;
        }
        if self.good_probes >= PROBES_TO_RECOVER * 3_u32.pow(self.relapses) {
            self.recovered_at = Some(now);
            self.windows = Default::default();
            self.tripped = false;
            self.good_probes = 0;
        }
    }

    pub fn is_tripped(&self) -> bool {
        self.tripped
    }

    fn level_of(&self, address: Address, now: Millis) -> Level {
        let (limits, window) = (&self.thresholds, &self.windows[address as usize]);
        let oldest = now - limits.window_s.times(SECOND);
        let recent = || window.seconds.iter().filter(|bucket| bucket.start > oldest);
        let calls: usize = recent().map(|bucket| bucket.calls).sum();
        let failures: usize = recent().map(|bucket| bucket.failures).sum();
        let percent = if window.failures_in_a_row >= limits.consecutive {
            100.0
        } else if calls < limits.min_calls.max(1) {
            0.0
        } else {
            100.0 * failures as f64 / calls as f64
        };
        if percent > limits.plain_text_percent {
            Level::PlainText
        } else if percent > limits.backup_percent {
            Level::Backup
        } else if percent > limits.alert_percent {
            Level::Alert
        } else {
            Level::Healthy
        }
    }

    /// The address for the next call.
    pub fn address(&self, now: Millis) -> Address {
        let backup_is_no_worse = || {
            self.level_of(Address::Backup, now)
                <= self.level_of(Address::Primary, now).max(Level::Backup)
        };
        if self.tripped && self.has_backup && backup_is_no_worse() {
            Address::Backup
        } else {
            Address::Primary
        }
    }

    /// The level of the address in use. While the backup address is healthy, cards are still sent
    /// as cards.
    pub fn level(&self, now: Millis) -> Level {
        let floor = if self.tripped { Level::Backup } else { Level::Healthy };
        self.level_of(self.address(now), now).max(floor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(calls: usize, every_nth_fails: usize, has_backup: bool) -> Breaker {
        let mut breaker = Breaker::new(Thresholds::default(), has_backup);
        (1..=calls)
            .for_each(|call| breaker.record(Address::Primary, call % every_nth_fails == 0, 0));
        breaker
    }

    #[test]
    fn levels_follow_the_share_of_failures_once_the_sample_is_large_enough() {
        assert_eq!(after(10, 2, false).level(0), Level::Healthy);
        assert_eq!(after(100, 20, false).level(0), Level::Healthy);
        assert_eq!(after(100, 10, false).level(0), Level::Alert);
        assert_eq!(after(100, 10, false).level(61 * SECOND), Level::Healthy);
        assert_eq!(after(100, 3, false).level(0), Level::Backup);
        assert_eq!(after(4, 1, false).level(0), Level::PlainText);
    }

    #[test]
    fn the_backup_is_kept_until_probes_succeed() {
        let mut breaker = after(4, 1, true);
        assert_eq!((breaker.address(0), breaker.level(0)), (Address::Backup, Level::Backup));
        for failed in [false, false, true, false, false] {
            breaker.record_probe(failed, 100 * SECOND);
            assert_eq!(breaker.address(100 * SECOND), Address::Backup);
        }
        breaker.record_probe(false, 100 * SECOND);
        assert_eq!(
            (breaker.address(100 * SECOND), breaker.level(100 * SECOND)),
            (Address::Primary, Level::Healthy)
        );
    }
}
