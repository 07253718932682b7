//! The pool of read-only connections. Each holds a page cache and a copy of the schema, so few are kept.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use r2d2::{CustomizeConnection, Pool, PooledConnection};
use r2d2_sqlite::SqliteConnectionManager;
use rusqlite::Connection;
use scheduled_thread_pool::ScheduledThreadPool;

use crate::stage;
use crate::store::file;

const MAX_READERS: u32 = 16;
/// About as long as most reads, and far shorter than opening a connection.
const SHORT_WAIT: Duration = Duration::from_micros(100);
const SHORT_WAITS: u32 = 3;
const SHORT_WAITS_IN_BACKGROUND: u32 = 100;

pub struct Readers(Pool<SqliteConnectionManager>);

#[derive(Debug)]
struct Thrift;

impl CustomizeConnection<Connection, rusqlite::Error> for Thrift {
    fn on_release(&self, db: Connection) {
        drop(db);
        stage::release_memory();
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
            .connection_customizer(Box::new(Thrift))
            .build(manager)?;
        // Or every stage would find the pool empty at once, and each have one opened.
        drop(pool.get()?);
        Ok(Self(pool))
    }

    /// Waits a moment for a connection in use before it has another opened.
    pub fn get(&self) -> Result<PooledConnection<SqliteConnectionManager>> {
        for _ in 0..if stage::is_background() { SHORT_WAITS_IN_BACKGROUND } else { SHORT_WAITS } {
            match self.0.try_get() {
                Some(db) => return Ok(db),
                None => std::thread::sleep(SHORT_WAIT),
            }
        }
        Ok(self.0.get()?)
    }
}
