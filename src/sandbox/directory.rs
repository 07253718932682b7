//! Changes to employees. Their events have WeCom's reduced form, with ids but no name or other details.

use std::collections::BTreeSet;

use super::corp::{Corp, Id, ROOT, Staff, StaffStatus, staff_key};
use super::event::Xml;
use super::lagged::View;
use super::state::State;
use super::{Event, Receiver, Sandbox};

const MAX_DEPARTMENTS_EACH: usize = 100;

impl Sandbox {
    /// Adds an active employee with customer contact enabled. With no departments, they go in the root.
    pub fn add_staff(&self, userid: &str, name: &str, departments: &[u32]) -> Vec<Event> {
        self.change(|state| {
            let departments = state.corp.valid_departments(departments)?;
            if state.corp.current_staff_key(userid).is_some() {
                return None;
            }
            let key = state.corp.insert_staff(Staff {
                has_customer_contact: true,
                ..Staff::new(userid, name, departments)
            });
            let mut events = vec![state.user_event("create_user", &key)?];
            events.extend(state.if_visible(&key, state.subscription_event(&key, true)));
            Some(events)
        })
    }

    /// Deletes an employee. Their customers become unassigned; their groups keep them as owner and
    /// member, and are listed only by an `owner_filter` that names them.
    pub fn staff_departs(&self, userid: &str) -> Vec<Event> {
        self.change(|state| {
            let key = state.corp.current_staff_key(userid)?;
            let mut events = vec![state.user_xml("delete_user", &key).to(Receiver::Directory)];
            events.extend(state.if_visible(&key, state.subscription_event(&key, false)));
            for customer in state.corp.customers_of(&key) {
                state.corp.unlink(&key, &customer);
                let pair = (key.clone(), customer);
                if state.variations.departure_announces_customers {
                    events.extend(state.contact_event("del_external_contact", &pair, |xml| xml));
                }
                state.corp.unassigned.insert(pair, state.unix_seconds);
            }
            state.corp.retag(&key, None);
            let staff = state.corp.remove_from_departments(&key)?;
            state.corp.staff.insert(key, Staff { departed: true, ..staff });
            Some(events)
        })
    }

    /// Replaces an employee's departments. They stop leading those that they leave.
    pub fn move_staff(&self, userid: &str, departments: &[u32]) -> Vec<Event> {
        self.change(|state| {
            let (key, departments) =
                (state.corp.current_staff_key(userid)?, state.corp.valid_departments(departments)?);
            let was_seen = state.sees(View::Actual, &key);
            let mut staff = state.corp.remove_from_departments(&key)?;
            staff.leads.retain(|id| departments.contains(id));
            state.corp.insert_staff(Staff { departments, ..staff });
            let mut events = vec![state.user_event("update_user", &key)?];
            if state.sees(View::Actual, &key) != was_seen {
                events.push(state.subscription_event(&key, !was_seen));
            }
            Some(events)
        })
    }

    /// Only a member of a department can lead it.
    pub fn set_leader(&self, userid: &str, department: u32, leads: bool) -> Vec<Event> {
        self.change(|state| {
            let key = state.corp.current_staff_key(userid)?;
            state.corp.department_members.get(&(department, key.clone()))?;
            state.corp.staff.update(key.clone(), |staff| {
                if leads { staff.leads.insert(department) } else { staff.leads.remove(&department) }
            });
            Some(vec![state.user_event("update_user", &key)?])
        })
    }

    /// Gives an employee an unused userid. Their customers, groups and tags move to it, and
    /// there are no events for those.
    pub fn change_userid(&self, old: &str, new: &str) -> Vec<Event> {
        self.change(|state| {
            let old_key = state
                .corp
                .current_staff_key(old)
                .filter(|_| state.corp.staff.get(&staff_key(new)).is_none())?;
            let event = state
                .user_xml("update_user", &old_key)
                .text("NewUserID", new)
                .to(Receiver::Directory);
            let staff = state.corp.remove_from_departments(&old_key)?;
            state.corp.staff.remove(old_key.clone());
            let new_key = state.corp.insert_staff(Staff { userid: new.into(), ..staff });
            state.corp.rekey(&old_key, &new_key);
            if state.visible.users.remove(&old_key) {
                state.visible.users.insert(new_key);
            }
            Some(vec![event])
        })
    }

