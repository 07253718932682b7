//! The rules of `deploy/prometheus/alerts.yml` for a box without Prometheus. Each alert is posted
//! to a group webhook when it begins, every few hours while it lasts, and when it ends.

use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::Result;
use strum::IntoEnumIterator;

use crate::config::server::Alert;
use crate::hub::Hub;
use crate::model::parcel::Parcel;
use crate::model::time::{HOUR, MINUTE, Millis, SECOND};
use crate::ops::vitals::Vitals;
use crate::stage::{Next, Stage};
use crate::store::outbox;
use crate::wecom::breaker::Level;

const LOOK_EVERY: Millis = 30 * SECOND;
const ERROR_WINDOW: Millis = 5 * MINUTE;
const REMIND_EVERY: Millis = 6 * HOUR;
/// Long enough to outlast the outage that it reports.
const NOTICE_LIFE: Millis = HOUR;

/// How long a condition must hold before anyone is told.
fn patience(alert: Alert) -> Millis {
    match alert {
        Alert::MassRemoval => 0,
        Alert::CallsFailing => 2 * MINUTE,
        Alert::QueueStuck | Alert::DiskLow => 5 * MINUTE,
        _ => 10 * MINUTE,
    }
}

#[derive(Clone, Copy, Default)]
struct Traffic {
    received: u64,
    errors: u64,
}

/// What is wrong, if the alert's condition holds now.
fn complaint(alert: Alert, vitals: &Vitals, recent: Traffic) -> Option<String> {
    let Traffic { received, errors } = recent;
    match alert {
        Alert::MessageErrors => (errors * 20 > received)
            .then(|| format!("{errors} errors for {received} messages in five minutes")),
        Alert::CallsFailing => (vitals.status.breaker > Level::Healthy)
            .then(|| "calls to WeCom are failing in transit; check the network".into()),
        Alert::QueueStuck => (vitals.queues.iter())
            .find(|queue| queue.name != "sync" && queue.age > 5 * MINUTE)
            .map(|queue| {
                format!("the {} queue is {} minutes behind", queue.name, queue.age / MINUTE)
            }),
        Alert::ReconcileFailing => vitals.reconcile_error().map(str::to_owned),
        Alert::ReconcileOverdue => (vitals.reconcile_age > 2 * vitals.reconcile_interval)
            .then(|| format!("no reconcile has ended for {} hours", vitals.reconcile_age / HOUR)),
        Alert::MassRemoval => vitals.mass_removal().then(|| {
            "a reconcile removed many records; has the app's visible range been narrowed?".into()
        }),
        Alert::BackupOverdue => (vitals.backup_age > 26 * HOUR)
            .then(|| format!("no backup for {} hours", vitals.backup_age / HOUR)),
        Alert::OffersPaused => vitals.offers_paused().then(|| {
            "offers are paused, as after a restore; DELETE /v1/pauses/offers resumes them".into()
        }),
        Alert::DiskLow => {
            vitals.disk.is_low().then(|| format!("{} MiB are free", vitals.disk.free >> 20))
        }
        Alert::WalLarge => (vitals.wal_bytes > 512 << 20).then(|| {
            format!("the WAL is {} MiB; is a program holding it open?", vitals.wal_bytes >> 20)
        }),
    }
}

#[derive(Clone, Copy)]
struct Watch {
    alert: Alert,
    holds_since: Option<Millis>,
    told_at: Option<Millis>,
}

impl Watch {
    /// Returns what there is to tell.
    fn update(&mut self, complaint: Option<String>, now: Millis) -> Option<String> {
        let name: &str = self.alert.into();
        let Some(complaint) = complaint else {
            self.holds_since = None;
            return self.told_at.take().map(|_| format!("RESOLVED {name}"));
        };
        let is_due = now - *self.holds_since.get_or_insert(now) >= patience(self.alert)
            && self.told_at.is_none_or(|told| now - told >= REMIND_EVERY);
        is_due.then(|| {
            self.told_at = Some(now);
            format!("FIRING {name}: {complaint}")
        })
    }
}

pub struct Alerter {
    hub: Arc<Hub>,
    due: Millis,
    totals: VecDeque<(Millis, Traffic)>,
    watches: Vec<Watch>,
}

impl Alerter {
    pub fn new(hub: Arc<Hub>) -> Self {
        let watches = Alert::iter().map(|alert| Watch { alert, holds_since: None, told_at: None });
        Self { hub, due: 0, totals: VecDeque::new(), watches: watches.collect() }
    }

    fn recent_traffic(&mut self, now: Millis) -> Traffic {
        let metrics = &self.hub.metrics;
        let total = Traffic { received: metrics.received.get(), errors: metrics.error_total.get() };
        self.totals.retain(|(at, _)| now - at <= ERROR_WINDOW);
        let before = self.totals.front().map_or(total, |(_, before)| *before);
        self.totals.push_back((now, total));
        Traffic { received: total.received - before.received, errors: total.errors - before.errors }
    }
}

impl Stage for Alerter {
    fn step(&mut self) -> Result<Next> {
        let (config, now) = (self.hub.config(), self.hub.clock.now());
        let Some(alerts) = &config.alerts else { return Ok(Next::Idle) };
        if now < self.due {
            return Ok(Next::At(self.due));
        }
        self.due = now + LOOK_EVERY;
        let (vitals, recent) = (Vitals::read(&self.hub)?, self.recent_traffic(now));
        // On a copy, so that news which cannot be stored is told at the next look.
        let mut watches = self.watches.clone();
        let news: Vec<String> = (watches.iter_mut())
            .filter(|watch| !alerts.mute.contains(&watch.alert))
            .filter_map(|watch| watch.update(complaint(watch.alert, &vitals, recent), now))
            .collect();
        if !news.is_empty() {
            news.iter().for_each(|line| tracing::warn!("alert {line}"));
            let parcel = Parcel {
                channel: alerts.webhook.as_str().into(),
                target: alerts.webhook.clone(),
                to_group: true,
                text: format!("wecom-edge {}\n{}", config.wecom.corp_id, news.join("\n")),
                expires_ms: now + NOTICE_LIFE,
                ..Parcel::default()
            };
            let dry_run = config.dry_run;
            self.hub.store.write(move |tx| outbox::enqueue(tx, &parcel, now, dry_run))?;
        }
        self.watches = watches;
        Ok(Next::At(self.due))
    }
}
