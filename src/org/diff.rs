//! Compares two versions of the chart, to find whose permissions must be recomputed.

use foldhash::{HashMap, HashSet};

use crate::config::org::DottedLine;
use crate::model::ids::StaffId;
use crate::model::org::{Chart, Department, DepartmentId, DirectoryTag};

/// The records that differ, as `(old, new)`. One side is `None` for an added or removed record.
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

/// Whose permissions the change may alter: these employees, and all members of these departments.
pub fn affected(
    old: &Chart,
    new: &Chart,
    dotted_lines: &[DottedLine],
) -> (HashSet<StaffId>, HashSet<DepartmentId>) {
    let place = |department: &Department| (department.parent, department.hidden);
    let mut to_visit: Vec<DepartmentId> =
        differences(&old.departments, &new.departments, |it| it.id)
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
                to_visit.extend(old.into_iter().chain(new).flat_map(|tag| &tag.departments));
            }
        }
    }
    // Add everything below those departments. Dotted lines that form a loop are followed too,
    // because a move can create or break the loop.
    let solid = old.departments.iter().chain(&new.departments).map(|it| (it.parent, it.id));
    let dotted = dotted_lines.iter().map(|line| (line.also_under, line.department));
    let mut children: HashMap<DepartmentId, Vec<DepartmentId>> = HashMap::default();
    for (parent, id) in solid.chain(dotted) {
        children.entry(parent).or_default().push(id);
    }
    let mut departments = HashSet::default();
    while let Some(id) = to_visit.pop() {
        if departments.insert(id) {
            to_visit.extend(children.get(&id).into_iter().flatten());
        }
    }
    (people, departments)
}