    /// There is no event for this.
    pub fn rename_staff(&self, userid: &str, name: &str) {
        self.state().corp.staff.update(staff_key(userid), |staff| staff.name = name.into());
    }

    /// WeCom sends no directory event for this. The app gets `unsubscribe` or `subscribe`.
    pub fn set_staff_status(&self, userid: &str, status: StaffStatus) -> Vec<Event> {
        self.change(|state| {
            let key = state.corp.current_staff_key(userid)?;
            let old = state
                .corp
                .staff
                .update(key.clone(), |staff| std::mem::replace(&mut staff.status, status))?;
            let active = status == StaffStatus::Active;
            (active != (old == StaffStatus::Active))
                .then(|| state.if_visible(&key, state.subscription_event(&key, active)))
        })
    }
}

impl State {
    fn user_xml(&self, change: &str, key: &str) -> Xml {
        self.change_xml("change_contact", change).text("UserID", self.corp.userid_of(key))
    }

    pub(super) fn user_event(&self, change: &str, key: &str) -> Option<Event> {
        let departments = &self.corp.staff.get(key)?.departments;
        Some(self.user_xml(change, key).commas("Department", departments).to(Receiver::Directory))
    }
}

impl Staff {
    pub(super) fn new(userid: &str, name: &str, departments: Vec<u32>) -> Self {
        Self {
            userid: userid.into(),
            name: name.into(),
            departments,
            leads: BTreeSet::new(),
            status: StaffStatus::Active,
            has_customer_contact: false,
            departed: false,
        }
    }
}

impl Corp {
    /// Stores an employee, adds them to their departments, and returns their key.
    pub(super) fn insert_staff(&mut self, staff: Staff) -> Id {
        let key = staff_key(&staff.userid);
        for &department in &staff.departments {
            self.department_members.insert((department, key.clone()), ());
        }
        self.staff.insert(key.clone(), staff);
        key
    }

    /// Returns the employee's record, which stays stored.
    fn remove_from_departments(&mut self, key: &Id) -> Option<Staff> {
        let staff = self.staff.get(key)?.clone();
        for &department in &staff.departments {
            self.department_members.remove((department, key.clone()));
        }
        Some(staff)
    }

    fn valid_departments(&self, ids: &[u32]) -> Option<Vec<u32>> {
        let mut seen = BTreeSet::new();
        let ids: Vec<_> = ids.iter().copied().filter(|&id| seen.insert(id)).collect();
        let valid = ids.len() <= MAX_DEPARTMENTS_EACH
            && ids.iter().all(|id| self.departments.get(id).is_some());
        valid.then(|| if ids.is_empty() { vec![ROOT] } else { ids })
    }

    /// Replaces or removes an employee in every directory tag.
    fn retag(&mut self, old: &Id, new: Option<&Id>) {
        let tags = self.directory_tags.entries(..).into_iter();
        let tags: Vec<u32> =
            tags.filter(|(_, tag)| tag.users.contains(old)).map(|(&id, _)| id).collect();
        for id in tags {
            self.directory_tags.update(id, |tag| {
                tag.users.remove(old);
                tag.users.extend(new.cloned());
            });
        }
    }

    /// Moves an employee's directory tags, relations and groups to their new key.
    fn rekey(&mut self, old: &Id, new: &Id) {
        self.retag(old, Some(new));
        for customer in self.customers_of(old) {
            if let Some(relation) = self.unlink(old, &customer) {
                self.link(new, &customer, relation);
            }
        }
        let groups = self.groups.entries(..).into_iter();
        let joined =
            groups.filter(|(_, group)| group.members.iter().any(|member| member.id == *old));
        for chat in joined.map(|(chat, _)| chat.clone()).collect::<Vec<_>>() {
            self.groups.update(chat.clone(), |group| {
                for member in &mut group.members {
                    if member.id == *old {
                        member.id = new.clone();
                    }
                }
                if group.owner == *old {
                    group.owner = new.clone();
                    self.ownerships.remove((old.clone(), chat.clone()));
                    self.ownerships.insert((new.clone(), chat), ());
                }
            });
        }
    }
}
