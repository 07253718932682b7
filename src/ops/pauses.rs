//! Pausing and resuming everything, offers, or one rule, group or channel.

use anyhow::{Result, ensure};

use super::Rejection;
use crate::config::Config;
use crate::hub::Hub;
use crate::model::ids::MAX_ID_BYTES;
use crate::model::message::channels;
use crate::model::records::PauseScope;
use crate::store::pauses;

pub fn pause(hub: &Hub, scope: PauseScope, name: &str) -> Result<()> {
    let config = hub.config();
    let name = stored_name(&config, scope, name);
    // A misspelt name would look like a pause and stop nothing.
    let exists = match scope {
        PauseScope::All | PauseScope::Offers => name.is_empty(),
        PauseScope::Channel => {
            config.channel_named(&name).is_some() || channels::RESERVED.contains(&&*name)
        }
        PauseScope::Rule => config.ruleset.rules.iter().any(|rule| rule.name == name),
        PauseScope::Group => (1..=MAX_ID_BYTES).contains(&name.len()),
    };
    ensure!(exists, Rejection::not_found(scope.into()));
    hub.store.write(move |tx| pauses::set(tx, scope, &name, true))
}

/// Takes any name, since what was paused may have left the config.
pub fn resume(hub: &Hub, scope: PauseScope, name: &str) -> Result<()> {
    let name = stored_name(&hub.config(), scope, name);
    hub.store.write(move |tx| pauses::set(tx, scope, &name, false))
}

/// A channel's pause is stored under the name that the config uses for it.
fn stored_name(config: &Config, scope: PauseScope, name: &str) -> String {
    match scope {
        PauseScope::Channel => config.channel_named(name).unwrap_or(name).into(),
        _ => name.into(),
    }
}
