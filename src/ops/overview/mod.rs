//! The data for the console's first page.

mod checklist;
mod queues;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

pub use queues::Trends;

use super::assumptions::{self, Judged};
use super::measurements::Measurements;
use super::status::Status;
use crate::channel::Channels;
use crate::hub::Hub;
use crate::model::time::Millis;
use checklist::SetupStep;
use queues::QueueView;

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

pub fn overview(hub: &Hub, channels: &Channels, trends: &Trends) -> Result<Overview> {
    let config = hub.config();
    let measurements = Measurements::read(hub)?;
    Ok(Overview {
        now_ms: hub.clock.now(),
        started_ms: hub.metrics.started_ms,
        queues: queues::views(hub, channels, trends, &measurements)?,
        ttl_ms: config.ttl(),
        errors: hub.metrics.error_total.get(),
        database_bytes: measurements.database_bytes,
        disk_free_bytes: measurements.disk.free,
        setup: checklist::steps(hub, &measurements.status)?,
        assumptions: hub.store.read(|db| assumptions::judge(db, &config))?,
        status: measurements.status,
    })
}
