//! Reads and stores one page of a reconcile's listing.
//!
//! A listing only adds and updates records. A record that no listing shows is refetched, and is
//! removed only if that confirms that it is gone.

use std::sync::Arc;

use anyhow::Result;
use foldhash::HashSet;

use super::call::ShadowCall;
use super::listing_tasks::{add_listings, fail};
use super::shared::Shadow;
use crate::model::ids::{ChatId, StaffId};
use crate::model::records::{Contact, GroupStatus, Subject};

use crate::stage::Next;
use crate::store::marks::{self, Urgency};
use crate::store::reconciles::{self, Listing, Paging, QueuedTask, Task};
use crate::store::{Store, Tx, customers, groups};
use crate::wecom::customers::{Batch, STAFF_PER_LISTING};
use crate::wecom::errcode::{API_FORBIDDEN, CallError, Pause};
use crate::wecom::page::Page;

/// If the app's range has more employees than this, WeCom lists groups only by owner.
const UNFILTERED_STAFF: usize = 1000;
/// Ends a listing that never ends. A page holds at least 100 rows, so no company needs this many.
const MAX_PAGES: u32 = 100_000;
const WALK_ROWS: usize = 5000;

/// Does one page of the task. Returns `Next::At` if the call cannot be made yet.
pub fn work_on(shadow: &Arc<Shadow>, queued: QueuedTask) -> Result<Next> {
    let (hub, began) = (&shadow.hub, shadow.hub.clock.now());
    let called =
        TaskRunner { shadow: shadow.clone(), id: queued.id }.read_page(queued.task.clone());
    if let Some(call) = ShadowCall::of_task(&queued.task) {
        shadow.health.note(hub, &call, began, called.as_ref().err());
    }
    let is_optional = matches!(queued.task, Task::Departed { .. });
    match called {
        Ok(stored) => stored?,
        Err(CallError::Wait { until, why: Pause::Pace }) => return Ok(Next::At(until)),
        Err(ref error @ CallError::Wait { until, .. })
            if !(is_optional && error.errcode() == Some(API_FORBIDDEN)) =>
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

fn check_for_loop<T>(paging: &mut Paging, page: &Page<T>) -> Result<(), CallError> {
    if paging.loops_at(&page.next_cursor, MAX_PAGES) {
        return Err(CallError::listing_loops());
    }
    Ok(())
}

/// Works on the task with this `id`.
#[derive(Clone)]
struct TaskRunner {
    shadow: Arc<Shadow>,
    id: i64,
}

impl TaskRunner {
    /// The outer error is WeCom's, and the inner one is from storing the page.
    fn read_page(&self, task: Task) -> Result<Result<()>, CallError> {
        let client = &self.shadow.hub.client;
        Ok(match task {
            Task::Plan => self.plan(client.follow_users()?),
            Task::Departed { cursor, asked, mut paging } => {
                let page = client.departed_staff(&cursor)?;
                check_for_loop(&mut paging, &page)?;
                self.departed(page, asked, paging)
            }
            Task::Contacts(mut listing) => {
                let batch = client.contacts_of(&listing.staff, &listing.cursor)?;
                check_for_loop(&mut listing.paging, &batch.page)?;
                self.contacts(batch, listing)
            }
            Task::Groups(mut listing) => {
                let page = client.groups_of(&listing.staff, &listing.cursor)?;
                check_for_loop(&mut listing.paging, &page)?;
                self.groups(page, listing)
            }
            Task::AllGroups { .. } => self.groups(client.groups_of(&[], "")?, Listing::default()),
            Task::Absentees => self.mark_unlisted_relations(),
        })
    }

    /// Stores a page's effects and the task's next page in one transaction. Without a next page,
    /// the task ends.
    fn advance(
        &self,
        next: Option<Task>,
        effects: impl FnOnce(&mut Tx) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let id = self.id;
        self.shadow.hub.store.write(move |tx| {
            effects(tx)?;
            reconciles::amend(tx, |report| {
                report.calls += 1;
                report.last_error = None;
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

    /// The first task of a reconcile, which adds all the others. `staff` can have customers.
    fn plan(&self, staff: Vec<StaffId>) -> Result<()> {
        let (chats, owners): (Vec<ChatId>, HashSet<StaffId>) =
            self.shadow.hub.store.read(groups::active)?.into_iter().unzip();
        // WeCom cannot list changed groups or read several at once, so every group is refetched.
        self.mark(chats.into_iter().map(Subject::Group))?;
        let employed: HashSet<&StaffId> = staff.iter().collect();
        let departed: Vec<StaffId> = owners
            .into_iter()
            .filter(|owner| !owner.is_empty() && !employed.contains(owner))
            .collect();
        self.advance(None, move |tx| {
            staff.iter().try_for_each(|userid| customers::note_staff(tx, userid))?;
            let is_first = !tx.index().switches().imported;
            if is_first {
                marks::doubt_tag_names(tx)?;
            } else {
                marks::to_confirm(tx, &Subject::TagLibrary, Urgency::Reconcile)?;
            }
            if staff.len() <= UNFILTERED_STAFF {
                reconciles::add_task(tx, &Task::AllGroups { staff: staff.clone() })?;
            } else {
                add_listings(tx, Task::Groups, &staff, STAFF_PER_LISTING)?;
            }
            add_listings(tx, Task::Groups, &departed, STAFF_PER_LISTING)?;
            let list_departed = Task::Departed {
                cursor: String::new(),
                asked: departed,
                paging: Paging::default(),
            };
            reconciles::add_task(tx, &list_departed)?;
            add_listings(tx, Task::Contacts, &staff, STAFF_PER_LISTING)?;
            if !is_first {
                reconciles::add_task(tx, &Task::Absentees)?;
            }
            reconciles::amend(tx, |report| report.staff = staff.len() as u64)
        })
    }

    /// Adds group listings for employees who have left. `asked` are those who already have one.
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

    /// Marks the listed groups that are new to us. `plan` has marked the known ones.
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
                // The rows do not name their salesperson, so list one employee at a time instead.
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
        let runner = self.clone();
        store.write_each(differing, move |tx, piece| runner.put_contacts(tx, piece))?;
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
            // An event or a refetch may be newer than this page. A refetch decides which is right.
            if reconciles::is_overtaken(tx, &contact.customer)?
                || !marks::of(tx, &subject)?.is_empty()
            {
                marks::to_confirm(tx, &subject, Urgency::Reconcile)?;
            } else {
                drifts.push(self.shadow.put_contact(tx, &contact)?);
            }
        }
        reconciles::amend(tx, |report| {
            for drift in drifts {
                report.relations.count(drift);
            }
        })
    }

    /// Marks for a refetch each stored relation that no listing showed, unless its salesperson's
    /// listing could not be read.
    fn mark_unlisted_relations(&self) -> Result<()> {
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
