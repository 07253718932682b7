//! Changes to customers and their relations with staff.

use std::sync::Arc;

use super::corp::{Friendship, Id, Relation, staff_key};
use super::event::Xml;
use super::lagged::View;
use super::state::State;
use super::{Event, Receiver, Sandbox};

const ADDED_BY_QR_CODE: u32 = 1;
const ASSIGNED_BY_ADMIN: u32 = 202;

/// A customer as one employee knows them.
#[derive(Debug, Clone, Copy, Default)]
pub struct Contact<'a> {
    /// The customer's nickname, which all their relations share. If empty, the old one is kept.
    pub name: &'a str,
    /// Also shared, and also kept if empty.
    pub unionid: &'a str,
    /// Corp tag ids. Those that `create_tag` has not made are ignored.
    pub tags: &'a [&'a str],
    /// The names of the employee's own tags.
    pub personal_tags: &'a [&'a str],
    pub phones: &'a [&'a str],
    pub remark: &'a str,
    /// WeCom's `state`, which says which link or QR code was used. An edit does not change it.
    pub state: &'a str,
}

impl<'a> Contact<'a> {
    pub fn named(name: &'a str) -> Self {
        Self { name, ..Self::default() }
    }
}

impl Sandbox {
    /// Connects an employee and a customer who are not friends yet, or not any more.
    pub fn add_contact(&self, staff: &str, customer: &str, contact: Contact) -> Vec<Event> {
        self.change(|state| state.add_contact(staff, customer, contact, Friendship::Friend))
    }

    /// The customer adds an employee, who has not accepted yet. Call `re_add_contact` to accept.
    pub fn half_add_contact(&self, staff: &str, customer: &str, contact: Contact) -> Vec<Event> {
        self.change(|state| state.add_contact(staff, customer, contact, Friendship::HalfAdded))
    }

    /// Makes a one-way relation mutual, keeping its details and renewing its `createtime`.
    pub fn re_add_contact(&self, staff: &str, customer: &str) -> Vec<Event> {
        self.change(|state| {
            let (pair, old) = state
                .relation(staff, customer)
                .filter(|(_, old)| old.friendship != Friendship::Friend)?;
            Some(
                state.store_new_relation(&pair, Relation { friendship: Friendship::Friend, ..old }),
            )
        })
    }

    /// Replaces the relation's tags, personal tags, phones and remark.
    pub fn edit_contact(&self, staff: &str, customer: &str, contact: Contact) -> Vec<Event> {
        self.change(|state| {
            let (pair, old) = state.relation(staff, customer)?;
            state.describe_customer(&pair.1, contact);
            Some(state.edit_relation(&pair, &old, state.with_details(old.clone(), contact)))
        })
    }

    /// Replaces only the relation's corp tags.
    pub fn set_tags(&self, staff: &str, customer: &str, tags: &[&str]) -> Vec<Event> {
        self.change(|state| {
            let (pair, old) = state.relation(staff, customer)?;
            let new = Relation { tags: state.live_tags(tags).collect(), ..old.clone() };
            Some(state.edit_relation(&pair, &old, new))
        })
    }

    /// The customer changes their nickname, for which there is no event.
    pub fn rename_customer(&self, customer: &str, name: &str) {
        self.state().corp.customers.update(customer.into(), |customer| customer.name = name.into());
    }

    /// The employee removes the customer.
    pub fn delete_contact(&self, staff: &str, customer: &str) -> Vec<Event> {
        self.change(|state| {
            let pair = (staff_key(staff), customer.into());
            state.corp.unlink(&pair.0, &pair.1)?;
            Some(state.contact_event("del_external_contact", &pair, |xml| xml))
        })
    }

    /// The customer removes the employee. Pulls still show the relation.
    pub fn customer_removes(&self, staff: &str, customer: &str) -> Vec<Event> {
        self.change(|state| {
            let (pair, old) = state
                .relation(staff, customer)
                .filter(|(_, old)| old.friendship == Friendship::Friend)?;
            let new = Relation { friendship: Friendship::RemovedByCustomer, ..old };
            state.corp.relations.insert(pair.clone(), Arc::new(new));
            Some(state.contact_event("del_follow_user", &pair, |xml| xml))
        })
    }

    /// Transfers a customer from a current or a departed employee to another. The corp tags are
    /// copied if `from` is a current employee and `to` does not have the customer yet.
    pub fn hand_over(&self, from: &str, customer: &str, to: &str) -> Vec<Event> {
        self.change(|state| {
            let old_pair: (Id, Id) = (staff_key(from), customer.into());
            let new_pair = (
                state.corp.current_staff_key(to).filter(|to| *to != old_pair.0)?,
                old_pair.1.clone(),
            );
            let mut relation = Relation { add_way: ASSIGNED_BY_ADMIN, ..Relation::default() };
            let mut events = Vec::new();
            if let Some(old) = state.corp.unlink(&old_pair.0, &old_pair.1) {
                relation.tags = old.tags.clone();
                let source = |xml: Xml| xml.text("Source", "DELETE_BY_TRANSFER");
                events = state.contact_event("del_external_contact", &old_pair, source);
            } else {
                state.corp.unassigned.get(&old_pair)?;
                state.corp.unassigned.remove(old_pair);
            }
            if state.corp.relations.get(&new_pair).is_none() {
                events.extend(state.store_new_relation(&new_pair, relation));
            }
            Some(events)
        })
    }

