//! What the directory becomes, given what was stored and what a pull found. Nothing is removed
//! without proof, and nothing that may have been revoked goes on granting.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::ask::has_loop;
use super::findings::{Findings, Sighting};
use super::plan::Plan;
use crate::config::org::DottedLine;
use crate::model::ids::StaffId;
use crate::model::org::{
    Account, Chart, Department, DepartmentId, DirectoryTag, NO_PARENT, Person, sorted_ids,
};

/// `in_doubt`: an event said that something changed which the pull was refused.
pub fn person(
    userid: &StaffId,
    old: Option<&Person>,
    found: &Findings,
    in_doubt: bool,
) -> Option<Person> {
    let listed = found.on_roster(userid);
    if let Some(seen) = found.seen(userid) {
        let unseen_seats =
            old.into_iter().flat_map(|old| &old.departments).filter(|&&id| !found.may_see(id));
        let departments = match listed {
            Some(listed) => listed.clone(),
            None if found.sees_everyone() => seen.departments.clone(),
            None => sorted_ids(seen.departments.iter().chain(unseen_seats).copied()),
        };
        let former_userid = old.and_then(|old| old.former_userid.clone());
        return Some(Person { departments, former_userid, ..seen.clone() });
    }
    let stranger = || listed.map(|_| Person { userid: userid.clone(), ..Person::default() });
    let mut person = old.cloned().or_else(stranger)?;
    let out_of_sight = matches!(found.sightings.get(userid), Some(Sighting::OutOfSight));
    let is_gone = match &found.roster {
        Some(_) => listed.is_none(),
        None => out_of_sight && found.sees_everyone(),
    };
    if let Some(listed) = listed {
        // Only a status that was read, or could never be, brings back someone who was deleted.
        person.deleted &= !out_of_sight;
        person.departments.clone_from(listed);
        person.leads.retain(|id| listed.contains(id));
    }
    person.deleted |= is_gone;
    person.status = match person.status {
        status if person.deleted => status,
        status if status.is_in_use() && (out_of_sight || in_doubt) => Account::Hidden,
        Account::Unread if out_of_sight && listed.is_some() => Account::Unverified,
        Account::Unverified if listed.is_none() && !found.interrupted => Account::Unread,
        status => status,
    };
    Some(person)
}

pub fn chart(old: &Chart, plan: &Plan, found: &Findings) -> Chart {
    let (tags, tags_complete) = tags(old, plan, found);
    Chart {
        departments: departments(&old.departments, plan, found),
        tags,
        tags_complete,
        followed_tags: old.followed_tags.clone(),
    }
}

fn departments(old: &[Department], plan: &Plan, found: &Findings) -> Vec<Department> {
    let mut all: BTreeMap<DepartmentId, Department> =
        old.iter().map(|old| (old.id, old.clone())).collect();
    let Some(tree) = found.whole_tree.as_ref().or(found.visible_tree.as_ref()) else {
        for id in plan.departments.iter().filter(|_| !found.interrupted) {
            all.entry(*id).and_modify(|unread| unread.hidden = true);
        }
        return all.into_values().collect();
    };
    let listed: HashSet<_> = tree.departments.iter().map(|department| department.id).collect();
    if found.whole_tree.is_some() || found.sees_everyone() {
        all.retain(|id, _| listed.contains(id));
    } else if !found.interrupted {
        all.values_mut().for_each(|department| department.hidden = true);
    }
    for &Department { id, parent, .. } in &tree.departments {
        let department = all.entry(id).or_default();
        (department.id, department.parent, department.hidden) = (id, parent, false);
    }
    let visible = found.visible_tree.iter().flat_map(|tree| &tree.departments);
    for named in visible.filter(|department| !department.name.is_empty()) {
        all.entry(named.id).and_modify(|department| department.name.clone_from(&named.name));
    }
    let mut all: Vec<Department> = all.into_values().collect();
    if has_loop(&all) {
        // The listing had none, so it runs through a link that is stale.
        let stale = all.iter_mut().filter(|department| !listed.contains(&department.id));
        stale.for_each(|department| department.parent = NO_PARENT);
    }
    all
}

