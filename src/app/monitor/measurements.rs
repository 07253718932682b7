//! The disk, the queues, backups and reconciles.

use std::collections::VecDeque;

use anyhow::Result;

use crate::hub::Hub;
use crate::model::time::{HOUR, MINUTE, Millis};
use crate::ops::measurements::Measurements;
use crate::problems::{Code, Problem};
use crate::store::settings::{self, Setting};

const ERROR_WINDOW: Millis = 5 * MINUTE;
/// Longer than that window, so that one burst of errors is never listed.
const ERROR_PATIENCE: Millis = 8 * MINUTE;
const STUCK: Millis = 5 * MINUTE;

/// Totals at one moment.
#[derive(Clone, Copy)]
struct Traffic {
    at: Millis,
    received: u64,
    errors: u64,
}

#[derive(Default)]
pub struct MeasurementChecker {
    recent: VecDeque<Traffic>,
    many_errors_since: Option<Millis>,
}

impl MeasurementChecker {
    pub fn check(&mut self, hub: &Hub) -> Result<()> {
        let measurements = Measurements::read(hub)?;
        let set = |code, subject: &str, message: Option<String>, remedy: &str| {
            let problem = message.map(|message| Problem::new(code, subject, message, remedy));
            hub.problems.replace(code, Vec::from_iter(problem));
        };
        let remedy = "look at wecom_message_error_reasons_total, and at the failed sends";
        set(Code::MessageErrors, "messages", self.many_errors(hub), remedy);

        // After a long stop, a reconcile that has just begun is given an hour to finish.
        let has_just_begun = measurements
            .status
            .sync
            .current
            .as_ref()
            .is_some_and(|run| hub.clock.now() - run.started_ms < HOUR);
        let is_overdue =
            measurements.reconcile_age > 2 * measurements.reconcile_interval && !has_just_begun;
        let message =
            format!("no reconcile has ended for {} hours", measurements.reconcile_age / HOUR);
        set(Code::ReconcileOverdue, "sync", is_overdue.then_some(message), "run `wecom-edge sync`");

        let message =
            measurements.mass_removal().then(|| "a reconcile removed many records".into());
        let remedy = "check that the app's visible range (可见范围) has not been narrowed and that the deletions were meant, then run `wecom-edge sync`";
        set(Code::MassRemoval, "sync", message, remedy);

        let message = "a reconcile found changes, yet no event about customers has ever arrived";
        let remedy = "tick 外部联系人变更回调 in the app's 接收消息 → 设置API接收";
        let message = events_are_missing(hub, &measurements)?.then(|| message.into());
        set(Code::EventsMissing, "wecom.app", message, remedy);

        let message = format!("no backup for {} hours", measurements.backup_age / HOUR);
        let remedy = "run `wecom-edge backup`, and check its timer or cron job";
        set(
            Code::BackupOverdue,
            "backup",
            (measurements.backup_age > 26 * HOUR).then_some(message),
            remedy,
        );

        let message =
            measurements.offers_paused().then(|| "offers are paused, as after a restore".into());
        set(Code::OffersPaused, "offers", message, "DELETE /v1/pauses/offers resumes them");

        let message = measurements
            .disk
            .is_low()
            .then(|| format!("{} MiB are free", measurements.disk.free >> 20));
        set(Code::DiskLow, "data_dir", message, "make room, or lower retention.days");

        let wal_mib = measurements.wal_bytes >> 20;
        let message = (wal_mib > 512).then(|| format!("the WAL is {wal_mib} MiB"));
        set(Code::WalLarge, "data_dir", message, "find the program that holds the database open");

        let stuck =
            measurements.queues.iter().filter(|queue| queue.name != "sync" && queue.age > STUCK);
        let stuck = stuck.map(|queue| {
            let message = format!("the queue is {} minutes behind", queue.age / MINUTE);
            let remedy = "mend the other problems first; otherwise raise the pace that limits it";
            Problem::new(Code::QueueStuck, queue.name, message, remedy)
        });
        hub.problems.replace(Code::QueueStuck, stuck.collect());
        Ok(())
    }

    /// Says so if errors have long been above 5% of messages.
    fn many_errors(&mut self, hub: &Hub) -> Option<String> {
        let at = hub.clock.now();
        let now = Traffic {
            at,
            received: hub.metrics.received.get(),
            errors: hub.metrics.error_total.get(),
        };
        self.recent.retain(|earlier| at - earlier.at <= ERROR_WINDOW);
        self.recent.push_back(now);
        let before = self.recent.front().copied().unwrap_or(now);
        let (received, errors) = (now.received - before.received, now.errors - before.errors);
        if errors * 20 <= received {
            self.many_errors_since = None;
            return None;
        }
        let since = *self.many_errors_since.get_or_insert(at);
        let message = format!("{errors} errors for {received} messages in five minutes");
        (at - since >= ERROR_PATIENCE).then_some(message)
    }
}

fn events_are_missing(hub: &Hub, measurements: &Measurements) -> Result<bool> {
    let last = measurements.status.sync.last.as_ref().map(|run| &run.report);
    let drift = last
        .filter(|report| !report.first_import)
        .map_or(0, |report| report.relations.total() + report.groups.total() + report.tags_changed);
    Ok(drift > 0 && !hub.store.read(|db| settings::has(db, Setting::CustomerEventSeen))?)
}
