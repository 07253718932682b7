//! Picks the refetch mark that is due next, and pulls its record from WeCom.

use std::sync::Arc;

use anyhow::Result;

use super::call::{ShadowCall, endpoint};
use super::fetch_result::{Fetch, Pulled};
use super::shared::Shadow;
use crate::model::records::Subject;
use crate::model::time::{Millis, SECOND};
use crate::stage::{Next, Stage};
use crate::store::marks::{self, KINDS, PULL_LAG, Urgency};
use crate::store::reconciles::Paging;
use crate::wecom::client::Client;
use crate::wecom::errcode::{CallError, Class};

/// Marks to read of each kind. It exceeds the number of threads, so that each finds a free one.
const CANDIDATES: usize = 24;
/// Second pulls to queue at once. A new event waits behind at most this many.
const SECOND_PULLS_AT_ONCE: usize = 8;
/// Each page holds up to 500 of a customer's salespeople.
const MAX_FOLLOWER_PAGES: u32 = 20;

/// Refetches the records that events and waiting messages have marked.
pub struct Fetcher(pub Arc<Shadow>);

impl Stage for Fetcher {
    fn step(&mut self) -> Result<Next> {
        let Shadow { hub, health, .. } = &*self.0;
        health.probe_if_due(hub)?;
        let next_second_pull = self.mark_second_pulls()?;
        Ok(match fetch_next(&self.0, &[Urgency::MessageWaits, Urgency::Event])? {
            Next::At(at) => Next::At(at.min(next_second_pull).min(health.next_probe())),
            next => next,
        })
    }
}

impl Fetcher {
    /// Makes refetch marks for a few of the second pulls that are due. It skips any kind of record
    /// for which a refetch is waiting, so as not to delay that. Returns when to call it again.
    fn mark_second_pulls(&self) -> Result<Millis> {
        let Shadow { hub, second_pulls, .. } = &*self.0;
        let (now, next_due) = (hub.clock.now(), second_pulls.lock().next_due());
        if next_due > now {
            return Ok(next_due);
        }
        let mut free_kinds = Vec::new();
        for kind in KINDS {
            if !hub.store.read(|db| marks::has_live_due(db, kind, now))? {
                free_kinds.push(kind);
            }
        }
        let is_free = |subject: &Subject| free_kinds.contains(&marks::key(subject).0);
        let due = second_pulls.lock().take_due(now, SECOND_PULLS_AT_ONCE, is_free);
        if !due.is_empty() {
            hub.store.write(move |tx| {
                due.iter().try_for_each(|(subject, ())| marks::to_pull_again(tx, subject))
            })?;
        }
        let next_due = second_pulls.lock().next_due();
        Ok(if next_due > now { next_due } else { now + SECOND })
    }
}

/// Makes one refetch with one of these urgencies, if one is due.
pub fn fetch_next(shadow: &Arc<Shadow>, urgencies: &[Urgency]) -> Result<Next> {
    let hub = &shadow.hub;
    let now = hub.clock.now();
    let candidates = hub.store.read(|db| {
        let mut candidates = Vec::new();
        for &urgency in urgencies {
            for kind in KINDS {
                // All refetches of one kind share a rate limit, and a reconcile gets only what is left of it.
                if urgency != Urgency::Reconcile || !marks::has_live_due(db, kind, now)? {
                    candidates.extend(marks::soonest(db, kind, urgency, CANDIDATES)?);
                }
            }
        }
        Ok(candidates)
    })?;
    let mut soonest = Millis::MAX;
    for (subject, due) in candidates {
        let allowed_at = match hub.client.check(endpoint(&subject)) {
            Err(CallError::Wait { until, .. }) => until.max(due),
            _ => due,
        };
        if allowed_at > now {
            soonest = soonest.min(allowed_at);
        } else if let Some(_guard) = shadow.fetching.try_start(&subject) {
            return fetch(shadow, subject);
        }
    }
    Ok(Next::At(soonest))
}

fn pull(client: &Client, subject: &Subject) -> Result<Pulled, CallError> {
    match subject {
        Subject::Group(chat) => client.group(chat).map(Pulled::Group),
        Subject::TagLibrary => client.tags().map(Pulled::Tags),
        Subject::Customer(id) => {
            let mut page = match client.customer(id, "") {
                Err(error) if error.final_class() == Some(Class::Gone) => {
                    return Ok(Pulled::Customer(id.clone(), Vec::new()));
                }
                first => first?,
            };
            let mut paging = Paging::default();
            while !page.next_cursor.is_empty() {
                if paging.loops_at(&page.next_cursor, MAX_FOLLOWER_PAGES) {
                    return Err(CallError::listing_loops());
                }
                let next = client.customer(id, &page.next_cursor)?;
                page.items.extend(next.items);
                page.next_cursor = next.next_cursor;
            }
            Ok(Pulled::Customer(id.clone(), page.items))
        }
    }
}

fn fetch(shadow: &Arc<Shadow>, subject: Subject) -> Result<Next> {
    let hub = &shadow.hub;
    let marks = hub.store.read(|db| marks::of(db, &subject))?;
    let began = hub.clock.now();
    // Another thread may have refetched it since we picked it.
    if !marks.iter().any(|mark| mark.due_ms <= began) {
        return Ok(Next::Now);
    }
    // WeCom's API can return old data for up to 3 s after an event. If the clock jumps forward, we
    // wait those 3 s again before fetching.
    let lag_has_passed = hub.clock.jumped_at() + PULL_LAG;
    if began < lag_has_passed {
        return Ok(Next::At(lag_has_passed));
    }
    let pulled = pull(&hub.client, &subject);
    shadow.health.note(hub, &ShadowCall::Fetch(subject.clone()), began, pulled.as_ref().err());
    if let Err(CallError::Wait { until, .. }) = pulled {
        return Ok(Next::At(until));
    }
    let fetch = Fetch { shadow: shadow.clone(), subject, marks, began };
    hub.store.write(move |tx| match pulled {
        Ok(pulled) => fetch.store(tx, pulled),
        Err(error) => fetch.fail(tx, &error),
    })?;
    Ok(Next::Now)
}
