//! The state of things for a person: above all, how long until each queue is empty.

use std::collections::VecDeque;

use anyhow::Result;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Serialize;

use super::doctor::assumptions::{self, Judged};
use super::setup::{self, SetupStep};
use super::status::Status;
use super::vitals::{Queue, Vitals};
use crate::channel::Channels;
use crate::hub::Hub;
use crate::model::time::{MINUTE, Millis, SECOND};
use crate::store::status::queued_sends;

/// Long enough for a pace of 20 a minute to show.
const TREND_WINDOW: Millis = 30 * SECOND;

#[derive(Debug, Serialize, JsonSchema)]
pub struct QueueView {
    /// `inbox`, `refetch`, `sync`, `org` or `outbox`.
    pub name: &'static str,
    /// For `sync`, in calls.
    pub depth: i64,
    pub oldest_age_ms: Millis,
    /// The change in depth a second, over the looks of the last 30 s. Null at a first look.
    pub trend: Option<f64>,
    /// Until it is empty, at the rate at which it shrinks. Null while it does not.
    pub drain_ms: Option<Millis>,
    /// While `drain_ms` is null: the time at the configured pace, if it has one and nothing is added.
    pub at_full_pace_ms: Option<Millis>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Overview {
    pub now_ms: Millis,
    pub started_ms: Millis,
    pub status: Status,
    pub queues: Vec<QueueView>,
    /// How long a reply may wait before it expires.
    pub ttl_ms: Millis,
    /// Since the start: messages that were refused or left without their answer.
    pub errors: u64,
    pub database_bytes: u64,
    pub disk_free_bytes: u64,
    pub setup: Vec<SetupStep>,
    /// What the official route assumes of WeCom, as this appliance's traffic has shown it.
    pub assumptions: Vec<Judged>,
}

/// The queues' depths at recent looks. Nothing is recorded while nobody looks.
#[derive(Default)]
pub struct Trends(Mutex<VecDeque<(Millis, Vec<i64>)>>);

impl Trends {
    /// Each is measured from its recent peak if it has fallen since, so that the burst which filled
    /// a queue does not hide how fast it now empties.
    fn note(&self, now: Millis, depths: &[i64]) -> Vec<Option<f64>> {
        let mut looks = self.0.lock();
        looks.retain(|(at, _)| now - at <= TREND_WINDOW);
        let trend = |(queue, &depth): (usize, &i64)| {
            let earlier = looks.iter().filter(|(at, _)| now - at >= SECOND);
            let mut earlier = earlier.map(|(at, depths)| (depths[queue], now - at));
            let peak = earlier.clone().max().filter(|&(peak, _)| peak > depth);
            let (then, ago) = peak.or_else(|| earlier.next())?;
            Some((depth - then) as f64 * SECOND as f64 / ago as f64)
        };
        let trends = depths.iter().enumerate().map(trend).collect();
        if looks.back().is_none_or(|(at, _)| now - at >= SECOND) {
            looks.push_back((now, depths.to_vec()));
        }
        trends
    }
}

fn time_for(calls: i64, per_minute: f64) -> Millis {
    (calls as f64 / per_minute * MINUTE as f64) as Millis
}

/// Channels send side by side, so the slowest decides. At best, a group's replies merge into one.
fn time_to_send(hub: &Hub, channels: &Channels) -> Result<Option<Millis>> {
    let times = hub.store.read(queued_sends)?.into_iter().filter_map(|(name, sends, targets)| {
        let limits = channels.get(&name)?.limits();
        Some(time_for(if limits.merges { targets } else { sends }, limits.overall.per_minute))
    });
    Ok(times.max())
}

pub fn overview(hub: &Hub, channels: &Channels, trends: &Trends) -> Result<Overview> {
    let (mut vitals, config, now) = (Vitals::read(hub)?, hub.config(), hub.clock.now());
    for queue in vitals.queues.iter_mut().filter(|queue| queue.name == "sync") {
        queue.depth = queue.depth.max(vitals.status.sync.calls_left as i64);
    }
    let trends = trends.note(now, &Vec::from_iter(vitals.queues.iter().map(|queue| queue.depth)));
    let view = |(queue, trend): (&Queue, Option<f64>)| {
        let Queue { name, depth, age } = *queue;
        let shrinking = trend.filter(|&trend| trend < 0.0);
        let drain_ms = if depth == 0 {
            Some(0)
        } else {
            shrinking.map(|trend| time_for(depth, -trend * 60.0))
        };
        let at_full_pace_ms = match name {
            _ if drain_ms.is_some() => None,
            "outbox" => time_to_send(hub, channels)?,
            "refetch" | "sync" => Some(time_for(depth, config.wecom.calls_per_minute.0)),
            _ => None,
        };
        Ok(QueueView { name, depth, oldest_age_ms: age, trend, drain_ms, at_full_pace_ms })
    };
    Ok(Overview {
        now_ms: now,
        started_ms: hub.metrics.started_ms,
        queues: vitals.queues.iter().zip(trends).map(view).collect::<Result<_>>()?,
        ttl_ms: config.ttl(),
        errors: hub.metrics.error_total.get(),
        database_bytes: vitals.database_bytes,
        disk_free_bytes: vitals.disk.free,
        setup: setup::steps(hub, &vitals.status)?,
        assumptions: hub.store.read(|db| assumptions::judge(db, &config))?,
        status: vitals.status,
    })
}
