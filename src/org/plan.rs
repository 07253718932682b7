//! Chooses the calls of a directory pull. It uses as few as it can, given what the pull has found
//! so far.

use std::collections::BinaryHeap;

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::call::DirectoryCall;
use super::findings::{Findings, PulledPerson};
use crate::hub::Hub;
use crate::model::ids::StaffId;
use crate::model::org::{Account, DepartmentId, DirectoryTagId, Hints, Person, Topic, sorted_ids};
use crate::store::org::chart;

/// Up to this many employees are pulled one by one. More are pulled with listings.
const FEW: usize = 20;

/// What a pull has to find out.
#[derive(Default)]
pub struct Plan {
    /// A reconcile reads everything. Other pulls read only `people`, `departments` and `tags`.
    pub is_reconcile: bool,
    pub has_sync_secret: bool,
    /// The app sees only part of the company, so `user/get` may omit some of an employee's
    /// departments.
    pub sees_part: bool,
    /// The employees to read, each with what the events said about them.
    pub people: HashMap<StaffId, Hints>,
    pub departments: Vec<DepartmentId>,
    /// The tags to read. A reconcile uses these only if WeCom refuses to list all tags.
    pub tags: Vec<DirectoryTagId>,
    /// The employees to read, as they were stored when the pull began.
    pub stored: HashMap<StaffId, Person>,
    pub stored_departments: HashSet<DepartmentId>,
    /// The calls that have already been chosen.
    pub chosen_calls: HashSet<DirectoryCall>,
}

impl Plan {
    /// A plan with nothing to read yet.
    pub fn new(hub: &Hub) -> Result<Self> {
        Ok(Self {
            has_sync_secret: hub.config().wecom.directory.is_some(),
            stored_departments: hub.store.read(chart::department_ids)?.into_iter().collect(),
            ..Self::default()
        })
    }

    pub fn add_topic(&mut self, topic: Topic, hints: Hints) {
        match topic {
            Topic::Person(userid) => {
                self.people.insert(userid, hints);
            }
            Topic::Department(id) => self.departments.push(id),
            Topic::Tag(id) => self.tags.push(id),
        }
    }

    /// The next calls to make, from the first step below that has any new ones. An empty list means
    /// that the pull is complete.
    pub fn next(&mut self, found: &mut Findings) -> Vec<DirectoryCall> {
        let steps: [fn(&Self, &Findings) -> Vec<DirectoryCall>; 7] = [
            Self::structure,
            Self::range,
            Self::tag_ids,
            Self::tag_members,
            Self::department_members,
            Self::oversized_departments,
            Self::single_people,
        ];
        for step in steps {
            let mut calls = step(self, found);
            calls.retain(|call| self.chosen_calls.insert(call.clone()));
            if !calls.is_empty() {
                return calls;
            }
        }
        // Whoever is left and cannot be in the visible range is recorded as not visible, without a
        // call.
        let in_range = self.named_in_range(found);
        let mut unseen = self.wanted(found);
        unseen.retain(|userid| !self.may_be_visible(userid, found, in_range.as_ref()));
        found
            .pulled_people
            .extend(unseen.into_iter().map(|userid| (userid, PulledPerson::NotVisible)));
        Vec::new()
    }

    /// The lists of departments and the roster, where they are needed.
    fn structure(&self, found: &Findings) -> Vec<DirectoryCall> {
        let lists_people = self.is_reconcile
            || self.people.len() > FEW
            || (self.sees_part && self.has_sync_secret && !self.people.is_empty())
            || self
                .people
                .iter()
                .any(|(userid, hints)| self.contradicts_events(userid, hints, found));
        let is_new = |id| !self.stored_departments.contains(id);
        let mut seen = self.people.keys().filter_map(|userid| found.visible_person(userid));
        let lists_tree = lists_people
            || !self.departments.is_empty()
            || seen.any(|person| person.departments.iter().any(is_new));
        let visible_failed =
            self.chosen_calls.contains(&DirectoryCall::VisibleTree) && found.visible_tree.is_none();
        let mut calls = Vec::new();
        if lists_tree {
            calls.push(DirectoryCall::VisibleTree);
        }
        if visible_failed {
            calls.push(DirectoryCall::BareVisibleTree);
        }
        if lists_tree && self.has_sync_secret {
            calls.push(DirectoryCall::WholeTree);
        }
        if lists_people && self.has_sync_secret {
            calls.push(DirectoryCall::Roster { cursor: String::new() });
        }
        calls
    }

