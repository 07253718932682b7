//! Turns marks into single fetches, and stores what they show.

use std::sync::Arc;

use anyhow::Result;

use super::health::{Call, endpoint};
use super::{LONGEST_BACKOFF, RECONCILE_ATTEMPTS, Shadow, vip};
use crate::model::ids::{ChatId, CustomerId, StaffId, TagId};
use crate::model::records::{Contact, Group, GroupStatus, Subject, Tag};
use crate::model::time::{Millis, SECOND, backoff};
use crate::stage::{Next, Stage};
use crate::store::customers::{self, Drift};
use crate::store::marks::{self, DISMISSAL, KINDS, Mark, OWNER, PULL_LAG, SECOND_LOOK, Urgency};
use crate::store::reconciles::{self, Paging, Report};
use crate::store::{Tx, groups, member_chain, tags};
use crate::wecom::client::Client;
use crate::wecom::errcode::{CallError, Class};

/// More than the threads that can be busy with one kind.
const CANDIDATES: usize = 24;
/// An event that comes next waits behind at most this many second looks.
const LOOKS_AT_ONCE: usize = 8;
/// Of 500 followers each.
const MAX_FOLLOWER_PAGES: u32 = 20;
const GROUP_DISMISSED: i64 = 49008;
/// An error code that we do not know may yet be passing.
const REFUSED_ATTEMPTS: u32 = 3;
/// Where an answer depends on it, for longer than a message waits.
const DOUBTED_ATTEMPTS: u32 = 90;

/// Serves the marks that events and waiting messages made.
pub struct Fetcher(pub Arc<Shadow>);

impl Stage for Fetcher {
    fn step(&mut self) -> Result<Next> {
        let Shadow { hub, health, .. } = &*self.0;
        health.probe_if_due(hub)?;
        let next_look = self.mark_second_looks()?;
        Ok(match fetch_next(&self.0, &[Urgency::MessageWaits, Urgency::Event])? {
            Next::At(at) => Next::At(at.min(next_look).min(health.next_probe())),
            next => next,
        })
    }
}

impl Fetcher {
    /// Marks a few of the looks that are due, but none that would delay a waiting fetch. Returns
    /// when to do so again.
    fn mark_second_looks(&self) -> Result<Millis> {
        let Shadow { hub, second_looks, .. } = &*self.0;
        let (now, next_due) = (hub.clock.now(), second_looks.lock().next_due());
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
        let due = second_looks.lock().take_due(now, LOOKS_AT_ONCE, is_free);
        if !due.is_empty() {
            hub.store.write(move |tx| {
                due.iter().try_for_each(|(subject, ())| marks::to_look_again(tx, subject))
            })?;
        }
        let next_due = second_looks.lock().next_due();
        Ok(if next_due > now { next_due } else { now + SECOND })
    }
}

/// Makes one fetch if one is due.
pub fn fetch_next(shadow: &Arc<Shadow>, urgencies: &[Urgency]) -> Result<Next> {
    let hub = &shadow.hub;
    let now = hub.clock.now();
    let candidates = hub.store.read(|db| {
        let mut candidates = Vec::new();
        for (&urgency, kind) in
            urgencies.iter().flat_map(|urgency| KINDS.map(|kind| (urgency, kind)))
        {
            // They share the endpoint's pace, and a reconcile gets only what is left of it.
            if urgency != Urgency::Reconcile || !marks::has_live_due(db, kind, now)? {
                candidates.extend(marks::soonest(db, kind, urgency, CANDIDATES)?);
            }
        }
        Ok(candidates)
    })?;
    let mut soonest = Millis::MAX;
    for (subject, due) in candidates {
        let open_at = match hub.client.check(endpoint(&subject)) {
            Err(CallError::Wait { until, .. }) => until.max(due),
            _ => due,
        };
        if open_at > now {
            soonest = soonest.min(open_at);
        } else if let Some(_turn) = shadow.fetching.take(&subject) {
            return fetch(shadow, subject);
        }
    }
    Ok(Next::At(soonest))
}

