//! Chooses a pull's calls: as few as will answer its questions, given what it has found so far.

use std::collections::BinaryHeap;

use foldhash::{HashMap, HashSet};

use super::ask::Ask;
use super::findings::{Findings, Sighting};
use crate::model::ids::StaffId;
use crate::model::org::{Account, DepartmentId, DirectoryTagId, Hints, Person, sorted_ids};

/// Up to this many people are fetched singly; more are a storm.
const FEW: usize = 20;

/// What a pull has to find out.
#[derive(Default)]
pub struct Plan {
    /// A survey reads everything. Otherwise it is a round, which reads what was signalled.
    pub is_survey: bool,
    pub has_sync_secret: bool,
    /// A single fetch may then leave out some of a person's departments.
    pub sees_part: bool,
    pub people: HashMap<StaffId, Hints>,
    pub departments: Vec<DepartmentId>,
    /// For a survey, the tags to read should they not be listed.
    pub tags: Vec<DirectoryTagId>,
    /// The people in question, and every department, as stored when the pull began.
    pub stored: HashMap<StaffId, Person>,
    pub stored_departments: HashSet<DepartmentId>,
    pub asked: HashSet<Ask>,
}

impl Plan {
    /// The next calls, none of which has been made before. None at all ends the pull.
    pub fn next(&mut self, found: &mut Findings) -> Vec<Ask> {
        let stages: [fn(&Self, &Findings) -> Vec<Ask>; 7] = [
            Self::structure,
            Self::range,
            Self::tag_ids,
            Self::tag_members,
            Self::department_members,
            Self::oversized_departments,
            Self::single_people,
        ];
        for stage in stages {
            let mut asks = stage(self, found);
            asks.retain(|ask| self.asked.insert(ask.clone()));
            if !asks.is_empty() {
                return asks;
            }
        }
        let in_range = self.singled_out(found);
        let mut unseen = self.wanted(found);
        unseen.retain(|userid| !self.may_be_visible(userid, found, in_range.as_ref()));
        found.sightings.extend(unseen.into_iter().map(|userid| (userid, Sighting::OutOfSight)));
        Vec::new()
    }

    fn structure(&self, found: &Findings) -> Vec<Ask> {
        let lists_people = self.is_survey
            || self.people.len() > FEW
            || (self.sees_part && self.has_sync_secret && !self.people.is_empty())
            || self.people.iter().any(|(userid, hints)| self.surprises(userid, hints, found));
        let is_new = |id| !self.stored_departments.contains(id);
        let mut seen = self.people.keys().filter_map(|userid| found.seen(userid));
        let lists_tree = lists_people
            || !self.departments.is_empty()
            || seen.any(|person| person.departments.iter().any(is_new));
        let visible_failed = self.asked.contains(&Ask::VisibleTree) && found.visible_tree.is_none();
        let asks = [
            (lists_tree, Ask::VisibleTree),
            (visible_failed, Ask::BareVisibleTree),
            (lists_tree && self.has_sync_secret, Ask::WholeTree),
            (lists_people && self.has_sync_secret, Ask::Roster { cursor: String::new() }),
        ];
        asks.into_iter().filter(|(needed, _)| *needed).map(|(_, ask)| ask).collect()
    }

    /// Whether a single fetch showed other than the events said. The app may then be seeing only
    /// part of the truth, which the listings have to settle.
    fn surprises(&self, userid: &StaffId, hints: &Hints, found: &Findings) -> bool {
        let stored = self.stored.get(userid);
        match found.sightings.get(userid) {
            Some(Sighting::Seen(person)) => {
                let expected = hints.departments.as_ref().or(stored.map(|old| &old.departments));
                expected != Some(&person.departments)
            }
            Some(Sighting::OutOfSight) => {
                let was_in_sight = stored.is_some_and(|old| old.status.is_in_use());
                !(was_in_sight && (hints.deleted || hints.new_userid.is_some()))
            }
            None => self.asked.contains(&Ask::Person(userid.clone())),
        }
    }

    fn range(&self, found: &Findings) -> Vec<Ask> {
        let is_partial = found.visible_tree.is_some() && !found.sees_everyone();
        let helps = is_partial && (self.is_survey || self.wanted(found).len() > FEW);
        Vec::from_iter(helps.then_some(Ask::Range))
    }

    fn tag_ids(&self, _: &Findings) -> Vec<Ask> {
        Vec::from_iter(self.is_survey.then_some(Ask::TagIds))
    }

    fn tag_members(&self, found: &Findings) -> Vec<Ask> {
        let of_range = found.range.iter().flat_map(|range| &range.tags);
        let ids = found.tag_ids.as_ref().unwrap_or(&self.tags).iter().chain(of_range);
        let ask = |&id| match self.has_sync_secret && !self.asked.contains(&Ask::WholeTag(id)) {
            true => Ask::WholeTag(id),
            false => Ask::VisibleTag(id),
        };
        ids.filter(|id| !found.tags.contains_key(id)).map(ask).collect()
    }

