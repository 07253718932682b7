//! Runs the stages as the appliance's threads would, by their wakeups and timers, but one step at a
//! time and in a seeded order.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use tokio::runtime::Runtime;
use wecom_edge::channel::Channels;
use wecom_edge::model::time::{Millis, SECOND};
use wecom_edge::outbox::Dispatcher;
use wecom_edge::stage::Next;

use crate::site::Site;

#[derive(Clone, Default)]
struct Sleep {
    wakeups_seen: u64,
    until: Millis,
}

pub struct Runner {
    rng: Rng,
    sleeps: Vec<Sleep>,
    /// One thread makes the outbox's calls, so that they meet the faults in a fixed order.
    caller: Runtime,
    /// How long an idle stage sleeps if nothing wakes it.
    pub longest_sleep: Millis,
}

impl Runner {
    pub fn new(rng: Rng) -> Self {
        let caller = tokio::runtime::Builder::new_current_thread()
            .max_blocking_threads(1)
            .thread_keep_alive(Duration::MAX)
            .build();
        Self { rng, sleeps: Vec::new(), caller: caller.unwrap(), longest_sleep: SECOND }
    }

    pub fn start(&mut self, site: &mut Site) {
        // Each thread that works out a backoff draws its jitter from a generator of its own.
        let seed = self.rng.u64(..);
        fastrand::seed(seed);
        site.start();
        let hub = site.app().hub.clone();
        let reseed = move || fastrand::seed(seed);
        hub.store.write(move |_| anyhow::Ok(()).inspect(|()| reseed())).unwrap();
        self.on_caller(reseed);

        // No two steps run at once here, so one worker of each stage is enough.
        let mut names = BTreeSet::new();
        site.workers().retain(|worker| names.insert(worker.name));
        let channels = Arc::new(Channels::new(&hub).unwrap());
        let outbox = site.workers().iter_mut().find(|worker| worker.name == "outbox").unwrap();
        outbox.stage = Box::new(Dispatcher::new(hub, channels, self.caller.handle().clone()));
        self.sleeps = vec![Sleep::default(); names.len()];
    }

    fn on_caller(&self, work: impl FnOnce() + Send + 'static) {
        self.caller.block_on(self.caller.spawn_blocking(work)).unwrap();
    }

    /// Makes up to `most` steps, with no time passing.
    pub fn work(&mut self, site: &mut Site, most: usize) {
        flush_wakeups(site);
        (0..most).take_while(|_| self.step(site)).for_each(drop);
    }

    /// Steps one of the stages that are awake, if any is.
    fn step(&mut self, site: &mut Site) -> bool {
        let (workers, appliance) = site.running.as_mut().unwrap();
        let (wakeups, now) = (appliance.hub.store.wakeups(), site.clock.now());
        let is_awake = |&at: &usize| {
            self.sleeps[at].until <= now
                || self.sleeps[at].wakeups_seen != wakeups.count(workers[at].wakeup)
        };
        let awake = Vec::from_iter((0..workers.len()).filter(is_awake));
        let Some(at) = self.rng.choice(awake) else { return false };
        let wakeups_seen = wakeups.count(workers[at].wakeup);
        let until = match workers[at].stage.step().unwrap() {
            Next::Now => now,
            Next::At(due) | Next::Awaiting(due) => due.clamp(now + 1, now + self.longest_sleep),
            Next::Idle => now + self.longest_sleep,
        };
        if until == now {
            if workers[at].name == "outbox" {
                self.on_caller(|| ());
            }
            flush_wakeups(site);
        }
        self.sleeps[at] = Sleep { wakeups_seen, until };
        true
    }

    pub fn pass(&mut self, site: &mut Site, length: Millis) {
        let end = site.clock.now() + length;
        flush_wakeups(site);
        for _ in 0..1_000_000 {
            if self.step(site) {
                continue;
            }
            let now = site.clock.now();
            if now >= end {
                return;
            }
            let next = self.sleeps.iter().map(|nap| nap.until).fold(end, Millis::min);
            site.clock.advance(next - now);
        }
        panic!("a stage never comes to rest");
    }
}

/// The writer wakes the stages after it has reported a commit. One more commit waits for that.
fn flush_wakeups(site: &Site) {
    site.app().hub.store.write(|_| Ok(())).unwrap();
}