enum Pulled {
    Customer(CustomerId, Vec<Contact>),
    Group(Group),
    Tags(Vec<Tag>),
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
    // Another thread may have served it since it was picked.
    if !marks.iter().any(|mark| mark.due_ms <= began) {
        return Ok(Next::Now);
    }
    let lag_has_passed = hub.clock.jumped_at() + PULL_LAG;
    if began < lag_has_passed {
        return Ok(Next::At(lag_has_passed));
    }
    let pulled = pull(&hub.client, &subject);
    shadow.health.note(hub, &Call::Fetch(subject.clone()), began, pulled.as_ref().err());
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

/// One fetch, with the marks as they stood before it began.
struct Fetch {
    shadow: Arc<Shadow>,
    subject: Subject,
    marks: Vec<Mark>,
    began: Millis,
}

impl Fetch {
    fn attempts(&self) -> u32 {
        1 + self.marks.iter().map(|mark| mark.attempts).max().unwrap_or(0)
    }

    /// Adds to the running reconcile's report, if it asked for this fetch.
    fn report(&self, tx: &mut Tx, change: impl FnOnce(&mut Report)) -> Result<()> {
        if !self.marks.iter().any(|mark| mark.from_reconcile) {
            return Ok(());
        }
        reconciles::amend(tx, |report| {
            (report.calls, report.last_error) = (report.calls + 1, None);
            change(report);
        })
    }

    fn answers_an_event(&self) -> bool {
        self.marks.iter().any(|mark| mark.is_of_event() && mark.settle_ms <= self.began)
    }

    fn look_again(&self) {
        self.shadow.second_looks.lock().plan(self.subject.clone(), (), self.began);
    }

    fn store(&self, tx: &mut Tx, pulled: Pulled) -> Result<()> {
        let unsettled = marks::clear(tx, &self.subject, &self.marks, self.began)?;
        marks::trust(tx, &self.subject)?;
        if self.answers_an_event() {
            self.look_again();
        }
        match pulled {
            Pulled::Customer(id, contacts) => self.store_customer(tx, &id, &contacts, &unsettled),
            // Until a dismissal has settled, a pull that shows the group alive may be lagging.
            Pulled::Group(_) if unsettled.iter().any(|mark| mark.aspect == DISMISSAL) => Ok(()),
            Pulled::Group(group) => {
                let details = groups::put_details(tx, &group)?;
                let members_drifted = member_chain::on_pull(tx, &group, self.began)?;
                // The pull may be older than member events that it has just undone.
                if members_drifted && self.marks.iter().any(|mark| mark.aspect == SECOND_LOOK) {
                    self.look_again();
                }
                let drift = if details == Drift::None && members_drifted {
                    Drift::Changed
                } else {
                    details
                };
                self.report(tx, |report| report.groups.count(drift))
            }
            Pulled::Tags(listed) => {
                let unsettled: Vec<TagId> =
                    unsettled.iter().map(|mark| mark.aspect.as_str().into()).collect();
                let changed = tags::replace(tx, &listed, &unsettled)?;
                self.report(tx, |report| report.tags_changed += changed as u64)
            }
        }
    }

    fn store_customer(
        &self,
        tx: &mut Tx,
        id: &CustomerId,
        contacts: &[Contact],
        unsettled: &[Mark],
    ) -> Result<()> {
        let is_settled =
            |sales: &StaffId| !unsettled.iter().any(|mark| mark.aspect.eq_ignore_ascii_case(sales));
        let mut drifts = Vec::new();
        for contact in contacts.iter().filter(|contact| is_settled(&contact.sales)) {
            drifts.push(self.shadow.put_contact(tx, contact)?);
        }
        for Contact { sales, .. } in customers::of(tx, id)?.into_iter().map(|old| old.contact) {
            if is_settled(&sales) && !contacts.iter().any(|contact| contact.sales == sales) {
                drifts.push(customers::remove(tx, id, &sales)?);
            }
        }
        reconciles::note_overtaken(tx, id)?;
        self.report(tx, |report| drifts.into_iter().for_each(|drift| report.relations.count(drift)))
    }

