//! Which lanes may go now. Nothing here touches the database or the network.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};
use std::sync::Arc;

use foldhash::HashMap;

use super::claim::Round;
use crate::channel::{Channels, Limits, SendOutcome};
use crate::model::pace::{Pace, Quota};
use crate::model::time::Millis;
use crate::net::MAX_CONNECTIONS;
use crate::store::outbox::Lane;

/// Lanes of one channel claimed in one transaction.
const LANES_PER_CLAIM: usize = 32;
/// A lane keeps its rank through this many failures in a row.
const FORGIVEN_FAILURES: u32 = 1;

/// Once this many calls are in flight in all, a pool gets no more than `SHARE_WHEN_BUSY`. Each call
/// takes a thread, and pools that hang must leave some for the others.
const BUSY_CALLS: usize = 512;
const SHARE_WHEN_BUSY: usize = 8;

/// The lanes of one channel, or of one address that a channel calls. Each pool has its own pace
/// and connections, so it holds up no other.
struct Pool {
    limits: Limits,
    pace: Pace,
    /// The lanes that may go now, in one queue for each [`Rank`].
    ready: [VecDeque<Lane>; 4],
    in_flight: usize,
    closed_until: Millis,
}

impl Pool {
    fn open_at(&self, max_in_flight: usize) -> Option<Millis> {
        let has_work = self.ready.iter().any(|lanes| !lanes.is_empty());
        (has_work && self.in_flight < max_in_flight)
            .then(|| self.pace.open_at().max(self.closed_until))
    }
}

/// The order in which a pool's ready lanes go. Group replies thus never delay a private offer, and
/// recipients who keep failing never hold up the rest.
#[derive(Clone, Copy)]
enum Rank {
    Deadline,
    Private,
    Group,
    Failing,
}

struct LaneState {
    pace: Option<Pace>,
    has_deadline: bool,
    failures: u32,
    /// It is ready, asleep or in flight.
    active: bool,
    round: Round,
}

pub struct Schedule {
    channels: Arc<Channels>,
    /// By channel and pool.
    pools: BTreeMap<(String, String), Pool>,
    lanes: HashMap<Lane, LaneState>,
    asleep: BinaryHeap<Reverse<(Millis, Lane)>>,
}

impl Schedule {
    pub fn new(channels: Arc<Channels>) -> Self {
        Self {
            channels,
            pools: BTreeMap::new(),
            lanes: HashMap::default(),
            asleep: BinaryHeap::new(),
        }
    }

    fn pool(&mut self, lane: &Lane) -> &mut Pool {
        let channel = self.channels.get(&lane.channel);
        let name = channel.map_or("", |channel| channel.pool(&lane.target));
        self.pools.entry((lane.channel.clone(), name.to_owned())).or_insert_with(|| {
            // Rows for a channel that has left the config are claimed only to be failed.
            let gone = Limits {
                overall: Quota::spread(1e9),
                each_group: None,
                each_person: None,
                merges: false,
            };
            let limits = channel.map_or(gone, |channel| channel.limits());
            Pool {
                limits,
                pace: Pace::new(limits.overall),
                ready: Default::default(),
                in_flight: 0,
                closed_until: 0,
            }
        })
    }

    /// Notes that a lane has a queued row.
    pub fn activate(&mut self, lane: Lane, has_deadline: bool) {
        let limits = self.pool(&lane).limits;
        let quota = if lane.to_group { limits.each_group } else { limits.each_person };
        let state = self.lanes.entry(lane.clone()).or_insert_with(|| LaneState {
            pace: quota.map(Pace::new),
            has_deadline,
            failures: 0,
            active: false,
            round: Round::new(),
        });
        state.has_deadline |= has_deadline;
        if !state.active {
            state.active = true;
            self.sleep(lane, 0);
        }
    }

    fn sleep(&mut self, lane: Lane, until: Millis) {
        let paced =
            self.lanes.get(&lane).and_then(|state| state.pace.as_ref()).map_or(0, Pace::open_at);
        match until.max(paced) {
            ..=0 => self.make_ready(lane),
            until => self.asleep.push(Reverse((until, lane))),
        }
    }

