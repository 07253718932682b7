//! Stores a finished pull in short writes, and marks everyone whom it may affect. Marks go before
//! what caused them, so a crash half way loses none.

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::findings::Findings;
use super::merge;
use super::pull::Pull;
use crate::hub::Hub;
use crate::model::ids::StaffId;
use crate::model::org::{Chart, Person};
use crate::store::customers::Drift;
use crate::store::org::state::{self, Report, State};
use crate::store::org::{chart, rekey, signals, staff};
use crate::store::{Store, Tx};

const WALK_ROWS: usize = 5000;

/// Hands `write` each item with a dirty mark that is newer than any before that transaction.
pub fn write_each<T: Send + 'static>(
    store: &Store,
    items: Vec<T>,
    write: impl Fn(&mut Tx, T, i64) -> Result<()> + Send + Sync + 'static,
) -> Result<()> {
    store.write_each(items, move |tx, piece| {
        let mark = state::amend(tx, State::next_mark)?;
        piece.try_for_each(|item| write(tx, item, mark))
    })
}

pub fn walk_staff(store: &Store, mut visit: impl FnMut(Person)) -> Result<()> {
    let mut after = 0;
    loop {
        let page = store.read(|db| staff::page(db, after, WALK_ROWS))?;
        let Some((last, _)) = page.last() else { return Ok(()) };
        after = *last;
        page.into_iter().for_each(|(_, person)| visit(person));
    }
}

pub fn load_staff<'a>(
    store: &Store,
    userids: impl Iterator<Item = &'a StaffId>,
) -> Result<HashMap<StaffId, Person>> {
    store.read(|db| {
        let found = userids.filter_map(|userid| staff::get(db, userid).transpose());
        found.map(|person| person.map(|person| (person.userid.clone(), person))).collect()
    })
}

fn drift<T>(old: Option<T>, new: Option<T>) -> Drift {
    match (old, new) {
        (None, None) => Drift::None,
        (None, Some(_)) => Drift::Added,
        (Some(_), Some(_)) => Drift::Changed,
        (Some(_), None) => Drift::Removed,
    }
}

pub struct Landing<'a> {
    pub hub: &'a Hub,
    pub pull: &'a Pull,
    /// The signals that the pull began late enough to answer.
    pub answered: HashSet<i64>,
    /// People of whom something newer has been stored since the pull began.
    pub overtaken: &'a HashSet<StaffId>,
}

