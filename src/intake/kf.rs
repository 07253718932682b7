//! Pulls 微信客服 messages when the doorbell rings, and now and then in case it did not.
//! The cursor is committed with its messages, so a crash neither loses nor repeats one.

use std::sync::Arc;

use anyhow::Result;

use super::{direct_message, from_seconds, stamp};
use crate::hub::Hub;
use crate::model::ids::SendId;
use crate::model::message::{Extras, Kind, Message, channels};
use crate::model::time::{MINUTE, Millis, SECOND, backoff};
use crate::stage::{Next, Stage};
use crate::store::kf::{self, Account};
use crate::store::{Tx, inbox, sends};
use crate::wecom::errcode::{CallError, Class};
use crate::wecom::event::Content;
use crate::wecom::kf::{Item, STALE_DOORBELL_TOKEN};

/// A doorbell's token lasts ten minutes.
const TOKEN_LIFE: Millis = 9 * MINUTE;
const LONGEST_BACKOFF: Millis = 10 * SECOND;

/// One for each account, so that a failing one holds up no other.
pub struct Puller {
    hub: Arc<Hub>,
    account: String,
    next_poll: Millis,
    /// For a pull without a doorbell's token, and for one with it.
    not_before: [Millis; 2],
    next_link_try: Millis,
    failures: u32,
    refused_token: Option<String>,
}

impl Puller {
    pub fn new(hub: Arc<Hub>, account: String) -> Self {
        Self {
            hub,
            account,
            next_poll: 0,
            not_before: [0; 2],
            next_link_try: 0,
            failures: 0,
            refused_token: None,
        }
    }

    fn fetch_link(&mut self, now: Millis) -> Result<()> {
        self.next_link_try = now + LONGEST_BACKOFF;
        match self.hub.client.kf_entry_link(&self.account) {
            Ok(link) => {
                let account = self.account.clone();
                self.hub.store.write(move |tx| kf::set_entry_link(tx, &account, &link))
            }
            Err(error) => {
                tracing::warn!(account = self.account, "cannot get the entry link: {error}");
                Ok(())
            }
        }
    }

    fn usable_token(&self, account: &Account, now: Millis) -> Option<String> {
        let is_fresh = now < account.token_ms + TOKEN_LIFE && account.token != self.refused_token;
        account.token.clone().filter(|_| is_fresh)
    }

    fn pull(&mut self, account: Account, token: Option<String>, now: Millis) -> Result<()> {
        let poll = self.hub.config().kf.as_ref().map_or(MINUTE, |kf| kf.poll_s.times(SECOND));
        let pulled = match self.hub.client.kf_messages(
            &account.id,
            account.cursor.as_deref(),
            token.as_deref(),
        ) {
            Ok(pulled) => pulled,
            // The replay that follows holds repeats and stale messages, neither of which is answered.
            Err(error)
                if error.final_class() == Some(Class::BadCursor) && account.cursor.is_some() =>
            {
                self.back_off(&error, token);
                return self.hub.store.write(move |tx| kf::forget_cursor(tx, &account.id));
            }
            Err(error) => {
                let is_final =
                    error.final_class().is_some() && error.errcode() != Some(STALE_DOORBELL_TOKEN);
                self.back_off(&error, token);
                if is_final && self.failures > 1 {
                    self.next_poll = now + poll;
                    self.hub.store.write(move |tx| kf::give_up_ring(tx, &account))?;
                }
                return Ok(());
            }
        };
        let hub = self.hub.clone();
        self.hub.store.write(move |tx| {
            pulled.items.into_iter().try_for_each(|item| store_item(tx, &hub, &account, item))?;
            kf::advance(
                tx,
                &account.id,
                pulled.next_cursor.as_deref(),
                (!pulled.has_more).then_some(account.rings),
            )
        })?;
        (self.failures, self.next_poll) = (0, now + poll);
        Ok(())
    }

    fn back_off(&mut self, error: &CallError, token: Option<String>) {
        match error {
            CallError::Wait { until, .. } => self.not_before[usize::from(token.is_some())] = *until,
            _ if token.is_some() && error.errcode() == Some(STALE_DOORBELL_TOKEN) => {
                self.refused_token = token
            }
            _ => {
                self.failures += 1;
                self.not_before
                    .fill(self.hub.clock.now() + backoff(self.failures, LONGEST_BACKOFF));
                tracing::warn!(account = self.account, "cannot pull 微信客服 messages: {error}");
            }
        }
    }
}

impl Stage for Puller {
    fn step(&mut self) -> Result<Next> {
        let (now, config) = (self.hub.clock.now(), self.hub.config());
        let Some(account) = self.hub.store.read(|db| kf::account(db, &self.account))? else {
            return Ok(Next::Idle);
        };
        if account.entry_link.is_none() && now >= self.next_link_try && config.shows_kf_link() {
            self.fetch_link(now)?;
        }
        let token = self.usable_token(&account, now);
        let due = if account.rings > account.answered { 0 } else { self.next_poll };
        let due = due.max(self.not_before[usize::from(token.is_some())]);
        if due > now {
            return Ok(Next::At(due));
        }
        if self.hub.store.undecided() as f64 >= config.messages.max_backlog.0 {
            return Ok(Next::At(now + SECOND));
        }
        self.pull(account, token, now).map(|()| Next::Now)
    }
}

fn store_item(tx: &mut Tx, hub: &Hub, account: &Account, item: Item) -> Result<()> {
    let extras = Extras { account: Some(account.id.clone()), ..Extras::default() };
    let (message, at_s) = match item {
        Item::SendFailed { msgid, reason } => {
            return SendId::parse(&msgid)
                .map_or(Ok(()), |id| sends::fail_late(tx, channels::KF, id, reason));
        }
        Item::Said { id, visitor, at_s, content } => {
            (direct_message(channels::KF, id, &visitor, content, extras), at_s)
        }
        Item::Entered { id, visitor, at_s, welcome_code } => {
            let message = direct_message(
                channels::KF,
                id,
                &visitor,
                Content::Other,
                Extras { ticket: welcome_code, ..extras },
            );
            (Message { kind: Kind::KfEnter, ..message }, at_s)
        }
    };
    let mut message = stamp(hub, message, from_seconds(at_s));
    let age = from_seconds(at_s).map_or(0, |at| tx.wall.saturating_sub(at).clamp(0, tx.now));
    let said_at = message.received_ms - age;
    // A first pull replays three days, which somebody else has dealt with.
    if account.backlog_s.zip(at_s).is_some_and(|(first_start, at_s)| at_s < first_start) {
        message.expires_ms = message.received_ms;
    }
    if inbox::append(tx, &message)? && message.kind != Kind::KfEnter {
        kf::visitor_wrote(tx, &account.id, &message.sender, said_at, message.received_ms)?;
    }
    Ok(())
}
