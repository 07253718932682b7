//! Second looks: pulls of what recent rounds read, in case those lagged their events.

use anyhow::Result;
use foldhash::HashSet;

use super::{Debouncer, add_topic, follow_rename};
use crate::model::org::{Hints, Topic};
use crate::model::time::{Millis, SECOND};
use crate::org::land::{self, Landing};
use crate::org::plan::Plan;
use crate::org::pull::Pull;
use crate::stage::{Next, Wakeup};
use crate::store::org::signals::{self, Signal};
use crate::store::org::{note_if_settled, state};

/// Rounds wait behind a look, so one that would have to wait longer is put off.
const LONGEST_WAIT: Millis = SECOND;

impl Debouncer {
    pub(super) fn begin_look(&mut self) -> Result<Option<Pull>> {
        let (store, now) = (&self.hub.store, self.hub.clock.now());
        let mut due = self.second_looks.take_due(now, usize::MAX, |_| true);
        // A newer signal will have a round and looks of its own.
        let signalled: HashSet<Topic> =
            store.read(signals::all)?.into_iter().map(|signal| signal.topic).collect();
        due.retain(|(topic, _)| !signalled.contains(topic));
        if due.is_empty() {
            return Ok(None);
        }
        let mut plan = Plan { sees_part: store.read(state::get)?.sees_part, ..self.blank_plan()? };
        due.into_iter().for_each(|(topic, hints)| add_topic(&mut plan, topic, hints));
        plan.stored = land::load_staff(store, plan.people.keys())?;
        // A deletion or a change of userid that is already stored is only to be confirmed.
        for (userid, hints) in &mut plan.people {
            if plan.stored.get(userid).is_some_and(|person| person.deleted) {
                *hints = Hints { deleted: true, ..Hints::default() };
            }
        }
        Ok(Some(Pull::new(plan, now)))
    }

    pub(super) fn step_look(&mut self, mut look: Pull) -> Result<Next> {
        match look.step(&self.hub, &self.health)? {
            Some(Next::At(at)) if at > self.hub.clock.now() + LONGEST_WAIT => self.put_off(look),
            Some(next) => {
                self.look = Some(look);
                return Ok(next);
            }
            None if look.found.interrupted => self.put_off(look),
            None => self.land_look(look)?,
        }
        Ok(Next::Now)
    }

    fn put_off(&mut self, look: Pull) {
        let Plan { people, departments, tags, .. } = look.plan;
        let now = self.hub.clock.now();
        let departments = departments.into_iter().map(Topic::Department);
        for topic in departments.chain(tags.into_iter().map(Topic::Tag)) {
            self.second_looks.plan_only_the_later(topic, Hints::default(), now);
        }
        for (userid, hints) in people {
            self.second_looks.plan_only_the_later(Topic::Person(userid), hints, now);
        }
    }

    fn land_look(&mut self, mut look: Pull) -> Result<()> {
        for (old, hints) in look.plan.people.clone() {
            hints.new_userid.iter().for_each(|new| follow_rename(&mut look, &old, new));
        }
        let (hub, overtaken) = (&*self.hub, &HashSet::default());
        Landing { hub, pull: &look, answered: HashSet::default(), overtaken }.store()?;
        hub.store.write(|tx| {
            state::amend(tx, |state| state.landing = false)?;
            tx.wake(Wakeup::Org);
            note_if_settled(tx)
        })?;
        self.note_landed(look);
        Ok(())
    }

    /// Departments and tags come first, since there is room for only so many looks.
    pub(super) fn plan_second_looks(&mut self, answered: &[Signal], pulled_at: Millis) {
        let (people, others): (Vec<_>, Vec<_>) =
            answered.iter().partition(|signal| matches!(signal.topic, Topic::Person(_)));
        for Signal { topic, hints, .. } in others.into_iter().chain(people) {
            let earlier = self.second_looks.note(topic).cloned().unwrap_or_default();
            // The look compares what it finds with what is stored, not with what the events said.
            let hints = Hints { deleted: false, departments: None, ..hints.clone().after(earlier) };
            self.second_looks.plan(topic.clone(), hints, pulled_at);
        }
    }
}