    fn fail(&self, tx: &mut Tx, error: &CallError) -> Result<()> {
        if error.is_listing_loop() {
            self.shadow.second_looks.lock().plan_only_the_later(self.subject.clone(), (), tx.now);
            return self.give_up(tx, error);
        }
        let (attempts, is_doubted) = (self.attempts(), self.marks.iter().any(|mark| mark.doubt));
        let only_for_reconcile = !is_doubted && self.marks.iter().all(|mark| !mark.is_live);
        // A first import sits out an outage, though not one record that WeCom keeps refusing.
        let sits_it_out = !tx.index().switches().imported && error.errcode().is_none();
        let patience = match error.final_class() {
            Some(Class::Scope) => 0,
            Some(_) if is_doubted => DOUBTED_ATTEMPTS,
            Some(_) => REFUSED_ATTEMPTS,
            None if only_for_reconcile => RECONCILE_ATTEMPTS * if sits_it_out { 3 } else { 1 },
            None => u32::MAX,
        };
        if let (Some(Class::Gone), Subject::Group(chat)) = (error.final_class(), &self.subject) {
            return self.group_gone(tx, chat, error);
        }
        if attempts >= patience {
            return self.give_up(tx, error);
        }
        if attempts == REFUSED_ATTEMPTS {
            tracing::warn!(
                endpoint = endpoint(&self.subject),
                "a fetch keeps failing, and will be tried again: {error}"
            );
        }
        self.report(tx, |report| report.last_error = Some(error.to_string()))?;
        marks::postpone(tx, &self.subject, tx.now + backoff(attempts, LONGEST_BACKOFF))
    }

    fn group_gone(&self, tx: &mut Tx, chat: &ChatId, error: &CallError) -> Result<()> {
        let is_known =
            groups::get(tx, chat)?.is_some_and(|group| group.status != GroupStatus::Unreadable);
        let was_dismissed = is_known || error.errcode() == Some(GROUP_DISMISSED);
        // A group made a moment ago may not be visible yet.
        if !was_dismissed && self.attempts() == 1 {
            return marks::postpone(tx, &self.subject, self.began + PULL_LAG);
        }
        if !was_dismissed && self.answers_an_event() {
            self.look_again();
        }
        marks::clear(tx, &self.subject, &self.marks, self.began)?;
        marks::trust(tx, &self.subject)?;
        let drift = groups::close(
            tx,
            chat,
            if was_dismissed { GroupStatus::Dismissed } else { GroupStatus::Unreadable },
        )?;
        self.report(tx, |report| report.groups.count(drift))
    }

    /// Keeps the data, since a refusal is no proof of deletion, but not a privilege that an event
    /// put in doubt. A later reconcile brings that back if it can.
    fn give_up(&self, tx: &mut Tx, error: &CallError) -> Result<()> {
        tracing::warn!(endpoint = endpoint(&self.subject), "cannot read a record: {error}");
        marks::clear(tx, &self.subject, &self.marks, self.began)?;
        let untrusted = tx.index().switches().restored;
        let doubted = |aspect: &str| {
            untrusted
                || self
                    .marks
                    .iter()
                    .any(|mark| mark.doubt && mark.aspect.eq_ignore_ascii_case(aspect))
        };
        match &self.subject {
            Subject::Customer(id) => {
                for old in
                    customers::of(tx, id)?.into_iter().filter(|old| doubted(&old.contact.sales))
                {
                    customers::put(tx, &Contact { tags: Vec::new(), ..old.contact }, 0)?;
                }
            }
            Subject::Group(chat) if doubted(OWNER) || groups::get(tx, chat)?.is_none() => {
                groups::close(tx, chat, GroupStatus::Unreadable)?;
            }
            Subject::Group(_) => {}
            Subject::TagLibrary => {
                let mut renamed = self.marks.iter().filter(|mark| mark.doubt);
                renamed.try_for_each(|mark| tags::forget_name(tx, &mark.aspect))?;
            }
        }
        marks::trust(tx, &self.subject)?;
        // A customer's id stays out of the report, where an erasure would not find it.
        let what = match &self.subject {
            Subject::Customer(id) => {
                let sales: Vec<String> = customers::of(tx, id)?
                    .iter()
                    .map(|old| old.contact.sales.to_string())
                    .collect();
                format!("a customer of {}", sales.join(", "))
            }
            Subject::Group(chat) => format!("the group {chat}"),
            Subject::TagLibrary => "the tag library".into(),
        };
        self.report(tx, |report| {
            report.could_not_read(format!("{what}: {error}"));
            report.interrupted |= error.final_class().is_none();
        })
    }
}

impl Shadow {
    pub(super) fn put_contact(&self, tx: &mut Tx, contact: &Contact) -> Result<Drift> {
        let level = vip::level_from_tags(
            &self.hub.config().ruleset.vip_levels,
            tx.index().library(),
            &contact.tags,
        );
        customers::put(tx, contact, level)
    }
}
