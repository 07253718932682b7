//! Delivers outbox rows: in order within a lane, many lanes at once, each channel at its own pace.
//!
//! Memory holds only which lanes have work and when they may go. Rows stay in SQLite, and one
//! transaction both stores the results that have come back and claims the next rows.

mod claim;
mod compose;
mod entitlement;
mod schedule;
mod settle;
mod text;

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};

use anyhow::Result;
use foldhash::HashSet;

use crate::channel::{Channels, Delivery, SendOutcome};
use crate::hub::Hub;
use crate::model::ids::SendId;
use crate::model::time::{Millis, SECOND};
use crate::stage::{Next, Stage, Wakeup};
use crate::store::outbox::{self, Lane};
use crate::store::pauses;
use claim::{Claim, Claimer};
use schedule::Schedule;
use settle::Settler;

/// Rows ended by one sweep, so that a mass expiry does not hold up acknowledgements.
const SWEEP_ROWS: usize = 200;

#[derive(Clone)]
struct Finished {
    lane: Lane,
    id: SendId,
    outcome: SendOutcome,
}

pub struct Dispatcher {
    hub: Arc<Hub>,
    channels: Arc<Channels>,
    /// Its blocking pool makes the calls: threads come as they are needed and go when idle.
    runtime: tokio::runtime::Handle,
    schedule: Schedule,
    in_flight: HashSet<SendId>,
    results: (Sender<Finished>, Receiver<Finished>),
    /// Results not yet on disk.
    unsettled: Vec<Finished>,
    last_seen: SendId,
    /// False at the start and after an error: every queued row is then read.
    knows_the_queue: bool,
    next_sweep: Millis,
}

impl Dispatcher {
    pub fn new(hub: Arc<Hub>, channels: Arc<Channels>, runtime: tokio::runtime::Handle) -> Self {
        Self {
            schedule: Schedule::new(channels.clone()),
            hub,
            channels,
            runtime,
            in_flight: HashSet::default(),
            results: channel(),
            unsettled: Vec::new(),
            last_seen: SendId(0),
            knows_the_queue: false,
            next_sweep: 0,
        }
    }

    /// Ends what has expired, and takes up rows left in `sending` by a crash or a failed commit.
    fn sweep(&mut self, now: Millis) -> Result<()> {
        let (overdue, mut stuck) =
            self.hub.store.read(|db| Ok((outbox::overdue(db, now, 1)?, outbox::sending(db)?)))?;
        stuck.retain(|send| !self.in_flight.contains(&send.id));
        let mut expired = 0;
        self.knows_the_queue &= stuck.is_empty();
        if !overdue.is_empty() || !stuck.is_empty() {
            let (hub, channels) = (self.hub.clone(), self.channels.clone());
            expired = self.hub.store.write(move |tx| {
                let settler = Settler { hub: &hub, channels: &channels };
                for cut_off in stuck {
                    // A late report may have ended it since it was read.
                    let send = outbox::get(tx, cut_off.id)?;
                    if let Some(send) = send.filter(|send| send.state == cut_off.state) {
                        settler.settle_cut_off(tx, send)?;
                    }
                }
                let overdue = outbox::overdue(tx, tx.now, SWEEP_ROWS)?;
                for send in &overdue {
                    settler.run_out_of_time(tx, send)?;
                }
                Ok(overdue.len())
            })?;
        }
        if expired == SWEEP_ROWS {
            return Ok(());
        }
        self.schedule.forget_idle_lanes(now);
        self.hub.store.count_unsent()?;
        self.next_sweep = now + SECOND;
        Ok(())
    }

    /// Tells the schedule which lanes have gained rows.
    fn note_arrivals(&mut self) -> Result<()> {
        let requeued = self.hub.store.take_requeued();
        let only_these = self.knows_the_queue.then_some(&*requeued);
        // If this read fails, the requeued lanes are lost, so the next one must read every row.
        self.knows_the_queue = false;
        let arrivals =
            self.hub.store.read(|db| outbox::arrivals(db, self.last_seen, only_these))?;
        self.last_seen = arrivals.last;
        self.knows_the_queue = true;
        for (lane, has_deadline) in arrivals.lanes {
            self.schedule.activate(lane, has_deadline);
        }
        Ok(())
    }

