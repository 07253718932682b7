//! Group commit: whatever is waiting goes into one transaction and one fsync, and nobody hears
//! of success before it. A repeated message queues like any other, so it cannot be acknowledged
//! before its original is on disk.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, SyncSender, TrySendError, sync_channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use rusqlite::Connection;
use tokio::sync::oneshot;

use super::seen::Seen;
use super::sql::Sql;
use super::{Published, Tx, inbox, load};
use crate::model::time::Clock;
use crate::stage::Bell;

const QUEUE_LENGTH: usize = 8192;
/// A transaction takes no more work once it has been open this long.
const BATCH_TIME: Duration = Duration::from_millis(4);

#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    #[error("too many writes are waiting")]
    Busy,
    #[error("the database cannot be written")]
    Storage,
    #[error(transparent)]
    Work(anyhow::Error),
}

/// Tells the caller how it ended. Dropped uncalled, it tells of a failed commit.
type Report = Box<dyn FnOnce() + Send>;
type Job = Box<dyn FnOnce(&mut Tx) -> Report + Send>;
type Outcome<T> = oneshot::Receiver<Result<T>>;

pub struct Writer {
    jobs: Option<SyncSender<Job>>,
    thread: Option<JoinHandle<()>>,
}

fn job<T: Send + 'static>(
    atomic: bool,
    work: impl FnOnce(&mut Tx) -> Result<T> + Send + 'static,
) -> (Job, Outcome<T>) {
    let (reply, outcome) = oneshot::channel();
    let job = move |tx: &mut Tx| -> Report {
        let result = if atomic { tx.atomically(work) } else { work(tx) };
        if let (Err(error), true) = (&result, tx.is_autocommit()) {
            tracing::error!("cannot write to the database: {error:#}");
        }
        Box::new(move || drop(reply.send(result)))
    };
    (Box::new(job), outcome)
}

impl Writer {
    pub fn start(db: Connection, published: Arc<Published>, clock: Clock) -> Result<Self> {
        let mut seen = inbox::recent_keys(&db)?;
        let (jobs, queue) = sync_channel(QUEUE_LENGTH);
        let thread = std::thread::Builder::new().name("writer".into()).spawn(move || {
            while let Ok(first) = queue.recv() {
                commit_batch(&db, &published, &mut seen, &clock, first, &queue);
            }
        })?;
        Ok(Self { jobs: Some(jobs), thread: Some(thread) })
    }

    pub fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (job, outcome) = job(true, work);
        self.queue()?.send(job).map_err(|_| WriteError::Storage)?;
        outcome.blocking_recv().map_err(|_| WriteError::Storage)?
    }

    pub async fn offer<T: Send + 'static>(
        &self,
        atomic: bool,
        work: impl FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    ) -> Result<T, WriteError> {
        let (job, outcome) = job(atomic, work);
        self.queue()?.try_send(job).map_err(|error| match error {
            TrySendError::Full(_) => WriteError::Busy,
            TrySendError::Disconnected(_) => WriteError::Storage,
        })?;
        outcome.await.map_err(|_| WriteError::Storage)?.map_err(WriteError::Work)
    }

    fn queue(&self) -> Result<&SyncSender<Job>, WriteError> {
        self.jobs.as_ref().ok_or(WriteError::Storage)
    }

    pub fn is_alive(&self) -> bool {
        self.thread.as_ref().is_some_and(|thread| !thread.is_finished())
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.jobs = None;
        // A job may hold the last reference to the store, and a thread cannot join itself.
        let thread = self.thread.take().filter(|t| t.thread().id() != std::thread::current().id());
        thread.map(JoinHandle::join);
    }
}

fn commit_batch(
    db: &Connection,
    published: &Published,
    seen: &mut Seen,
    clock: &Clock,
    first: Job,
    queue: &Receiver<Job>,
) {
    let mut tx = Tx {
        db,
        published,
        seen,
        appended: Vec::new(),
        decided: 0,
        touched: Default::default(),
        bells: Vec::new(),
        empty_wal: false,
        now: clock.now(),
        wall: clock.wall(),
    };
    let mut reports = Vec::new();
    let run = || -> Result<()> {
        let opened = Instant::now();
        db.run("BEGIN IMMEDIATE", [])?;
        for job in std::iter::once(first).chain(queue.try_iter()) {
            reports.push(job(&mut tx));
            if db.is_autocommit() {
                bail!("the transaction was rolled back");
            }
            if opened.elapsed() > BATCH_TIME {
                break;
            }
        }
        commit(&mut tx)
    };
    if let Err(error) = { run }() {
        tracing::error!("nothing in this commit was stored or acknowledged: {error:#}");
        // It fails only when SQLite has rolled back already.
        db.run("ROLLBACK", []).ok();
        return tx.forget_appended(0);
    }
    if tx.empty_wal
        && !db.one::<bool>("PRAGMA wal_checkpoint(TRUNCATE)", []).is_ok_and(|busy| !busy)
    {
        tracing::warn!(
            "a reader holds the WAL, so erased data stays in it until it is written over"
        );
    }
    published.undecided.fetch_add(tx.appended.len() as i64 - tx.decided, Relaxed);
    published.inbox_head.fetch_add(tx.appended.len() as i64, Relaxed);
    reports.into_iter().for_each(|report| report());
    tx.bells.iter().for_each(|&bell| published.bells.ring(bell));
}

/// The one place where the index changes.
fn commit(tx: &mut Tx) -> Result<()> {
    if tx.touched.is_empty() {
        return tx.run("COMMIT", []).map(drop);
    }
    let touched = std::mem::take(&mut tx.touched);
    let changes =
        touched.into_iter().map(|key| load::change(tx, key)).collect::<Result<Vec<_>>>()?;
    // Held across the commit, so that whoever sees the new rows sees the new index too.
    let mut index = tx.published.index.write();
    tx.run("COMMIT", [])?;
    changes.into_iter().flatten().for_each(|change| index.apply(change));
    tx.published.index_changes.fetch_add(1, Relaxed);
    tx.ring(Bell::Bot);
    Ok(())
}
