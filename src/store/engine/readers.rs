//! The pool of read-only connections. Each holds a page cache and a copy of the schema, so few are kept.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use r2d2::{CustomizeConnection, Pool, PooledConnection};
use r2d2_sqlite::SqliteConnectionManager;
use rusqlite::Connection;
use scheduled_thread_pool::ScheduledThreadPool;

use crate::store::file;
use crate::tuning;

const MAX_READERS: u32 = 16;

pub struct Readers(Pool<SqliteConnectionManager>);

#[derive(Debug)]
struct ReleaseMemoryOnClose;

impl CustomizeConnection<Connection, rusqlite::Error> for ReleaseMemoryOnClose {
    fn on_release(&self, db: Connection) {
        drop(db);
        tuning::release_memory();
    }
}

impl Readers {
    pub fn open(database: &Path) -> Result<Self> {
        let manager = SqliteConnectionManager::file(database)
            .with_flags(file::READ_ONLY)
            .with_init(file::tune_reader);
        let opener =
            ScheduledThreadPool::builder().num_threads(1).thread_name_pattern("readers").build();
        let pool = Pool::builder()
            .max_size(MAX_READERS)
            .min_idle(Some(0))
            .idle_timeout(Some(Duration::from_secs(5)))
            .test_on_check_out(false)
            .thread_pool(Arc::new(opener))
            .connection_customizer(Box::new(ReleaseMemoryOnClose))
            .build(manager)?;
        // Opens the first connection now. Otherwise every stage would find the pool empty at the
        // start, and each would cause one to be opened.
        drop(pool.get()?);
        Ok(Self(pool))
    }

    pub fn get(&self) -> Result<PooledConnection<SqliteConnectionManager>> {
        Ok(self.0.get()?)
    }
}
