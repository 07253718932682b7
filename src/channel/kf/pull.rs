//! Pulls each account's messages when WeCom notifies us, and now and then in case it did not.
//! The cursor is committed with its messages, so a crash neither loses nor repeats one.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;

use super::{items, session};
use crate::hub::Hub;
use crate::model::time::{MINUTE, Millis, SECOND, backoff};
use crate::problems::{Code, Problem};
use crate::stage::{Next, Stage};
use crate::store::kf::accounts::{self, Account};
use crate::store::kf::{Visitor, sessions};
use crate::wecom::errcode::{CallError, Class, Pause};
use crate::wecom::kf::{PULL, Pulled, STALE_NOTIFICATION_TOKEN};

/// A notification's token lasts ten minutes.
const TOKEN_LIFE: Millis = 9 * MINUTE;
const LONGEST_BACKOFF: Millis = 10 * SECOND;
/// Failures that end sooner than this are ordinary retries.
const PATIENCE: Millis = 3 * SECOND;
/// Sessions that WeCom is asked about between two pulls.
const CHECKS_AT_ONCE: usize = 8;
/// Past this many pages in a row, earlier cursors are forgotten.
const MAX_REMEMBERED_CURSORS: usize = 10_000;

/// One kind of call for one account: when it may be made, and how it has been going.
#[derive(Default)]
struct Attempts {
    not_before: Millis,
    failures: u32,
    /// Since when it has been failing, and the latest cause.
    failing: Option<(Millis, String)>,
}

impl Attempts {
    fn failed(&mut self, cause: String, now: Millis) {
        self.failures += 1;
        self.not_before = now + backoff(self.failures, LONGEST_BACKOFF);
        let since = self.failing.as_ref().map_or(now, |(since, _)| *since);
        self.failing = Some((since, cause));
    }

    /// Notes a failed call. Waiting for our own rate limiter is no failure.
    fn call_failed(&mut self, what: &str, error: &CallError, now: Millis) {
        if !matches!(error, CallError::Wait { why: Pause::Pace, .. }) {
            self.failed(format!("{what}: {error}"), now);
        }
        if let CallError::Wait { until, .. } = error {
            self.not_before = *until;
        }
    }
}

/// What is kept in memory about one account.
#[derive(Default)]
struct Progress {
    pulls: Attempts,
    checks: Attempts,
    link: Attempts,
    next_poll: Millis,
    /// Pulls without a token have a quota of their own.
    tokenless_not_before: Millis,
    refused_token: Option<String>,
    /// The cursors since the last page that had no more after it.
    cursors: HashSet<String>,
    /// When a puller last worked on it. The account that has waited longest goes first.
    last_served: Millis,
}

/// Shared by the pullers. Each account is worked on by one at a time, and holds up no other.
#[derive(Default)]
pub struct Pulls(Mutex<HashMap<String, Arc<Mutex<Progress>>>>);

pub struct Puller {
    pub hub: Arc<Hub>,
    pub pulls: Arc<Pulls>,
}

impl Stage for Puller {
    fn step(&mut self) -> Result<Next> {
        let served = self.hub.store.read(accounts::served)?;
        let mut turns = Vec::new();
        for account in &served {
            let shared = self.pulls.0.lock().entry(account.id.clone()).or_default().clone();
            let last_served = shared.try_lock().map(|progress| progress.last_served);
            turns.extend(last_served.map(|last_served| (last_served, &account.id, shared)));
        }
        turns.sort_by_key(|(last_served, ..)| *last_served);
        self.forget_unserved(&served);
        let mut soonest = Millis::MAX;
        for (_, id, shared) in turns {
            let Some(mut progress) = shared.try_lock() else { continue };
            // Another puller may have moved its cursor since it was listed.
            let Some(account) = self.hub.store.read(|db| accounts::get(db, id))? else { continue };
            let is_first = served.first().is_some_and(|first| first.id == *id);
            let now = self.hub.clock.now();
            let mut work = Work { hub: &self.hub, account, progress: &mut progress, now };
            let due = work.run(is_first)?;
            if due <= now {
                progress.last_served = now;
                return Ok(Next::Now);
            }
            soonest = soonest.min(due);
        }
        Ok(Next::At(soonest))
    }
}

impl Puller {
    fn forget_unserved(&self, served: &[Account]) {
        self.pulls.0.lock().retain(|id, _| {
            let is_served = served.iter().any(|account| account.id == *id);
            if !is_served {
                self.hub.problems.clear(Code::KfFailing, id);
            }
            is_served
        });
    }
}

/// One puller's work on one account.
struct Work<'a> {
    hub: &'a Arc<Hub>,
    account: Account,
    progress: &'a mut Progress,
    now: Millis,
}

