//! WeCom promises no bound on how far a pull lags its event, and a pull that shows a change may
//! show an earlier one. So whatever an event was about is read twice more. Memory is enough, since
//! every start reconciles.

use std::hash::Hash;

use indexmap::IndexMap;

use crate::model::time::{MINUTE, Millis, SECOND};

/// After the pull that answered the event.
const SOON: Millis = 7 * SECOND;
const LATER: Millis = MINUTE;
/// Past this many, the rest are left to the next reconcile.
const MAX_WAITING: usize = 10_000;

struct Planned<N> {
    due: Millis,
    last_due: Millis,
    note: N,
}

/// What is to be read again, each with a note for that read.
pub struct SecondLooks<K, N = ()> {
    /// In the order of their planning.
    planned: IndexMap<K, Planned<N>>,
    next_due: Millis,
}

impl<K, N> Default for SecondLooks<K, N> {
    fn default() -> Self {
        Self { planned: IndexMap::new(), next_due: Millis::MAX }
    }
}

impl<K: Eq + Hash + Clone, N: Clone> SecondLooks<K, N> {
    /// Replaces the key's earlier looks, so a burst of events costs no more than its last one.
    pub fn plan(&mut self, key: K, note: N, pulled_at: Millis) {
        self.insert(key, Planned { due: pulled_at + SOON, last_due: pulled_at + LATER, note });
    }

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

    /// Takes up to `most` of the looks that are due and `wanted`.
    pub fn take_due(
        &mut self,
        now: Millis,
        most: usize,
        wanted: impl Fn(&K) -> bool,
    ) -> Vec<(K, N)> {
        let mut taken = Vec::new();
        self.planned.retain(|key, planned| {
            if planned.due > now || taken.len() == most || !wanted(key) {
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
