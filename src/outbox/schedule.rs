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
const PICK: usize = 32;
/// A first retry keeps its place.
const FORGIVEN_FAILURES: u32 = 1;

/// Once this many calls are in flight in all, a pool gets no more than `LEAST_SHARE`. Each call
/// takes a thread, and pools that hang must leave some for the others.
const CROWDED: usize = 512;
const LEAST_SHARE: usize = 8;

/// The share of one channel, or of one of its pools. It has its own pace and connections, so it
/// holds up no other.
struct Line {
    limits: Limits,
    pace: Pace,
    /// By [`Rank`].
    ready: [VecDeque<Lane>; 4],
    in_flight: usize,
    closed_until: Millis,
}

impl Line {
    fn open_at(&self, max_in_flight: usize) -> Option<Millis> {
        let has_work = self.ready.iter().any(|lanes| !lanes.is_empty());
        (has_work && self.in_flight < max_in_flight)
            .then(|| self.pace.open_at().max(self.closed_until))
    }
}

/// Chatter never delays an offer, and recipients who keep failing never starve those who would not.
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
    lines: BTreeMap<(String, String), Line>,
    lanes: HashMap<Lane, LaneState>,
    asleep: BinaryHeap<Reverse<(Millis, Lane)>>,
}

impl Schedule {
    pub fn new(channels: Arc<Channels>) -> Self {
        Self {
            channels,
            lines: BTreeMap::new(),
            lanes: HashMap::default(),
            asleep: BinaryHeap::new(),
        }
    }

    fn line(&mut self, lane: &Lane) -> &mut Line {
        let channel = self.channels.get(&lane.channel);
        let pool = channel.map_or("", |channel| channel.pool(&lane.target));
        self.lines.entry((lane.channel.clone(), pool.to_owned())).or_insert_with(|| {
            // Rows for a channel that has left the config are claimed only to be failed.
            let gone = Limits {
                overall: Quota::spread(1e9),
                each_group: None,
                each_person: None,
                merges: false,
            };
            let limits = channel.map_or(gone, |channel| channel.limits());
            Line {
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
        let limits = self.line(&lane).limits;
        let quota = if lane.to_group { limits.each_group } else { limits.each_person };
        let state = self.lanes.entry(lane.clone()).or_insert_with(|| LaneState {
            pace: quota.map(Pace::new),
            has_deadline,
            failures: 0,
            active: false,
            round: Round::new(),
        });
        state.has_deadline |= has_deadline;
        if !std::mem::replace(&mut state.active, true) {
            self.rest(lane, 0);
        }
    }

    fn rest(&mut self, lane: Lane, until: Millis) {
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
        self.line(&lane).ready[rank as usize].push_back(lane);
    }

    fn max_in_flight(&self) -> usize {
        let in_all: usize = self.lines.values().map(|line| line.in_flight).sum();
        if in_all < CROWDED { MAX_CONNECTIONS } else { LEAST_SHARE }
    }

    pub fn take_round(&mut self, lane: &Lane) -> Round {
        self.lanes.get_mut(lane).map(|state| std::mem::take(&mut state.round)).unwrap_or_default()
    }

    pub fn keep_round(&mut self, lane: &Lane, round: Round) {
        if let Some(state) = self.lanes.get_mut(lane) {
            state.round = round;
        }
    }

    /// The lanes to claim from now. Each comes back through `land` or `put_back`.
    pub fn pick(&mut self, now: Millis) -> Vec<Lane> {
        while self.asleep.peek().is_some_and(|Reverse((until, _))| *until <= now) {
            if let Some(Reverse((_, lane))) = self.asleep.pop() {
                self.make_ready(lane);
            }
        }
        let (mut picked, max_in_flight) = (Vec::new(), self.max_in_flight());
        for line in self.lines.values_mut() {
            for _ in 0..PICK {
                let is_open = line.open_at(max_in_flight).is_some_and(|at| at <= now);
                let Some(lane) =
                    line.ready.iter_mut().filter(|_| is_open).find_map(VecDeque::pop_front)
                else {
                    break;
                };
                line.pace.take(now);
                line.in_flight += 1;
                if let Some(pace) = self.lanes.get_mut(&lane).and_then(|state| state.pace.as_mut())
                {
                    pace.take(now);
                }
                picked.push(lane);
            }
        }
        picked
    }

    /// A call has ended.
    pub fn land(&mut self, lane: &Lane, outcome: &SendOutcome) {
        if let SendOutcome::Wait { until, everyone, .. } = *outcome {
            if everyone {
                self.line(lane).closed_until = until;
            }
            return self.put_back(lane, Some(until));
        }
        self.line(lane).in_flight -= 1;
        if let Some(state) = self.lanes.get_mut(lane) {
            let failed = matches!(outcome, SendOutcome::Retry(_) | SendOutcome::Unknown(_));
            state.failures = if failed { state.failures + 1 } else { 0 };
        }
        self.rest(lane.clone(), 0);
    }

    /// No call was made. The lane sleeps until `until`, or has no more rows.
    pub fn put_back(&mut self, lane: &Lane, until: Option<Millis>) {
        let line = self.line(lane);
        line.in_flight -= 1;
        line.pace.refund();
        if let Some(state) = self.lanes.get_mut(lane) {
            state.pace.iter_mut().for_each(Pace::refund);
            state.active = until.is_some();
            state.has_deadline &= state.active;
        }
        if let Some(until) = until {
            self.rest(lane.clone(), until);
        }
    }

    pub fn next_turn(&self) -> Millis {
        let woken = self.asleep.peek().map(|Reverse((until, _))| *until);
        let max_in_flight = self.max_in_flight();
        self.lines
            .values()
            .filter_map(|line| line.open_at(max_in_flight))
            .chain(woken)
            .min()
            .unwrap_or(Millis::MAX)
    }

    pub fn forget_rested(&mut self, now: Millis) {
        self.lanes.retain(|_, state| {
            state.active || state.pace.as_ref().is_some_and(|pace| !pace.is_rested(now))
        });
    }
}