    fn department_members(&self, found: &Findings) -> Vec<Ask> {
        // One cover is enough: whoever it missed is asked for singly.
        if self.asked.iter().any(|ask| matches!(ask, Ask::Members(_))) {
            return Vec::new();
        }
        let departments = if self.is_survey && found.roster.is_none() && !found.visible.is_empty() {
            // Nothing else says who exists.
            sorted_ids(found.visible.iter().copied())
        } else {
            let wanted = self.wanted(found);
            if !self.is_survey && wanted.len() <= FEW {
                return Vec::new();
            }
            let seats = wanted.iter().map(|userid| self.departments_of(userid, found));
            cover(&seats.collect::<Vec<_>>(), |id| found.may_see(id))
        };
        departments.into_iter().map(Ask::Members).collect()
    }

    fn oversized_departments(&self, found: &Findings) -> Vec<Ask> {
        let unlisted = found.visible.iter().filter(|id| !found.listed.contains(id));
        let needed = self.is_survey && found.roster.is_none();
        unlisted.filter(|_| needed).map(|&id| Ask::MemberIds(id)).collect()
    }

    fn single_people(&self, found: &Findings) -> Vec<Ask> {
        let in_range = self.singled_out(found);
        let wanted = self.wanted(found).into_iter();
        let visible = wanted.filter(|id| self.may_be_visible(id, found, in_range.as_ref()));
        visible.map(Ask::Person).collect()
    }

    /// Those whose status and leaderships still have to be read.
    pub fn wanted(&self, found: &Findings) -> Vec<StaffId> {
        let wanted: HashSet<&StaffId> = if self.is_survey {
            let serving = self.stored.values().filter(|old| !old.deleted).map(|old| &old.userid);
            (serving.chain(found.roster.iter().flat_map(|roster| roster.keys())))
                .chain(&found.glimpsed)
                .chain(self.singled_out(found).into_iter().flatten())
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
        let mut wanted: Vec<StaffId> =
            wanted.into_iter().filter(|id| !found.sightings.contains_key(*id)).cloned().collect();
        wanted.sort_by_cached_key(StaffId::folded);
        wanted
    }

    /// People whom the app sees whatever their department, if that is known.
    fn singled_out<'a>(&self, found: &'a Findings) -> Option<HashSet<&'a StaffId>> {
        let range = found.range.as_ref()?;
        let mut people: HashSet<_> = range.users.iter().collect();
        for id in &range.tags {
            people.extend(found.tags.get(id)?.iter().flat_map(|tag| &tag.users));
        }
        Some(people)
    }

    fn may_be_visible(
        &self,
        userid: &StaffId,
        found: &Findings,
        singled_out: Option<&HashSet<&StaffId>>,
    ) -> bool {
        let departments = self.departments_of(userid, found);
        // A round has listed only some departments, so without a roster they could be in any other.
        let is_placed = self.is_survey || found.roster.is_some();
        let was_never_seen = || {
            self.is_survey
                && self.stored.get(userid).is_some_and(|old| old.status == Account::Unverified)
        };
        !is_placed
            || found.sees_everyone()
            || found.glimpsed.contains(userid)
            || departments.iter().any(|&id| found.may_see(id))
            || singled_out.map_or_else(|| !was_never_seen(), |people| people.contains(userid))
    }

    fn departments_of<'a>(&'a self, userid: &StaffId, found: &'a Findings) -> &'a [DepartmentId] {
        (found.on_roster(userid))
            .or_else(|| self.people.get(userid)?.departments.as_ref())
            .or_else(|| self.stored.get(userid).map(|old| &old.departments))
            .map_or(&[], Vec::as_slice)
    }
}

/// A few departments that between them hold everyone, given each person's: always the one that
/// adds the most people next.
fn cover(people: &[&[DepartmentId]], is_open: impl Fn(DepartmentId) -> bool) -> Vec<DepartmentId> {
    let mut members: HashMap<DepartmentId, Vec<usize>> = HashMap::default();
    for (person, departments) in people.iter().enumerate() {
        for &id in departments.iter().filter(|&&id| is_open(id)) {
            members.entry(id).or_default().push(person);
        }
    }
    let mut best: BinaryHeap<_> = members.iter().map(|(&id, all)| (all.len(), id)).collect();
    let (mut covered, mut chosen) = (vec![false; people.len()], Vec::new());
    while let Some((counted, id)) = best.pop() {
        match members[&id].iter().filter(|&&person| !covered[person]).count() {
            0 => {}
            left if left < counted => best.push((left, id)),
            _ => {
                members[&id].iter().for_each(|&person| covered[person] = true);
                chosen.push(id);
            }
        }
    }
    chosen
}
