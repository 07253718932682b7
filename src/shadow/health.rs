//! Reports the shadow's endpoints that keep failing, and listings that never end.

use anyhow::Result;
use foldhash::HashMap;
use parking_lot::Mutex;

use super::call::ShadowCall;
use crate::hub::Hub;
use crate::model::records::Subject;
use crate::model::time::{MINUTE, Millis};
use crate::problems::Code;
use crate::pulls::outages::{Outages, Read, report_loop};
use crate::wecom::customers::GET_CUSTOMER;
use crate::wecom::errcode::{CallError, Class};

/// A customer whose pages loop is retried every minute. If no retry has come for this long, they
/// were erased, and the problem is cleared.
const LOOPING_CUSTOMER_FORGOTTEN: Millis = 2 * MINUTE;

pub struct Health {
    outages: Outages<ShadowCall>,
    /// The endpoints that the running reconcile has listed, and whether any listing looped.
    listed_in_run: Mutex<HashMap<&'static str, bool>>,
    /// The last customer whose pages of salespeople looped, and when.
    looping_customer: Mutex<Option<(Subject, Millis)>>,
}

impl Health {
    pub fn new() -> Self {
        Self {
            outages: Outages::new(Code::RefetchFailing),
            listed_in_run: Mutex::default(),
            looping_customer: Mutex::default(),
        }
    }

    /// Records how a call ended.
    pub fn note(&self, hub: &Hub, call: &ShadowCall, began: Millis, error: Option<&CallError>) {
        if let Some(error) = error.filter(|error| !call.accepts(error)) {
            return self.outages.failed(hub, call, began, error);
        }
        self.outages.succeeded(hub, call);
        let loops = error.is_some_and(CallError::is_listing_loop);
        if loops {
            report_loop(hub, call.endpoint());
        }
        match call {
            ShadowCall::Fetch(subject @ Subject::Customer(_)) => {
                let mut looping = self.looping_customer.lock();
                let is_over = |(which, at): &mut (Subject, Millis)| {
                    which == subject || began - *at > LOOPING_CUSTOMER_FORGOTTEN
                };
                if loops {
                    *looping = Some((subject.clone(), began));
                } else if looping.take_if(is_over).is_some() {
                    hub.problems.clear(Code::ListingLoops, GET_CUSTOMER);
                }
            }
            ShadowCall::Fetch(_) => {}
            _ => *self.listed_in_run.lock().entry(call.endpoint()).or_default() |= loops,
        }
    }

    /// Clears the problem of each endpoint on which no listing looped. A reconcile makes many
    /// listings on one endpoint, so this is known only at its end.
    pub fn note_end_of_run(&self, hub: &Hub) {
        for (endpoint, looped) in self.listed_in_run.lock().drain() {
            if !looped {
                hub.problems.clear(Code::ListingLoops, endpoint);
            }
        }
    }

    pub fn next_probe(&self) -> Millis {
        self.outages.next_probe()
    }

    pub fn probe_if_due(&self, hub: &Hub) -> Result<()> {
        let Some(failed) = self.outages.take_due_probe(hub.clock.now()) else { return Ok(()) };
        let another = hub.store.read(|db| failed.about_another(db))?;
        let call = another.as_ref().unwrap_or(&failed);
        let outcome = call.make(&hub.client).or_else(|error| {
            // If we know no other record to try, one that is outside the visible range does not
            // show that the endpoint is failing.
            let is_hidden = another.is_none()
                && call.is_about_records()
                && error.final_class() == Some(Class::Scope);
            if is_hidden || call.accepts(&error) { Ok(()) } else { Err(error) }
        });
        self.outages.probed(hub, &failed, outcome);
        Ok(())
    }
}
