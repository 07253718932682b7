//! Changes to departments and directory tags. The root department is 1.

use std::collections::BTreeSet;

use super::corp::{Corp, Department, DirectoryTag, MAX_DEPTH, ROOT, pairs_of};
use super::lagged::View::Actual;
use super::state::State;
use super::{Event, Receiver, Sandbox};

impl Sandbox {
    /// Does nothing if the tree would be more than 15 levels deep.
    pub fn create_department(&self, id: u32, parent: u32, name: &str) -> Vec<Event> {
        self.change(|state| {
            state.corp.departments.get(&parent)?;
            if id == 0
                || state.corp.departments.get(&id).is_some()
                || state.corp.depth(parent) >= MAX_DEPTH
            {
                return None;
            }
            state.corp.attach(id, Department { parent, name: name.into() });
            Some(state.party_event("create_party", id, parent))
        })
    }

    /// Returns one event, however many people move. `member_updates` gives an event for each of them.
    pub fn move_department(&self, id: u32, parent: u32) -> Vec<Event> {
        self.change(|state| {
            let corp = &mut state.corp;
            let old = corp.departments.get(&id).filter(|old| old.parent != parent)?.clone();
            corp.departments.get(&parent)?;
            let subtree = corp.subtree(Actual, id);
            let levels = corp.depth(*subtree.last()?) - corp.depth(id) + 1;
            if subtree.contains(&parent) || corp.depth(parent) + levels > MAX_DEPTH {
                return None;
            }
            corp.children.remove((old.parent, id));
            corp.attach(id, Department { parent, ..old });
            Some(state.party_event("update_party", id, parent))
        })
    }

    /// An `update_user` for everyone in or under a department. Nothing changes.
    pub fn member_updates(&self, department: u32) -> Vec<Event> {
        let state = self.state();
        let department_members = state
            .corp
            .subtree(Actual, department)
            .into_iter()
            .flat_map(|id| state.corp.department_members.entries(pairs_of(&id)));
        let people: BTreeSet<_> = department_members.map(|((_, key), ())| key).collect();
        people.into_iter().filter_map(|key| state.user_event("update_user", key)).collect()
    }

    /// There is no event for this.
    pub fn rename_department(&self, id: u32, name: &str) {
        self.state().corp.departments.update(id, |department| department.name = name.into());
    }

    /// Only a department with no members and no children can be deleted. It is removed from its
    /// directory tags too.
    pub fn delete_department(&self, id: u32) -> Vec<Event> {
        self.change(|state| {
            let corp = &mut state.corp;
            let parent = corp.departments.get(&id)?.parent;
            if id == ROOT
                || corp.subtree(Actual, id).len() > 1
                || !corp.department_members.entries(pairs_of(&id)).is_empty()
            {
                return None;
            }
            corp.departments.remove(id);
            corp.children.remove((parent, id));
            let tags = corp.directory_tags.entries(..).into_iter();
            let tags: Vec<u32> = tags
                .filter(|(_, tag)| tag.departments.contains(&id))
                .map(|(&tag, _)| tag)
                .collect();
            for tag in tags {
                corp.directory_tags.update(tag, |tag| tag.departments.remove(&id));
            }
            Some(vec![
                state
                    .change_xml("change_contact", "delete_party")
                    .bare("Id", id)
                    .to(Receiver::Directory),
            ])
        })
    }

    /// Creates a directory tag, or renames it. There is no event for either.
    pub fn create_directory_tag(&self, id: u32, name: &str) {
        let tags = &mut self.state().corp.directory_tags;
        let old = tags.get(&id).cloned().unwrap_or_default();
        tags.insert(id, DirectoryTag { name: name.into(), ..old });
    }

    /// There is no event for this.
    pub fn delete_directory_tag(&self, id: u32) {
        self.state().corp.directory_tags.remove(id);
    }

    pub fn add_to_directory_tag(&self, id: u32, users: &[&str], departments: &[u32]) -> Vec<Event> {
        self.change(|state| state.edit_directory_tag(id, users, departments, true))
    }

    pub fn remove_from_directory_tag(
        &self,
        id: u32,
        users: &[&str],
        departments: &[u32],
    ) -> Vec<Event> {
        self.change(|state| state.edit_directory_tag(id, users, departments, false))
    }
}

impl State {
    fn party_event(&self, change: &str, id: u32, parent: u32) -> Vec<Event> {
        let xml = self.change_xml("change_contact", change).bare("Id", id);
        vec![xml.text("ParentId", &parent.to_string()).to(Receiver::Directory)]
    }

    fn edit_directory_tag(
        &mut self,
        id: u32,
        users: &[&str],
        departments: &[u32],
        add: bool,
    ) -> Option<Vec<Event>> {
        let corp = &mut self.corp;
        let mut tag = corp.directory_tags.get(&id)?.clone();
        let users = users.iter().filter_map(|userid| corp.current_staff_key(userid));
        let users = set_membership(&mut tag.users, users, add);
        let departments =
            departments.iter().copied().filter(|id| corp.departments.get(id).is_some());
        let departments = set_membership(&mut tag.departments, departments, add);
        if users.is_empty() && departments.is_empty() {
            return None;
        }
        corp.directory_tags.insert(id, tag);
        let (used, unused) = if add { ("Add", "Del") } else { ("Del", "Add") };
        let xml = self
            .change_xml("change_contact", "update_tag")
            .bare("TagId", id)
            .commas(&format!("{used}UserItems"), users.iter().map(|key| self.corp.userid_of(key)))
            .text(&format!("{unused}UserItems"), "")
            .commas(&format!("{used}PartyItems"), departments);
        Some(vec![xml.to(Receiver::Directory)])
    }
}

/// Adds or removes items, and gives those for which that was a change.
fn set_membership<T: Ord + Clone>(
    set: &mut BTreeSet<T>,
    items: impl Iterator<Item = T>,
    add: bool,
) -> Vec<T> {
    items.filter(|item| if add { set.insert(item.clone()) } else { set.remove(item) }).collect()
}

impl Corp {
    pub(super) fn attach(&mut self, id: u32, department: Department) {
        self.children.insert((department.parent, id), ());
        self.departments.insert(id, department);
    }

    fn depth(&self, department: u32) -> usize {
        self.with_ancestors(Actual, department).count()
    }
}
