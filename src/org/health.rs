//! Reports directory endpoints that keep failing, and a listing that never ends.

use anyhow::Result;

use super::call::{DirectoryCall, REPLY_TOO_LARGE};
use super::findings::Findings;

use crate::hub::Hub;
use crate::model::time::Millis;
use crate::problems::Code;
use crate::pulls::outages::{Outages, Read, report_loop};
use crate::store::Connection;
use crate::store::org::{chart, staff, state};
use crate::wecom::errcode::{CallError, Class};

/// A probe picks an employee from the first this many.
const CANDIDATES: usize = 100;

/// The same call for a different record, if we know one. A probe uses it to find out whether the
/// endpoint or only one record is failing.
fn about_another(db: &Connection, call: &DirectoryCall) -> Result<Option<DirectoryCall>> {
    let mut others: Vec<DirectoryCall> = match call {
        DirectoryCall::WholeTag(_) => {
            chart::tag_ids(db)?.into_iter().map(DirectoryCall::WholeTag).collect()
        }
        DirectoryCall::VisibleTag(_) => {
            chart::tag_ids(db)?.into_iter().map(DirectoryCall::VisibleTag).collect()
        }
        DirectoryCall::Members(_) => {
            chart::department_ids(db)?.into_iter().map(DirectoryCall::Members).collect()
        }
        DirectoryCall::MemberIds(_) => {
            chart::department_ids(db)?.into_iter().map(DirectoryCall::MemberIds).collect()
        }
        DirectoryCall::Person(_) => {
            let people = staff::page(db, 0, CANDIDATES)?.into_iter();
            people.map(|(_, person)| DirectoryCall::Person(person.userid)).collect()
        }
        _ => Vec::new(),
    };
    others.retain(|other| other != call);
    Ok(fastrand::choice(others))
}

/// Whether the error is a normal answer, such as "no such tag", which shows that the endpoint
/// works.
fn is_answer(call: &DirectoryCall, error: &CallError) -> bool {
    let class = error.final_class();
    match call {
        DirectoryCall::Roster { cursor } => {
            error.is_listing_loop() || (class == Some(Class::BadCursor) && !cursor.is_empty())
        }
        DirectoryCall::Members(_) if error.errcode() == Some(REPLY_TOO_LARGE) => true,
        DirectoryCall::WholeTag(_)
        | DirectoryCall::VisibleTag(_)
        | DirectoryCall::Members(_)
        | DirectoryCall::MemberIds(_) => {
            matches!(class, Some(Class::Scope | Class::Gone))
        }
        _ => false,
    }
}

pub struct Health {
    outages: Outages<DirectoryCall>,
}

impl Health {
    pub fn new() -> Self {
        Self { outages: Outages::new(Code::DirectoryFailing) }
    }

    /// Records how a call ended. `outcome` is what [`DirectoryCall::make`] returned.
    pub fn note(
        &self,
        hub: &Hub,
        call: &DirectoryCall,
        began: Millis,
        outcome: &Result<Option<DirectoryCall>, CallError>,
    ) {
        match outcome {
            Err(error) if !is_answer(call, error) => {
                return self.outages.failed(hub, call, began, error);
            }
            Err(error) if error.is_listing_loop() => report_loop(hub, call.endpoint()),
            Ok(None) => hub.problems.clear(Code::ListingLoops, call.endpoint()),
            _ => {}
        }
        self.outages.succeeded(hub, call);
    }

    pub fn next_probe(&self) -> Millis {
        self.outages.next_probe()
    }

    /// Probes a failing endpoint. When it works again, a reconcile is requested, to give back the
    /// permissions that were withheld during the outage.
    pub fn probe_if_due(&self, hub: &Hub) -> Result<()> {
        let Some(failed) = self.outages.take_due_probe(hub.clock.now()) else { return Ok(()) };
        let call = hub.store.read(|db| about_another(db, &failed))?.unwrap_or(failed);
        let outcome = match call.make(hub, &mut Findings::default()) {
            Err(error) if !is_answer(&call, &error) => Err(error),
            _ => Ok(()),
        };
        if self.outages.probed(hub, &call, outcome) {
            hub.store.write(state::ask_for_reconcile)?;
        }
        Ok(())
    }
}
