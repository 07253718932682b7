//! The one thread that writes. All waiting jobs share one transaction and one fsync (group commit),
//! and no caller is told of success before that. A repeated message queues like any other, so it
//! cannot be acknowledged before its original is on disk.

use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use rusqlite::Connection;
use tokio::sync::oneshot;

use crate::model::time::Clock;
use crate::stage::Wakeup;
use crate::store::engine::published::Published;
use crate::store::file::{self, Damaged};
use crate::store::recent_ids::RecentIds;
use crate::store::sql::Sql;
use crate::store::write_queue::{Queue, Refused};
use crate::store::{Tx, inbox, index_loader};
use crate::tuning;

/// A transaction takes no more work once it has been open this long.
const BATCH_TIME: Duration = Duration::from_millis(4);
/// How often a long write checks whether live work is waiting.
const LIVE_WORK_CHECK: Duration = Duration::from_micros(200);
/// A checkpoint holds up the acknowledgements that arrive during it, so it is kept small.
const CHECKPOINT_PAGES: i32 = 1000;
/// Background work is checkpointed sooner. Its writes go to different pages, each of which must be
/// copied, whereas new messages keep rewriting the same few.
const BACKGROUND_CHECKPOINT_PAGES: i32 = 80;
/// The wait between tries at emptying the WAL doubles from the first of these to the second.
const FIRST_WAL_RETRY: Duration = Duration::from_millis(100);
const LONGEST_WAL_RETRY: Duration = Duration::from_secs(60);
/// After this long without work, the page cache is given back.
const QUIET: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    #[error("too many writes are waiting")]
    Busy,
    #[error("the database cannot be written")]
    Storage,
    #[error(transparent)]
    Work(anyhow::Error),
}

impl From<Refused> for WriteError {
    fn from(refused: Refused) -> Self {
        match refused {
            Refused::Full => Self::Busy,
            Refused::Closed => Self::Storage,
        }
    }
}

/// Gives the caller its result after the commit. If it is dropped instead, the caller sees a
/// storage error.
type Report = Box<dyn FnOnce() + Send>;
/// A job returns an error only if the whole transaction is lost. Its own error goes into the
/// report.
type Job = Box<dyn FnOnce(&mut Tx) -> Result<Report> + Send>;
type Outcome<T> = oneshot::Receiver<Result<T>>;

pub struct Writer {
    queue: Arc<Queue<Job>>,
    thread: Option<JoinHandle<()>>,
}

/// What happens to a job's writes if it fails.
#[derive(Clone, Copy, PartialEq)]
pub enum Undo {
    /// They are rolled back to a savepoint.
    Savepoint,
    /// The job runs one statement, which SQLite undoes by itself.
    NotNeeded,
}

fn job<T: Send + 'static>(
    undo: Undo,
    work: impl FnOnce(&mut Tx) -> Result<T> + Send + 'static,
) -> (Job, Outcome<T>) {
    let (reply, outcome) = oneshot::channel();
    let job = move |tx: &mut Tx| -> Result<Report> {
        let result = if undo == Undo::Savepoint { tx.atomically(work) } else { work(tx) };
        if tx.is_autocommit() {
            return Err(result.err().unwrap_or_else(|| anyhow!("the transaction was rolled back")));
        }
        Ok(Box::new(move || drop(reply.send(result))))
    };
    (Box::new(job), outcome)
}

impl Writer {
    pub fn start(mut db: Connection, published: Arc<Published>, clock: Clock) -> Result<Self> {
        // A crash may have come between an erasure and the emptying of the WAL.
        file::empty_wal(&db).ok();
        let wal_pages = Arc::new(AtomicI32::new(0));
        let noted = wal_pages.clone();
        // This replaces the automatic checkpoint, which runs before the commit can be reported.
        db.wal_hook(Some(move |_: &mut rusqlite::hooks::Wal, pages| {
            noted.store(pages, Relaxed);
            Ok(())
        }))?;
        let (seen, queue) = (inbox::recent_keys(&db)?, Arc::new(Queue::new()));
        let state = WriterState {
            db,
            published,
            seen,
            clock,
            queue: queue.clone(),
            wal_pages,
            wal_retry: None,
        };
        let thread = std::thread::Builder::new().name("writer".into()).spawn(|| state.run())?;
        Ok(Self { queue, thread: Some(thread) })
    }

