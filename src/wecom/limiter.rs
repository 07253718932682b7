//! One endpoint's pace, concurrency and blocks.

use super::errcode::{CallError, Class, Pause, Refusal};
use crate::model::pace::{Pace, Quota};
use crate::model::time::{HOUR, MINUTE, Millis, SECOND, backoff};

/// WeCom publishes no figure, so the allowance starts at half of this and halves when told to.
const MAX_IN_FLIGHT: u32 = 128;
const SETUP_PROBE: Millis = 10 * SECOND;
/// The allowance doubles for each such time without a complaint.
const REGROWTH: Millis = 10 * SECOND;
const ACCOUNT_NOT_MANAGED: i64 = 48007;
const CROWDED_PAUSE: Millis = 20;

/// An unbroken run of calls that failed for a reason that is not about one record.
#[derive(Debug, Clone)]
pub struct Outage {
    pub since_ms: Millis,
    /// When the last call failed, or when the block that it met ends.
    pub until_ms: Millis,
    pub error: CallError,
}

pub struct RateLimiter {
    pub outage: Option<Outage>,
    pace: Pace,
    in_flight: u32,
    allowed_in_flight: u32,
    /// When the allowance last changed.
    allowed_since: Millis,
    blocks_in_a_row: u32,
    block: Option<(Millis, Refusal)>,
}

impl RateLimiter {
    pub fn new(per_minute: f64) -> Self {
        Self {
            outage: None,
            pace: Pace::new(Quota::spread(per_minute)),
            in_flight: 0,
            allowed_in_flight: MAX_IN_FLIGHT / 2,
            allowed_since: 0,
            blocks_in_a_row: 0,
            block: None,
        }
    }

    pub fn check(&self, now: Millis) -> Result<(), CallError> {
        let wait = |until, why| Err(CallError::Wait { until, why });
        match self.blocked(now) {
            Some((until, refusal)) => wait(until, Pause::After(refusal.clone())),
            None if self.pace.open_at() > now => wait(self.pace.open_at(), Pause::Pace),
            None if self.in_flight >= self.allowed() => wait(now + CROWDED_PAUSE, Pause::Pace),
            None => Ok(()),
        }
    }

    /// After a block one call goes alone, to see whether it has ended.
    fn allowed(&self) -> u32 {
        if self.blocks_in_a_row > 0 { 1 } else { self.allowed_in_flight }
    }

    pub fn enter(&mut self, now: Millis) -> Result<(), CallError> {
        self.check(now)?;
        self.pace.take(now);
        self.in_flight += 1;
        Ok(())
    }

    /// Takes note of a call's end, and turns a refusal that is about the endpoint into a wait.
    pub fn leave(&mut self, now: Millis, error: Option<&CallError>) -> Option<CallError> {
        self.in_flight -= 1;
        // The other 微信客服 accounts share this endpoint, and must not wait for this one.
        if let Some(CallError::Refused(refusal)) = error
            && refusal.errcode == ACCOUNT_NOT_MANAGED
        {
            let why = Pause::After(refusal.clone());
            return Some(CallError::Wait { until: now + SETUP_PROBE / 2, why });
        }
        let wait = self.block_if_refused(now, error);
        self.track_outage(now, error);
        wait
    }

    fn track_outage(&mut self, now: Millis, error: Option<&CallError>) {
        let is_outage = match error {
            // No call was made.
            Some(CallError::Wait { .. }) => return,
            Some(CallError::Transport(_)) => true,
            Some(CallError::Refused(refusal)) => matches!(
                refusal.class(),
                Class::Retry | Class::StaleToken | Class::Quota | Class::Setup
            ),
            None => false,
        };
        self.outage = error.filter(|_| is_outage).map(|error| Outage {
            since_ms: self.outage.as_ref().map_or(now, |outage| outage.since_ms),
            until_ms: self.blocked(now).map_or(now, |(until, _)| until),
            error: error.clone(),
        });
    }

    fn block_if_refused(&mut self, now: Millis, error: Option<&CallError>) -> Option<CallError> {
        let refusal = match error {
            Some(CallError::Refused(refusal)) => Some(refusal),
            // It is waiting for a token, so the call was not made.
            Some(CallError::Wait { .. }) => {
                self.pace.refund();
                return None;
            }
            Some(_) => return None,
            None => None,
        };
        let class = refusal.map(Refusal::class);
        let (Some(refusal), Some(Class::Quota | Class::Setup | Class::Concurrency)) =
            (refusal, class)
        else {
            self.note_success(now);
            return None;
        };
        // Calls that were in flight together meet one block, not one each.
        if self.blocked(now).is_none() {
            let length = match class {
                // 45009 does not say which window was hit, so a repeat suggests a longer one.
                Some(Class::Quota) => {
                    (MINUTE << self.blocks_in_a_row.saturating_sub(1).min(6)).min(HOUR)
                }
                Some(Class::Setup) => backoff(self.blocks_in_a_row + 1, SETUP_PROBE),
                _ => {
                    self.allowed_in_flight =
                        (self.in_flight + 1).min(self.allowed_in_flight).div_ceil(2);
                    self.allowed_since = now;
                    10 * CROWDED_PAUSE
                }
            };
            self.blocks_in_a_row += u32::from(class != Some(Class::Concurrency));
            self.block = Some((now + length, refusal.clone()));
        }
        self.check(now).err()
    }

    fn note_success(&mut self, now: Millis) {
        if self.blocked(now).is_none() {
            self.blocks_in_a_row = 0;
        }
        let quiet_spells = ((now - self.allowed_since) / REGROWTH).min(6);
        if quiet_spells > 0 {
            self.allowed_in_flight = (self.allowed_in_flight << quiet_spells).min(MAX_IN_FLIGHT);
            self.allowed_since = now;
        }
    }

    pub fn blocked(&self, now: Millis) -> Option<(Millis, &Refusal)> {
        self.block
            .as_ref()
            .filter(|(until, _)| *until > now)
            .map(|(until, refusal)| (*until, refusal))
    }

    /// Lets the next call see whether a setting has been mended. A quota block stays.
    pub fn forgive_setup(&mut self) {
        self.block.take_if(|(_, refusal)| refusal.class() == Class::Setup);
    }

    pub fn used_in_last_minute(&self, now: Millis) -> usize {
        self.pace.used_in_last_minute(now)
    }
}
