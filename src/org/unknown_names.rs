//! Finds the names in `[org]` that match nothing in the directory.

use anyhow::Result;
use foldhash::HashSet;

use crate::config::org::{Org, TagName};
use crate::model::org::{Chart, DepartmentId};
use crate::problems::{Code, Problem};
use crate::store::Connection;
use crate::store::org::{chart, staff};

const REMEDY: &str = "correct it in the config and reload; if the config is right, check the app's visible range and run `wecom-edge sync`";

pub fn find(db: &Connection, policy: &Org) -> Result<Vec<Problem>> {
    let chart = chart::load(db)?;
    // Under a partial visible range a parent may be known by its id alone.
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
            if let Some(fault) = tag_fault(&chart, tag, at >= policy.grants.len()) {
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
