//! The loops that run the stages, a thread for each.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::JoinHandle;
use std::time::Duration;

use crate::hub::Hub;
use crate::model::time::{Millis, SECOND};
use crate::problems::{Code, Problem};
use crate::stage::{Next, Stage, Wakeup};
use crate::store::file;
use crate::tuning;

/// A wake-up may be lost, so no stage sleeps for longer than this.
const LONGEST_SLEEP: Millis = SECOND;
/// A failing stage may still have steps that succeed because they have nothing to do. It counts
/// as recovered only after this long without an error.
const RECOVERY: Millis = 10 * SECOND;

pub struct Worker {
    pub name: &'static str,
    pub wakeup: Wakeup,
    is_background: bool,
    pub stage: Box<dyn Stage>,
}

impl Worker {
    pub fn new(name: &'static str, wakeup: Wakeup, stage: impl Stage + 'static) -> Self {
        Self { name, wakeup, is_background: false, stage: Box::new(stage) }
    }

    pub fn in_background(self) -> Self {
        Self { is_background: true, ..self }
    }

    fn run(mut self, hub: &Hub, stopping: &AtomicBool) {
        if self.is_background {
            tuning::lower_priority();
        }
        let wakeups = hub.store.wakeups();
        let mut failed_at: Option<Millis> = None;
        loop {
            let wakeups_seen = wakeups.count(self.wakeup);
            if stopping.load(SeqCst) {
                break;
            }
            // The jitter keeps idle stages from reading at the same moment, which would keep a
            // database connection open for each of them.
            let longest = LONGEST_SLEEP - fastrand::i64(0..LONGEST_SLEEP / 4);
            let stepped = self.stage.step();
            if stepped.is_ok() && failed_at.take_if(|at| hub.clock.now() - *at > RECOVERY).is_some()
            {
                hub.problems.clear(Code::StageFailing, self.name);
            }
            let sleep = match stepped {
                Ok(Next::Now) => continue,
                Ok(Next::At(at) | Next::Awaiting(at)) => {
                    at.saturating_sub(hub.clock.now()).clamp(1, longest)
                }
                Ok(Next::Idle) => longest,
                Err(error) if file::is_damage(&error) => {
                    return hub.fail(format!(
                        "{:#}",
                        file::explain_damage(error, &file::path(&hub.config().data_dir))
                    ));
                }
                // A full disk, most likely. Everything is still in the tables, so try again.
                Err(error) => {
                    tracing::error!(stage = self.name, "{error:#}");
                    failed_at = Some(hub.clock.now());
                    hub.problems.report(Problem::new(
                        Code::StageFailing,
                        self.name,
                        format!("this stage cannot work: {error}"),
                        "check that the disk of data_dir has room, and read the log",
                    ));
                    std::thread::sleep(Duration::from_millis(LONGEST_SLEEP as u64));
                    continue;
                }
            };
            let was_woken =
                wakeups.wait(self.wakeup, wakeups_seen, Duration::from_millis(sleep as u64));
            if !was_woken && sleep > LONGEST_SLEEP / 2 {
                tuning::release_memory();
            }
        }
        if let Err(error) = self.stage.finish() {
            tracing::error!(stage = self.name, "{error:#}");
        }
    }
}

/// The workers' threads. Dropping it stops them and waits for them.
pub struct WorkerThreads {
    hub: Arc<Hub>,
    stopping: Arc<AtomicBool>,
    threads: Vec<JoinHandle<()>>,
}

impl WorkerThreads {
    pub fn start(hub: &Arc<Hub>, workers: Vec<Worker>) -> std::io::Result<Self> {
        let mut started = Self { hub: hub.clone(), stopping: Arc::default(), threads: Vec::new() };
        for worker in workers {
            let hub = hub.clone();
            let stopping = started.stopping.clone();
            let thread = std::thread::Builder::new().name(worker.name.into());
            started.threads.push(thread.spawn(move || worker.run(&hub, &stopping))?);
        }
        Ok(started)
    }
}

impl Drop for WorkerThreads {
    fn drop(&mut self) {
        self.stopping.store(true, SeqCst);
        self.hub.store.wakeups().wake_all();
        for thread in self.threads.drain(..) {
            thread.join().ok();
        }
    }
}
