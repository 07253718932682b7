//! The company's records. An employee's key is their userid in lower case.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::lagged::{Lagged, View};
use crate::model::time::Millis;

pub type Id = Arc<str>;

pub const ROOT: u32 = 1;
pub const MAX_DEPTH: usize = 15;

/// An employee's key. WeCom ignores the case of a userid.
pub fn staff_key(userid: &str) -> Id {
    userid.to_ascii_lowercase().into()
}

/// The range of all pairs that start with `first`.
pub fn pairs_of<A: Clone>(first: &A) -> RangeInclusive<(A, Id)> {
    (first.clone(), "".into())..=(first.clone(), char::MAX.to_string().into())
}

#[derive(Default)]
pub struct Corp {
    pub staff: Lagged<Id, Staff>,
    pub departments: Lagged<u32, Department>,
    /// Keyed by parent department and child department.
    pub children: Lagged<(u32, u32), ()>,
    /// Keyed by department and current employee.
    pub department_members: Lagged<(u32, Id), ()>,
    pub directory_tags: Lagged<u32, DirectoryTag>,
    pub customers: Lagged<Id, Customer>,
    /// Keyed by employee and customer. Seeded relations share one value, to save memory.
    pub relations: Lagged<(Id, Id), Arc<Relation>>,
    /// Keyed by departed employee and customer. The value is when the employee left.
    pub unassigned: Lagged<(Id, Id), i64>,
    /// Corp tags and their groups.
    pub tags: Lagged<Id, Tag>,
    pub groups: Lagged<Id, Group>,
    /// Keyed by owner and group. Dismissed groups are left out.
    pub ownerships: Lagged<(Id, Id), ()>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum StaffStatus {
    Active = 1,
    Disabled = 2,
    NotActivated = 4,
    Quit = 5,
}

#[derive(Clone)]
pub struct Staff {
    /// In its original case.
    pub userid: Id,
    pub name: String,
    pub departments: Vec<u32>,
    pub leads: BTreeSet<u32>,
    pub status: StaffStatus,
    /// Has customer contact (客户联系) enabled.
    pub has_customer_contact: bool,
    /// Deleted from the directory. The record stays because groups still name their owner.
    pub departed: bool,
}

#[derive(Clone)]
pub struct Department {
    pub parent: u32,
    pub name: String,
}

#[derive(Clone, Default)]
pub struct DirectoryTag {
    pub name: String,
    pub users: BTreeSet<Id>,
    pub departments: BTreeSet<u32>,
}

#[derive(Clone, Default)]
pub struct Customer {
    pub name: String,
    pub unionid: Option<Id>,
    /// The keys of the employees who have this customer as a contact, sorted.
    pub salespeople: Vec<Id>,
}

/// Whether both sides of a relation have each other as a contact.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Friendship {
    #[default]
    Friend,
    /// The employee has not accepted yet.
    HalfAdded,
    /// The customer removed the employee. Pulls still show the relation as if nothing had happened.
    RemovedByCustomer,
}

#[derive(Clone, Default)]
pub struct Relation {
    pub friendship: Friendship,
    pub created: i64,
    pub add_way: u32,
    pub state: String,
    pub remark: String,
    /// May name deleted tags, which readers skip.
    pub tags: BTreeSet<Id>,
    pub personal_tags: Vec<String>,
    pub phones: Vec<String>,
}

#[derive(Clone)]
pub struct Tag {
    /// `None` if this is itself a tag group.
    pub group: Option<Id>,
    pub name: String,
    pub created: i64,
    pub order: u32,
    pub deleted: bool,
}

#[derive(Clone)]
pub struct Group {
    pub name: String,
    pub notice: String,
    pub owner: Id,
    pub created: i64,
    pub members: Vec<Member>,
    pub version: u128,
    /// Taken over from a departed owner.
    pub inherited: bool,
    pub dismissed: bool,
}

#[derive(Clone)]
pub struct Member {
    pub id: Id,
    pub is_staff: bool,
    pub join_scene: u8,
    pub joined: i64,
}

impl Corp {
    pub fn new() -> Self {
        let mut corp = Self::default();
        corp.departments.insert(ROOT, Department { parent: 0, name: "沙盒公司".into() });
        corp
    }

    pub fn tick(&mut self, now: Millis, lag: Millis) {
        self.staff.tick(now, lag);
        self.departments.tick(now, lag);
        self.children.tick(now, lag);
        self.department_members.tick(now, lag);
        self.directory_tags.tick(now, lag);
        self.customers.tick(now, lag);
        self.relations.tick(now, lag);
        self.unassigned.tick(now, lag);
        self.tags.tick(now, lag);
        self.groups.tick(now, lag);
        self.ownerships.tick(now, lag);
    }

    /// The key of an employee who has not departed.
    pub fn current_staff_key(&self, userid: &str) -> Option<Id> {
        let key = staff_key(userid);
        (!self.staff.get(&key)?.departed).then_some(key)
    }

    /// An employee's userid in its original case.
    pub fn userid_of<'a>(&'a self, key: &'a str) -> &'a str {
        self.staff.get(key).or(self.staff.served.get(key)).map_or(key, |staff| &staff.userid)
    }

    /// A department and everything above it.
    pub fn with_ancestors(&self, view: View, department: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(department), move |id| {
            self.departments.at(view, id).map(|found| found.parent).filter(|&parent| parent != 0)
        })
    }

    /// A department and everything under it, parents first.
    pub fn subtree(&self, view: View, top: u32) -> Vec<u32> {
        let mut found = vec![top];
        let mut next = 0;
        while let Some(&parent) = found.get(next) {
            let range = (parent, 0)..=(parent, u32::MAX);
            match view {
                View::Actual => {
                    found.extend(self.children.entries(range).iter().map(|(key, _)| key.1))
                }
                View::Served => {
                    found.extend(self.children.served.range(range).map(|(key, _)| key.1))
                }
            }
            next += 1;
        }
        found
    }

    /// A corp tag that has not been deleted, with its group.
    pub fn live_tag(&self, view: View, id: &str) -> Option<(&Tag, &Tag)> {
        let tag = self.tags.at(view, id).filter(|tag| !tag.deleted)?;
        Some((tag, self.tags.at(view, tag.group.as_ref()?)?))
    }

    /// Stores a relation of a known customer.
    pub fn link(&mut self, staff: &Id, customer: &Id, relation: Arc<Relation>) {
        self.relations.insert((staff.clone(), customer.clone()), relation);
        self.customers.update(customer.clone(), |customer| {
            if let Err(place) = customer.salespeople.binary_search(staff) {
                customer.salespeople.insert(place, staff.clone());
            }
        });
    }

    pub fn unlink(&mut self, staff: &Id, customer: &Id) -> Option<Arc<Relation>> {
        let pair = (staff.clone(), customer.clone());
        let relation = self.relations.get(&pair)?.clone();
        self.relations.remove(pair);
        self.customers
            .update(customer.clone(), |customer| customer.salespeople.retain(|id| id != staff));
        Some(relation)
    }

    pub fn customers_of(&self, staff: &Id) -> Vec<Id> {
        self.relations.entries(pairs_of(staff)).iter().map(|(pair, _)| pair.1.clone()).collect()
    }
}
