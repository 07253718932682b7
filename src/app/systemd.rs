//! Readiness and the watchdog. Outside systemd, none of it does anything.

use std::sync::Arc;

use sd_notify::NotifyState;

use crate::hub::Hub;
use crate::store::WriteError;

fn notify(state: NotifyState) {
    if let Err(error) = sd_notify::notify(&[state]) {
        tracing::warn!("cannot notify systemd: {error}");
    }
}

pub fn report_ready() {
    notify(NotifyState::Ready);
}

pub fn report_stopping() {
    notify(NotifyState::Stopping);
}

/// Each ping to the watchdog first passes through the async runtime and the database writer, as
/// a callback does. If either hangs, the pings stop and systemd restarts the process.
pub async fn feed_watchdog(hub: Arc<Hub>) {
    let Some(limit) = sd_notify::watchdog_enabled() else { return };
    loop {
        // A failed commit still shows that the writer is alive, and a restart would not mend a full disk.
        let answer = hub.store.accept(|_| Ok(())).await;
        if hub.is_healthy() && !matches!(answer, Err(WriteError::Busy)) {
            notify(NotifyState::Watchdog);
        }
        tokio::time::sleep(limit / 4).await;
    }
}
