//! The schedule of second pulls.
//!
//! WeCom's API can return old data after an event, and WeCom does not say for how long. Even a pull
//! that shows a change may be showing an earlier one. So after the refetch that follows an event,
//! we pull the same record twice more. The schedule is kept only in memory, because every start
//! runs a reconcile anyway.

use std::hash::Hash;

use indexmap::IndexMap;

use crate::model::time::{MINUTE, Millis, SECOND};

/// The two second pulls are due this long after the refetch.
const SOON: Millis = 7 * SECOND;
const LATER: Millis = MINUTE;
/// When this many keys are waiting, further ones are left to the next reconcile.
const MAX_WAITING: usize = 10_000;

struct Planned<N> {
    due: Millis,
    /// When the later of the two pulls is due.
    last_due: Millis,
    note: N,
}

/// The keys that will be pulled again. Each has a note of type `N`, for the caller's own use.
pub struct SecondPulls<K, N = ()> {
    /// In the order in which they were first planned.
    planned: IndexMap<K, Planned<N>>,
    next_due: Millis,
}

impl<K, N> Default for SecondPulls<K, N> {
    fn default() -> Self {
        Self { planned: IndexMap::new(), next_due: Millis::MAX }
    }
}

impl<K: Eq + Hash + Clone, N: Clone> SecondPulls<K, N> {
    /// Plans both pulls. They replace any earlier plan for the key, so a burst of events costs no
    /// more second pulls than one event.
    pub fn plan(&mut self, key: K, note: N, pulled_at: Millis) {
        self.insert(key, Planned { due: pulled_at + SOON, last_due: pulled_at + LATER, note });
    }

    /// Plans one pull, a minute after `pulled_at`.
    pub fn plan_only_the_later(&mut self, key: K, note: N, pulled_at: Millis) {
        self.insert(key, Planned { due: pulled_at + LATER, last_due: pulled_at + LATER, note });
    }

    fn insert(&mut self, key: K, planned: Planned<N>) {
        if self.planned.len() < MAX_WAITING || self.planned.contains_key(&key) {
            self.next_due = self.next_due.min(planned.due);
            self.planned.insert(key, planned);
        }
    }

    pub fn note(&self, key: &K) -> Option<&N> {
        self.planned.get(key).map(|planned| &planned.note)
    }

    /// Nothing is due before this.
    pub fn next_due(&self) -> Millis {
        self.next_due
    }

    /// Returns up to `limit` keys that are due and `wanted`. A key stays planned until its later
    /// pull has been taken.
    pub fn take_due(
        &mut self,
        now: Millis,
        limit: usize,
        wanted: impl Fn(&K) -> bool,
    ) -> Vec<(K, N)> {
        let mut taken = Vec::new();
        self.planned.retain(|key, planned| {
            if planned.due > now || taken.len() == limit || !wanted(key) {
                return true;
            }
            taken.push((key.clone(), planned.note.clone()));
            planned.due = planned.last_due;
            planned.last_due > now
        });
        self.next_due =
            self.planned.values().map(|planned| planned.due).min().unwrap_or(Millis::MAX);
        if self.planned.is_empty() {
            self.planned.shrink_to_fit();
        }
        taken
    }
}
