//! Saves a finished directory pull, and marks the employees whose permissions it may change.
//!
//! The work is split into short transactions. Employees are marked dirty before the change that
//! affects them is written, so a crash half-way cannot leave anyone with stale permissions.

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::batches::{WALK_ROWS, load_staff, walk_staff, write_each};
use super::findings::Findings;
use super::pull::Pull;
use super::{diff, merge};
use crate::hub::Hub;
use crate::model::ids::StaffId;
use crate::model::org::{Chart, Person};
use crate::stage::Wakeup;
use crate::store::customers::Drift;
use crate::store::org::state::{self, Report};
use crate::store::org::{chart, note_if_settled, rekey, signals, staff};
use crate::store::{Store, Tx};

fn drift<T>(old: Option<T>, new: Option<T>) -> Drift {
    match (old, new) {
        (None, None) => Drift::None,
        (None, Some(_)) => Drift::Added,
        (Some(_), Some(_)) => Drift::Changed,
        (Some(_), None) => Drift::Removed,
    }
}

/// The last write of a save, after which the recomputer may run again.
pub fn finish(tx: &mut Tx) -> Result<()> {
    state::amend(tx, |state| state.saving = false)?;
    tx.wake(Wakeup::Org);
    note_if_settled(tx)
}

/// A finished pull that is ready to be saved.
pub struct FinishedPull<'a> {
    pub hub: &'a Hub,
    pub pull: &'a Pull,
    /// The sequence numbers of the signals whose changes the pull is sure to show.
    pub answered: HashSet<i64>,
    /// Employees to leave alone, because a newer pull has saved them since this one began.
    pub overtaken: &'a HashSet<StaffId>,
}

