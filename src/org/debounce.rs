//! The one stage that reads the directory from WeCom. It decides which kind of pull runs next.

use std::sync::Arc;

use anyhow::Result;

use super::health::Health;
use super::pull::Progress;
use super::reconcile::DirectoryReconciler;
use super::refetch::Refetcher;
use super::second_pull::SecondPuller;
use super::unknown_names::NameChecker;
use crate::hub::Hub;
use crate::stage::{Next, Stage};

pub struct Debouncer {
    hub: Arc<Hub>,
    health: Health,
    names: NameChecker,
    refetcher: Refetcher,
    second_puller: SecondPuller,
    reconciler: DirectoryReconciler,
}

impl Stage for Debouncer {
    fn step(&mut self) -> Result<Next> {
        self.names.check_if_due(&self.hub)?;
        self.health.probe_if_due(&self.hub)?;
        Ok(match self.step_pulls()? {
            Next::At(at) => Next::At(at.min(self.health.next_probe())),
            next => next,
        })
    }
}

impl Debouncer {
    pub fn new(hub: Arc<Hub>) -> Self {
        Self {
            hub,
            health: Health::new(),
            names: NameChecker::default(),
            refetcher: Refetcher::default(),
            second_puller: SecondPuller::default(),
            reconciler: DirectoryReconciler::default(),
        }
    }

    /// A refetch and a second pull never overlap, because the one that began first could end last
    /// and overwrite newer data. A reconcile takes long, so it pauses for them and is told what they
    /// saved.
    fn step_pulls(&mut self) -> Result<Next> {
        if self.second_puller.is_running() {
            let progress = self.second_puller.step(&self.hub, &self.health)?;
            return Ok(self.note_progress(progress));
        }

        let progress = self.refetcher.step(&self.hub, &self.health, &mut self.second_puller)?;
        let next_refetch = self.note_progress(progress);
        if next_refetch == Next::Now || self.refetcher.is_running() {
            return Ok(next_refetch);
        }

        let next_second_pull = self.second_puller.next_due();
        if next_second_pull <= self.hub.clock.now() {
            self.second_puller.begin(&self.hub)?;
            return Ok(Next::Now);
        }

        let progress = self.reconciler.step(&self.hub, &self.health)?;
        let next_reconcile = self.note_progress(progress);
        Ok(sooner(sooner(next_refetch, Next::At(next_second_pull)), next_reconcile))
    }

    fn note_progress(&mut self, progress: Progress) -> Next {
        match progress {
            Progress::Pending(next) => next,
            Progress::Saved(pull) => {
                self.names.note_directory_changed();
                self.reconciler.note_newer_pull(*pull);
                Next::Now
            }
        }
    }
}

fn sooner(first: Next, second: Next) -> Next {
    match (first, second) {
        (Next::At(first), Next::At(second)) => Next::At(first.min(second)),
        (first, Next::Idle) => first,
        (_, second) => second,
    }
}
