//! The rate limiter of one endpoint. It spaces calls out, limits how many are in flight, and blocks
//! the endpoint for a while when WeCom refuses it.

use super::errcode::{CallError, Class, Pause, Refusal};
use crate::model::pace::{Pace, Quota};
use crate::model::time::{HOUR, MINUTE, Millis, SECOND, backoff};

/// WeCom does not publish its limit on concurrent calls. We start at half of this, and halve our
/// limit whenever WeCom says that there are too many.
const MAX_IN_FLIGHT: u32 = 128;
/// The longest block after a refusal that a wrong setting caused.
const LONGEST_SETUP_BLOCK: Millis = 10 * SECOND;
/// Our limit on concurrent calls doubles for each such period without a refusal.
const RAISE_LIMIT_AFTER: Millis = 10 * SECOND;
const ACCOUNT_NOT_MANAGED: i64 = 48007;
/// How long a call waits when too many are in flight.
const CONCURRENCY_PAUSE: Millis = 20;

/// Consecutive calls that failed because of the endpoint, rather than because of one record.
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
    /// When `allowed_in_flight` last changed.
    allowed_since: Millis,
    blocks_in_a_row: u32,
    /// Until when the endpoint is blocked, and why.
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
            None if self.in_flight >= self.allowed() => wait(now + CONCURRENCY_PAUSE, Pause::Pace),
            None => Ok(()),
        }
    }

    /// After a block, only one call is allowed at a time, until one shows that the block has ended.
    fn allowed(&self) -> u32 {
        if self.blocks_in_a_row > 0 { 1 } else { self.allowed_in_flight }
    }

    /// Starts a call if one is allowed now. Each successful `enter` must be followed by
    /// [`Self::leave`].
    pub fn enter(&mut self, now: Millis) -> Result<(), CallError> {
        self.check(now)?;
        self.pace.take(now);
        self.in_flight += 1;
        Ok(())
    }

    /// Records the end of a call. If WeCom refused the endpoint as a whole, returns the wait that
    /// the caller should report instead.
    pub fn leave(&mut self, now: Millis, error: Option<&CallError>) -> Option<CallError> {
        self.in_flight -= 1;
        // This refusal concerns one 微信客服 account. The others share the endpoint, so it is not
        // blocked.
        if let Some(CallError::Refused(refusal)) = error
            && refusal.errcode == ACCOUNT_NOT_MANAGED
        {
            let why = Pause::After(refusal.clone());
            return Some(CallError::Wait { until: now + LONGEST_SETUP_BLOCK / 2, why });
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
        // Calls that were in flight together cause one block, not one each.
        if self.blocked(now).is_none() {
            let length = match class {
                // 45009 does not say whether the quota is per minute or per hour, so repeats double
                // the block.
                Some(Class::Quota) => {
                    (MINUTE << self.blocks_in_a_row.saturating_sub(1).min(6)).min(HOUR)
                }
                Some(Class::Setup) => backoff(self.blocks_in_a_row + 1, LONGEST_SETUP_BLOCK),
                _ => {
                    self.allowed_in_flight =
                        (self.in_flight + 1).min(self.allowed_in_flight).div_ceil(2);
                    self.allowed_since = now;
                    10 * CONCURRENCY_PAUSE
                }
            };
            if class != Some(Class::Concurrency) {
                self.blocks_in_a_row += 1;
            }
            self.block = Some((now + length, refusal.clone()));
        }
        self.check(now).err()
    }

    fn note_success(&mut self, now: Millis) {
        if self.blocked(now).is_none() {
            self.blocks_in_a_row = 0;
        }
        let quiet_periods = ((now - self.allowed_since) / RAISE_LIMIT_AFTER).min(6);
        if quiet_periods > 0 {
            self.allowed_in_flight = (self.allowed_in_flight << quiet_periods).min(MAX_IN_FLIGHT);
            self.allowed_since = now;
        }
    }

    pub fn blocked(&self, now: Millis) -> Option<(Millis, &Refusal)> {
        self.block
            .as_ref()
            .filter(|(until, _)| *until > now)
            .map(|(until, refusal)| (*until, refusal))
    }

    /// Ends a block that a wrong setting caused, so that the next call tests the setting. A quota
    /// block stays.
    pub fn end_setup_block(&mut self) {
        self.block.take_if(|(_, refusal)| refusal.class() == Class::Setup);
    }

    pub fn used_in_last_minute(&self, now: Millis) -> usize {
        self.pace.used_in_last_minute(now)
    }
}
