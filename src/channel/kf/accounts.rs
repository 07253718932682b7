//! Which accounts are served: those in `kf.accounts`, or without it all that the app manages.

use std::sync::Arc;

use anyhow::Result;

use super::unserved;
use crate::config::Config;
use crate::hub::Hub;
use crate::model::time::{MINUTE, Millis, SECOND, backoff};
use crate::problems::{Code, Problem};
use crate::stage::{Next, Stage};
use crate::store::Tx;
use crate::store::kf::accounts;
use crate::store::settings::{self, Setting};

const LIST_EVERY: Millis = 10 * MINUTE;
const LONGEST_BACKOFF: Millis = 10 * SECOND;

/// At start. Each served account gets a pull, for whatever came while we were down.
pub fn prepare(tx: &mut Tx, config: &Config) -> Result<()> {
    let now_s = tx.wall / SECOND;
    settings::put(tx, Setting::StartedAt, now_s)?;
    match &config.kf {
        None => accounts::serve_only(tx, &[], now_s)?,
        Some(kf) if kf.accounts.is_empty() => {}
        Some(kf) => accounts::serve_only(tx, &kf.accounts, now_s)?,
    }
    for account in accounts::served(tx)? {
        accounts::ask_for_pull(tx, &account.id)?;
    }
    Ok(())
}

/// For an account that is found while running: what was said before this gets no answer.
fn backlog_s(tx: &Tx, config: &Config) -> Result<i64> {
    let started_s = settings::get(tx, Setting::StartedAt)?.unwrap_or(0);
    Ok(started_s.max((tx.wall - config.ttl()) / SECOND))
}

/// WeCom says that the account has something to pull.
pub fn on_notification(tx: &mut Tx, hub: &Hub, account: &str, token: Option<&str>) -> Result<()> {
    let config = hub.config();
    match &config.kf {
        Some(kf) if kf.accounts.is_empty() => {
            let backlog_s = backlog_s(tx, &config)?;
            accounts::serve(tx, account, backlog_s)?;
        }
        Some(kf) if kf.accounts.iter().any(|listed| listed == account) => {}
        _ => {
            unserved::report(tx, hub, account);
            return Ok(());
        }
    }
    accounts::note_notification(tx, account, token)
}

/// Lists the accounts that the app manages. It runs only without `kf.accounts`.
pub struct AccountFinder {
    hub: Arc<Hub>,
    due: Millis,
    failures: u32,
}

impl AccountFinder {
    pub fn new(hub: Arc<Hub>) -> Self {
        Self { hub, due: 0, failures: 0 }
    }

    /// Returns why no account was found, if none was.
    fn find(&self) -> Result<Option<String>> {
        let managed = match self.hub.client.kf_accounts() {
            Ok(managed) => managed,
            Err(error) => return Ok(Some(format!("the accounts cannot be listed: {error}"))),
        };
        let (config, is_empty) = (self.hub.config(), managed.is_empty());
        self.hub.store.write(move |tx| {
            let backlog_s = backlog_s(tx, &config)?;
            accounts::serve_only(tx, &managed, backlog_s)
        })?;
        Ok(is_empty.then(|| "the app manages no 微信客服 account".into()))
    }
}

impl Stage for AccountFinder {
    fn step(&mut self) -> Result<Next> {
        let now = self.hub.clock.now();
        if now < self.due {
            return Ok(Next::At(self.due));
        }
        if let Some(message) = self.find()? {
            self.failures += 1;
            self.due = now + backoff(self.failures, LONGEST_BACKOFF);
            if self.failures > 1 {
                let remedy = "under 微信客服 → API, add the app to 可调用接口的应用 and the accounts to 通过API管理微信客服账号";
                self.hub.problems.report(Problem::new(Code::KfFailing, "kf", message, remedy));
            }
        } else {
            self.failures = 0;
            self.due = now + LIST_EVERY;
            self.hub.problems.clear(Code::KfFailing, "kf");
        }
        Ok(Next::Now)
    }
}
