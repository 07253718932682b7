//! The ids of recent messages, so that a redelivery is not stored twice.
//!
//! A repeat that is older than this window is stored again but still not answered again: the
//! `decision` table remembers every message that a rule wanted.

use foldhash::HashSet;

/// The most ids that fit a hash table of 2^18 slots. The latest one to two generations of this size
/// are remembered.
pub const GENERATION: usize = 229_000;

#[derive(Default)]
pub struct RecentIds {
    current: HashSet<u64>,
    previous: HashSet<u64>,
}

impl RecentIds {
    pub fn contains(&self, key: u64) -> bool {
        self.current.contains(&key) || self.previous.contains(&key)
    }

    pub fn insert(&mut self, key: u64) {
        if self.current.len() >= GENERATION {
            std::mem::swap(&mut self.current, &mut self.previous);
            self.current.clear();
        }
        self.current.insert(key);
    }

    pub fn remove(&mut self, key: u64) {
        self.current.remove(&key);
        self.previous.remove(&key);
    }
}
