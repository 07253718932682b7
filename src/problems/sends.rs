//! Tells an outage from the odd failed send.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use super::{Code, Problem};
use crate::model::ids::fingerprint;
use crate::model::time::{DAY, MINUTE, Millis, SECOND};

/// Failures that end sooner than this are ordinary retries.
pub const PATIENCE: Millis = 8 * SECOND;
/// So many different recipients failing in a row is no longer their own doing.
const RECIPIENTS: usize = 3;
/// A channel that reports failures late has recovered once it has reported none for this long.
const REPORT_DELAY: Millis = 10 * SECOND;
/// With no further sends, nothing would ever show that the channel has recovered.
const REMEMBER_FAILURES: Millis = DAY;
const REMEMBER_EXPIRIES: Millis = MINUTE;

pub struct Failure<'a> {
    pub cause: &'a str,
    /// Set if the cause may lie with this recipient alone.
    pub recipient: Option<&'a str>,
    /// The channel had accepted the send.
    pub is_late: bool,
}

/// Failures with no lasting success between them.
#[derive(Default)]
struct Streak {
    since_ms: Millis,
    last_ms: Millis,
    cause: String,
    failures: u64,
    expired: u64,
    affects_everyone: bool,
    recipients: Vec<u64>,
    is_late: bool,
    /// Sends accepted during late failures, and when the first after the last failure was.
    accepted: u64,
    accepted_ms: Option<Millis>,
}

impl Streak {
    fn is_outage(&self) -> bool {
        let hits_many = self.recipients.len() >= RECIPIENTS && 2 * self.failures >= self.accepted;
        self.affects_everyone || hits_many
    }

    fn is_over(&self, now: Millis) -> bool {
        self.accepted_ms.is_some_and(|at| now - at >= REPORT_DELAY)
            || now - self.last_ms > REMEMBER_FAILURES
    }
}

/// Each is kept under a subject: a channel, a rule that makes calls, or a setting.
#[derive(Default)]
pub struct SendHealth {
    streaks: Mutex<BTreeMap<String, Streak>>,
    /// How many sends expired outside an outage, and when the last one did.
    expiries: Mutex<BTreeMap<String, (u64, Millis)>>,
}

impl SendHealth {
    pub fn succeeded(&self, subject: &str, now: Millis) {
        let mut streaks = self.streaks.lock();
        match streaks.get_mut(subject) {
            Some(streak) if streak.is_late => {
                streak.accepted += 1;
                streak.accepted_ms.get_or_insert(now);
            }
            Some(_) => drop(streaks.remove(subject)),
            None => {}
        }
    }

    pub fn failed(&self, subject: &str, failure: Failure, now: Millis) {
        let mut streaks = self.streaks.lock();
        let fresh = || Streak { since_ms: now, ..Streak::default() };
        let streak = streaks.entry(subject.to_owned()).or_insert_with(fresh);
        streak.last_ms = now;
        streak.cause = failure.cause.to_owned();
        streak.failures += 1;
        streak.is_late = failure.is_late;
        streak.accepted_ms = None;
        match failure.recipient.map(|id| fingerprint(&[id])) {
            None => streak.affects_everyone = true,
            Some(id)
                if streak.recipients.len() < RECIPIENTS && !streak.recipients.contains(&id) =>
            {
                streak.recipients.push(id);
            }
            Some(_) => {}
        }
    }

    pub fn expired(&self, subject: &str, now: Millis) {
        match self.streaks.lock().get_mut(subject).filter(|streak| streak.is_outage()) {
            Some(streak) => streak.expired += 1,
            None => {
                let mut expiries = self.expiries.lock();
                let (count, last_ms) = expiries.entry(subject.to_owned()).or_default();
                *count += 1;
                *last_ms = now;
            }
        }
    }

    /// For a subject that has left the config.
    pub fn forget(&self, subject: &str) {
        self.streaks.lock().remove(subject);
    }

    pub fn failing(&self, now: Millis) -> Vec<Problem> {
        let mut streaks = self.streaks.lock();
        streaks.retain(|_, streak| !streak.is_over(now));
        let mut problems = Vec::new();
        for (subject, streak) in streaks.iter() {
            if streak.is_outage() && now - streak.since_ms >= PATIENCE {
                let mut message = format!("sends are failing: {}", streak.cause);
                if streak.expired > 0 {
                    message += &format!(" ({} have expired)", streak.expired);
                }
                let remedy = "mend the receiver or the setting, then resend what has failed or \
                              expired; the next send that arrives ends this problem";
                problems.push(Problem::new(Code::SendsFailing, subject, message, remedy));
            }
        }
        problems
    }

    pub fn expiring(&self, now: Millis) -> Vec<Problem> {
        let mut expiries = self.expiries.lock();
        expiries.retain(|_, (_, last_ms)| now - *last_ms < REMEMBER_EXPIRIES);
        let describe = |(subject, (count, _)): (&String, &(u64, Millis))| {
            let message = format!("{count} sends expired before they could leave");
            let remedy = "raise the channel's pace or messages.ttl_s, and resend the expired sends";
            Problem::new(Code::SendsExpiring, subject, message, remedy)
        };
        expiries.iter().map(describe).collect()
    }
}
