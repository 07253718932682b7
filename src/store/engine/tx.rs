//! The open write transaction. It also collects the changes in memory that follow its commit.

use std::ops::Deref;

use anyhow::Result;
use parking_lot::RwLockReadGuard;
use rusqlite::{CachedStatement, Connection};

use crate::index::Index;
use crate::model::ids::{ChatId, CustomerId, StaffId};
use crate::model::records::Subject;
use crate::model::time::Millis;
use crate::stage::Wakeup;
use crate::store::engine::published::Published;
use crate::store::recent_ids::RecentIds;
use crate::store::sql::Sql;

/// A key of the index whose rows may have changed.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(in crate::store) enum Touched {
    Customer(CustomerId),
    Group(ChatId),
    Staff(StaffId),
    Library,
    Switches,
    Refetched(Subject),
    Erased([u8; 32]),
}

impl From<&Subject> for Touched {
    fn from(subject: &Subject) -> Self {
        match subject {
            Subject::Customer(id) => Self::Customer(id.clone()),
            Subject::Group(chat) => Self::Group(chat.clone()),
            Subject::TagLibrary => Self::Library,
        }
    }
}

pub struct Tx<'a> {
    pub(in crate::store) db: &'a Connection,
    pub(in crate::store) published: &'a Published,
    pub(in crate::store) seen: &'a mut RecentIds,
    /// The statement that stores a message. Looking it up in the cache each time would add a fifth
    /// to its cost.
    pub(in crate::store) append: Option<CachedStatement<'a>>,
    /// Keys of the messages appended so far.
    pub(in crate::store) appended: Vec<u64>,
    /// By how much the count of undecided messages has fallen.
    pub(in crate::store) decided: i64,
    /// The ids of sends that were queued again. It may include some whose change was rolled back.
    pub(in crate::store) requeued: Vec<i64>,
    pub(in crate::store) touched: foldhash::HashSet<Touched>,
    pub(in crate::store) wakeups: Vec<Wakeup>,
    /// Truncate the WAL after the commit.
    pub(in crate::store) empty_wal: bool,
    pub now: Millis,
    pub wall: Millis,
}

impl Deref for Tx<'_> {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        self.db
    }
}

impl<'a> Tx<'a> {
    /// The index as of the last commit: it has everything that was acknowledged.
    pub fn index(&self) -> RwLockReadGuard<'a, Index> {
        self.published.index.read()
    }

    /// Wakes a stage after the commit.
    pub fn wake(&mut self, wakeup: Wakeup) {
        if !self.wakeups.contains(&wakeup) {
            self.wakeups.push(wakeup);
        }
    }

    /// Whether this transaction has changed the customer, so that the index is behind.
    pub fn has_changed(&self, customer: &CustomerId) -> bool {
        self.touched.contains(&Touched::Customer(customer.clone()))
    }

    pub(in crate::store) fn touch(&mut self, key: impl Into<Touched>) {
        self.touched.insert(key.into());
    }

    /// Runs `work` and keeps nothing of it if it fails.
    pub fn atomically<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.within_savepoint(work, Result::is_ok)
    }

    /// Runs `work` and keeps nothing of it: a dry run through the real code.
    pub fn rehearse<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.within_savepoint(work, |_| false)
    }

    fn within_savepoint<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<T>,
        keep: fn(&Result<T>) -> bool,
    ) -> Result<T> {
        let (appended, decided) = (self.appended.len(), self.decided);
        self.run("SAVEPOINT work", [])?;
        let result = work(self);
        // A full disk rolls the whole transaction back by itself, savepoints and all.
        if self.is_autocommit() {
            return result;
        }
        if !keep(&result) {
            self.run("ROLLBACK TO work", [])?;
            self.forget_appended(appended);
            self.decided = decided;
        }
        self.run("RELEASE work", [])?;
        result
    }

    /// Forgets the ids of messages that were rolled back, so that their redelivery is stored.
    pub(in crate::store) fn forget_appended(&mut self, from: usize) {
        for key in self.appended.drain(from..) {
            self.seen.remove(key);
        }
    }
}
