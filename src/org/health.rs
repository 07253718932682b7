//! The problems of the directory: endpoints that keep failing, a listing that loops, and names in
//! the policy that match nothing.

use anyhow::Result;

use super::ask::{Ask, REPLY_TOO_LARGE};
use super::findings::Findings;
use super::unknown_names;
use crate::hub::Hub;
use crate::model::time::Millis;
use crate::problems::Code;
use crate::shadow::outages::{Outages, Read, report_loop};
use crate::store::Connection;
use crate::store::org::{chart, staff, state};
use crate::wecom::errcode::{CallError, Class};

/// How many stored people a probe chooses from.
const CANDIDATES: usize = 100;

impl Read for Ask {
    fn endpoint(&self) -> &'static str {
        Ask::name(self).split(' ').next().unwrap_or_default()
    }

    fn name(&self) -> &'static str {
        Ask::name(self)
    }
}

/// The same call about another record, if it is about one and we know another.
fn about_another(db: &Connection, ask: &Ask) -> Result<Option<Ask>> {
    let mut others: Vec<Ask> = match ask {
        Ask::WholeTag(_) => chart::tag_ids(db)?.into_iter().map(Ask::WholeTag).collect(),
        Ask::VisibleTag(_) => chart::tag_ids(db)?.into_iter().map(Ask::VisibleTag).collect(),
        Ask::Members(_) => chart::department_ids(db)?.into_iter().map(Ask::Members).collect(),
        Ask::MemberIds(_) => chart::department_ids(db)?.into_iter().map(Ask::MemberIds).collect(),
        Ask::Person(_) => {
            let people = staff::page(db, 0, CANDIDATES)?.into_iter();
            people.map(|(_, person)| Ask::Person(person.userid)).collect()
        }
        _ => Vec::new(),
    };
    others.retain(|other| other != ask);
    Ok(fastrand::choice(others))
}

/// Whether the error is an answer from a working endpoint.
fn is_answer(ask: &Ask, error: &CallError) -> bool {
    let class = error.final_class();
    match ask {
        Ask::Roster { cursor } => {
            error.is_listing_loop() || (class == Some(Class::BadCursor) && !cursor.is_empty())
        }
        Ask::Members(_) if error.errcode() == Some(REPLY_TOO_LARGE) => true,
        Ask::WholeTag(_) | Ask::VisibleTag(_) | Ask::Members(_) | Ask::MemberIds(_) => {
            matches!(class, Some(Class::Scope | Class::Gone))
        }
        _ => false,
    }
}

pub struct Health {
    outages: Outages<Ask>,
    /// The policy whose names were last checked, unless the directory has been read since.
    checked_policy: Option<u64>,
}

impl Health {
    pub fn new() -> Self {
        Self { outages: Outages::new(Code::DirectoryFailing), checked_policy: None }
    }

    /// Takes note of how a call ended, which on success is the next page if there is one.
    pub fn note(
        &self,
        hub: &Hub,
        ask: &Ask,
        began: Millis,
        outcome: &Result<Option<Ask>, CallError>,
    ) {
        match outcome {
            Err(error) if !is_answer(ask, error) => {
                return self.outages.failed(hub, ask, began, error);
            }
            Err(error) if error.is_listing_loop() => report_loop(hub, ask.endpoint()),
            Ok(None) => hub.problems.clear(Code::ListingLoops, ask.endpoint()),
            _ => {}
        }
        self.outages.succeeded(hub, ask);
    }

    pub fn next_probe(&self) -> Millis {
        self.outages.next_probe()
    }

    /// The end of an outage asks for a survey, to give back what was withheld meanwhile.
    pub fn probe_if_due(&self, hub: &Hub) -> Result<()> {
        let Some(failed) = self.outages.take_due_probe(hub.clock.now()) else { return Ok(()) };
        let ask = hub.store.read(|db| about_another(db, &failed))?.unwrap_or(failed);
        let outcome = match ask.call(hub, &mut Findings::default()) {
            Err(error) if !is_answer(&ask, &error) => Err(error),
            _ => Ok(()),
        };
        if self.outages.probed(hub, &ask, outcome) {
            hub.store.write(state::ask_for_survey)?;
        }
        Ok(())
    }

    pub fn note_directory_read(&mut self) {
        self.checked_policy = None;
    }

    pub fn check_names_if_due(&mut self, hub: &Hub) -> Result<()> {
        let policy = &hub.config().org;
        if self.checked_policy == Some(policy.fingerprint) {
            return Ok(());
        }
        let problems = hub.store.read(|db| {
            let state = state::get(db)?;
            let is_read = state.surveys_done > 0 && !state.restored;
            let names_anything = policy.rules().count() + policy.dotted_lines.len() > 0;
            if is_read && names_anything { unknown_names::find(db, policy) } else { Ok(Vec::new()) }
        })?;
        hub.problems.replace(Code::PolicyNameUnknown, problems);
        self.checked_policy = Some(policy.fingerprint);
        Ok(())
    }
}
