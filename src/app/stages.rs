//! The list of stages.

use std::sync::Arc;

use super::monitor::Monitor;
use super::workers::Worker;
use super::{alerts, reload, upkeep};
use crate::bot::{Bot, CurrentRulebook};
use crate::channel::{Channels, archive, kf};
use crate::hub::Hub;
use crate::org::{Debouncer, GraphCache, Pusher, Recomputer};
use crate::outbox::Dispatcher;
use crate::shadow::{Fetcher, Reconciler, Shadow, VipLevelUpdater};
use crate::stage::Wakeup;
use crate::store::{org, outbox, reconciles, status};

/// Calls in flight for live refetches, and again for a reconcile.
const SHADOW_THREADS: usize = 4;
/// 微信客服 accounts that can be pulled at the same time.
const KF_THREADS: usize = 4;

/// Readies the tables for the stages, after a stop of any kind.
pub fn prepare(hub: &Arc<Hub>) -> anyhow::Result<()> {
    let config = hub.config();
    hub.store.write(move |tx| {
        outbox::prepare(tx)?;
        org::prepare(tx)?;
        reload::follow_config(tx, &config)?;
        kf::prepare(tx, &config)?;
        reconciles::resume_or_request(tx)
    })?;
    if hub.store.read(status::has_unserved_events)? {
        hub.clock.assume_jump();
    }
    Ok(())
}

pub fn workers(
    hub: &Arc<Hub>,
    book: &CurrentRulebook,
    channels: &Arc<Channels>,
    graphs: &Arc<GraphCache>,
    runtime: &tokio::runtime::Handle,
) -> Vec<Worker> {
    let dispatcher = Dispatcher::new(hub.clone(), channels.clone(), runtime.clone());
    let recomputer = Recomputer { hub: hub.clone(), graphs: graphs.clone() };
    let mut workers = vec![
        Worker::new("bot", Wakeup::Bot, Bot::new(hub.clone(), book.clone())),
        Worker::new("outbox", Wakeup::Outbox, dispatcher),
        Worker::new("retention", Wakeup::Upkeep, upkeep::Retention::new(hub.clone()))
            .in_background(),
        Worker::new("probe", Wakeup::Upkeep, upkeep::Prober::new(hub.clone())),
        Worker::new("monitor", Wakeup::Upkeep, Monitor::new(hub.clone())),
        Worker::new("alerts", Wakeup::Upkeep, alerts::Alerter::new(hub.clone())),
        Worker::new("vip", Wakeup::Upkeep, VipLevelUpdater::new(hub.clone())).in_background(),
        Worker::new("kf-unserved", Wakeup::Kf, kf::UnservedChecker::new(hub.clone())),
        Worker::new("debounce", Wakeup::Org, Debouncer::new(hub.clone())),
        Worker::new("recompute", Wakeup::Org, recomputer),
        Worker::new("push", Wakeup::Org, Pusher(hub.clone())),
    ];
    if hub.config().archive.is_some() {
        workers.push(Worker::new("archive", Wakeup::Upkeep, archive::Reader::new(hub.clone())));
    }
    if let Some(config) = &hub.config().kf {
        let is_listed = !config.accounts.is_empty();
        if !is_listed {
            workers.push(Worker::new(
                "kf-accounts",
                Wakeup::Kf,
                kf::AccountFinder::new(hub.clone()),
            ));
        }
        workers.push(Worker::new("kf-hints", Wakeup::Kf, kf::HintSender(hub.clone())));
        let pulls = Arc::new(kf::Pulls::default());
        for _ in 0..if is_listed { config.accounts.len().min(KF_THREADS) } else { KF_THREADS } {
            let puller = kf::Puller { hub: hub.clone(), pulls: pulls.clone() };
            workers.push(Worker::new("kf", Wakeup::Kf, puller));
        }
    }
    let shadow = Shadow::new(hub.clone());
    for _ in 0..SHADOW_THREADS {
        workers.push(Worker::new("refetch", Wakeup::Shadow, Fetcher(shadow.clone())));
        workers.push(
            Worker::new("reconcile", Wakeup::Shadow, Reconciler(shadow.clone())).in_background(),
        );
    }
    workers
}
