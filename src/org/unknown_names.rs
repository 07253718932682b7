//! Reports the names in `[org]` that match nothing in the directory.

use anyhow::Result;
use foldhash::HashSet;

use crate::config::org::{Org, TagName};
use crate::hub::Hub;
use crate::model::org::{Chart, DepartmentId};
use crate::problems::{Code, Problem};
use crate::store::Connection;
use crate::store::org::{chart, staff, state};

const REMEDY: &str = "correct it in the config and reload; if the config is right, check the app's visible range and run `wecom-edge sync`";

#[derive(Default)]
pub struct NameChecker {
    /// The fingerprint of the policy that was checked last. `None` if a check is due.
    checked_policy: Option<u64>,
}

impl NameChecker {
    pub fn note_directory_changed(&mut self) {
        self.checked_policy = None;
    }

    /// Checks again if the policy or the directory has changed since the last check.
    pub fn check_if_due(&mut self, hub: &Hub) -> Result<()> {
        let policy = &hub.config().org;
        if self.checked_policy == Some(policy.fingerprint) {
            return Ok(());
        }
        let problems = hub.store.read(|db| {
            let state = state::get(db)?;
            let is_read = state.reconciles_done > 0 && !state.restored;
            let names_anything = policy.rules().count() + policy.dotted_lines.len() > 0;
            if is_read && names_anything { find(db, policy) } else { Ok(Vec::new()) }
        })?;
        hub.problems.replace(Code::PolicyNameUnknown, problems);
        self.checked_policy = Some(policy.fingerprint);
        Ok(())
    }
}

fn find(db: &Connection, policy: &Org) -> Result<Vec<Problem>> {
    let chart = chart::load(db)?;
    // If the app sees only part of the company, a parent may be known only by its id.
    let departments: HashSet<DepartmentId> =
        chart.departments.iter().flat_map(|known| [known.id, known.parent]).collect();
    let mut problems = Vec::new();
    let mut list = |key: &str, subject: String, fault: &str| {
        let message = format!("{key} names {subject}, {fault}");
        problems.push(Problem::new(Code::PolicyNameUnknown, subject, message, REMEDY));
    };
    const NO_DEPARTMENT: &str = "and no such department can be read";
    for at in 0..policy.rules().count() {
        let (key, rule) = policy.rule(at);
        for tag in &rule.tags {
            let is_deny = at >= policy.grants.len();
            if let Some(fault) = tag_fault(&chart, tag, is_deny) {
                list(&key, tag.to_string(), &fault);
            }
        }
        for id in rule.departments.iter().chain(&rule.all_departments) {
            if !departments.contains(id) {
                list(&key, id.to_string(), NO_DEPARTMENT);
            }
        }
        for userid in &rule.users {
            if staff::get(db, userid)?.is_none_or(|person| person.deleted) {
                list(&key, userid.to_string(), "and no employee has that userid");
            }
        }
    }
    for (at, line) in policy.dotted_lines.iter().enumerate() {
        for id in [line.department, line.also_under] {
            if !departments.contains(&id) {
                list(&format!("org.dotted_line[{at}]"), id.to_string(), NO_DEPARTMENT);
            }
        }
    }
    Ok(problems)
}

/// What is wrong with the tag's name, worded as the end of the problem's message.
fn tag_fault(chart: &Chart, name: &TagName, is_deny: bool) -> Option<String> {
    let is_matched = chart.tags.iter().any(|tag| name.names(tag));
    if !is_deny {
        return (!is_matched).then(|| "and no such tag can be read, so it grants nothing".into());
    }
    match name.denied_in(chart) {
        None => Some("and that tag is missing or cannot be read, so it denies everyone".into()),
        Some(_) if is_matched => None,
        Some(renamed) => {
            let ids = Vec::from_iter(renamed.iter().map(|tag| tag.id.to_string())).join(", ");
            Some(format!(
                "and that tag has been renamed; the deny still follows it, by its id {ids}"
            ))
        }
    }
}
