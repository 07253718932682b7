//! A reconcile's listings, one page at a time. A listing only ever adds and updates: what it does
//! not show is confirmed by a single fetch before it is removed.

use std::sync::Arc;

use anyhow::Result;
use foldhash::HashSet;

use super::health::Call;
use super::{LONGEST_BACKOFF, RECONCILE_ATTEMPTS, Shadow};
use crate::model::ids::{ChatId, StaffId};
use crate::model::records::{Contact, GroupStatus, Subject};
use crate::model::time::backoff;
use crate::stage::Next;
use crate::store::marks::{self, Urgency};
use crate::store::reconciles::{self, Listing, Paging, QueuedTask, Task};
use crate::store::{Store, Tx, customers, groups};
use crate::wecom::customers::{Batch, Page, STAFF_PER_LISTING};
use crate::wecom::errcode::{CallError, Class, NO_RELATION, Pause};

/// Past this many people in the app's range, groups must be listed by owner.
const UNFILTERED_STAFF: usize = 1000;
/// Far more than any company fills, at 100 rows a page or more.
const MAX_PAGES: u32 = 100_000;
const WALK_ROWS: usize = 5000;

/// Returns `Next::At` if the call could not be made yet.
pub fn work_on(shadow: &Arc<Shadow>, queued: QueuedTask) -> Result<Next> {
    let (hub, began) = (&shadow.hub, shadow.hub.clock.now());
    let called = Work { shadow: shadow.clone(), id: queued.id }.read_page(queued.task.clone());
    if let Some(call) = Call::of_task(&queued.task) {
        shadow.health.note(hub, &call, began, called.as_ref().err());
    }
    let is_optional = matches!(queued.task, Task::Departed { .. });
    match called {
        Ok(stored) => stored?,
        Err(CallError::Wait { until, why: Pause::Pace }) => return Ok(Next::At(until)),
        Err(ref error @ CallError::Wait { until, .. })
            if !(is_optional && error.errcode() == Some(48002)) =>
        {
            note_error(&hub.store, error.to_string())?;
            return Ok(Next::At(until));
        }
        Err(error) => hub.store.write(move |tx| fail(tx, queued, &error))?,
    }
    Ok(Next::Now)
}

fn note_error(store: &Store, error: String) -> Result<()> {
    let run = store.read(reconciles::current)?;
    if run.is_some_and(|run| run.report.last_error.as_ref() != Some(&error)) {
        store.write(|tx| reconciles::amend(tx, |report| report.last_error = Some(error)))?;
    }
    Ok(())
}

fn turn_page<T>(paging: &mut Paging, page: &Page<T>) -> Result<(), CallError> {
    match paging.loops_at(&page.next_cursor, MAX_PAGES) {
        true => Err(CallError::listing_loops()),
        false => Ok(()),
    }
}

fn add_listings(
    tx: &mut Tx,
    kind: fn(Listing) -> Task,
    staff: &[StaffId],
    size: usize,
) -> Result<()> {
    // Dealt out in turn, since employees without customers come in runs and a batch of only those may fail.
    let hands = staff.len().div_ceil(size);
    (0..hands).try_for_each(|hand| {
        let staff = staff.iter().skip(hand).step_by(hands).cloned().collect();
        reconciles::add_task(tx, &kind(Listing { staff, ..Listing::default() }))
    })
}

#[derive(Clone)]
struct Work {
    shadow: Arc<Shadow>,
    id: i64,
}

impl Work {
    /// The outer error is WeCom's, and the inner one is from storing the page.
    fn read_page(&self, task: Task) -> Result<Result<()>, CallError> {
        let client = &self.shadow.hub.client;
        Ok(match task {
            Task::Plan => self.plan(client.follow_users()?),
            Task::Departed { cursor, asked, mut paging } => {
                let page = client.departed_staff(&cursor)?;
                turn_page(&mut paging, &page)?;
                self.departed(page, asked, paging)
            }
            Task::Contacts(mut listing) => {
                let batch = client.contacts_of(&listing.staff, &listing.cursor)?;
                turn_page(&mut listing.paging, &batch.page)?;
                self.contacts(batch, listing)
            }
            Task::Groups(mut listing) => {
                let page = client.groups_of(&listing.staff, &listing.cursor)?;
                turn_page(&mut listing.paging, &page)?;
                self.groups(page, listing)
            }
            Task::AllGroups { .. } => self.groups(client.groups_of(&[], "")?, Listing::default()),
            Task::Absentees => self.absentees(),
        })
    }

    /// Stores a page's effects together with the listing's new place.
    fn advance(
        &self,
        next: Option<Task>,
        effects: impl FnOnce(&mut Tx) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let id = self.id;
        self.shadow.hub.store.write(move |tx| {
            effects(tx)?;
            reconciles::amend(tx, |report| {
                (report.calls, report.last_error) = (report.calls + 1, None)
            })?;
            match next {
                Some(task) => reconciles::continue_task(tx, id, &task),
                None => reconciles::end_task(tx, id),
            }
        })
    }