    fn make_ready(&mut self, lane: Lane) {
        let rank = match self.lanes.get(&lane) {
            Some(state) if state.failures > FORGIVEN_FAILURES => Rank::Failing,
            Some(state) if state.has_deadline => Rank::Deadline,
            _ if lane.to_group => Rank::Group,
            _ => Rank::Private,
        };
        self.pool(&lane).ready[rank as usize].push_back(lane);
    }

    fn max_in_flight(&self) -> usize {
        let in_all: usize = self.pools.values().map(|pool| pool.in_flight).sum();
        if in_all < BUSY_CALLS { MAX_CONNECTIONS } else { SHARE_WHEN_BUSY }
    }

    pub fn take_round(&mut self, lane: &Lane) -> Round {
        self.lanes.get_mut(lane).map(|state| std::mem::take(&mut state.round)).unwrap_or_default()
    }

    pub fn keep_round(&mut self, lane: &Lane, round: Round) {
        if let Some(state) = self.lanes.get_mut(lane) {
            state.round = round;
        }
    }

    /// The lanes to claim from now. Each comes back through `note_call_ended` or `put_back`.
    pub fn pick(&mut self, now: Millis) -> Vec<Lane> {
        while self.asleep.peek().is_some_and(|Reverse((until, _))| *until <= now) {
            if let Some(Reverse((_, lane))) = self.asleep.pop() {
                self.make_ready(lane);
            }
        }
        let (mut picked, max_in_flight) = (Vec::new(), self.max_in_flight());
        for pool in self.pools.values_mut() {
            for _ in 0..LANES_PER_CLAIM {
                if pool.open_at(max_in_flight).is_none_or(|at| at > now) {
                    break;
                }
                let Some(lane) = pool.ready.iter_mut().find_map(VecDeque::pop_front) else { break };
                pool.pace.take(now);
                pool.in_flight += 1;
                if let Some(pace) = self.lanes.get_mut(&lane).and_then(|state| state.pace.as_mut())
                {
                    pace.take(now);
                }
                picked.push(lane);
            }
        }
        picked
    }

    pub fn note_call_ended(&mut self, lane: &Lane, outcome: &SendOutcome) {
        if let SendOutcome::Wait { until, everyone, .. } = *outcome {
            if everyone {
                self.pool(lane).closed_until = until;
            }
            return self.put_back(lane, Some(until));
        }
        self.pool(lane).in_flight -= 1;
        if let Some(state) = self.lanes.get_mut(lane) {
            let failed = matches!(outcome, SendOutcome::Retry(_) | SendOutcome::Unknown(_));
            state.failures = if failed { state.failures + 1 } else { 0 };
        }
        self.sleep(lane.clone(), 0);
    }

    /// No call was made. The lane sleeps until `until`, or has no more rows.
    pub fn put_back(&mut self, lane: &Lane, until: Option<Millis>) {
        let pool = self.pool(lane);
        pool.in_flight -= 1;
        pool.pace.refund();
        if let Some(state) = self.lanes.get_mut(lane) {
            if let Some(pace) = &mut state.pace {
                pace.refund();
            }
            state.active = until.is_some();
            state.has_deadline &= state.active;
        }
        if let Some(until) = until {
            self.sleep(lane.clone(), until);
        }
    }

    pub fn next_due(&self) -> Millis {
        let woken = self.asleep.peek().map(|Reverse((until, _))| *until);
        let max_in_flight = self.max_in_flight();
        self.pools
            .values()
            .filter_map(|pool| pool.open_at(max_in_flight))
            .chain(woken)
            .min()
            .unwrap_or(Millis::MAX)
    }

    pub fn forget_idle_lanes(&mut self, now: Millis) {
        self.lanes.retain(|_, state| {
            state.active || state.pace.as_ref().is_some_and(|pace| !pace.is_rested(now))
        });
    }
}
