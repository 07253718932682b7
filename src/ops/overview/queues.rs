//! Estimates how long each queue will take to drain.

use std::collections::VecDeque;

use anyhow::Result;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Serialize;

use crate::channel::Channels;
use crate::hub::Hub;
use crate::model::time::{MINUTE, Millis, SECOND};
use crate::ops::measurements::{Measurements, Queue};
use crate::store::status::queued_sends;

/// Long enough to measure a queue that drains at only 20 a minute.
const TREND_WINDOW: Millis = 30 * SECOND;

#[derive(Debug, Serialize, JsonSchema)]
pub struct QueueView {
    /// `inbox`, `refetch`, `sync`, `org` or `outbox`.
    pub name: &'static str,
    /// For `sync`, in calls.
    pub depth: i64,
    pub oldest_age_ms: Millis,
    /// The change in depth per second, between the requests of the last 30 s. Null at the first.
    pub trend: Option<f64>,
    /// The time until it is empty at its present rate. Null while it is not shrinking.
    pub drain_ms: Option<Millis>,
    /// While `drain_ms` is null: the time at its rate limit, if it has one and nothing is added.
    pub at_full_pace_ms: Option<Millis>,
}

/// The queues' depths at recent requests for the overview, at most one sample a second.
#[derive(Default)]
pub struct Trends(Mutex<VecDeque<Sample>>);

struct Sample {
    at_ms: Millis,
    depths: Vec<i64>,
}

impl Trends {
    /// Records the depths, and returns each queue's change in depth per second.
    fn record(&self, now: Millis, depths: &[i64]) -> Vec<Option<f64>> {
        let mut samples = self.0.lock();
        samples.retain(|sample| now - sample.at_ms <= TREND_WINDOW);
        let trend = |(queue, &depth): (usize, &i64)| {
            let earlier = samples.iter().filter(|sample| now - sample.at_ms >= SECOND);
            let mut earlier = earlier.map(|sample| (sample.depths[queue], now - sample.at_ms));
            // If the queue has fallen from a peak, measure from there. Measured from the oldest
            // sample, the burst that filled it would hide how fast it now drains.
            let peak = earlier.clone().max().filter(|&(peak, _)| peak > depth);
            let (earlier_depth, elapsed) = peak.or_else(|| earlier.next())?;
            Some((depth - earlier_depth) as f64 * SECOND as f64 / elapsed as f64)
        };
        let trends = depths.iter().enumerate().map(trend).collect();
        if samples.back().is_none_or(|sample| now - sample.at_ms >= SECOND) {
            samples.push_back(Sample { at_ms: now, depths: depths.to_vec() });
        }
        trends
    }
}

pub fn views(
    hub: &Hub,
    channels: &Channels,
    trends: &Trends,
    measurements: &Measurements,
) -> Result<Vec<QueueView>> {
    let depth_of = |queue: &Queue| match queue.name {
        "sync" => queue.depth.max(measurements.status.sync.calls_left as i64),
        _ => queue.depth,
    };
    let depths = Vec::from_iter(measurements.queues.iter().map(depth_of));
    let trends = trends.record(hub.clock.now(), &depths);
    let mut views = Vec::new();
    for ((queue, depth), trend) in measurements.queues.iter().zip(depths).zip(trends) {
        let drain_ms = match trend {
            _ if depth == 0 => Some(0),
            Some(per_second) if per_second < 0.0 => Some(time_for(depth, -per_second * 60.0)),
            _ => None,
        };
        let at_full_pace_ms = match queue.name {
            _ if drain_ms.is_some() => None,
            "outbox" => time_to_send(hub, channels)?,
            "refetch" | "sync" => Some(time_for(depth, hub.config().wecom.calls_per_minute.0)),
            _ => None,
        };
        views.push(QueueView {
            name: queue.name,
            depth,
            oldest_age_ms: queue.age,
            trend,
            drain_ms,
            at_full_pace_ms,
        });
    }
    Ok(views)
}

fn time_for(calls: i64, per_minute: f64) -> Millis {
    (calls as f64 / per_minute * MINUTE as f64) as Millis
}

/// Channels send in parallel, so the slowest one decides. A channel that merges sends needs only
/// one call for each target.
fn time_to_send(hub: &Hub, channels: &Channels) -> Result<Option<Millis>> {
    let times = hub.store.read(queued_sends)?.into_iter().filter_map(|(name, sends, targets)| {
        let limits = channels.get(&name)?.limits();
        Some(time_for(if limits.merges { targets } else { sends }, limits.overall.per_minute))
    });
    Ok(times.max())
}