    fn mark(&self, subjects: impl Iterator<Item = Subject>) -> Result<()> {
        self.shadow.hub.store.write_each(subjects.collect(), |tx, piece| {
            piece.try_for_each(|subject| marks::to_confirm(tx, &subject, Urgency::Reconcile))
        })
    }

    fn plan(&self, staff: Vec<StaffId>) -> Result<()> {
        let (chats, owners): (Vec<ChatId>, HashSet<StaffId>) =
            self.shadow.hub.store.read(groups::active)?.into_iter().unzip();
        // There is no "changed since" and no batch read, so every group costs a call.
        self.mark(chats.into_iter().map(Subject::Group))?;
        let serving: HashSet<&StaffId> = staff.iter().collect();
        let departed: Vec<StaffId> = owners
            .into_iter()
            .filter(|owner| !owner.is_empty() && !serving.contains(owner))
            .collect();
        self.advance(None, move |tx| {
            staff.iter().try_for_each(|userid| customers::note_staff(tx, userid))?;
            let is_first = !tx.index().switches().imported;
            match is_first {
                true => marks::doubt_tag_names(tx)?,
                false => marks::to_confirm(tx, &Subject::TagLibrary, Urgency::Reconcile)?,
            }
            match staff.len() <= UNFILTERED_STAFF {
                true => reconciles::add_task(tx, &Task::AllGroups { staff: staff.clone() })?,
                false => add_listings(tx, Task::Groups, &staff, STAFF_PER_LISTING)?,
            }
            add_listings(tx, Task::Groups, &departed, STAFF_PER_LISTING)?;
            let (cursor, paging) = Default::default();
            reconciles::add_task(tx, &Task::Departed { cursor, asked: departed, paging })?;
            add_listings(tx, Task::Contacts, &staff, STAFF_PER_LISTING)?;
            if !is_first {
                reconciles::add_task(tx, &Task::Absentees)?;
            }
            reconciles::amend(tx, |report| report.staff = staff.len() as u64)
        })
    }

    fn departed(&self, page: Page<StaffId>, mut asked: Vec<StaffId>, paging: Paging) -> Result<()> {
        let found: HashSet<StaffId> = page.items.into_iter().collect();
        let new: Vec<StaffId> =
            found.into_iter().filter(|userid| !asked.contains(userid)).collect();
        asked.extend(new.iter().cloned());
        let next = (!page.next_cursor.is_empty()).then_some(Task::Departed {
            cursor: page.next_cursor,
            asked,
            paging,
        });
        self.advance(next, move |tx| add_listings(tx, Task::Groups, &new, STAFF_PER_LISTING))
    }

    fn groups(&self, mut page: Page<ChatId>, listing: Listing) -> Result<()> {
        let index_knows = |chat: &ChatId| {
            self.shadow.hub.store.index().group_status(chat) == Some(GroupStatus::Active)
        };
        page.items.retain(|chat| !index_knows(chat));
        self.mark(page.items.into_iter().map(Subject::Group))?;
        let next = (!page.next_cursor.is_empty())
            .then_some(Listing { cursor: page.next_cursor, ..listing });
        self.advance(next.map(Task::Groups), |_| Ok(()))
    }

    fn contacts(&self, Batch { mut page, unlicensed }: Batch, listing: Listing) -> Result<()> {
        let store = &self.shadow.hub.store;
        for contact in page.items.iter_mut().filter(|contact| contact.sales.is_empty()) {
            match &listing.staff[..] {
                [only] => contact.sales = only.clone(),
                // The rows do not say whose they are, so ask for one employee at a time.
                _ => {
                    return self.advance(None, move |tx| {
                        add_listings(tx, Task::Contacts, &listing.staff, 1)
                    });
                }
            }
        }
        let listed: Vec<u64> = page
            .items
            .iter()
            .map(|contact| reconciles::pair_hash(&contact.customer, &contact.sales))
            .collect();
        let differing = store.read(|db| {
            let mut differing = Vec::new();
            for contact in page.items {
                if customers::get(db, &contact.customer, &contact.sales)?
                    .is_none_or(|old| old.contact != contact)
                {
                    differing.push(contact);
                }
            }
            Ok(differing)
        })?;
        let work = self.clone();
        store.write_each(differing, move |tx, piece| work.put_contacts(tx, piece))?;
        let staff_done = if page.next_cursor.is_empty() { listing.staff.len() as u64 } else { 0 };
        let next = (!page.next_cursor.is_empty())
            .then_some(Listing { cursor: page.next_cursor, ..listing });
        self.advance(next.map(Task::Contacts), move |tx| {
            reconciles::note_listed(tx, &listed)?;
            reconciles::amend(tx, |report| {
                report.relations_listed += listed.len() as u64;
                report.staff_done += staff_done;
                for userid in unlicensed {
                    if !report.unread_staff.contains(&userid) {
                        report.could_not_read(format!(
                            "the customers of {userid}, who has no licence"
                        ));
                        report.unread_staff.push(userid);
                    }
                }
            })
        })
    }