impl Work<'_> {
    /// Does what is due. Returns when there is more to do, which is now if anything was done.
    /// Texts show the first account's entry link, so only that one is fetched.
    fn run(&mut self, is_first_account: bool) -> Result<Millis> {
        let link_due = if is_first_account { self.fetch_link()? } else { Millis::MAX };
        let pull_due = self.pull()?;
        let check_due = self.check_sessions()?;
        self.report();
        Ok(link_due.min(pull_due).min(check_due))
    }

    fn report(&self) {
        let Progress { pulls, checks, link, .. } = &*self.progress;
        let mut failing = [pulls, checks, link].into_iter().filter_map(|it| it.failing.as_ref());
        match failing.find(|(since, _)| self.now - since >= PATIENCE) {
            Some((_, cause)) => self.hub.problems.report(Problem::new(
                Code::KfFailing,
                &self.account.id,
                cause,
                "run `wecom-edge check`; the account must be under 通过API管理微信客服账号",
            )),
            None => self.hub.problems.clear(Code::KfFailing, &self.account.id),
        }
    }

    fn fetch_link(&mut self) -> Result<Millis> {
        if self.account.entry_link.is_some() || !self.hub.config().shows_kf_link() {
            self.progress.link = Attempts::default();
            return Ok(Millis::MAX);
        }
        if self.now < self.progress.link.not_before {
            return Ok(self.progress.link.not_before);
        }
        match self.hub.client.kf_entry_link(&self.account.id) {
            Ok(link) => {
                let id = self.account.id.clone();
                self.hub.store.write(move |tx| accounts::set_entry_link(tx, &id, &link))?;
            }
            Err(error) => {
                self.progress.link.call_failed("its entry link cannot be had", &error, self.now)
            }
        }
        Ok(self.now)
    }

    fn check_sessions(&mut self) -> Result<Millis> {
        let account = &self.account.id;
        let waiting = self.hub.store.read(|db| sessions::to_check(db, account, CHECKS_AT_ONCE))?;
        if waiting.is_empty() {
            self.progress.checks = Attempts::default();
            return Ok(Millis::MAX);
        }
        if self.now < self.progress.checks.not_before {
            return Ok(self.progress.checks.not_before);
        }
        for id in waiting {
            let answer = match self.hub.client.kf_session(account, &id) {
                Ok(answer) => answer,
                // WeCom does not know this visitor, which must not hold up the others.
                Err(error) if error.final_class() == Some(Class::Gone) => None,
                Err(error) => {
                    self.progress.checks.call_failed(
                        "sessions' states cannot be read",
                        &error,
                        self.now,
                    );
                    break;
                }
            };
            self.progress.checks = Attempts::default();
            let account = account.clone();
            self.hub.store.write(move |tx| {
                session::on_check(tx, Visitor { account: &account, id: &id }, answer)
            })?;
        }
        Ok(self.now)
    }

    fn usable_token(&self) -> Option<String> {
        let is_fresh = self.now < self.account.token_ms + TOKEN_LIFE
            && self.account.token != self.progress.refused_token;
        self.account.token.clone().filter(|_| is_fresh)
    }

    fn pull(&mut self) -> Result<Millis> {
        let (config, token) = (self.hub.config(), self.usable_token());
        let is_notified = self.account.notifications > self.account.handled;
        let is_failing = self.progress.pulls.failing.is_some();
        let mut due = if is_notified || is_failing { 0 } else { self.progress.next_poll };
        due = due.max(self.progress.pulls.not_before);
        if token.is_none() {
            due = due.max(self.progress.tokenless_not_before);
        }
        if due > self.now {
            return Ok(due);
        }
        if self.hub.store.undecided() as f64 >= config.messages.max_backlog.0 {
            return Ok(self.now + SECOND);
        }
        let Account { id, cursor, .. } = &self.account;
        match self.hub.client.kf_messages(id, cursor.as_deref(), token.as_deref()) {
            Ok(pulled) => self.store(pulled)?,
            Err(error) => self.fail(&error, token)?,
        }
        let poll = config.kf.as_ref().map_or(MINUTE, |kf| kf.poll_s.times(SECOND));
        self.progress.next_poll = self.now + poll;
        Ok(self.now)
    }

    fn store(&mut self, pulled: Pulled) -> Result<()> {
        let cursors = &mut self.progress.cursors;
        if !pulled.has_more || cursors.len() > MAX_REMEMBERED_CURSORS {
            cursors.clear();
        }
        let is_looping =
            pulled.has_more && !cursors.insert(pulled.next_cursor.clone().unwrap_or_default());
        let (hub, account) = (self.hub.clone(), self.account.clone());
        self.hub.store.write(move |tx| {
            for item in &pulled.items {
                items::store(tx, &hub, &account, item)?;
            }
            accounts::advance(tx, &account, pulled.next_cursor.as_deref(), pulled.has_more)?;
            if pulled.has_more { Ok(()) } else { session::on_caught_up(tx, &account.id) }
        })?;
        if is_looping {
            let cause = format!("the cursors of {PULL} go round in a circle");
            self.progress.pulls.failed(cause, self.now);
            return self.stop_counting_as_pending();
        }
        self.progress.pulls = Attempts::default();
        Ok(())
    }

    fn fail(&mut self, error: &CallError, token: Option<String>) -> Result<()> {
        match error {
            _ if token.is_some() && error.errcode() == Some(STALE_NOTIFICATION_TOKEN) => {
                self.progress.refused_token = token;
            }
            CallError::Wait { until, .. } if token.is_none() && !error.is_setup() => {
                self.progress.tokenless_not_before = *until;
            }
            _ => self.progress.pulls.call_failed("its messages cannot be pulled", error, self.now),
        }
        match error.final_class() {
            // Without a cursor, WeCom replays three days. Repeats and stale messages get no answer.
            Some(Class::BadCursor) if self.account.cursor.is_some() => {
                let id = self.account.id.clone();
                self.hub.store.write(move |tx| accounts::forget_cursor(tx, &id))
            }
            None if !error.is_setup() => Ok(()),
            _ if self.progress.pulls.failures > 1 => self.stop_counting_as_pending(),
            _ => Ok(()),
        }
    }

    /// Waiting will not mend this account. It is listed as a problem, and is still tried.
    fn stop_counting_as_pending(&self) -> Result<()> {
        let id = self.account.id.clone();
        self.hub.store.write(move |tx| match accounts::get(tx, &id)? {
            Some(account) => accounts::mark_handled(tx, &account),
            None => Ok(()),
        })
    }
}
