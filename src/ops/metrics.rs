//! The text behind `/metrics`: the running counters, then gauges read at the moment of the scrape.

use std::sync::atomic::AtomicU64;

use anyhow::Result;
use prometheus_client::encoding::prometheus_text;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;
use rustix::process::{Resource, getrlimit};
use rustix::time::{ClockId, clock_gettime};

use super::measurements::Measurements;
use crate::hub::Hub;
use crate::model::time::Millis;
use crate::problems::Problem;

pub use prometheus_text::CONTENT_TYPE;

pub fn render(hub: &Hub) -> Result<String> {
    let measurements = Measurements::read(hub)?;
    let mut gauges = Registry::default();
    let ours = gauges.sub_registry_with_prefix("wecom");
    add_states(ours, &measurements);
    add_breakdowns(ours, &measurements);
    add_problems(ours, &measurements.status.problems);
    add_process(gauges.sub_registry_with_prefix("process"), hub.metrics.started_ms);
    let mut text = String::new();
    prometheus_text::encode(&mut text, &hub.metrics.registry)?;
    prometheus_text::encode(&mut text, &gauges)?;
    Ok(text)
}

fn seconds(length: Millis) -> f64 {
    length as f64 / 1000.0
}

fn add_states(registry: &mut Registry, measurements: &Measurements) {
    let status = &measurements.status;
    let blocked = status.quotas.iter().filter(|quota| quota.blocked_by.is_some()).count();
    #[rustfmt::skip]
    let gauges = [
        ("imported", "1 once the first import has finished", status.ready.into()),
        ("restored", "1 from a restore until a complete reconcile", status.restored.into()),
        ("offers_paused", "1 while codes are neither given nor redeemed", measurements.offers_paused().into()),
        ("breaker_level", "0 healthy, 1 alert, 2 backup address, 3 plain text", (status.breaker as u8).into()),
        ("endpoints_blocked", "WeCom endpoints paused by a quota or a faulty setting", blocked as f64),
        ("reconcile_age_seconds", "Since the last reconcile ended", seconds(measurements.reconcile_age)),
        ("reconcile_interval_seconds", "The configured time between reconciles", seconds(measurements.reconcile_interval)),
        ("reconcile_failing", "1 while a reconcile is backing off", measurements.reconcile_error().is_some().into()),
        ("reconcile_mass_removal", "1 if the last reconcile removed many records", measurements.mass_removal().into()),
        ("backup_age_seconds", "Since the last backup, or else the first import", seconds(measurements.backup_age)),
        ("database_bytes", "Size of the database file", measurements.database_bytes as f64),
        ("wal_bytes", "Size of the write-ahead log", measurements.wal_bytes as f64),
        ("disk_free_bytes", "Free on the disk of data_dir", measurements.disk.free as f64),
        ("disk_size_bytes", "Size of the disk of data_dir", measurements.disk.total as f64),
    ];
    for (name, help, value) in gauges {
        registry.register(name, help, ConstGauge::<f64>::new(value));
    }
}

fn add_breakdowns(registry: &mut Registry, measurements: &Measurements) {
    let mut add = |name, help, label: &'static str, values: Vec<(&str, f64)>| {
        let family = Family::<[(&str, String); 1], Gauge<f64, AtomicU64>>::default();
        for (part, value) in values {
            family.get_or_create(&[(label, part.to_owned())]).set(value);
        }
        registry.register(name, help, family);
    };
    let status = &measurements.status;
    add("build_info", "The running version", "version", vec![(&status.version, 1.0)]);
    let depths = measurements.queues.iter().map(|queue| (queue.name, queue.depth as f64));
    add("queue_depth", "Unfinished work", "queue", depths.collect());
    let ages = measurements.queues.iter().map(|queue| (queue.name, seconds(queue.age)));
    add("queue_age_seconds", "How long the oldest entry has waited", "queue", ages.collect());

    let floats = |counts: &[(&'static str, i64)]| {
        counts.iter().map(|&(part, count)| (part, count as f64)).collect()
    };
    let (counts, sends) = (&status.counts, &status.sends);
    let records = [
        ("relations", counts.relations),
        ("groups", counts.groups),
        ("members", counts.members),
        ("staff", counts.staff),
        ("departments", counts.departments),
    ];
    add("records", "Rows in the shadow", "kind", floats(&records));
    let by_state = [("failed", sends.failed), ("unknown", sends.unknown), ("held", sends.held)];
    add("troubled_sends", "Stored sends that may need a person", "state", floats(&by_state));
    // Drift means missed events, so the records that a first import adds do not count.
    let last = status.sync.last.as_ref().filter(|run| !run.report.first_import);
    let report = last.map(|run| run.report.clone()).unwrap_or_default();
    let drift = vec![
        ("relations", report.relations.total() as f64),
        ("groups", report.groups.total() as f64),
        ("tags", report.tags_changed as f64),
    ];
    add("drift_records", "Records that the last reconcile had to correct", "kind", drift);
}

fn add_problems(registry: &mut Registry, problems: &[Problem]) {
    let count = ConstGauge::new(problems.len() as i64);
    registry.register("problems", "How many problems the status lists", count);
    let family = Family::<[(&str, String); 2], Gauge>::default();
    for Problem { code, subject, .. } in problems {
        let labels = [("code", <&str>::from(code).to_owned()), ("subject", subject.clone())];
        family.get_or_create(&labels).set(1);
    }
    registry.register("problem", "1 for each problem that the status lists", family);
}

/// The process's metrics, under Prometheus's standard names. Some need /proc.
fn add_process(registry: &mut Registry, started_ms: Millis) {
    let cpu = clock_gettime(ClockId::ProcessCPUTime);
    let cpu_seconds = cpu.tv_sec as f64 + cpu.tv_nsec as f64 / 1e9;
    registry.register("cpu_seconds", "User and system time", ConstCounter::new(cpu_seconds));
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let field = |name: &str| {
        let line = status.lines().find_map(|line| line.strip_prefix(name))?;
        line.split_whitespace().next()?.parse::<f64>().ok()
    };
    let open = std::fs::read_dir("/proc/self/fd").ok().map(|entries| entries.count() as f64);
    let limit = getrlimit(Resource::Nofile).current.map(|limit| limit as f64);
    let gauges = [
        ("start_time_seconds", "Unix time of the start", Some(seconds(started_ms))),
        ("resident_memory_bytes", "Resident memory", field("VmRSS:").map(|kib| kib * 1024.0)),
        ("threads", "Threads", field("Threads:")),
        ("open_fds", "Open file descriptors", open),
        ("max_fds", "The limit on file descriptors", limit),
    ];
    for (name, help, value) in gauges {
        if let Some(value) = value {
            registry.register(name, help, ConstGauge::new(value));
        }
    }
}