    /// The customer refuses to be handed to `to`. Nothing changes.
    pub fn fail_handover(&self, customer: &str, to: &str) -> Vec<Event> {
        self.change(|state| {
            let pair = (state.corp.current_staff_key(to)?, customer.into());
            Some(state.contact_event("transfer_fail", &pair, |xml| {
                xml.text("FailReason", "customer_refused")
            }))
        })
    }
}

impl State {
    fn relation(&self, staff: &str, customer: &str) -> Option<((Id, Id), Relation)> {
        let pair = (staff_key(staff), customer.into());
        let relation = Relation::clone(self.corp.relations.get(&pair)?);
        Some((pair, relation))
    }

    fn add_contact(
        &mut self,
        staff: &str,
        customer: &str,
        contact: Contact,
        friendship: Friendship,
    ) -> Option<Vec<Event>> {
        let pair = (self.corp.current_staff_key(staff)?, customer.into());
        let old = self.corp.relations.get(&pair);
        if old.is_some_and(|old| {
            old.friendship == Friendship::Friend || friendship == Friendship::HalfAdded
        }) {
            return None;
        }
        self.describe_customer(&pair.1, contact);
        let blank = Relation {
            friendship,
            add_way: ADDED_BY_QR_CODE,
            state: contact.state.into(),
            ..Relation::default()
        };
        Some(self.store_new_relation(&pair, self.with_details(blank, contact)))
    }

    fn describe_customer(&mut self, id: &Id, contact: Contact) {
        let mut customer = self.corp.customers.get(id).cloned().unwrap_or_default();
        if !contact.name.is_empty() {
            customer.name = contact.name.into();
        }
        if !contact.unionid.is_empty() {
            customer.unionid = Some(contact.unionid.into());
        }
        self.corp.customers.insert(id.clone(), customer);
    }

    fn with_details(&self, relation: Relation, contact: Contact) -> Relation {
        let owned = |texts: &[&str]| texts.iter().map(|&text| text.to_owned()).collect();
        Relation {
            tags: self.live_tags(contact.tags).collect(),
            personal_tags: owned(contact.personal_tags),
            phones: owned(contact.phones),
            remark: contact.remark.into(),
            ..relation
        }
    }

    fn live_tags(&self, ids: &[&str]) -> impl Iterator<Item = Id> {
        ids.iter().filter(|id| self.corp.live_tag(View::Actual, id).is_some()).map(|&id| id.into())
    }

    fn store_new_relation(&mut self, pair: &(Id, Id), relation: Relation) -> Vec<Event> {
        let half = relation.friendship == Friendship::HalfAdded;
        let change = if half { "add_half_external_contact" } else { "add_external_contact" };
        let code = self.issue_welcome_code(pair).unwrap_or_default();
        let events = self.contact_event(change, pair, |xml| {
            xml.optional("State", &relation.state).optional("WelcomeCode", &code)
        });
        self.corp.link(
            &pair.0,
            &pair.1,
            Arc::new(Relation { created: self.unix_seconds, ..relation }),
        );
        if self.corp.staff.get(&pair.0).is_some_and(|staff| !staff.has_customer_contact) {
            self.corp.staff.update(pair.0.clone(), |staff| staff.has_customer_contact = true);
        }
        events
    }

    fn edit_relation(&mut self, pair: &(Id, Id), old: &Relation, new: Relation) -> Vec<Event> {
        let rest_is_same = (&old.tags, &old.personal_tags, &old.remark)
            == (&new.tags, &new.personal_tags, &new.remark);
        let silent = self.variations.phone_edit_is_silent && rest_is_same;
        self.corp.relations.insert(pair.clone(), Arc::new(new));
        if silent {
            Vec::new()
        } else {
            self.contact_event("edit_external_contact", pair, |xml| xml)
        }
    }

    pub(super) fn contact_event(
        &self,
        change: &str,
        pair: &(Id, Id),
        extra: impl FnOnce(Xml) -> Xml,
    ) -> Vec<Event> {
        let xml = self
            .change_xml("change_external_contact", change)
            .text("UserID", self.corp.userid_of(&pair.0))
            .text("ExternalUserID", &pair.1);
        self.if_visible(&pair.0, extra(xml).to(Receiver::App))
    }
}
