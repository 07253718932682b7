//! Pulls again what recent refetches read, in case WeCom returned old data to them.

use anyhow::Result;
use foldhash::HashSet;

use super::batches::load_staff;
use super::health::Health;
use super::plan::Plan;
use super::pull::{Progress, Pull};
use super::save::{self, FinishedPull};
use crate::hub::Hub;
use crate::model::org::{Hints, Topic};
use crate::model::time::{Millis, SECOND};
use crate::pulls::second_pulls::SecondPulls;
use crate::stage::Next;
use crate::store::org::signals::{self, Signal};
use crate::store::org::state;

/// No refetch can start during a second pull, so one that would wait longer than this is postponed.
const LONGEST_WAIT: Millis = SECOND;

#[derive(Default)]
pub struct SecondPuller {
    running: Option<Pull>,
    schedule: SecondPulls<Topic, Hints>,
}

impl SecondPuller {
    pub fn is_running(&self) -> bool {
        self.running.is_some()
    }

    pub fn next_due(&self) -> Millis {
        self.schedule.next_due()
    }

    /// Plans second pulls for the signals that a refetch has answered.
    pub fn plan(&mut self, answered: &[Signal], pulled_at: Millis) {
        // The schedule's size is limited, so departments and tags, which affect more people, go first.
        let (people, others): (Vec<_>, Vec<_>) =
            answered.iter().partition(|signal| matches!(signal.topic, Topic::Person(_)));
        for Signal { topic, hints, .. } in others.into_iter().chain(people) {
            let earlier = self.schedule.note(topic).cloned().unwrap_or_default();
            // A second pull is compared with what is stored, not with what the events said.
            let hints = Hints { deleted: false, departments: None, ..hints.clone().after(earlier) };
            self.schedule.plan(topic.clone(), hints, pulled_at);
        }
    }

    /// Starts one pull for all topics that are due, if any.
    pub fn begin(&mut self, hub: &Hub) -> Result<()> {
        let now = hub.clock.now();
        let mut due = self.schedule.take_due(now, usize::MAX, |_| true);
        // A topic with a newer signal will get a refetch and second pulls of its own.
        let signalled: HashSet<Topic> =
            hub.store.read(signals::all)?.into_iter().map(|signal| signal.topic).collect();
        due.retain(|(topic, _)| !signalled.contains(topic));
        if due.is_empty() {
            return Ok(());
        }
        let mut plan = Plan::new(hub)?;
        plan.sees_part = hub.store.read(state::get)?.sees_part;
        for (topic, hints) in due {
            plan.add_topic(topic, hints);
        }
        plan.stored = load_staff(&hub.store, plan.people.keys())?;
        // If a deletion or a change of userid is already stored, we only confirm that the userid is gone.
        for (userid, hints) in &mut plan.people {
            if plan.stored.get(userid).is_some_and(|person| person.deleted) {
                *hints = Hints { deleted: true, ..Hints::default() };
            }
        }
        self.running = Some(Pull::new(plan, now));
        Ok(())
    }

    pub fn step(&mut self, hub: &Hub, health: &Health) -> Result<Progress> {
        let Some(mut pull) = self.running.take() else { return Ok(Progress::Pending(Next::Idle)) };
        match pull.step(hub, health)? {
            Some(Next::At(at)) if at > hub.clock.now() + LONGEST_WAIT => {
                Ok(self.postpone(hub, pull))
            }
            Some(next) => {
                self.running = Some(pull);
                Ok(Progress::Pending(next))
            }
            None if pull.found.interrupted => Ok(self.postpone(hub, pull)),
            None => finish(hub, pull),
        }
    }

    /// Drops the pull, and plans its topics again for a minute from now.
    fn postpone(&mut self, hub: &Hub, pull: Pull) -> Progress {
        let Plan { people, departments, tags, .. } = pull.plan;
        let now = hub.clock.now();
        let departments = departments.into_iter().map(Topic::Department);
        for topic in departments.chain(tags.into_iter().map(Topic::Tag)) {
            self.schedule.plan_only_the_later(topic, Hints::default(), now);
        }
        for (userid, hints) in people {
            self.schedule.plan_only_the_later(Topic::Person(userid), hints, now);
        }
        Progress::Pending(Next::Now)
    }
}

fn finish(hub: &Hub, mut pull: Pull) -> Result<Progress> {
    for (old, hints) in pull.plan.people.clone() {
        if let Some(new) = &hints.new_userid {
            pull.follow_rename(&old, new);
        }
    }
    let overtaken = &HashSet::default();
    FinishedPull { hub, pull: &pull, answered: HashSet::default(), overtaken }.save()?;
    hub.store.write(save::finish)?;
    Ok(Progress::Saved(Box::new(pull)))
}
