//! Combines the stored directory with what a pull found.
//!
//! A record is removed only when the pull proves that it is gone. If the pull cannot tell, the
//! record is kept but hidden, so that it grants no permissions.

use std::collections::BTreeMap;

use foldhash::HashSet;

use super::findings::{Findings, PulledPerson};
use super::loops::has_loop;
use super::plan::Plan;

use crate::model::ids::StaffId;
use crate::model::org::{
    Account, Chart, Department, DepartmentId, DirectoryTag, NO_PARENT, Person, sorted_ids,
};

/// The employee's new record, or `None` if they are neither stored nor found. `in_doubt` means that
/// an event reported a change and WeCom refused to give the details.
pub fn person(
    userid: &StaffId,
    old: Option<&Person>,
    found: &Findings,
    in_doubt: bool,
) -> Option<Person> {
    let listed = found.on_roster(userid);
    if let Some(seen) = found.visible_person(userid) {
        // The app is told only of departments in its visible range, so the others are kept.
        let invisible_departments =
            old.into_iter().flat_map(|old| &old.departments).filter(|&&id| !found.may_see(id));
        let departments = match listed {
            Some(listed) => listed.clone(),
            None if found.sees_everyone() => seen.departments.clone(),
            None => sorted_ids(seen.departments.iter().chain(invisible_departments).copied()),
        };
        let former_userid = old.and_then(|old| old.former_userid.clone());
        return Some(Person { departments, former_userid, ..seen.clone() });
    }
    let newcomer = || listed.map(|_| Person { userid: userid.clone(), ..Person::default() });
    let mut person = old.cloned().or_else(newcomer)?;
    let is_not_visible = matches!(found.pulled_people.get(userid), Some(PulledPerson::NotVisible));
    let is_gone = match &found.roster {
        Some(_) => listed.is_none(),
        None => is_not_visible && found.sees_everyone(),
    };
    if let Some(listed) = listed {
        // A deleted employee who is on the roster again stays deleted until we have read their
        // status, unless the app cannot see them and so can never read it.
        if is_not_visible {
            person.deleted = false;
        }
        person.departments.clone_from(listed);
        person.leads.retain(|id| listed.contains(id));
    }
    person.deleted |= is_gone;
    person.status = match person.status {
        status if person.deleted => status,
        status if status.is_in_use() && (is_not_visible || in_doubt) => Account::Hidden,
        Account::Unread if is_not_visible && listed.is_some() => Account::Unverified,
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
        // WeCom refused to list the departments, so those that events named may be out of date.
        if !found.interrupted {
            for id in &plan.departments {
                all.entry(*id).and_modify(|unread| unread.hidden = true);
            }
        }
        return all.into_values().collect();
    };
    let listed: HashSet<_> = tree.departments.iter().map(|department| department.id).collect();
    if found.whole_tree.is_some() || found.sees_everyone() {
        all.retain(|id, _| listed.contains(id));
    } else if !found.interrupted {
        // An unlisted department may be deleted or merely not visible. Listed ones are restored below.
        for department in all.values_mut() {
            department.hidden = true;
        }
    }
    for &Department { id, parent, .. } in &tree.departments {
        let department = all.entry(id).or_default();
        department.id = id;
        department.parent = parent;
        department.hidden = false;
    }
    let visible = found.visible_tree.iter().flat_map(|tree| &tree.departments);
    for named in visible.filter(|department| !department.name.is_empty()) {
        all.entry(named.id).and_modify(|department| department.name.clone_from(&named.name));
    }
    let mut all: Vec<Department> = all.into_values().collect();
    if has_loop(&all) {
        // The listing itself had no loop, so the loop must use the old parent of an unlisted
        // department.
        for department in &mut all {
            if !listed.contains(&department.id) {
                department.parent = NO_PARENT;
            }
        }
    }
    all
}

/// Returns the tags, and whether they are known to be all of the company's tags.
fn tags(old: &Chart, plan: &Plan, found: &Findings) -> (Vec<DirectoryTag>, bool) {
    let mut all: BTreeMap<_, _> = old.tags.iter().map(|tag| (tag.id, tag.clone())).collect();
    if let Some(ids) = &found.tag_ids {
        all.retain(|id, _| ids.contains(id));
    }
    for (&id, tag) in &found.tags {
        // The contact sync secret may work again soon. Until then, keep the stored tag rather than
        // replace it with the part that the app can see.
        if found.interrupted && found.partial_tags.contains(&id) && !found.sees_everyone() {
            continue;
        }
        match tag {
            Some(tag) => all.insert(id, tag.clone()),
            // Without a list of all tags, a missing tag would count as unread. Store an empty one
            // to record that it does not exist.
            None if found.tag_ids.is_none() => {
                all.insert(id, DirectoryTag { id, ..DirectoryTag::default() })
            }
            None => all.remove(&id),
        };
    }
    let is_known = |id| all.contains_key(id) || matches!(found.tags.get(id), Some(None));
    let mut complete =
        found.tag_ids.as_ref().map_or(old.tags_complete, |ids| ids.iter().all(is_known));
    if !plan.is_reconcile && !found.interrupted {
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
