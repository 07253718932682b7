//! The set-up checklist: what a new install has done, and what it has still to do.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use crate::hub::Hub;
use crate::ops::status::Status;
use crate::store::settings::{self, Setting};
use crate::store::status::has_sent;

#[derive(Debug, Serialize, JsonSchema)]
pub struct SetupStep {
    pub name: &'static str,
    pub done: bool,
    /// The appliance is fully set up without it.
    pub optional: bool,
}

pub fn steps(hub: &Hub, status: &Status) -> Result<Vec<SetupStep>> {
    let config = hub.config();

    let reaches_customers =
        config.kf.is_some() || config.bridges.values().any(|bridge| bridge.send_url.is_some());
    // A company that only wants permissions need not receive or answer messages.
    let only_permissions = config.ruleset.rules.is_empty() && !config.org.grants.is_empty();
    let step = |name, done, optional| SetupStep { name, done, optional };
    Ok(vec![
        step("import", status.ready, false),
        step("callback", has_received_anything(hub)?, only_permissions),
        step("rules", !config.ruleset.rules.is_empty(), only_permissions),
        step("reply", hub.store.read(has_sent)?, only_permissions),
        step("backup", status.last_backup_ms.is_some(), false),
        step("channel", reaches_customers, true),
        step("permissions", !config.org.grants.is_empty(), true),
        step("alerts", config.alerts.is_some(), true),
    ])
}

/// Events and 微信客服 notifications count as well as messages: on the official route, nobody
/// writes to the app itself.
fn has_received_anything(hub: &Hub) -> Result<bool> {
    let has_stored_event = hub.store.read(|db| settings::has(db, Setting::EventSeen))?;
    Ok(has_stored_event || hub.store.inbox_head() > 0 || hub.metrics.received.get() > 0)
}