    /// Whether `user/get` failed, or disagreed with the events. The app may then be seeing only
    /// part of the employee's data, so the listings are needed.
    fn contradicts_events(&self, userid: &StaffId, hints: &Hints, found: &Findings) -> bool {
        let stored = self.stored.get(userid);
        match found.pulled_people.get(userid) {
            Some(PulledPerson::Visible(person)) => {
                let expected = hints.departments.as_ref().or(stored.map(|old| &old.departments));
                expected != Some(&person.departments)
            }
            Some(PulledPerson::NotVisible) => {
                let was_visible = stored.is_some_and(|old| old.status.is_in_use());
                !(was_visible && (hints.deleted || hints.new_userid.is_some()))
            }
            None => self.chosen_calls.contains(&DirectoryCall::Person(userid.clone())),
        }
    }

    /// Knowing the visible range saves calls for employees who are outside it.
    fn range(&self, found: &Findings) -> Vec<DirectoryCall> {
        let is_partial = found.visible_tree.is_some() && !found.sees_everyone();
        let helps = is_partial && (self.is_reconcile || self.wanted(found).len() > FEW);
        Vec::from_iter(helps.then_some(DirectoryCall::Range))
    }

    fn tag_ids(&self, _: &Findings) -> Vec<DirectoryCall> {
        Vec::from_iter(self.is_reconcile.then_some(DirectoryCall::TagIds))
    }

    /// Each tag is tried with the contact sync secret first, and with the app's if that fails.
    fn tag_members(&self, found: &Findings) -> Vec<DirectoryCall> {
        let of_range = found.range.iter().flat_map(|range| &range.tags);
        let ids = found.tag_ids.as_ref().unwrap_or(&self.tags).iter().chain(of_range);
        let call = |&id| {
            if self.has_sync_secret && !self.chosen_calls.contains(&DirectoryCall::WholeTag(id)) {
                DirectoryCall::WholeTag(id)
            } else {
                DirectoryCall::VisibleTag(id)
            }
        };
        ids.filter(|id| !found.tags.contains_key(id)).map(call).collect()
    }

    fn department_members(&self, found: &Findings) -> Vec<DirectoryCall> {
        // Departments are chosen only once. Employees whom they miss are pulled one by one.
        if self.chosen_calls.iter().any(|call| matches!(call, DirectoryCall::Members(_))) {
            return Vec::new();
        }
        let departments =
            if self.is_reconcile && found.roster.is_none() && !found.visible.is_empty() {
                // Without a roster, only listing every department shows who exists.
                sorted_ids(found.visible.iter().copied())
            } else {
                let wanted = self.wanted(found);
                if !self.is_reconcile && wanted.len() <= FEW {
                    return Vec::new();
                }
                let memberships = wanted.iter().map(|userid| self.departments_of(userid, found));
                covering_departments(&memberships.collect::<Vec<_>>(), |id| found.may_see(id))
            };
        departments.into_iter().map(DirectoryCall::Members).collect()
    }

    /// Without a roster, a reconcile still needs the userids in departments that it could not list.
    fn oversized_departments(&self, found: &Findings) -> Vec<DirectoryCall> {
        if !self.is_reconcile || found.roster.is_some() {
            return Vec::new();
        }
        let unlisted = found.visible.iter().filter(|id| !found.listed.contains(id));
        unlisted.map(|&id| DirectoryCall::MemberIds(id)).collect()
    }

    fn single_people(&self, found: &Findings) -> Vec<DirectoryCall> {
        let in_range = self.named_in_range(found);
        let wanted = self.wanted(found).into_iter();
        let visible = wanted.filter(|id| self.may_be_visible(id, found, in_range.as_ref()));
        visible.map(DirectoryCall::Person).collect()
    }

