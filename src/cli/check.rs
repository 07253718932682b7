//! `check`: is the config right, and does WeCom accept it?

use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::json;

use crate::bot::{LoadedModels, Rulebook};
use crate::config::Config;
use crate::model::time::Clock;
use crate::wecom::client::Client;

#[derive(clap::Args)]
pub struct Args {
    /// Only validate the file; make no calls
    #[arg(long)]
    offline: bool,
}

pub fn run(config: Config, args: Args, json: bool) -> Result<()> {
    let config = Arc::new(config);
    Rulebook::compile(config.clone(), LoadedModels::default())?;
    if !args.offline {
        let client = Client::new(&config.wecom, Clock::system(), Arc::default())?;
        client.follow_users().context("WeCom does not let the app read customers")?;
    }
    super::show(&json!({"ok": true}), json, |_| vec![format!("{} is valid", config.file.display())])
}
