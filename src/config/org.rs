//! `[org]`: who may do what, by their place in the directory.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Config, ConfigError, HttpUrl, Positive};
use crate::model::ids::{StaffId, fingerprint};
use crate::model::org::{Chart, DepartmentId, DirectoryTag, DirectoryTagId};
use crate::model::time::Millis;

const MAX_NAME_BYTES: usize = 200;
/// Change it when the same policy comes to mean something else, so that everyone is recomputed.
const MEANING_VERSION: &str = "2";

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Org {
    pub window_ms: Positive,
    pub reconcile_every_s: Positive,
    /// Withholds everything from people whose status the app has never been able to read.
    pub require_status: bool,
    pub push_url: Option<HttpUrl>,
    #[serde(rename = "grant")]
    pub grants: Vec<Rule>,
    #[serde(rename = "deny")]
    pub denies: Vec<Rule>,
    #[serde(rename = "dotted_line")]
    pub dotted_lines: Vec<DottedLine>,
    /// A hash of everything here that decides a permission.
    #[serde(skip)]
    pub fingerprint: u64,
}

impl Default for Org {
    fn default() -> Self {
        Self {
            window_ms: Positive(5000.0),
            reconcile_every_s: Positive(3600.0),
            require_status: true,
            push_url: None,
            grants: Vec::new(),
            denies: Vec::new(),
            dotted_lines: Vec::new(),
            fingerprint: 0,
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// Shown in explanations.
    pub name: Option<String>,
    pub permissions: Vec<String>,
    #[serde(default)]
    pub departments: Vec<DepartmentId>,
    #[serde(default)]
    pub tags: Vec<TagName>,
    #[serde(default)]
    pub users: Vec<StaffId>,
    #[serde(default)]
    pub all_departments: Vec<DepartmentId>,
    #[serde(default)]
    pub leaders_only: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "give a directory tag's id as a number, or its name in quotes")]
pub enum TagName {
    Id(DirectoryTagId),
    Name(String),
}

impl TagName {
    pub fn names(&self, tag: &DirectoryTag) -> bool {
        tag.exists() && self.matches(tag.id, &tag.name)
    }

    pub fn matches(&self, id: DirectoryTagId, name: &str) -> bool {
        match self {
            Self::Id(written) => *written == id,
            Self::Name(written) => written == name.trim() || written.parse() == Ok(id),
        }
    }

    /// The tags that it covers in a deny: those with the name, and those that once had it. `None`
    /// if there is none, or one is unread, since anybody might then be meant.
    pub fn denied_in<'a>(&self, chart: &'a Chart) -> Option<Vec<&'a DirectoryTag>> {
        let followed = match self {
            Self::Name(name) => chart.followed_tags.get(name),
            Self::Id(_) => None,
        };
        let is_followed =
            |tag: &DirectoryTag| tag.exists() && followed.is_some_and(|ids| ids.contains(&tag.id));
        let is_unread = |id: &DirectoryTagId| {
            !chart.tags_complete && !chart.tags.iter().any(|tag| tag.id == *id)
        };
        let tags =
            Vec::from_iter(chart.tags.iter().filter(|tag| self.names(tag) || is_followed(tag)));
        let is_known = !tags.is_empty() && !followed.into_iter().flatten().any(is_unread);
        is_known.then_some(tags)
    }

    pub fn id(&self) -> Option<DirectoryTagId> {
        match self {
            Self::Id(id) => Some(*id),
            Self::Name(_) => None,
        }
    }
}

impl fmt::Display for TagName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Id(id) => id.fmt(f),
            Self::Name(name) => name.fmt(f),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DottedLine {
    pub department: DepartmentId,
    pub also_under: DepartmentId,
}

impl Org {
    pub fn window(&self) -> Millis {
        self.window_ms.times(1)
    }

    /// The grants, then the denies.
    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.grants.iter().chain(&self.denies)
    }

    pub fn denied_tags(&self) -> impl Iterator<Item = &TagName> {
        self.denies.iter().flat_map(|deny| &deny.tags)
    }

    /// The rule at this place in [`Org::rules`], with its key in the file.
    pub fn rule(&self, at: usize) -> (String, &Rule) {
        match at.checked_sub(self.grants.len()) {
            None => (format!("org.grant[{at}]"), &self.grants[at]),
            Some(at) => (format!("org.deny[{at}]"), &self.denies[at]),
        }
    }

    pub(super) fn tidy(&mut self) {
        for rule in self.grants.iter_mut().chain(&mut self.denies) {
            rule.permissions.iter_mut().for_each(|name| *name = name.trim().into());
            rule.users.iter_mut().for_each(|userid| *userid = userid.trim().into());
            for tag in &mut rule.tags {
                if let TagName::Name(name) = tag {
                    *name = name.trim().into();
                }
            }
        }
        let policy =
            serde_json::json!([self.grants, self.denies, self.dotted_lines, self.require_status]);
        self.fingerprint = fingerprint(&[MEANING_VERSION, &policy.to_string()]);
    }
}

const DEPARTMENT_REMEDY: &str = "give department ids as WeCom's console shows them; the root is 1";

impl Config {
    pub(super) fn check_org(&self) -> Result<(), ConfigError> {
        for at in 0..self.org.rules().count() {
            let (key, rule) = self.org.rule(at);
            if let Some((part, remedy)) = rule.fault() {
                return Err(self.error(key + part, remedy));
            }
        }
        let mut lines = self.org.dotted_lines.iter();
        match lines.position(|line| line.department.min(line.also_under) < 1) {
            Some(at) => Err(self.error(format!("org.dotted_line[{at}]"), DEPARTMENT_REMEDY)),
            None => Ok(()),
        }
    }
}

impl Rule {
    /// The first key that is wrong, and the remedy.
    fn fault(&self) -> Option<(&'static str, &'static str)> {
        let selects_any = self.departments.len() + self.tags.len() + self.users.len() > 0;
        let selects_all = !self.all_departments.is_empty();
        let is_plain = |name: &String| {
            (1..=MAX_NAME_BYTES).contains(&name.len())
                && !name.contains(|c: char| c.is_control() || "\"\\*".contains(c))
        };
        let is_tag = |tag: &TagName| match tag {
            TagName::Id(id) => *id >= 0,
            TagName::Name(name) => !name.is_empty(),
        };
        let checks = [
            (!self.permissions.is_empty(), ".permissions", "list at least one"),
            (
                self.permissions.iter().all(is_plain),
                ".permissions",
                "name each in full, in 1 to 200 bytes, without quotes, \\ or *",
            ),
            (
                selects_any || selects_all,
                "",
                "say whom it is for: `departments`, `all_departments`, `tags` or `users`; everyone is `departments = [1]`",
            ),
            (
                !(selects_any && selects_all),
                ".all_departments",
                "put it in a rule without `departments`, `tags` or `users`",
            ),
            (self.departments.iter().all(|&id| id > 0), ".departments", DEPARTMENT_REMEDY),
            (self.all_departments.iter().all(|&id| id > 0), ".all_departments", DEPARTMENT_REMEDY),
            (self.tags.iter().all(is_tag), ".tags", "give each tag's id or name"),
            (self.users.iter().all(|id| !id.is_empty()), ".users", "remove the empty userid"),
        ];
        checks.into_iter().find(|(holds, ..)| !holds).map(|(_, part, remedy)| (part, remedy))
    }
}