    fn collect(&mut self, finished: Finished) {
        self.schedule.note_call_ended(&finished.lane, &finished.outcome);
        self.unsettled.push(finished);
    }

    /// Stores the results, then claims a row in each of `lanes`.
    fn commit(&mut self, lanes: Vec<Lane>) -> Result<Vec<Claim>> {
        let (hub, channels, results) =
            (self.hub.clone(), self.channels.clone(), self.unsettled.clone());
        let mut rounds: Vec<_> =
            lanes.into_iter().map(|lane| (self.schedule.take_round(&lane), lane)).collect();
        let (claims, rounds) = self.hub.store.write(move |tx| {
            let settler = Settler { hub: &hub, channels: &channels };
            for Finished { id, outcome, .. } in results {
                settler.settle(tx, id, outcome)?;
            }
            let mut claimer = Claimer::new(&hub, &channels);
            let mut claims = Vec::new();
            for (round, lane) in &mut rounds {
                claims.push(claimer.next(tx, lane, round)?);
            }
            Ok((claims, rounds))
        })?;
        for (round, lane) in rounds {
            self.schedule.keep_round(&lane, round);
        }
        for finished in self.unsettled.drain(..) {
            self.in_flight.remove(&finished.id);
        }
        Ok(claims)
    }

    fn launch(&mut self, lane: Lane, id: SendId, delivery: Box<Delivery>) {
        let (hub, results) = (self.hub.clone(), self.results.0.clone());
        let channel = self.channels.get(&lane.channel).cloned();
        self.in_flight.insert(id);
        self.runtime.spawn_blocking(move || {
            let outcome = match channel.map(|channel| channel.send(&delivery)) {
                Some(Ok(result)) => SendOutcome::Sent(result),
                Some(Err(outcome)) => outcome,
                None => SendOutcome::Refused("no such channel".into()),
            };
            // If the dispatcher is gone, the row is taken up at the next start.
            results.send(Finished { lane, id, outcome }).ok();
            hub.store.wakeups().wake(Wakeup::Outbox);
        });
    }
}

impl Stage for Dispatcher {
    fn step(&mut self) -> Result<Next> {
        let now = self.hub.clock.now();
        if now >= self.next_sweep {
            self.sweep(now)?;
        }
        let is_reviewing = self.hub.store.read(pauses::is_under_review)?;
        if is_reviewing {
            self.hub.store.write(pauses::continue_review)?;
        }
        self.note_arrivals()?;
        while let Ok(finished) = self.results.1.try_recv() {
            self.collect(finished);
        }
        let lanes = self.schedule.pick(now);
        if lanes.is_empty() && self.unsettled.is_empty() {
            if is_reviewing {
                return Ok(Next::Now);
            }
            let at = self.schedule.next_due().min(self.next_sweep);
            return Ok(if self.in_flight.is_empty() { Next::At(at) } else { Next::Awaiting(at) });
        }
        let claims = self.commit(lanes.clone()).inspect_err(|_| {
            lanes.iter().for_each(|lane| self.schedule.put_back(lane, Some(now)));
        })?;
        for (lane, claim) in lanes.into_iter().zip(claims) {
            match claim {
                Claim::Go(id, delivery) => self.launch(lane, id, delivery),
                Claim::Later(at) => self.schedule.put_back(&lane, Some(at)),
                Claim::Empty => self.schedule.put_back(&lane, None),
            }
        }
        Ok(Next::Now)
    }

    /// Waits for the calls in flight, each of which has a deadline, so that none ends as unknown.
    fn finish(&mut self) -> Result<()> {
        while self.unsettled.len() < self.in_flight.len() {
            let finished = self.results.1.recv()?;
            self.collect(finished);
        }
        self.commit(Vec::new()).map(drop)
    }
}