    pub fn write<T: Send + 'static>(
        &self,
        is_background: bool,
        work: impl FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (job, outcome) = job(Undo::Savepoint, work);
        self.queue.push(job, is_background).map_err(WriteError::from)?;
        outcome.blocking_recv().map_err(|_| WriteError::Storage)?
    }

    pub fn write_each<T: Send + 'static>(
        &self,
        items: Vec<T>,
        work: impl Fn(&mut Tx, &mut Piece<T>) -> Result<()> + Send + Sync + 'static,
    ) -> Result<()> {
        let (work, mut rest) = (Arc::new(work), items.into_iter());
        while rest.len() > 0 {
            let (work, queue) = (work.clone(), self.queue.clone());
            rest = self.write(true, move |tx| {
                let mut piece = Piece { rest, queue, began: None, turns: 1 };
                work(tx, &mut piece).map(|()| piece.rest)
            })?;
        }
        Ok(())
    }

    pub async fn offer<T: Send + 'static>(
        &self,
        undo: Undo,
        work: impl FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    ) -> Result<T, WriteError> {
        let (job, outcome) = job(undo, work);
        if let Some(_wake_writer) = self.queue.offer(job)? {
            // Before the writer wakes, lets other requests that have arrived queue their jobs, so
            // that they share this commit.
            tokio::task::yield_now().await;
        }
        outcome.await.map_err(|_| WriteError::Storage)?.map_err(WriteError::Work)
    }
}

/// Yields the items for one transaction: at least one, and then more until live work is waiting or
/// the time is up.
pub struct Piece<T> {
    rest: std::vec::IntoIter<T>,
    queue: Arc<Queue<Job>>,
    began: Option<Instant>,
    turns: u32,
}

impl<T> Iterator for Piece<T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        let spent = self.began.get_or_insert_with(Instant::now).elapsed();
        if spent > LIVE_WORK_CHECK * self.turns {
            // On a shared core, a request that has arrived cannot even be queued until we yield.
            if self.queue.expects_requests() {
                std::thread::yield_now();
            }
            if spent > BATCH_TIME || self.queue.has_live_work() {
                return None;
            }
            self.turns += 1;
        }
        self.rest.next()
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.queue.close();
        // A job may hold the last reference to the store, and a thread cannot join itself.
        if let Some(thread) = self.thread.take()
            && thread.thread().id() != std::thread::current().id()
        {
            thread.join().ok();
        }
    }
}

/// What the writer's thread owns.
struct WriterState {
    db: Connection,
    published: Arc<Published>,
    seen: RecentIds,
    clock: Clock,
    queue: Arc<Queue<Job>>,
    wal_pages: Arc<AtomicI32>,
    /// Set while the WAL should be emptied after an erasure, but a reader prevents it.
    wal_retry: Option<WalRetry>,
}

/// When to try again to empty the WAL. Litestream holds its read lock for ever, so the tries grow
/// further apart, and are made only while no write is waiting.
#[derive(Clone, Copy)]
struct WalRetry {
    due: Instant,
    wait: Duration,
}

impl WalRetry {
    /// Tries to empty the WAL. If that fails, the next try is due after `wait`.
    fn attempt(db: &Connection, wait: Duration) -> Option<Self> {
        if file::empty_wal(db).unwrap_or(false) {
            return None;
        }
        tracing::debug!(
            "a reader holds the WAL, which may have erased data; trying again in {wait:?}"
        );
        Some(Self { due: Instant::now() + wait, wait })
    }

