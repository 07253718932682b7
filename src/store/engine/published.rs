//! What the writer updates at each commit, so that other threads can read it without a query.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicI64, AtomicU64};

use parking_lot::{Mutex, RwLock};

use crate::index::Index;
use crate::stage::Wakeups;
use crate::store::file::Damaged;

pub struct Published {
    pub index: RwLock<Index>,
    pub index_changes: AtomicU64,
    /// How many messages the bot has yet to decide.
    pub undecided: AtomicI64,
    /// The number of the newest message.
    pub inbox_head: AtomicI64,
    /// The ids of sends that were queued again, until the dispatcher takes them.
    pub requeued: Mutex<Vec<i64>>,
    pub wakeups: Wakeups,
    /// Set once a write has found the file damaged.
    pub damage: OnceLock<Damaged>,
}
