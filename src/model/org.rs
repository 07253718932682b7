//! The company directory as we hold it, and the hints that it has changed.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr};

use super::ids::StaffId;

/// WeCom's ids are unsigned 32-bit numbers, which an `i32` would not hold.
pub type DepartmentId = i64;
pub type DirectoryTagId = i64;

pub const ROOT: DepartmentId = 1;
pub const NO_PARENT: DepartmentId = 0;

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Serialize, EnumString, IntoStaticStr, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Account {
    Active,
    NotActivated,
    Disabled,
    Quit,
    /// The app may be able to read the status, and has not.
    #[default]
    Unread,
    /// The sync secret lists them, and they have always been outside the app's visible range.
    Unverified,
    /// It was in use when last read, and can no longer be read.
    Hidden,
}

impl Account {
    pub fn from_code(code: i64) -> Self {
        match code {
            1 => Self::Active,
            2 => Self::Disabled,
            4 => Self::NotActivated,
            5 => Self::Quit,
            _ => Self::Unread,
        }
    }

    pub fn is_in_use(self) -> bool {
        matches!(self, Self::Active | Self::NotActivated)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema)]
pub struct Person {
    pub userid: StaffId,
    pub name: String,
    pub status: Account,
    pub deleted: bool,
    /// Sorted, as is `leads`.
    pub departments: Vec<DepartmentId>,
    pub leads: Vec<DepartmentId>,
    pub former_userid: Option<StaffId>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema)]
pub struct Department {
    pub id: DepartmentId,
    pub parent: DepartmentId,
    pub name: String,
    /// It can no longer be read, so its place and members may be stale: they deny, but do not grant.
    pub hidden: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct DirectoryTag {
    pub id: DirectoryTagId,
    pub name: String,
    pub users: Vec<StaffId>,
    pub departments: Vec<DepartmentId>,
}

impl DirectoryTag {
    /// Where tags cannot be listed, an empty record stands for one that WeCom does not have.
    pub fn exists(&self) -> bool {
        !(self.name.is_empty() && self.users.is_empty() && self.departments.is_empty())
    }
}

/// For each name in a deny's `tags`, the tags that have had that name since it was written.
pub type FollowedTags = BTreeMap<String, BTreeSet<DirectoryTagId>>;

/// The departments and the directory tags.
#[derive(Debug, Clone, Default)]
pub struct Chart {
    pub departments: Vec<Department>,
    pub tags: Vec<DirectoryTag>,
    /// A tag that is not here does not exist, as opposed to being unread.
    pub tags_complete: bool,
    pub followed_tags: FollowedTags,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Topic {
    Person(StaffId),
    Department(DepartmentId),
    Tag(DirectoryTagId),
}

/// What events said of a person. It decides what to fetch; only a deletion is acted on unconfirmed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Hints {
    pub deleted: bool,
    pub status_changed: bool,
    pub departments: Option<Vec<DepartmentId>>,
    pub new_userid: Option<StaffId>,
}

impl Hints {
    /// An absent field leaves what an earlier event said.
    pub fn after(self, earlier: Self) -> Self {
        Self {
            deleted: self.deleted || earlier.deleted,
            status_changed: self.status_changed || earlier.status_changed,
            departments: self.departments.or(earlier.departments),
            new_userid: self.new_userid.or(earlier.new_userid),
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct DirectoryEvent {
    pub topic: Topic,
    pub hints: Hints,
    /// Only the full form of an event has one, and may repeat it unchanged.
    pub status: Option<Account>,
}

pub fn sorted_ids(ids: impl IntoIterator<Item = i64>) -> Vec<i64> {
    let mut ids = Vec::from_iter(ids);
    ids.sort_unstable();
    ids.dedup();
    ids
}
