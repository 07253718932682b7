//! Callbacks on their way: delayed, shuffled, repeated and lost.

use std::collections::BTreeSet;

use fastrand::Rng;
use wecom_edge::sandbox::Event;

/// A change's number, and the place of one of its events.
pub type EventId = (usize, usize);

#[derive(Default)]
pub struct Callbacks {
    changes: Vec<Vec<Event>>,
    in_transit: Vec<EventId>,
    /// What the database in use has been told.
    pub acknowledged: BTreeSet<EventId>,
}

/// No pull shows that a customer removed us, or that two userids are one person.
fn no_pull_shows(event: &Event) -> bool {
    ["del_follow_user", "NewUserID"].iter().any(|word| event.plaintext.contains(word))
}

impl Callbacks {
    /// Returns the change's number.
    pub fn accept(&mut self, events: Vec<Event>, may_lose: bool, rng: &mut Rng) -> usize {
        let change = self.changes.len();
        for (at, event) in events.iter().enumerate() {
            if !may_lose || no_pull_shows(event) || rng.u8(..4) > 0 {
                self.in_transit.extend(std::iter::repeat_n((change, at), rng.usize(1..=2)));
            }
        }
        self.changes.push(events);
        change
    }

    pub fn take(&mut self, everything: bool, rng: &mut Rng) -> Vec<Event> {
        rng.shuffle(&mut self.in_transit);
        let kept = if everything { 0 } else { rng.usize(..=self.in_transit.len()) };
        let taken = self.in_transit.split_off(kept);
        self.acknowledged.extend(&taken);
        taken.into_iter().map(|(change, at)| self.changes[change][at].clone()).collect()
    }

    /// Never so for a change without events.
    pub fn is_acknowledged(&self, change: usize) -> bool {
        let events = self.changes[change].len();
        events > 0 && (0..events).all(|at| self.acknowledged.contains(&(change, at)))
    }

    /// What `held` lacks and no pull shows is beyond any promise, so it is told again.
    pub fn send_again(&mut self, held: &BTreeSet<EventId>) {
        let lacking = self.acknowledged.difference(held).copied();
        let again = Vec::from_iter(lacking.filter(|&(n, at)| no_pull_shows(&self.changes[n][at])));
        self.acknowledged.retain(|stamp| !again.contains(stamp));
        self.in_transit.extend(&again);
    }
}