    fn put_contacts(&self, tx: &mut Tx, contacts: impl Iterator<Item = Contact>) -> Result<()> {
        let mut drifts = Vec::new();
        for contact in contacts {
            let subject = Subject::Customer(contact.customer.clone());
            // An event or a single fetch may be newer than this page. Another fetch settles which.
            match reconciles::is_overtaken(tx, &contact.customer)?
                || !marks::of(tx, &subject)?.is_empty()
            {
                true => marks::to_confirm(tx, &subject, Urgency::Reconcile)?,
                false => drifts.push(self.shadow.put_contact(tx, &contact)?),
            }
        }
        reconciles::amend(tx, |report| {
            drifts.into_iter().for_each(|drift| report.relations.count(drift))
        })
    }

    fn absentees(&self) -> Result<()> {
        let store = &self.shadow.hub.store;
        let (listed, run) =
            store.read(|db| Ok((reconciles::listed(db)?, reconciles::current(db)?)))?;
        let unread: HashSet<StaffId> =
            run.into_iter().flat_map(|run| run.report.unread_staff).collect();
        let mut after = Default::default();
        loop {
            let pairs = store.read(|db| customers::pairs(db, &after, WALK_ROWS))?;
            let Some(last) = pairs.last().cloned() else { break };
            let absent = pairs.into_iter().filter(|(customer, sales)| {
                listed.binary_search(&reconciles::pair_hash(customer, sales)).is_err()
                    && !unread.contains(sales)
            });
            self.mark(absent.map(|(customer, _)| Subject::Customer(customer)))?;
            after = last;
        }
        let id = self.id;
        store.write(move |tx| reconciles::end_task(tx, id))
    }
}

fn fail(
    tx: &mut Tx,
    QueuedTask { id, task, attempts, .. }: QueuedTask,
    error: &CallError,
) -> Result<()> {
    reconciles::amend(tx, |report| {
        (report.calls, report.last_error) = (report.calls + 1, Some(error.to_string()))
    })?;
    let is_first_import = !tx.index().switches().imported;
    let has_patience = match task {
        _ if error.is_listing_loop() => false,
        Task::Departed { .. } => {
            attempts == 0 && error.errcode().is_none_or(|errcode| errcode == -1)
        }
        // Going on without it would make strangers of VIPs.
        Task::Plan if is_first_import => true,
        _ => {
            error.final_class().is_none() && (is_first_import || attempts + 1 < RECONCILE_ATTEMPTS)
        }
    };
    if has_patience {
        return reconciles::postpone_task(tx, id, tx.now + backoff(attempts + 1, LONGEST_BACKOFF));
    }
    reconciles::end_task(tx, id)?;
    let (kind, listing): (fn(Listing) -> Task, _) = match task {
        Task::Contacts(listing) => (Task::Contacts, listing),
        Task::Groups(listing) => (Task::Groups, listing),
        Task::AllGroups { staff } => {
            return add_listings(tx, Task::Groups, &staff, STAFF_PER_LISTING);
        }
        Task::Departed { .. } => {
            return reconciles::amend(tx, |report| {
                report.note(format!("the list of departed staff: {error}"));
                report.interrupted |= error.is_listing_loop();
            });
        }
        _ => {
            return reconciles::amend(tx, |report| {
                report.could_not_read(format!("the list of staff: {error}"));
                report.interrupted = true;
            });
        }
    };
    let of_contacts = matches!(kind(Listing::default()), Task::Contacts(_));
    let Listing { staff, cursor, restarted, .. } = listing;
    match error.final_class() {
        // A cursor may not outlive a restart.
        Some(_) if !cursor.is_empty() && !restarted => reconciles::add_task(
            tx,
            &kind(Listing { staff, restarted: true, ..Listing::default() }),
        ),
        // One employee can fail the whole batch, so find them by halves. 84061 more likely means that
        // none has a customer, which tenths show in about half as many calls.
        Some(_) if staff.len() > 1 && cursor.is_empty() => {
            let pieces = if error.errcode() == Some(NO_RELATION) { 10 } else { 2 };
            add_listings(tx, kind, &staff, staff.len().div_ceil(pieces))
        }
        class => reconciles::amend(tx, |report| {
            report.staff_done += if of_contacts { staff.len() as u64 } else { 0 };
            let has_none = if of_contacts {
                error.errcode() == Some(NO_RELATION)
            } else {
                class == Some(Class::Gone)
            };
            if has_none && cursor.is_empty() && !restarted {
                return;
            }
            let whose = match &staff[..] {
                [] => "the company".into(),
                [only] => only.to_string(),
                [first, rest @ ..] => format!("{first} and {} more", rest.len()),
            };
            report.could_not_read(format!(
                "the {} of {whose}: {error}",
                if of_contacts { "customers" } else { "groups" }
            ));
            report.interrupted |= class.is_none() || restarted;
            report.unread_staff.extend(staff.into_iter().filter(|_| of_contacts));
        }),
    }
}
