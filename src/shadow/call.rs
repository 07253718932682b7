//! Describes each call that the shadow makes to WeCom, so that a failed one can be repeated as a probe.

use anyhow::Result;

use crate::model::records::Subject;
use crate::pulls::outages::Read;
use crate::store::reconciles::{self, Listing, Task};
use crate::store::{Connection, marks};
use crate::wecom::client::Client;
use crate::wecom::customers::{
    GET_CUSTOMER, GET_GROUP, GET_TAGS, LIST_CONTACTS, LIST_DEPARTED, LIST_GROUPS, LIST_STAFF,
};
use crate::wecom::errcode::{API_FORBIDDEN, CallError, Class};

#[derive(Clone, PartialEq)]
pub enum ShadowCall {
    Fetch(Subject),
    Staff,
    Departed { cursor: String },
    Contacts(Listing),
    Groups(Listing),
}

impl Read for ShadowCall {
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

impl ShadowCall {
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

    /// The same call for a different record, if we know one. There is none for a listing's later
    /// page, whose cursor belongs to that listing.
    pub fn about_another(&self, db: &Connection) -> Result<Option<Self>> {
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

    /// Whether the call names particular customers, groups or employees.
    pub fn is_about_records(&self) -> bool {
        !matches!(self, Self::Fetch(Subject::TagLibrary) | Self::Staff | Self::Departed { .. })
    }

    /// Whether the error is no sign of an outage: it is a normal answer, or the call is optional.
    pub fn accepts(&self, error: &CallError) -> bool {
        let is_optional =
            matches!(self, Self::Departed { .. }) && error.errcode() == Some(API_FORBIDDEN);
        let is_absent = self.is_about_records() && error.final_class() == Some(Class::Gone);
        is_optional
            || is_absent
            || error.is_listing_loop()
            || error.final_class() == Some(Class::BadCursor)
    }

    /// Makes the call and discards its reply.
    pub fn make(&self, client: &Client) -> Result<(), CallError> {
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
