//! Keeps the shadow equal to WeCom: live refetches after events, and behind them the reconcile,
//! of which the first import is only the first run.

mod fetch;
mod health;
mod listing;
pub mod outages;
mod reconcile;
pub mod second_look;
mod vip;

use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashSet;
use parking_lot::Mutex;

pub use fetch::Fetcher;
pub use reconcile::Reconciler;
pub use vip::Releveller;

use crate::hub::Hub;
use crate::model::records::Subject;
use crate::model::time::{Millis, SECOND};
use health::Health;
use second_look::SecondLooks;

const LONGEST_BACKOFF: Millis = 10 * SECOND;
/// Tries at one thing before a reconcile goes on without it. A first import has more patience.
const RECONCILE_ATTEMPTS: u32 = 6;

/// What the shadow's threads share.
pub struct Shadow {
    hub: Arc<Hub>,
    /// One fetch for a subject at a time, so that results land in the order they were read.
    fetching: Busy<Subject>,
    listing: Busy<i64>,
    second_looks: Mutex<SecondLooks<Subject>>,
    health: Health,
}

impl Shadow {
    pub fn new(hub: Arc<Hub>) -> Arc<Self> {
        Arc::new(Self {
            hub,
            fetching: Busy(Mutex::default()),
            listing: Busy(Mutex::default()),
            second_looks: Mutex::default(),
            health: Health::new(),
        })
    }
}

/// Keys that some thread is working on.
struct Busy<K>(Mutex<HashSet<K>>);

struct Turn<'a, K: Eq + Hash>(&'a Busy<K>, K);

impl<K: Eq + Hash + Clone> Busy<K> {
    fn take(&self, key: &K) -> Option<Turn<'_, K>> {
        let is_free = self.0.lock().insert(key.clone());
        is_free.then(|| Turn(self, key.clone()))
    }
}

impl<K: Eq + Hash> Drop for Turn<'_, K> {
    fn drop(&mut self) {
        self.0.0.lock().remove(&self.1);
    }
}