    /// The employees whose details (their status, and which departments they lead) are still
    /// needed.
    pub fn wanted(&self, found: &Findings) -> Vec<StaffId> {
        let wanted: HashSet<&StaffId> = if self.is_reconcile {
            let employed = self.stored.values().filter(|old| !old.deleted).map(|old| &old.userid);
            (employed.chain(found.roster.iter().flat_map(|roster| roster.keys())))
                .chain(&found.known_by_id_only)
                .chain(self.named_in_range(found).into_iter().flatten())
                .collect()
        } else {
            let mut leads: HashMap<&StaffId, Vec<DepartmentId>> = HashMap::default();
            for (userid, id) in found.visible_tree.iter().flat_map(|tree| &tree.leaders) {
                leads.entry(userid).or_default().push(*id);
            }
            let needs_details = |(userid, hints): &(&StaffId, &Hints)| {
                let Some(roster) = &found.roster else { return true };
                if !roster.contains_key(*userid) {
                    return !hints.deleted && hints.new_userid.is_none();
                }
                let leads = sorted_ids(leads.get(*userid).into_iter().flatten().copied());
                let is_current = |old: &Person| {
                    !old.deleted && old.status != Account::Unread && old.leads == leads
                };
                hints.status_changed || !self.stored.get(*userid).is_some_and(is_current)
            };
            self.people.iter().filter(needs_details).map(|(userid, _)| userid).collect()
        };
        let mut wanted: Vec<StaffId> = wanted
            .into_iter()
            .filter(|id| !found.pulled_people.contains_key(*id))
            .cloned()
            .collect();
        wanted.sort_by_cached_key(StaffId::folded);
        wanted
    }

    /// The employees whom the visible range names, directly or through a tag. `None` if unknown.
    fn named_in_range<'a>(&self, found: &'a Findings) -> Option<HashSet<&'a StaffId>> {
        let range = found.range.as_ref()?;
        let mut people: HashSet<_> = range.users.iter().collect();
        for id in &range.tags {
            people.extend(found.tags.get(id)?.iter().flat_map(|tag| &tag.users));
        }
        Some(people)
    }

    /// False only when `user/get` is not expected to return this employee.
    fn may_be_visible(
        &self,
        userid: &StaffId,
        found: &Findings,
        named_in_range: Option<&HashSet<&StaffId>>,
    ) -> bool {
        let departments = self.departments_of(userid, found);
        // A refetch lists only some departments. Without a roster, the employee could be in any
        // other.
        let departments_are_known = self.is_reconcile || found.roster.is_some();
        let was_never_seen = || {
            self.is_reconcile
                && self.stored.get(userid).is_some_and(|old| old.status == Account::Unverified)
        };
        !departments_are_known
            || found.sees_everyone()
            || found.known_by_id_only.contains(userid)
            || departments.iter().any(|&id| found.may_see(id))
            || named_in_range.map_or_else(|| !was_never_seen(), |people| people.contains(userid))
    }

    /// The best information that we have: the roster, else the event, else the stored record.
    fn departments_of<'a>(&'a self, userid: &StaffId, found: &'a Findings) -> &'a [DepartmentId] {
        (found.on_roster(userid))
            .or_else(|| self.people.get(userid)?.departments.as_ref())
            .or_else(|| self.stored.get(userid).map(|old| &old.departments))
            .map_or(&[], Vec::as_slice)
    }
}

/// Chooses a few departments that together contain all these employees, given each employee's
/// departments. It repeatedly takes the department that adds the most employees (greedy set cover).
fn covering_departments(
    people: &[&[DepartmentId]],
    is_visible: impl Fn(DepartmentId) -> bool,
) -> Vec<DepartmentId> {
    let mut members: HashMap<DepartmentId, Vec<usize>> = HashMap::default();
    for (person, departments) in people.iter().enumerate() {
        for &id in departments.iter().filter(|&&id| is_visible(id)) {
            members.entry(id).or_default().push(person);
        }
    }
    let mut best: BinaryHeap<_> = members.iter().map(|(&id, all)| (all.len(), id)).collect();
    let (mut covered, mut chosen) = (vec![false; people.len()], Vec::new());
    while let Some((counted, id)) = best.pop() {
        match members[&id].iter().filter(|&&person| !covered[person]).count() {
            0 => {}
            // The count in the heap was out of date, so put it back with the right one.
            left if left < counted => best.push((left, id)),
            _ => {
                for &person in &members[&id] {
                    covered[person] = true;
                }
                chosen.push(id);
            }
        }
    }
    chosen
}
