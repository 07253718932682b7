//! WeCom promises no bound on how far a pull lags its event. A settled pull is believed, but one that
//! shows nothing of the event is made again later. Memory is enough, since every start reconciles.

use std::collections::VecDeque;

use parking_lot::Mutex;

use crate::model::records::Subject;
use crate::model::time::{MINUTE, Millis};

const DELAY: Millis = MINUTE;
/// Past this many, the rest are left to the next reconcile.
const MAX_WAITING: usize = 10_000;
const TAKEN_AT_ONCE: usize = 100;

#[derive(Default)]
pub struct SecondLooks(Mutex<VecDeque<(Millis, Subject)>>);

impl SecondLooks {
    pub fn plan(&self, subject: &Subject, now: Millis) {
        let mut waiting = self.0.lock();
        if waiting.len() < MAX_WAITING {
            waiting.push_back((now + DELAY, subject.clone()));
        }
    }

    pub fn next_due(&self) -> Millis {
        self.0.lock().front().map_or(Millis::MAX, |(due, _)| *due)
    }

    pub fn take_due(&self, now: Millis) -> Vec<Subject> {
        let mut waiting = self.0.lock();
        let due = std::iter::from_fn(|| waiting.pop_front_if(|(due, _)| *due <= now));
        due.take(TAKEN_AT_ONCE).map(|(_, subject)| subject).collect()
    }
}