impl FinishedPull<'_> {
    /// Saves the pull and returns what changed. The recomputer waits until the caller has called
    /// [`finish`].
    pub fn save(self) -> Result<Report> {
        let (store, mut report) = (&self.hub.store, Report::default());
        let Findings { tags, renames, .. } = &self.pull.found;
        if !renames.is_empty() {
            let old = Vec::from_iter(renames.iter().map(|(old, _)| old));
            let customers = store.read(|db| rekey::customers_of(db, &old))?;
            move_to_new_userids(store, renames, customers, rekey::customer)?;
            let groups = store.read(|db| rekey::groups_of(db, &old))?;
            move_to_new_userids(store, renames, groups, rekey::group)?;
        }
        let config = self.hub.config();
        store.write(move |tx| {
            state::amend(tx, |state| state.saving = true)?;
            // Record which tags the denies name now, before this pull can rename those tags.
            chart::follow_denied_tags(tx, &config.org)
        })?;
        let plan = &self.pull.plan;
        let topics = plan.departments.len() + plan.tags.len() + tags.len() + renames.len();
        if plan.is_reconcile || self.pull.found.has_tree() || topics > 0 {
            let old = store.read(chart::load)?;
            self.save_chart(&old, &merge::chart(&old, plan, &self.pull.found), &mut report)?;
        }
        self.save_people(&mut report)?;
        Ok(report)
    }

    fn save_chart(&self, old: &Chart, new: &Chart, report: &mut Report) -> Result<()> {
        let (store, config) = (&self.hub.store, self.hub.config());
        let departments = diff::differences(&old.departments, &new.departments, |it| it.id);
        let tags = diff::differences(&old.tags, &new.tags, |tag| tag.id);
        let complete = new.tags_complete;
        if departments.is_empty() && tags.is_empty() && complete == old.tags_complete {
            return Ok(());
        }
        let (named, affected_departments) = diff::affected(old, new, &config.org.dotted_lines);
        let mut dirty = Vec::from_iter(named);
        if !affected_departments.is_empty() {
            walk_staff(store, |person| {
                if !person.deleted
                    && person.departments.iter().any(|id| affected_departments.contains(id))
                {
                    dirty.push(person.userid);
                }
            })?;
        }
        write_each(store, dirty, |tx, userid, mark| staff::mark_dirty(tx, &userid, mark))?;
        // A deny that names an unread or missing tag applies to everyone. So when such a tag
        // appears or disappears, everyone's permissions may change.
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

        for &(old, new) in &departments {
            report.departments.count(drift(old, new));
        }
        for &(old, new) in &tags {
            report.tags.count(drift(old, new));
        }
        let tags = tags.iter().filter_map(|&(old, new)| Some((old.or(new)?.id, new.cloned())));
        write_each(store, tags.collect(), |tx, (id, tag), _| match tag {
            Some(tag) => chart::put_tag(tx, &tag),
            None => chart::remove_tag(tx, id),
        })?;
        let added = departments.iter().filter(|(old, _)| old.is_none());
        let added = added.filter_map(|(_, new)| new.cloned()).collect();
        write_each(store, added, |tx, department, _| chart::put_department(tx, &department))?;
        // All moves go in one transaction, because only some of them might form a loop.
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

    fn save_people(self, report: &mut Report) -> Result<()> {
        let (store, Pull { plan, found, .. }) = (&self.hub.store, self.pull);
        let mut userids: HashSet<&StaffId> = plan.people.keys().collect();
        // Employees whom an event named, and whose details WeCom then refused to give.
        let mut in_doubt: HashSet<StaffId> = HashSet::default();
        if !plan.is_reconcile && !found.interrupted {
            in_doubt.extend(plan.wanted(found));
        }
        if plan.is_reconcile {
            userids.extend(plan.stored.keys().chain(found.pulled_people.keys()));
            userids.extend(found.roster.iter().flat_map(|roster| roster.keys()));
            userids.retain(|userid| !self.overtaken.contains(*userid));
        }
        let mut userids = Vec::from_iter(userids);
        userids.sort_by_cached_key(|userid| userid.folded());
        let mut changed = Vec::new();
        for chunk in userids.chunks(WALK_ROWS) {
            let stored = load_staff(store, chunk.iter().copied())?;
            for &userid in chunk {
                let old = stored.get(userid);
                let new = self.merge_person(userid, old, in_doubt.contains(userid));
                if let Some(new) = new.filter(|new| Some(new) != old) {
                    let is_employed = |person: &&Person| !person.deleted;
                    report
                        .staff
                        .count(drift(old.filter(is_employed), Some(&new).filter(is_employed)));
                    changed.push(new);
                }
            }
        }
        let (answered, renames) = (self.answered, store.read(signals::renames)?);
        write_each(store, changed, move |tx, mut person, mark| {
            // A pull can show a new userid before its event has been handled. Record the old userid
            // now, so that denies which name it still apply.
            if let Some((former, _)) = renames.iter().find(|(_, new)| *new == person.userid) {
                person.former_userid.get_or_insert_with(|| former.clone());
            }
            // If a deletion event arrived too late for this pull, the event is right.
            let deletion = signals::deletion(tx, &person.userid)?;
            person.deleted |= deletion.is_some_and(|seq| !answered.contains(&seq));
            staff::put(tx, &person, mark)
        })
    }

    /// Like [`merge::person`], but also handles a change of userid.
    fn merge_person(
        &self,
        userid: &StaffId,
        old: Option<&Person>,
        in_doubt: bool,
    ) -> Option<Person> {
        let Pull { plan, found, .. } = self.pull;
        let renames = if plan.is_reconcile { &[] } else { found.renames.as_slice() };
        if renames.iter().any(|(former, _)| former == userid) {
            return old.map(|old| Person { deleted: true, ..old.clone() });
        }
        let Some((former, _)) = renames.iter().find(|(_, new)| new == userid) else {
            return merge::person(userid, old, found, in_doubt);
        };
        // Start from the record under the old userid, so that a disabled account stays disabled.
        let inherited = (plan.stored.get(former))
            .map(|before| Person { userid: userid.clone(), ..before.clone() });
        let person = merge::person(userid, old.or(inherited.as_ref()), found, in_doubt)?;
        Some(Person { former_userid: Some(former.clone()), ..person })
    }
}

/// Moves customers or groups from old userids to new ones. `found` has each row's key with its old
/// userid, and `rekey` moves one row.
fn move_to_new_userids<Key: Clone + Send + 'static>(
    store: &Store,
    renames: &[(StaffId, StaffId)],
    found: Vec<(StaffId, Key)>,
    rekey: fn(&mut Tx, &Key, &StaffId, &StaffId) -> Result<()>,
) -> Result<()> {
    let mut keys: HashMap<StaffId, Vec<Key>> = HashMap::default();
    for (userid, key) in found {
        keys.entry(userid).or_default().push(key);
    }
    for (old, new) in renames {
        let (old, new) = (old.clone(), new.clone());
        let moving = keys.remove(&old).unwrap_or_default();
        // A later change of userid in this list may move the same rows again.
        keys.entry(new.clone()).or_default().extend(moving.iter().cloned());
        write_each(store, moving, move |tx, key, _| rekey(tx, &key, &old, &new))?;
    }
    Ok(())
}
