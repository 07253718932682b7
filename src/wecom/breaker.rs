//! The three-level breaker. It counts transport errors only: a business refusal shows that the
//! road is open.

use std::collections::VecDeque;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::wecom::Thresholds;
use crate::model::time::{Millis, SECOND};

/// Probes in a row that must succeed before the primary address is trusted again.
const PROBES_TO_RECOVER: u32 = 3;
/// Each trip within this time of a recovery triples that number, up to about eight minutes of probes.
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
pub enum Road {
    Primary = 0,
    Backup = 1,
}

#[derive(Default)]
struct Window {
    /// Calls and failures in each second.
    seconds: VecDeque<(Millis, usize, usize)>,
    failures_in_a_row: u32,
}

pub struct Breaker {
    thresholds: Thresholds,
    has_backup: bool,
    windows: [Window; 2],
    /// Set above the second threshold, and cleared only by probes, since the window empties by
    /// itself once calls go elsewhere.
    tripped: bool,
    good_probes: u32,
    /// Times that it tripped again soon after recovering: the probes had passed and real calls did not.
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

    pub fn record(&mut self, road: Road, failed: bool, now: Millis) {
        let oldest = now - self.thresholds.window_s.times(SECOND);
        let window = &mut self.windows[road as usize];
        window.failures_in_a_row = if failed { window.failures_in_a_row + 1 } else { 0 };
        while window.seconds.front().is_some_and(|(start, ..)| *start <= oldest) {
            window.seconds.pop_front();
        }
        match window.seconds.back_mut().filter(|(start, ..)| now < start + SECOND) {
            Some((_, calls, failures)) => {
                (*calls, *failures) = (*calls + 1, *failures + usize::from(failed))
            }
            None => window.seconds.push_back((now, 1, failed.into())),
        }
        if failed && road == Road::Primary {
            self.good_probes = 0;
            if !self.tripped && self.level_of(road, now) >= Level::Backup {
                let is_relapse =
                    self.has_backup && self.recovered_at.is_some_and(|at| now - at < RELAPSE);
                (self.tripped, self.relapses) =
                    (true, if is_relapse { (self.relapses + 1).min(MAX_RELAPSES) } else { 0 });
            }
        }
    }

    pub fn record_probe(&mut self, failed: bool, now: Millis) {
        self.record(Road::Primary, failed, now);
        self.good_probes += u32::from(!failed);
        if self.good_probes >= PROBES_TO_RECOVER * 3_u32.pow(self.relapses) {
            self.recovered_at = Some(now);
            (self.windows, self.tripped, self.good_probes) = Default::default();
        }
    }

    pub fn is_tripped(&self) -> bool {
        self.tripped
    }

    fn level_of(&self, road: Road, now: Millis) -> Level {
        let (limits, window) = (&self.thresholds, &self.windows[road as usize]);
        let recent = window
            .seconds
            .iter()
            .filter(|(start, ..)| *start > now - limits.window_s.times(SECOND));
        let (calls, failures) =
            recent.fold((0, 0), |sum, (_, calls, failures)| (sum.0 + calls, sum.1 + failures));
        let percent = match window.failures_in_a_row >= limits.consecutive {
            true => 100.0,
            false if calls < limits.min_calls.max(1) => 0.0,
            false => 100.0 * failures as f64 / calls as f64,
        };
        [
            (limits.plain_text_percent, Level::PlainText),
            (limits.backup_percent, Level::Backup),
            (limits.alert_percent, Level::Alert),
        ]
        .into_iter()
        .find_map(|(limit, level)| (percent > limit).then_some(level))
        .unwrap_or(Level::Healthy)
    }

    pub fn road(&self, now: Millis) -> Road {
        let backup_is_no_worse = || {
            self.level_of(Road::Backup, now) <= self.level_of(Road::Primary, now).max(Level::Backup)
        };
        if self.tripped && self.has_backup && backup_is_no_worse() {
            Road::Backup
        } else {
            Road::Primary
        }
    }

    /// Plain text is judged on the road in use: a healthy backup still carries cards.
    pub fn level(&self, now: Millis) -> Level {
        let floor = if self.tripped { Level::Backup } else { Level::Healthy };
        self.level_of(self.road(now), now).max(floor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(calls: usize, every_nth_fails: usize, has_backup: bool) -> Breaker {
        let mut breaker = Breaker::new(Thresholds::default(), has_backup);
        (1..=calls).for_each(|call| breaker.record(Road::Primary, call % every_nth_fails == 0, 0));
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
        assert_eq!((breaker.road(0), breaker.level(0)), (Road::Backup, Level::Backup));
        for failed in [false, false, true, false, false] {
            breaker.record_probe(failed, 100 * SECOND);
            assert_eq!(breaker.road(100 * SECOND), Road::Backup);
        }
        breaker.record_probe(false, 100 * SECOND);
        assert_eq!(
            (breaker.road(100 * SECOND), breaker.level(100 * SECOND)),
            (Road::Primary, Level::Healthy)
        );
    }
}
