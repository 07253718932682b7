//! Divides a reconcile's listings into tasks, and retries, splits or gives up a task that fails.

use anyhow::Result;

use super::shared::{LONGEST_BACKOFF, RECONCILE_ATTEMPTS};
use crate::model::ids::StaffId;
use crate::model::time::backoff;
use crate::store::Tx;
use crate::store::reconciles::{self, Listing, QueuedTask, Task};
use crate::wecom::customers::STAFF_PER_LISTING;
use crate::wecom::errcode::{CallError, Class, NO_RELATION};

/// Adds tasks of this `kind` that together cover `staff`, each with at most `size` employees.
pub fn add_listings(
    tx: &mut Tx,
    kind: fn(Listing) -> Task,
    staff: &[StaffId],
    size: usize,
) -> Result<()> {
    // WeCom may reject a batch in which nobody has a customer. Such employees tend to be next to
    // each other in the list, so we spread neighbours over different batches.
    let batches = staff.len().div_ceil(size);
    for batch in 0..batches {
        let staff = staff.iter().skip(batch).step_by(batches).cloned().collect();
        reconciles::add_task(tx, &kind(Listing { staff, ..Listing::default() }))?;
    }
    Ok(())
}

/// Handles a task whose call failed.
pub fn fail(tx: &mut Tx, queued: QueuedTask, error: &CallError) -> Result<()> {
    let QueuedTask { id, task, attempts, .. } = queued;
    reconciles::amend(tx, |report| {
        report.calls += 1;
        report.last_error = Some(error.to_string());
    })?;
    let is_first_import = !tx.index().switches().imported;
    let will_retry = match task {
        _ if error.is_listing_loop() => false,
        Task::Departed { .. } => {
            attempts == 0 && error.errcode().is_none_or(|errcode| errcode == -1)
        }
        // Without the list of employees we would import nobody, and treat every customer as a stranger.
        Task::Plan if is_first_import => true,
        _ => {
            error.final_class().is_none() && (is_first_import || attempts + 1 < RECONCILE_ATTEMPTS)
        }
    };
    if will_retry {
        return reconciles::postpone_task(tx, id, tx.now + backoff(attempts + 1, LONGEST_BACKOFF));
    }
    reconciles::end_task(tx, id)?;
    match task {
        Task::Contacts(listing) => replace_or_give_up(tx, Task::Contacts, listing, error),
        Task::Groups(listing) => replace_or_give_up(tx, Task::Groups, listing, error),
        Task::AllGroups { staff } => add_listings(tx, Task::Groups, &staff, STAFF_PER_LISTING),
        Task::Departed { .. } => reconciles::amend(tx, |report| {
            report.note(format!("the list of departed staff: {error}"));
            if error.is_listing_loop() {
                report.interrupted = true;
            }
        }),
        Task::Plan | Task::Absentees => reconciles::amend(tx, |report| {
            report.could_not_read(format!("the list of staff: {error}"));
            report.interrupted = true;
        }),
    }
}

/// Replaces a listing that WeCom refused with others that may work, or else reports it as unread.
fn replace_or_give_up(
    tx: &mut Tx,
    kind: fn(Listing) -> Task,
    listing: Listing,
    error: &CallError,
) -> Result<()> {
    let Listing { staff, cursor, restarted, .. } = listing;
    let is_refused = error.final_class().is_some();
    let is_first_page = cursor.is_empty();
    if is_refused && !is_first_page && !restarted {
        // The cursor may have expired, as it can while the appliance is stopped. Start again, once.
        let from_the_start = Listing { staff, restarted: true, ..Listing::default() };
        return reconciles::add_task(tx, &kind(from_the_start));
    }
    if is_refused && is_first_page && staff.len() > 1 {
        // If WeCom rejects a batch because of one employee, we halve the batch until we find that
        // employee. Error 84061 more likely means that nobody in the batch has a customer, and
        // splitting in ten confirms that in about half as many calls.
        let pieces = if error.errcode() == Some(NO_RELATION) { 10 } else { 2 };
        return add_listings(tx, kind, &staff, staff.len().div_ceil(pieces));
    }

    let lists_customers = matches!(kind(Listing::default()), Task::Contacts(_));
    let means_empty = if lists_customers {
        error.errcode() == Some(NO_RELATION)
    } else {
        error.final_class() == Some(Class::Gone)
    };
    reconciles::amend(tx, |report| {
        if lists_customers {
            report.staff_done += staff.len() as u64;
        }
        if means_empty && is_first_page && !restarted {
            return;
        }
        let what = if lists_customers { "customers" } else { "groups" };
        let whose = match &staff[..] {
            [] => "the company".into(),
            [only] => only.to_string(),
            [first, rest @ ..] => format!("{first} and {} more", rest.len()),
        };
        report.could_not_read(format!("the {what} of {whose}: {error}"));
        if !is_refused || restarted {
            report.interrupted = true;
        }
        if lists_customers {
            report.unread_staff.extend(staff);
        }
    })
}