fn tags(old: &Chart, plan: &Plan, found: &Findings) -> (Vec<DirectoryTag>, bool) {
    let mut all: BTreeMap<_, _> = old.tags.iter().map(|tag| (tag.id, tag.clone())).collect();
    if let Some(ids) = &found.tag_ids {
        all.retain(|id, _| ids.contains(id));
    }
    for (&id, tag) in &found.tags {
        // While the sync secret only fails in passing, the app's narrower view does not replace its.
        if found.interrupted && found.partial_tags.contains(&id) && !found.sees_everyone() {
            continue;
        }
        match tag {
            Some(tag) => all.insert(id, tag.clone()),
            // Unless tags can be listed, an empty one is how we remember that it is not just unread.
            None if found.tag_ids.is_none() => {
                all.insert(id, DirectoryTag { id, ..DirectoryTag::default() })
            }
            None => all.remove(&id),
        };
    }
    let is_known = |id| all.contains_key(id) || matches!(found.tags.get(id), Some(None));
    let mut complete =
        found.tag_ids.as_ref().map_or(old.tags_complete, |ids| ids.iter().all(is_known));
    if !plan.is_survey && !found.interrupted {
        for refused in plan.tags.iter().filter(|id| !found.tags.contains_key(id)) {
            all.remove(refused);
            complete = false;
        }
    }
    for (old_id, new_id) in &found.renames {
        for tag in all.values_mut().filter(|tag| tag.users.contains(old_id)) {
            tag.users.retain(|userid| userid != old_id && userid != new_id);
            tag.users.push(new_id.clone());
            tag.users.sort_by_cached_key(StaffId::folded);
        }
    }
    (all.into_values().collect(), complete)
}

/// Each record that differs, as it was and as it is.
pub fn differences<'a, T: PartialEq>(
    old: &'a [T],
    new: &'a [T],
    id: fn(&T) -> i64,
) -> Vec<(Option<&'a T>, Option<&'a T>)> {
    let mut left: HashMap<i64, &T> = old.iter().map(|record| (id(record), record)).collect();
    let pairs = new.iter().map(|record| (left.remove(&id(record)), Some(record)));
    let mut pairs: Vec<_> = pairs.filter(|(old, new)| old != new).collect();
    pairs.extend(left.into_values().map(|gone| (Some(gone), None)));
    pairs
}

/// The people, and the departments of the people, whose permissions a change of chart may alter.
pub fn affected(
    old: &Chart,
    new: &Chart,
    dotted_lines: &[DottedLine],
) -> (HashSet<StaffId>, HashSet<DepartmentId>) {
    let place = |department: &Department| (department.parent, department.hidden);
    let mut next: Vec<DepartmentId> = differences(&old.departments, &new.departments, |it| it.id)
        .into_iter()
        .filter(|(old, new)| old.map(place) != new.map(place))
        .filter_map(|(old, new)| Some(old.or(new)?.id))
        .collect();
    let mut people = HashSet::default();
    for (old, new) in differences(&old.tags, &new.tags, |tag| tag.id) {
        let users = |tag: Option<&DirectoryTag>| -> HashSet<StaffId> {
            tag.into_iter().flat_map(|tag| tag.users.iter().cloned()).collect()
        };
        match old.zip(new) {
            Some((was, is)) if was.name == is.name && was.departments == is.departments => {
                people.extend(users(old).symmetric_difference(&users(new)).cloned());
            }
            _ => {
                people.extend(users(old).into_iter().chain(users(new)));
                next.extend(old.into_iter().chain(new).flat_map(|tag| &tag.departments));
            }
        }
    }
    // Lines that are loops count too: a move can make or break one.
    let solid = old.departments.iter().chain(&new.departments).map(|it| (it.parent, it.id));
    let dotted = dotted_lines.iter().map(|line| (line.also_under, line.department));
    let mut children: HashMap<DepartmentId, Vec<DepartmentId>> = HashMap::default();
    solid.chain(dotted).for_each(|(parent, id)| children.entry(parent).or_default().push(id));
    let mut departments = HashSet::default();
    while let Some(id) = next.pop() {
        if departments.insert(id) {
            next.extend(children.get(&id).into_iter().flatten());
        }
    }
    (people, departments)
}
