//! All SQL. One thread writes, with group commit; a pool of read-only connections reads.
//!
//! Functions that write take a [`Tx`], and tell it which keys of the in-memory index they changed.
//! The writer reloads exactly those keys as it commits.

mod engine;
mod recovery;
mod tables;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

pub use engine::file;
use engine::{
    index_loader, migrate, migrations, readers, recent_ids, sql, tx, write_queue, writer,
};
use parking_lot::{Mutex, RwLock, RwLockReadGuard};
pub use recovery::{after_restore, backup, carry_over, restore};
use recovery::{copy, replace_files};
pub use rusqlite::Connection;
pub use tables::{
    ages, archive, assumptions, attributes, audit, conversations, customers, decisions, erase,
    groups, history, import_matching, inbox, kf, listing, marks, member_chain, names, offers, org,
    outbox, outbox_admin, pauses, reconciles, repeated_texts, retention, search, settings,
    spent_tags, status, tags,
};
pub use tx::Tx;
pub use writer::{Piece, WriteError};

use crate::index::Index;
use crate::model::message::Message;
use crate::model::time::Clock;
use crate::stage::Wakeups;
use crate::tuning;
use engine::published::Published;
use readers::Readers;
use tables::{erased_ids, personal_data};
use writer::{Undo, Writer};

pub struct Store {
    // Dropped in this order, so that the writer closes last and folds the WAL into the file.
    readers: Readers,
    writer: Writer,
    published: Arc<Published>,
    unsent: Mutex<BTreeMap<String, i64>>,
    lock: file::Lock,
}

impl Store {
    pub fn open(data_dir: &Path, corp_id: &str, clock: Clock) -> anyhow::Result<Self> {
        let lock = file::Lock::take(data_dir)?;
        let db = file::open_for_writing(data_dir, corp_id)?;
        let published = Arc::new(Published {
            index: RwLock::new(index_loader::index(&db)?),
            index_changes: AtomicU64::new(0),
            undecided: AtomicI64::new(inbox::undecided(&db)?),
            inbox_head: AtomicI64::new(inbox::head(&db)?),
            requeued: Mutex::default(),
            wakeups: Wakeups::default(),
            damage: OnceLock::new(),
        });
        Ok(Self {
            readers: Readers::open(&file::path(data_dir))?,
            writer: Writer::start(db, published.clone(), clock)?,
            published,
            unsent: Mutex::default(),
            lock,
        })
    }

    /// Runs `query` on one consistent snapshot. Keep it short, because the WAL cannot be
    /// checkpointed past an open read.
    pub fn read<T>(
        &self,
        query: impl FnOnce(&Connection) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let db = self.readers.get()?;
        let snapshot = db.unchecked_transaction()?;
        query(&snapshot)
    }

    /// Runs `work` atomically and returns once it is on disk and in the index. It shares its
    /// commit with acknowledgements, so it should take no more than a millisecond or two.
    pub fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Tx) -> anyhow::Result<T> + Send + 'static,
    ) -> anyhow::Result<T> {
        self.writer.write(tuning::is_background(), work).map_err(|error| {
            match self.published.damage.get() {
                Some(damage) => error.context(damage.clone()),
                None => error,
            }
        })
    }

    /// Splits long work on `items` over many short writes, so that acknowledgements stay prompt.
    /// `work` runs once in each write, and must handle every item that its piece yields.
    pub fn write_each<T: Send + 'static>(
        &self,
        items: Vec<T>,
        work: impl Fn(&mut Tx, &mut Piece<T>) -> anyhow::Result<()> + Send + Sync + 'static,
    ) -> anyhow::Result<()> {
        self.writer.write_each(items, work)
    }

    /// As [`Store::write`], for requests from outside. It refuses the work if too many writes are
    /// waiting.
    pub async fn accept<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Tx) -> anyhow::Result<T> + Send + 'static,
    ) -> Result<T, WriteError> {
        self.writer.offer(Undo::Savepoint, work).await
    }

    /// Stores a message. Returns false for a repeat or an erased customer's message.
    pub async fn accept_message(&self, message: Message) -> Result<bool, WriteError> {
        self.writer.offer(Undo::NotNeeded, move |tx| inbox::append(tx, &message)).await
    }

    /// Blocks during a commit that changes the index, so async code must not call it.
    pub fn index(&self) -> RwLockReadGuard<'_, Index> {
        self.published.index.read()
    }

    /// Grows whenever the index changes.
    pub fn index_changes(&self) -> u64 {
        self.published.index_changes.load(Relaxed)
    }

    /// The index as a restart would load it from the file.
    pub fn fresh_index(&self) -> anyhow::Result<Index> {
        self.read(index_loader::index)
    }

    /// The newest message's number, which saves the bot a query when there is nothing to read.
    pub fn inbox_head(&self) -> i64 {
        self.published.inbox_head.load(Relaxed)
    }

    pub fn undecided(&self) -> i64 {
        self.published.undecided.load(Relaxed)
    }

    /// The channel's sends that wait or are held, as of the last count.
    pub fn unsent(&self, channel: &str) -> i64 {
        self.unsent.lock().get(channel).copied().unwrap_or(0)
    }

    pub fn count_unsent(&self) -> anyhow::Result<()> {
        let counts = self.read(outbox::unsent_by_channel)?;
        *self.unsent.lock() = counts;
        Ok(())
    }

    /// The ids of the sends that have gone back into their lanes since it was last called.
    pub fn take_requeued(&self) -> Vec<i64> {
        std::mem::take(&mut self.published.requeued.lock())
    }

    pub fn wakeups(&self) -> &Wakeups {
        &self.published.wakeups
    }

    /// Why nothing can be stored any more. `None` while all is well.
    pub fn failure(&self) -> Option<String> {
        self.published.damage.get().map(ToString::to_string)
    }

    pub fn lock(&self) -> &file::Lock {
        &self.lock
    }
}
