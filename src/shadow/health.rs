//! The problems of the shadow's reads: endpoints that keep failing, and listings that loop.

use anyhow::Result;
use foldhash::HashMap;
use parking_lot::Mutex;

use super::outages::{Outages, Read, report_loop};
use crate::hub::Hub;
use crate::model::records::Subject;
use crate::model::time::{MINUTE, Millis};
use crate::problems::Code;
use crate::store::reconciles::{self, Listing, Task};
use crate::store::{Connection, marks};
use crate::wecom::client::Client;
use crate::wecom::customers::{
    GET_CUSTOMER, GET_GROUP, GET_TAGS, LIST_CONTACTS, LIST_DEPARTED, LIST_GROUPS, LIST_STAFF,
};
use crate::wecom::errcode::{CallError, Class};

/// A customer whose followers loop is tried again every minute, unless they have been erased.
const LOOPING_CUSTOMER_FORGOTTEN: Millis = 2 * MINUTE;

#[derive(Clone, PartialEq)]
pub enum Call {
    Fetch(Subject),
    Staff,
    Departed { cursor: String },
    Contacts(Listing),
    Groups(Listing),
}

impl Read for Call {
    fn endpoint(&self) -> &'static str {
        match self {
            Self::Fetch(subject) => endpoint(subject),
            Self::Staff => LIST_STAFF,
            Self::Departed { .. } => LIST_DEPARTED,
            Self::Contacts(_) => LIST_CONTACTS,
            Self::Groups(_) => LIST_GROUPS,
        }
    }
}

pub fn endpoint(subject: &Subject) -> &'static str {
    match subject {
        Subject::Customer(_) => GET_CUSTOMER,
        Subject::Group(_) => GET_GROUP,
        Subject::TagLibrary => GET_TAGS,
    }
}

impl Call {
    pub fn of_task(task: &Task) -> Option<Self> {
        Some(match task {
            Task::Plan => Self::Staff,
            Task::Departed { cursor, .. } => Self::Departed { cursor: cursor.clone() },
            Task::Contacts(listing) => Self::Contacts(listing.clone()),
            Task::Groups(listing) => Self::Groups(listing.clone()),
            Task::AllGroups { .. } => Self::Groups(Listing::default()),
            Task::Absentees => return None,
        })
    }

    /// The same call about another record, if we know one. A later page stands for itself.
    fn about_another(&self, db: &Connection) -> Result<Option<Self>> {
        let of_another = |listing: &Listing| {
            let other = reconciles::another_salesperson(db, &listing.staff)?;
            anyhow::Ok(other.map(|other| Listing { staff: vec![other], ..Listing::default() }))
        };
        Ok(match self {
            Self::Fetch(subject) => marks::another_of_its_kind(db, subject)?.map(Self::Fetch),
            Self::Contacts(first) if first.cursor.is_empty() => {
                of_another(first)?.map(Self::Contacts)
            }
            Self::Groups(first) if first.cursor.is_empty() => of_another(first)?.map(Self::Groups),
            _ => None,
        })
    }

    fn is_about_records(&self) -> bool {
        !matches!(self, Self::Fetch(Subject::TagLibrary) | Self::Staff | Self::Departed { .. })
    }

    /// Whether the error is an answer from a working endpoint, or one that the shadow can do without.
    fn accepts(&self, error: &CallError) -> bool {
        let is_optional = matches!(self, Self::Departed { .. }) && error.errcode() == Some(48002);
        let is_absent = self.is_about_records() && error.final_class() == Some(Class::Gone);
        is_optional
            || is_absent
            || error.is_listing_loop()
            || error.final_class() == Some(Class::BadCursor)
    }

    fn make(&self, client: &Client) -> Result<(), CallError> {
        match self {
            Self::Fetch(Subject::Customer(id)) => client.customer(id, "").map(drop),
            Self::Fetch(Subject::Group(chat)) => client.group(chat).map(drop),
            Self::Fetch(Subject::TagLibrary) => client.tags().map(drop),
            Self::Staff => client.follow_users().map(drop),
            Self::Departed { cursor } => client.departed_staff(cursor).map(drop),
            Self::Contacts(at) => client.contacts_of(&at.staff, &at.cursor).map(drop),
            Self::Groups(at) => client.groups_of(&at.staff, &at.cursor).map(drop),
        }
    }
}

pub struct Health {
    outages: Outages<Call>,
    /// The endpoints that the running reconcile has listed, and whether any listing looped.
    listed_in_run: Mutex<HashMap<&'static str, bool>>,
    /// The last customer whose followers looped, and when.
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

    /// Takes note of how a call ended.
    pub fn note(&self, hub: &Hub, call: &Call, began: Millis, error: Option<&CallError>) {
        if let Some(error) = error.filter(|error| !call.accepts(error)) {
            return self.outages.failed(hub, call, began, error);
        }
        self.outages.succeeded(hub, call);
        let loops = error.is_some_and(CallError::is_listing_loop);
        if loops {
            report_loop(hub, call.endpoint());
        }
        match call {
            Call::Fetch(subject @ Subject::Customer(_)) => {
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
            Call::Fetch(_) => {}
            _ => *self.listed_in_run.lock().entry(call.endpoint()).or_default() |= loops,
        }
    }

    /// A run has many listings on one endpoint, so only its end shows that none loops.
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
            // With nothing to compare it to, a record outside the app's rights is only that.
            let is_hidden = another.is_none()
                && call.is_about_records()
                && error.final_class() == Some(Class::Scope);
            if is_hidden || call.accepts(&error) { Ok(()) } else { Err(error) }
        });
        self.outages.probed(hub, &failed, outcome);
        Ok(())
    }
}
