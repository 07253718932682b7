//! The answer to "who is speaking?", including what we are not sure of yet.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use super::ids::{ChatId, CustomerId, StaffId, TagId};
use super::records::{GroupStatus, Subject};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    /// Only the relation with the group's current owner counts.
    Group(ChatId),
    /// One to one: any salesperson's relation counts.
    Direct,
    /// A channel for staff, who are answered there like anyone else.
    Internal,
    /// A group that a gateway knows only by name, so no owner is known.
    Unverified,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Speaker {
    /// `None` for someone known only by name or vendor id, who is never privileged.
    pub id: Option<CustomerId>,
    pub place: Place,
}

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, IntoStaticStr, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Relation {
    Friend,
    #[default]
    Stranger,
    Staff,
}

#[derive(Debug, Clone, PartialEq)]
pub struct HeldTag {
    pub id: TagId,
    /// `group/name`; `None` for a tag that the library does not list, or whose name is in doubt.
    pub path: Option<String>,
    pub name_in_doubt: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Join {
    /// The group is not in the shadow, so nothing may be said there yet.
    pub group_unknown: bool,
    pub group_status: Option<GroupStatus>,
    pub owner: Option<StaffId>,
    pub owner_in_doubt: bool,
    /// `Friend` and `Staff` are certain. `Stranger` is certain unless `in_doubt`.
    pub relation: Relation,
    /// The salespeople whose relations count here.
    pub sales: Vec<StaffId>,
    /// Tags that the speaker certainly has.
    pub tags: Vec<HeldTag>,
    /// A pending change may add a relation or tags to the above.
    pub in_doubt: bool,
    /// The fetches that would settle it.
    pub wants: Vec<Subject>,
}

impl Join {
    pub fn group_closed(&self) -> bool {
        self.group_status.is_some_and(|status| status != GroupStatus::Active)
    }

    /// The relation as the API names it.
    pub fn label(&self) -> &'static str {
        if self.in_doubt || self.group_unknown { "pending" } else { self.relation.into() }
    }

    pub fn tag_ids(&self) -> Vec<TagId> {
        self.tags.iter().map(|tag| tag.id.clone()).collect()
    }
}
