//! What the shadow holds about customers, groups and tags.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr};

use super::ids::{ChatId, CustomerId, StaffId, TagId};

/// Imported values by lower-case name.
pub type Attributes = serde_json::Map<String, serde_json::Value>;

/// One salesperson's relation with one customer.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Contact {
    pub sales: StaffId,
    pub customer: CustomerId,
    pub name: String,
    pub remark: String,
    /// Corp and rule-group tags, sorted. Personal tags are never read: anyone can make one.
    pub tags: Vec<TagId>,
    pub phones: Vec<String>,
    pub unionid: Option<String>,
    pub added_s: i64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, EnumString, IntoStaticStr, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum GroupStatus {
    Active,
    Dismissed,
    /// WeCom will not show it to us: not a customer group, or out of the app's range.
    Unreadable,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, EnumString, IntoStaticStr, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum MemberKind {
    Staff,
    External,
}

#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Member {
    pub id: String,
    pub kind: MemberKind,
    pub join_scene: i64,
    pub name: String,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Group {
    pub chat: ChatId,
    pub name: String,
    pub owner: StaffId,
    pub member_version: Option<String>,
    pub members: Vec<Member>,
}

/// One step in a group's version chain: who entered or left between two member versions.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MemberChange {
    pub from_version: String,
    pub to_version: String,
    /// How they entered, in the API's numbering; `None` if they left.
    pub join_scene: Option<i64>,
    pub members: Vec<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Tag {
    pub id: TagId,
    pub group: TagId,
    /// `group/name`, as rules spell it.
    pub path: String,
}

impl Tag {
    /// The one spelling of a path, whether WeCom or the config gave it.
    pub fn tidy_path(path: &str) -> String {
        path.split(['/', '／']).map(str::trim).collect::<Vec<_>>().join("/")
    }
}

/// Something that one call to WeCom refreshes.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Subject {
    Customer(CustomerId),
    Group(ChatId),
    TagLibrary,
}

/// What a pause switch covers.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, EnumString, IntoStaticStr, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum PauseScope {
    All,
    Channel,
    Group,
    Rule,
    /// Claims and redemptions of offer codes. A restore sets it.
    Offers,
}

/// What a pause switch is matched against.
pub struct Pausable<'a> {
    pub channel: &'a str,
    /// The group that the message came from, and the one that the send goes to.
    pub chats: &'a [Option<&'a str>],
    pub rule: Option<&'a str>,
}

impl Pausable<'_> {
    pub fn is_covered_by(&self, pauses: &[(PauseScope, String)]) -> bool {
        pauses.iter().any(|(scope, name)| match scope {
            PauseScope::All => true,
            PauseScope::Channel => name == self.channel,
            PauseScope::Group => self.chats.contains(&Some(name)),
            PauseScope::Rule => self.rule == Some(name),
            PauseScope::Offers => false,
        })
    }
}

/// Who has a 微信客服 visitor's session. The API may send only while the bot has it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, EnumString, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Session {
    Bot,
    Queued,
    Servicer,
}
