//! What a new install has still to set up. It calls nobody; `check` is what probes WeCom.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::status::Status;
use crate::hub::Hub;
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
    let has_heard = hub.metrics.received.get() > 0 || hub.store.inbox_head() > 0;
    let reaches_customers =
        config.kf.is_some() || config.bridges.values().any(|bridge| bridge.send_url.is_some());
    // A company that only wants permissions needs nothing that talks.
    let only_permissions = config.ruleset.rules.is_empty() && !config.org.grants.is_empty();
    let step = |name, done, optional| SetupStep { name, done, optional };
    Ok(vec![
        step("import", status.ready, false),
        step("callback", has_heard, only_permissions),
        step("rules", !config.ruleset.rules.is_empty(), only_permissions),
        step("reply", hub.store.read(has_sent)?, only_permissions),
        step("backup", status.last_backup_ms.is_some(), false),
        step("channel", reaches_customers, true),
        step("permissions", !config.org.grants.is_empty(), true),
        step("alerts", config.alerts.is_some(), true),
    ])
}
