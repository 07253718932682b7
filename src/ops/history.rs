//! Messages, reply times and lost sends over a recent period, for the console's charts.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::hub::Hub;
use crate::model::time::{Millis, SECOND};
use crate::store::history;

const STEPS: i64 = 60;
const REPLIES_SAMPLED: i64 = 60;

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct HistoryQuery {
    /// How far back to look: 5 by default, and at most a week.
    pub minutes: Option<u32>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Point {
    pub from_ms: Millis,
    pub messages: i64,
    /// From decision to delivery, over a sample of up to 60 sends. Null where there was no reply.
    pub reply_median_ms: Option<Millis>,
    pub reply_p95_ms: Option<Millis>,
    /// Sends made in this step that failed, expired or may not have arrived.
    pub errors: u64,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct History {
    pub step_ms: Millis,
    /// Sixty, oldest first. The last is still filling.
    pub points: Vec<Point>,
}

pub fn history(hub: &Hub, query: &HistoryQuery) -> Result<History> {
    // With 60 steps, each step has as many seconds as the period has minutes.
    let step_ms = Millis::from(query.minutes.unwrap_or(5).clamp(1, 7 * 24 * 60)) * SECOND;
    let now = hub.clock.now();
    // On a fixed grid, so that a finished step is the same in every request.
    let moments = Vec::from_iter((1 - STEPS..=1).map(|step| (now / step_ms + step) * step_ms));
    hub.store.read(|db| {
        let inbox = history::inbox_places(db, &moments)?;
        let outbox = history::outbox_places(db, &moments)?;
        let point = |at: usize| {
            let mut times =
                history::reply_times(db, outbox[at], outbox[at + 1], REPLIES_SAMPLED, now)?;
            times.sort_unstable();
            let percentile = |percent: usize| times.get(times.len() * percent / 100).copied();
            Ok(Point {
                from_ms: moments[at],
                messages: inbox[at + 1] - inbox[at],
                reply_median_ms: percentile(50),
                reply_p95_ms: percentile(95),
                errors: 0,
            })
        };
        let mut points = (0..STEPS as usize).map(point).collect::<Result<Vec<_>>>()?;
        for id in history::lost_sends(db, outbox[0], moments[0])? {
            let step = outbox.partition_point(|&place| place <= id) - 1;
            if let Some(point) = points.get_mut(step) {
                point.errors += 1;
            }
        }
        Ok(History { step_ms, points })
    })
}
