//! Explains why an employee has a permission or is denied it. The graph says which rules apply, and
//! this file finds the shortest path from the employee to each rule.

use std::collections::VecDeque;

use foldhash::HashMap;
use schemars::JsonSchema;
use serde::Serialize;

use super::graph::Graph;
use crate::config::org::Rule;
use crate::model::ids::StaffId;
use crate::model::org::{DepartmentId, DirectoryTag, DirectoryTagId, Person};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    Grant,
    Deny,
}

#[derive(Debug, Clone, Copy, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Link {
    Member,
    Leader,
    SolidLine,
    DottedLine,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Step {
    Department { department: DepartmentId, name: String, via: Link },
    Tag { tag: DirectoryTagId, name: String },
    User { user: StaffId },
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Reason {
    pub effect: Effect,
    /// Its key in the config.
    pub rule: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub permissions: Vec<String>,
    /// From the person upwards; an intersection has one for each of its departments.
    pub paths: Vec<Vec<Step>>,
    /// It denies everyone, because it names a tag that could not be read or does not exist.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub tag_unread: bool,
}

fn tag_step(tag: &DirectoryTag) -> Step {
    Step::Tag { tag: tag.id, name: tag.name.clone() }
}

impl Graph {
    /// Every grant and deny that applies to the person.
    pub fn explain(&self, person: &Person) -> Vec<Reason> {
        self.rules_for(person).into_iter().map(|at| self.reason(person, at)).collect()
    }

    /// `at` is the rule's position in the policy.
    fn reason(&self, person: &Person, at: usize) -> Reason {
        let (key, rule) = self.policy().rule(at);
        let is_deny = self.is_deny(at);
        let paths = match rule.all_departments.as_slice() {
            [] => Vec::from_iter(self.path_to_any(person, at, rule)),
            all => (all.iter())
                .filter_map(|&goal| self.shortest_path(person, rule, is_deny, |id| id == goal))
                .map(|(_, path)| path)
                .collect(),
        };
        Reason {
            effect: if is_deny { Effect::Deny } else { Effect::Grant },
            rule: key,
            name: rule.name.clone(),
            permissions: rule.permissions.clone(),
            paths,
            tag_unread: self.denies_for_everyone.contains(&at),
        }
    }

    /// A path to a userid, tag or department that the rule names, tried in that order.
    fn path_to_any(&self, person: &Person, at: usize, rule: &Rule) -> Option<Vec<Step>> {
        let is_deny = self.is_deny(at);
        let is_this_person = |userid: &StaffId| {
            *userid == person.userid || (is_deny && person.former_userid.as_ref() == Some(userid))
        };
        if let Some(userid) = rule.users.iter().find(|userid| is_this_person(userid)) {
            return Some(vec![Step::User { user: userid.clone() }]);
        }
        let is_named = |tag: &&DirectoryTag| self.tags_of_rules[at].contains(&tag.id);
        let tags: Vec<&DirectoryTag> = self.tags.iter().filter(is_named).collect();
        if let Some(tag) = tags.iter().find(|tag| tag.users.iter().any(is_this_person)) {
            return Some(vec![tag_step(tag)]);
        }
        let tag_containing = |id| tags.iter().find(|tag| tag.departments.contains(&id));
        let is_goal = |id| rule.departments.contains(&id) || tag_containing(id).is_some();
        let (top, mut path) = self.shortest_path(person, rule, is_deny, is_goal)?;
        if !rule.departments.contains(&top) {
            path.extend(tag_containing(top).map(|tag| tag_step(tag)));
        }
        Some(path)
    }

    /// Searches upwards, breadth first, from the employee's departments. Returns the nearest
    /// department for which `is_goal` is true, and the path to it.
    fn shortest_path(
        &self,
        person: &Person,
        rule: &Rule,
        is_deny: bool,
        is_goal: impl Fn(DepartmentId) -> bool,
    ) -> Option<(DepartmentId, Vec<Step>)> {
        // As in the graph, a hidden department passes on denies but no grants.
        let is_trusted = |id| is_deny || self.nodes.get(&id).is_some_and(|node| !node.hidden);
        let (starts, first) = if rule.leaders_only {
            (&person.leads, Link::Leader)
        } else {
            (&person.departments, Link::Member)
        };
        let mut next: VecDeque<_> =
            starts.iter().filter(|&&id| is_trusted(id)).map(|&id| (id, first, None)).collect();
        let mut came_by: HashMap<DepartmentId, (Link, Option<DepartmentId>)> = HashMap::default();
        while let Some((id, link, from)) = next.pop_front() {
            let Some(node) = self.nodes.get(&id).filter(|_| !came_by.contains_key(&id)) else {
                continue;
            };
            came_by.insert(id, (link, from));
            if is_goal(id) {
                let step = |id| Step::Department {
                    department: id,
                    name: self.nodes[&id].name.clone(),
                    via: came_by[&id].0,
                };
                let down = std::iter::successors(Some(id), |id| came_by[id].1);
                let mut path: Vec<Step> = down.map(step).collect();
                path.reverse();
                return Some((id, path));
            }
            let solid = node.parent.filter(|_| is_trusted(id));
            next.extend(solid.map(|parent| (parent, Link::SolidLine, Some(id))));
            next.extend(node.dotted.iter().map(|&parent| (parent, Link::DottedLine, Some(id))));
        }
        None
    }
}
