//! `serve`: runs the appliance until it is told to stop or a worker dies.

use std::time::Duration;

use anyhow::{Result, anyhow};
use tokio::signal::unix::{SignalKind, signal};

use crate::app::{Appliance, Inherited, systemd};
use crate::config::{Config, ConfigError};
use crate::hub::Hub;
use crate::store::audit::{self, AuditedAction};
use crate::tuning;

pub fn run(config: Config) -> Result<()> {
    let inherited = Inherited::from_env()?;
    until_stopped(|| {
        let appliance = Appliance::start_on(config, inherited)?;
        systemd::report_ready();
        appliance.runtime().spawn(systemd::feed_watchdog(appliance.hub.clone()));
        tracing::info!(public = %appliance.public, admin = %appliance.admin, "listening");
        Ok(appliance)
    })
}

/// Signals are caught before `start` runs, so that a SIGHUP during the start does not kill us.
pub fn until_stopped(start: impl FnOnce() -> Result<Appliance>) -> Result<()> {
    let signals = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let catch = |kind| signals.block_on(async { signal(kind) });
    let mut terminate = catch(SignalKind::terminate())?;
    let mut interrupt = catch(SignalKind::interrupt())?;
    let mut hangup = catch(SignalKind::hangup())?;
    let appliance = start()?;
    tuning::release_memory();
    let ended = signals.block_on(async {
        let mut health_check = tokio::time::interval(Duration::from_millis(250));
        loop {
            tokio::select! {
                _ = terminate.recv() => return Ok(()),
                _ = interrupt.recv() => return Ok(()),
                _ = hangup.recv() => {
                    appliance.reload_certificates();
                    let (reloader, hub) = (appliance.reloader.clone(), appliance.hub.clone());
                    tokio::task::spawn_blocking(move || report_reload(&hub, reloader.reload()));
                }
                _ = health_check.tick() => if let Some(why) = appliance.hub.failure() {
                    return Err(anyhow!(why));
                },
            }
        }
    });
    tracing::info!("stopping");
    systemd::report_stopping();
    appliance.stop();
    signals.shutdown_background();
    ended
}

/// A reload is recorded afterwards, so that a full disk cannot hold up the revocation of a token.
fn report_reload(hub: &Hub, outcome: Result<(), ConfigError>) {
    let status = if outcome.is_ok() { 200 } else { 400 };
    let audited = AuditedAction::local("SIGHUP", "reload", "");
    if let Err(error) = hub.store.write(move |tx| audit::begin(tx, &audited, Some(status))) {
        tracing::error!("the reload is missing from the audit log: {error:#}");
    }
    match outcome {
        Ok(()) => tracing::info!("the config is reloaded"),
        Err(error) => tracing::error!("nothing was reloaded: {error}"),
    }
}