impl Landing<'_> {
    /// Leaves `landing` set, for the caller's last write to clear. Returns what changed.
    pub fn store(self) -> Result<Report> {
        let (store, mut report) = (&self.hub.store, Report::default());
        let Findings { tags, renames, .. } = &self.pull.found;
        if !renames.is_empty() {
            let old = Vec::from_iter(renames.iter().map(|(old, _)| old));
            follow_userids(
                store,
                renames,
                store.read(|db| rekey::customers_of(db, &old))?,
                rekey::customer,
            )?;
            follow_userids(
                store,
                renames,
                store.read(|db| rekey::groups_of(db, &old))?,
                rekey::group,
            )?;
        }
        let config = self.hub.config();
        store.write(move |tx| {
            state::amend(tx, |state| state.landing = true)?;
            // While the tags still have the names that this pull may change.
            chart::follow_denied_tags(tx, &config.org)
        })?;
        let plan = &self.pull.plan;
        let topics = plan.departments.len() + plan.tags.len() + tags.len() + renames.len();
        if plan.is_survey || self.pull.found.has_tree() || topics > 0 {
            let old = store.read(chart::load)?;
            self.store_chart(&old, &merge::chart(&old, plan, &self.pull.found), &mut report)?;
        }
        self.store_people(&mut report)?;
        Ok(report)
    }

    fn store_chart(&self, old: &Chart, new: &Chart, report: &mut Report) -> Result<()> {
        let (store, config) = (&self.hub.store, self.hub.config());
        let departments = merge::differences(&old.departments, &new.departments, |it| it.id);
        let tags = merge::differences(&old.tags, &new.tags, |tag| tag.id);
        let (complete, flipped) = (new.tags_complete, old.tags_complete != new.tags_complete);
        if departments.is_empty() && tags.is_empty() && !flipped {
            return Ok(());
        }
        let (named, seats) = merge::affected(old, new, &config.org.dotted_lines);
        let mut dirty = Vec::from_iter(named);
        if !seats.is_empty() {
            walk_staff(store, |person| {
                if !person.deleted && person.departments.iter().any(|id| seats.contains(id)) {
                    dirty.push(person.userid);
                }
            })?;
        }
        write_each(store, dirty, |tx, userid, mark| staff::mark_dirty(tx, &userid, mark))?;
        // A deny on an unread or missing tag covers everyone, so they all change with that.
        let reaches_everyone = (config.org.denied_tags())
            .any(|name| name.denied_in(old).is_some() != name.denied_in(new).is_some());
        store.write(move |tx| {
            state::amend(tx, |state| {
                state.tags_complete &= complete;
                state.chart_version += 1;
                if reaches_everyone {
                    state.dirty_everyone();
                }
            })
        })?;

        departments.iter().for_each(|&(old, new)| report.departments.count(drift(old, new)));
        tags.iter().for_each(|&(old, new)| report.tags.count(drift(old, new)));
        let tags = tags.iter().filter_map(|&(old, new)| Some((old.or(new)?.id, new.cloned())));
        write_each(store, tags.collect(), |tx, (id, tag), _| match tag {
            Some(tag) => chart::put_tag(tx, &tag),
            None => chart::remove_tag(tx, id),
        })?;
        let added = departments.iter().filter(|(old, _)| old.is_none());
        let added = added.filter_map(|(_, new)| new.cloned()).collect();
        write_each(store, added, |tx, department, _| chart::put_department(tx, &department))?;
        // Moves go in together: half of them might form a loop.
        let altered: Vec<_> =
            departments.iter().filter_map(|&(old, new)| Some((old?.id, new.cloned()))).collect();
        store.write(move |tx| {
            for (id, department) in altered {
                match department {
                    Some(department) => chart::put_department(tx, &department)?,
                    None => chart::remove_department(tx, id)?,
                }
            }
            state::amend(tx, |state| {
                state.tags_complete = complete;
                state.chart_version += 1;
            })?;
            chart::follow_denied_tags(tx, &config.org)
        })
    }

    fn store_people(self, report: &mut Report) -> Result<()> {
        let (store, Pull { plan, found, .. }) = (&self.hub.store, self.pull);
        let mut userids: HashSet<&StaffId> = plan.people.keys().collect();
        let in_doubt: HashSet<StaffId> = match plan.is_survey || found.interrupted {
            true => HashSet::default(),
            false => plan.wanted(found).into_iter().collect(),
        };
        if plan.is_survey {
            userids.extend(plan.stored.keys().chain(found.sightings.keys()));
            userids.extend(found.roster.iter().flat_map(|roster| roster.keys()));
            userids.retain(|userid| !self.overtaken.contains(*userid));
        }
        let mut userids = Vec::from_iter(userids);
        userids.sort_by_cached_key(|userid| userid.folded());
        let mut changed = Vec::new();
        for run in userids.chunks(WALK_ROWS) {
            let stored = load_staff(store, run.iter().copied())?;
            for &userid in run {
                let old = stored.get(userid);
                let new = self.merge_person(userid, old, in_doubt.contains(userid));
                if let Some(new) = new.filter(|new| Some(new) != old) {
                    let serving = |person: &&Person| !person.deleted;
                    report.staff.count(drift(old.filter(serving), Some(&new).filter(serving)));
                    changed.push(new);
                }
            }
        }
        let (answered, renames) = (self.answered, store.read(signals::renames)?);
        write_each(store, changed, move |tx, mut person, mark| {
            // A deny must follow a new userid even if a pull shows that before its event is served.
            if let Some((former, _)) = renames.iter().find(|(_, new)| *new == person.userid) {
                person.former_userid.get_or_insert_with(|| former.clone());
            }
            // The pull may lag a deletion that has been acknowledged.
            let deletion = signals::deletion(tx, &person.userid)?;
            person.deleted |= deletion.is_some_and(|seq| !answered.contains(&seq));
            staff::put(tx, &person, mark)
        })
    }

    fn merge_person(&self, userid: &StaffId, old: Option<&Person>, doubt: bool) -> Option<Person> {
        let Pull { plan, found, .. } = self.pull;
        let renames = if plan.is_survey { &[] } else { found.renames.as_slice() };
        if renames.iter().any(|(former, _)| former == userid) {
            return old.map(|old| Person { deleted: true, ..old.clone() });
        }
        let Some((former, _)) = renames.iter().find(|(_, new)| new == userid) else {
            return merge::person(userid, old, found, doubt);
        };
        // Their status comes along, so that a new id does not revive a disabled account.
        let inherited = (plan.stored.get(former))
            .map(|before| Person { userid: userid.clone(), ..before.clone() });
        let person = merge::person(userid, old.or(inherited.as_ref()), found, doubt)?;
        Some(Person { former_userid: Some(former.clone()), ..person })
    }
}

/// Moves the rows that were `found` under the old ids, by `rekey`.
fn follow_userids<Key: Clone + Send + 'static>(
    store: &Store,
    renames: &[(StaffId, StaffId)],
    found: Vec<(StaffId, Key)>,
    rekey: fn(&mut Tx, &Key, &StaffId, &StaffId) -> Result<()>,
) -> Result<()> {
    let mut keys: HashMap<StaffId, Vec<Key>> = HashMap::default();
    found.into_iter().for_each(|(userid, key)| keys.entry(userid).or_default().push(key));
    for (old, new) in renames {
        let (old, new) = (old.clone(), new.clone());
        let moving = keys.remove(&old).unwrap_or_default();
        // A later rename may take them further.
        keys.entry(new.clone()).or_default().extend(moving.iter().cloned());
        write_each(store, moving, move |tx, key, _| rekey(tx, &key, &old, &new))?;
    }
    Ok(())
}
