//! The list of stages.

use std::sync::Arc;

use super::workers::Worker;
use super::{alerts, reload, upkeep};
#[path = "monitor/mod.rs"]
mod monitor;
use crate::bot::{Bot, CurrentRulebook};
use crate::channel::{Channels, archive, kf};
use crate::hub::Hub;
use crate::org::{Debouncer, GraphCache, Pusher, Recomputer};
use crate::outbox::Dispatcher;
use crate::shadow::{Fetcher, Reconciler, Releveller, Shadow};
use crate::stage::Bell;
use crate::store::{org, outbox, status, sync};
use monitor::Monitor;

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
        sync::resume_or_request(tx)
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
        Worker::new("bot", Bell::Bot, Bot::new(hub.clone(), book.clone())),
        Worker::new("outbox", Bell::Outbox, dispatcher),
        Worker::new("retention", Bell::Upkeep, upkeep::Retention::new(hub.clone())).in_background(),
        Worker::new("probe", Bell::Upkeep, upkeep::Prober::new(hub.clone())),
        Worker::new("monitor", Bell::Upkeep, Monitor::new(hub.clone())),
        Worker::new("alerts", Bell::Upkeep, alerts::Alerter::new(hub.clone())),
        Worker::new("vip", Bell::Upkeep, Releveller::new(hub.clone())).in_background(),
        Worker::new("debounce", Bell::Org, Debouncer::new(hub.clone())),
        Worker::new("recompute", Bell::Org, recomputer),
        Worker::new("push", Bell::Org, Pusher(hub.clone())),
    ];
    if hub.config().archive.is_some() {
        workers.push(Worker::new("archive", Bell::Upkeep, archive::Reader::new(hub.clone())));
    }
    if let Some(config) = &hub.config().kf {
        let is_listed = !config.accounts.is_empty();
        if !is_listed {
            workers.push(Worker::new("kf-accounts", Bell::Kf, kf::AccountFinder::new(hub.clone())));
        }
        workers.push(Worker::new("kf-hints", Bell::Kf, kf::HintSender(hub.clone())));
        let pulls = Arc::new(kf::Pulls::default());
        for _ in 0..if is_listed { config.accounts.len().min(KF_THREADS) } else { KF_THREADS } {
            let puller = kf::Puller { hub: hub.clone(), pulls: pulls.clone() };
            workers.push(Worker::new("kf", Bell::Kf, puller));
        }
    }
    let shadow = Shadow::new(hub.clone());
    for _ in 0..SHADOW_THREADS {
        workers.push(Worker::new("refetch", Bell::Shadow, Fetcher(shadow.clone())));
        workers.push(
            Worker::new("reconcile", Bell::Shadow, Reconciler(shadow.clone())).in_background(),
        );
    }
    workers
}