    fn again(self, db: &Connection) -> Option<Self> {
        Self::attempt(db, (2 * self.wait).min(LONGEST_WAL_RETRY))
    }

    fn time_left(self) -> Duration {
        self.due.saturating_duration_since(Instant::now())
    }
}

impl WriterState {
    fn run(mut self) {
        while let Some((first, is_background)) = self.queue.wait_for_first() {
            if let Err(error) = self.commit_batch(first) {
                tracing::error!("nothing in this commit was stored or acknowledged: {error:#}");
            }
            let most = if is_background { BACKGROUND_CHECKPOINT_PAGES } else { CHECKPOINT_PAGES };
            if self.wal_pages.swap(0, Relaxed) >= most {
                // On a full disk the pages stay in the WAL, and the next commit tries again.
                self.db.one::<bool>("PRAGMA wal_checkpoint(PASSIVE)", []).ok();
            }
            if let Some(retry) = self.wal_retry
                && retry.time_left().is_zero()
                && !self.queue.has_live_work()
            {
                self.wal_retry = retry.again(&self.db);
            }
            if !self.queue.fills_within(QUIET) {
                self.db.release_memory().ok();
                tuning::release_memory();
            }
            while let Some(retry) = self.wal_retry
                && !self.queue.fills_within(retry.time_left())
            {
                self.wal_retry = retry.again(&self.db);
            }
        }
    }

    fn commit_batch(&mut self, first: Job) -> Result<()> {
        let Self { db, published, seen, clock, queue, wal_retry, .. } = self;
        let mut tx = Tx {
            db,
            published,
            seen,
            append: None,
            appended: Vec::new(),
            decided: 0,
            requeued: Vec::new(),
            touched: Default::default(),
            wakeups: Vec::new(),
            empty_wal: false,
            now: clock.now(),
            wall: clock.wall(),
        };
        let mut reports = Vec::new();
        let run = || -> Result<()> {
            let opened = Instant::now();
            db.run("BEGIN IMMEDIATE", [])?;
            reports.push(first(&mut tx)?);
            while opened.elapsed() < BATCH_TIME
                && let Some(job) = queue.next_live_job()
            {
                reports.push(job(&mut tx)?);
            }
            commit(&mut tx)
        };
        if let Err(error) = { run }() {
            // It fails only when SQLite has rolled back already.
            db.run("ROLLBACK", []).ok();
            tx.forget_appended(0);
            // SQLite refuses to commit once any statement has found the file damaged.
            if file::is_damage(&error) {
                published.damage.get_or_init(|| Damaged(db.path().unwrap_or_default().into()));
            }
            return Err(error);
        }
        if tx.empty_wal {
            *wal_retry = WalRetry::attempt(db, FIRST_WAL_RETRY);
        }
        published.undecided.fetch_add(tx.appended.len() as i64 - tx.decided, Relaxed);
        published.inbox_head.fetch_add(tx.appended.len() as i64, Relaxed);
        published.requeued.lock().append(&mut tx.requeued);
        for report in reports {
            report();
        }
        for &wakeup in &tx.wakeups {
            published.wakeups.wake(wakeup);
        }
        Ok(())
    }
}

/// Commits, and updates the index to match. Nothing else changes the index during normal work.
fn commit(tx: &mut Tx) -> Result<()> {
    if tx.touched.is_empty() {
        return tx.run("COMMIT", []).map(drop);
    }
    let touched = std::mem::take(&mut tx.touched);
    let changes =
        touched.into_iter().map(|key| index_loader::change(tx, key)).collect::<Result<Vec<_>>>()?;
    // Held across the commit, so that whoever sees the new rows sees the new index too.
    let mut index = tx.published.index.write();
    tx.run("COMMIT", [])?;
    for change in changes.into_iter().flatten() {
        index.apply(change);
    }
    tx.published.index_changes.fetch_add(1, Relaxed);
    tx.wake(Wakeup::Bot);
    Ok(())
}
