//! Stores the result of one refetch. If the refetch failed, decides whether to retry or give up.

use std::sync::Arc;

use anyhow::Result;

use super::call::endpoint;
use super::shared::{LONGEST_BACKOFF, RECONCILE_ATTEMPTS, Shadow};
use crate::model::ids::{ChatId, CustomerId, StaffId, TagId};
use crate::model::records::{Contact, Group, GroupStatus, Subject, Tag};
use crate::model::time::{Millis, backoff};
use crate::store::customers::{self, Drift};
use crate::store::marks::{self, DISMISSAL, Mark, OWNER, PULL_LAG, SECOND_PULL};
use crate::store::reconciles::{self, Report};
use crate::store::{Tx, groups, member_chain, tags};
use crate::wecom::errcode::{CallError, Class};

const GROUP_DISMISSED: i64 = 49008;
/// Attempts after a refusal. An error code that we do not know may turn out to be temporary.
const REFUSED_ATTEMPTS: u32 = 3;
/// Attempts for a record that is in doubt. They last longer than any message waits for the record.
const IN_DOUBT_ATTEMPTS: u32 = 90;

pub enum Pulled {
    Customer(CustomerId, Vec<Contact>),
    Group(Group),
    Tags(Vec<Tag>),
}

/// One refetch, with its subject's marks as they were before it began.
pub struct Fetch {
    pub shadow: Arc<Shadow>,
    pub subject: Subject,
    pub marks: Vec<Mark>,
    pub began: Millis,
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
            report.calls += 1;
            report.last_error = None;
            change(report);
        })
    }

    /// Whether an event asked for this refetch, and long enough ago for it to show the change.
    fn answers_an_event(&self) -> bool {
        self.marks.iter().any(|mark| mark.is_of_event() && mark.settle_ms <= self.began)
    }

    fn plan_second_pulls(&self) {
        self.shadow.second_pulls.lock().plan(self.subject.clone(), (), self.began);
    }

    pub fn store(&self, tx: &mut Tx, pulled: Pulled) -> Result<()> {
        // The marks that remain are too recent for this pull, so the data that they cover is not
        // stored.
        let unsettled = marks::clear(tx, &self.subject, &self.marks, self.began)?;
        marks::trust(tx, &self.subject)?;
        if self.answers_an_event() {
            self.plan_second_pulls();
        }
        match pulled {
            Pulled::Customer(id, contacts) => self.store_customer(tx, &id, &contacts, &unsettled),
            // Just after a dismissal, WeCom may still return the group. Do not bring it back.
            Pulled::Group(_) if unsettled.iter().any(|mark| mark.aspect == DISMISSAL) => Ok(()),
            Pulled::Group(group) => {
                let details = groups::put_details(tx, &group)?;
                let members_drifted = member_chain::on_pull(tx, &group, self.began)?;
                // If this second pull returned old data, it has just undone newer member events.
                // Plan another to find out.
                if members_drifted && self.marks.iter().any(|mark| mark.aspect == SECOND_PULL) {
                    self.plan_second_pulls();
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
        self.report(tx, |report| {
            for drift in drifts {
                report.relations.count(drift);
            }
        })
    }

    pub fn fail(&self, tx: &mut Tx, error: &CallError) -> Result<()> {
        if error.is_listing_loop() {
            self.shadow.second_pulls.lock().plan_only_the_later(self.subject.clone(), (), tx.now);
            return self.give_up(tx, error);
        }
        let attempts = self.attempts();
        let is_in_doubt = self.marks.iter().any(|mark| mark.doubt);
        let only_for_reconcile = !is_in_doubt && self.marks.iter().all(|mark| !mark.is_live);
        // A first import retries for longer when WeCom cannot be reached, but not when it refuses a
        // record.
        let waits_out_an_outage = !tx.index().switches().imported && error.errcode().is_none();
        let max_attempts = match error.final_class() {
            Some(Class::Scope) => 0,
            Some(_) if is_in_doubt => IN_DOUBT_ATTEMPTS,
            Some(_) => REFUSED_ATTEMPTS,
            None if only_for_reconcile && waits_out_an_outage => 3 * RECONCILE_ATTEMPTS,
            None if only_for_reconcile => RECONCILE_ATTEMPTS,
            None => u32::MAX,
        };
        if let (Some(Class::Gone), Subject::Group(chat)) = (error.final_class(), &self.subject) {
            return self.group_gone(tx, chat, error);
        }
        if attempts >= max_attempts {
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

    /// Handles WeCom's answer that the group does not exist.
    fn group_gone(&self, tx: &mut Tx, chat: &ChatId, error: &CallError) -> Result<()> {
        let is_known =
            groups::get(tx, chat)?.is_some_and(|group| group.status != GroupStatus::Unreadable);
        let was_dismissed = is_known || error.errcode() == Some(GROUP_DISMISSED);
        // A group made a moment ago may not be visible yet.
        if !was_dismissed && self.attempts() == 1 {
            return marks::postpone(tx, &self.subject, self.began + PULL_LAG);
        }
        if !was_dismissed && self.answers_an_event() {
            self.plan_second_pulls();
        }
        marks::clear(tx, &self.subject, &self.marks, self.began)?;
        marks::trust(tx, &self.subject)?;
        let status = if was_dismissed { GroupStatus::Dismissed } else { GroupStatus::Unreadable };
        let drift = groups::close(tx, chat, status)?;
        self.report(tx, |report| report.groups.count(drift))
    }

    /// Stops retrying. The record is kept, because a refusal does not prove that it was deleted.
    /// But tags, owners and tag names that are in doubt are dropped, so that they give nobody a
    /// privilege. A later reconcile restores them if it can.
    fn give_up(&self, tx: &mut Tx, error: &CallError) -> Result<()> {
        tracing::warn!(endpoint = endpoint(&self.subject), "cannot read a record: {error}");
        marks::clear(tx, &self.subject, &self.marks, self.began)?;
        let is_restored = tx.index().switches().restored;
        let was_in_doubt = |aspect: &str| {
            is_restored
                || self
                    .marks
                    .iter()
                    .any(|mark| mark.doubt && mark.aspect.eq_ignore_ascii_case(aspect))
        };
        match &self.subject {
            Subject::Customer(id) => {
                for old in customers::of(tx, id)?
                    .into_iter()
                    .filter(|old| was_in_doubt(&old.contact.sales))
                {
                    customers::put(tx, &Contact { tags: Vec::new(), ..old.contact }, 0)?;
                }
            }
            Subject::Group(chat) if was_in_doubt(OWNER) || groups::get(tx, chat)?.is_none() => {
                groups::close(tx, chat, GroupStatus::Unreadable)?;
            }
            Subject::Group(_) => {}
            Subject::TagLibrary => {
                let mut renamed = self.marks.iter().filter(|mark| mark.doubt);
                renamed.try_for_each(|mark| tags::forget_name(tx, &mark.aspect))?;
            }
        }
        marks::trust(tx, &self.subject)?;
        // The report does not name the customer, because an erasure would not remove the id from
        // it.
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
            if error.final_class().is_none() {
                report.interrupted = true;
            }
        })
    }
}
