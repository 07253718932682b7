//! Puts the appliance together: lock, open and warm, listen, start the stages, stop them in order.

mod alerts;
mod monitor;
mod reload;
mod sockets;
mod stages;
pub mod systemd;
mod upkeep;
mod workers;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::runtime::Runtime;
use tokio::sync::watch;
use tokio::task::JoinHandle;

pub use reload::Reloader;
pub use sockets::Inherited;
pub use workers::Worker;

use crate::channel::Channels;
use crate::config::Config;
use crate::http::admin::{Admin, Api};
use crate::http::{listener, public::Public, tls::Certificate};
use crate::hub::Hub;
use crate::intake::{Intake, socket};
use crate::model::time::Clock;
use crate::org::GraphCache;
use crate::store::{file, status};
use workers::WorkerThreads;

const MAX_PUBLIC_CONNECTIONS: u64 = 10_000;
const MAX_ADMIN_CONNECTIONS: usize = 256;
/// Descriptors kept back for the database, the admin listener and calls out.
const RESERVED_DESCRIPTORS: u64 = 640;
/// At shutdown, how long replies already decided may still leave. The rest go at the next start.
const DRAIN: Duration = Duration::from_secs(2);

pub struct Appliance {
    pub hub: Arc<Hub>,
    pub api: Arc<Admin>,
    pub reloader: Arc<Reloader>,
    pub public: SocketAddr,
    pub admin: SocketAddr,
    certificates: Vec<Arc<Certificate>>,
    worker_threads: Option<WorkerThreads>,
    stop_listening: watch::Sender<()>,
    listeners: Vec<JoinHandle<()>>,
    runtime: Runtime,
}

impl Appliance {
    pub fn start(config: Config) -> Result<Self> {
        Self::start_on(config, Inherited::default())
    }

    pub fn start_on(config: Config, inherited: Inherited) -> Result<Self> {
        let database = file::path(&config.data_dir);
        let (mut appliance, workers) = Self::assemble_on(config, Clock::system(), inherited)
            .map_err(|error| file::explain_damage(error, &database))?;
        appliance.start_workers(workers)?;
        Ok(appliance)
    }

    /// Gives each of the stages from [`Appliance::assemble`] its thread.
    pub fn start_workers(&mut self, workers: Vec<Worker>) -> Result<()> {
        self.worker_threads = Some(WorkerThreads::start(&self.hub, workers)?);
        Ok(self.reloader.train_in_background()?)
    }

    /// Starts the listeners and returns the stages unstarted, so that a test can step them itself.
    pub fn assemble(config: Config, clock: Clock) -> Result<(Self, Vec<Worker>)> {
        Self::assemble_on(config, clock, Inherited::default())
    }

    fn assemble_on(
        config: Config,
        clock: Clock,
        inherited: Inherited,
    ) -> Result<(Self, Vec<Worker>)> {
        let config = Arc::new(config);
        let [public_tls, admin_tls] = Certificate::load_both(&config)?;
        let (models, book) = Reloader::first_rulebook(&config)?;
        let hub = Hub::open(config.clone(), clock)?;
        stages::prepare(&hub)?;
        let channels = Arc::new(Channels::new(&hub)?);
        let intake = Arc::new(Intake::new(hub.clone())?);
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .enable_all()
            .thread_name("io")
            .max_blocking_threads(2048)
            .build()?;

        let graphs = Arc::new(GraphCache::default());
        let workers = stages::workers(&hub, &book, &channels, &graphs, runtime.handle());

        let entered = runtime.enter();
        let (public, admin) = (
            sockets::listen(inherited.public, config.server.listen, "server.listen")?,
            sockets::listen(inherited.admin, config.admin.listen, "admin.listen")?,
        );
        let addresses = (public.local_addr()?, admin.local_addr()?);
        hub.store.lock().announce(addresses.1)?;
        let descriptors = raise_descriptor_limit(MAX_PUBLIC_CONNECTIONS + RESERVED_DESCRIPTORS)?;
        let max_connections = descriptors
            .saturating_sub(RESERVED_DESCRIPTORS)
            .clamp(128, MAX_PUBLIC_CONNECTIONS) as usize;
        let (stop_listening, stop) = watch::channel(());
        let api =
            Arc::new(Admin::new(Api::new(hub.clone(), channels.clone(), book.clone(), graphs)));
        let listeners = vec![
            tokio::spawn(listener::serve(
                public,
                public_tls.clone(),
                Arc::new(Public::new(hub.clone(), intake.clone())),
                max_connections,
                stop.clone(),
            )),
            tokio::spawn(listener::serve(
                admin,
                admin_tls.clone(),
                api.clone(),
                MAX_ADMIN_CONNECTIONS,
                stop,
            )),
        ];
        if let Some((bot, link)) = config.smartbot.clone().zip(channels.socket.clone()) {
            tokio::spawn(socket::keep_connected(intake, bot, link));
        }
        drop(entered);
        let reloader = Arc::new(Reloader::new(hub.clone(), book, models));
        Ok((
            Self {
                hub,
                api,
                reloader,
                public: addresses.0,
                admin: addresses.1,
                certificates: [public_tls, admin_tls].into_iter().flatten().collect(),
                worker_threads: None,
                stop_listening,
                listeners,
                runtime,
            },
            workers,
        ))
    }

    pub fn runtime(&self) -> &Runtime {
        &self.runtime
    }

    /// This is separate from reloading the config, so that a mistake in the rules cannot keep a
    /// renewed certificate out.
    pub fn reload_certificates(&self) {
        for certificate in &self.certificates {
            match certificate.reload() {
                Ok(()) => tracing::info!("a certificate is reloaded"),
                Err(error) => tracing::error!("the old certificate stays: {error:#}"),
            }
        }
    }

    /// Finishes the requests under way, gives their answers a moment to leave, then stops the stages.
    pub fn stop(mut self) {
        self.stop_listening.send_replace(());
        for listener in self.listeners.drain(..) {
            self.runtime.block_on(listener).ok();
        }
        let began = Instant::now();
        let has_work = || {
            self.hub
                .store
                .read(status::pending)
                .is_ok_and(|pending| pending.inbox + pending.outbox > 0)
        };
        while self.worker_threads.is_some()
            && self.hub.is_healthy()
            && began.elapsed() < DRAIN
            && has_work()
        {
            std::thread::sleep(Duration::from_millis(20));
        }
        drop(self.worker_threads.take());
        self.runtime.shutdown_timeout(DRAIN);
    }
}

/// Raises the limit on open files towards `wanted`, as far as is allowed, and returns the limit.
pub fn raise_descriptor_limit(wanted: u64) -> std::io::Result<u64> {
    let limit = getrlimit(Resource::Nofile);
    let allowed = limit.maximum.unwrap_or(u64::MAX);
    let raised = wanted.min(allowed).max(limit.current.unwrap_or(u64::MAX));
    setrlimit(Resource::Nofile, Rlimit { current: Some(raised), ..limit })?;
    Ok(raised)
}
