//! What the shadow's threads share.

use std::hash::Hash;
use std::sync::Arc;

use anyhow::Result;
use foldhash::HashSet;
use parking_lot::Mutex;

use super::health::Health;
use super::vip;
use crate::hub::Hub;
use crate::model::records::{Contact, Subject};
use crate::model::time::{Millis, SECOND};
use crate::pulls::second_pulls::SecondPulls;
use crate::store::Tx;
use crate::store::customers::{self, Drift};

pub const LONGEST_BACKOFF: Millis = 10 * SECOND;
/// Attempts at one call before a reconcile goes on without it. A first import makes more.
pub const RECONCILE_ATTEMPTS: u32 = 6;

pub struct Shadow {
    pub(super) hub: Arc<Hub>,
    /// Only one thread refetches a subject at a time, so an older result cannot overwrite a newer one.
    pub(super) fetching: InProgress<Subject>,
    /// The ids of the reconcile's tasks that threads are working on.
    pub(super) listing: InProgress<i64>,
    pub(super) second_pulls: Mutex<SecondPulls<Subject>>,
    pub(super) health: Health,
}

impl Shadow {
    pub fn new(hub: Arc<Hub>) -> Arc<Self> {
        Arc::new(Self {
            hub,
            fetching: InProgress(Mutex::default()),
            listing: InProgress(Mutex::default()),
            second_pulls: Mutex::default(),
            health: Health::new(),
        })
    }

    /// Stores a relation together with its VIP level.
    pub(super) fn put_contact(&self, tx: &mut Tx, contact: &Contact) -> Result<Drift> {
        let level = vip::level_from_tags(
            &self.hub.config().ruleset.vip_levels,
            tx.index().library(),
            &contact.tags,
        );
        customers::put(tx, contact, level)
    }
}

/// The keys that some thread is working on.
pub struct InProgress<K>(Mutex<HashSet<K>>);

/// Frees its key when dropped.
pub struct InProgressGuard<'a, K: Eq + Hash> {
    keys: &'a Mutex<HashSet<K>>,
    key: K,
}

impl<K: Eq + Hash + Clone> InProgress<K> {
    /// `None` if another thread is working on the key.
    pub fn try_start(&self, key: &K) -> Option<InProgressGuard<'_, K>> {
        let is_free = self.0.lock().insert(key.clone());
        is_free.then(|| InProgressGuard { keys: &self.0, key: key.clone() })
    }
}

impl<K: Eq + Hash> Drop for InProgressGuard<'_, K> {
    fn drop(&mut self) {
        self.keys.lock().remove(&self.key);
    }
}
