//! Each call to WeCom that a directory pull can make.

use super::findings::{Findings, PulledPerson};
use super::loops::has_loop;
use crate::hub::Hub;
use crate::model::ids::StaffId;
use crate::model::org::{DepartmentId, DirectoryTagId, sorted_ids};
use crate::net::Failure;
use crate::pulls::outages::Read;
use crate::wecom::directory::Tree;
use crate::wecom::errcode::{CallError, Class};

pub const REPLY_TOO_LARGE: i64 = 45029;
/// Each page holds up to 10,000 memberships.
const MAX_ROSTER_PAGES: u32 = 1000;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum DirectoryCall {
    /// Every department, without names. It needs the contact sync secret.
    WholeTree,
    /// The departments in the app's visible range, with names and leaders.
    VisibleTree,
    /// The same departments without names or leaders, for when `VisibleTree` fails.
    BareVisibleTree,
    /// One page of every employee's departments. It needs the contact sync secret.
    Roster {
        cursor: String,
    },
    /// The employees and tags that the app's visible range names.
    Range,
    TagIds,
    /// All members of a tag. It needs the contact sync secret.
    WholeTag(DirectoryTagId),
    /// The members of a tag that are in the app's visible range.
    VisibleTag(DirectoryTagId),
    /// A department's direct members, with their details.
    Members(DepartmentId),
    /// Only their userids, for a department that is too large for `Members`.
    MemberIds(DepartmentId),
    Person(StaffId),
}

fn invalid_reply(cause: &str) -> CallError {
    Failure { maybe_arrived: true, cause: cause.into() }.into()
}

/// Rejects the whole list of departments if it contains a loop.
fn validated(tree: Tree) -> Result<Tree, CallError> {
    if has_loop(&tree.departments) {
        Err(invalid_reply("the departments form a loop"))
    } else {
        Ok(tree)
    }
}

fn is_deleted_or_not_visible(error: &CallError) -> bool {
    matches!(error.final_class(), Some(Class::Gone | Class::Scope))
}

impl Read for DirectoryCall {
    fn endpoint(&self) -> &'static str {
        self.name().split(' ').next().unwrap_or_default()
    }

    fn name(&self) -> &'static str {
        match self {
            Self::WholeTree => "department/simplelist with wecom.directory.secret",
            Self::VisibleTree => "department/list",
            Self::BareVisibleTree => "department/simplelist",
            Self::Roster { .. } => "user/list_id with wecom.directory.secret",
            Self::Range => "agent/get",
            Self::TagIds => "tag/list",
            Self::WholeTag(_) => "tag/get with wecom.directory.secret",
            Self::VisibleTag(_) => "tag/get",
            Self::Members(_) => "user/list",
            Self::MemberIds(_) => "user/simplelist",
            Self::Person(_) => "user/get",
        }
    }
}

impl DirectoryCall {
    pub fn uses_sync_secret(&self) -> bool {
        matches!(self, Self::WholeTree | Self::Roster { .. } | Self::WholeTag(_))
    }

    /// Whether the plan has other calls that give the same information if this one fails.
    pub fn has_fallback(&self) -> bool {
        matches!(self, Self::VisibleTree | Self::Range | Self::TagIds | Self::Members(_))
    }

    /// Makes the call and adds the reply to `found`. Returns the call for the next page, if any.
    pub fn make(&self, hub: &Hub, found: &mut Findings) -> Result<Option<Self>, CallError> {
        let client = &hub.client;
        match self {
            Self::WholeTree => match validated(client.whole_tree()?)? {
                tree if tree.departments.is_empty() => {
                    return Err(invalid_reply("the list is empty"));
                }
                tree => found.whole_tree = Some(tree),
            },
            Self::VisibleTree => found.set_visible_tree(validated(client.visible_tree()?)?),
            Self::BareVisibleTree => {
                found.set_visible_tree(validated(client.bare_visible_tree()?)?)
            }
            Self::Roster { cursor } => {
                let page = client.roster(cursor)?;
                if found.roster_paging.loops_at(&page.next_cursor, MAX_ROSTER_PAGES) {
                    return Err(CallError::listing_loops());
                }
                for (userid, department) in page.items {
                    found.roster_pages.entry(userid).or_default().push(department);
                }
                if !page.next_cursor.is_empty() {
                    return Ok(Some(Self::Roster { cursor: page.next_cursor }));
                }
                let mut roster = std::mem::take(&mut found.roster_pages);
                for ids in roster.values_mut() {
                    *ids = sorted_ids(std::mem::take(ids));
                }
                // Every company has an employee. An empty list is therefore a fault, and must not
                // be taken to mean that everyone has left.
                found.roster = Some(roster).filter(|roster| !roster.is_empty());
            }
            Self::Range => {
                found.range = Some(client.visible_range(hub.config().wecom.app.agent_id)?)
            }
            Self::TagIds => found.tag_ids = Some(client.directory_tag_ids()?),
            Self::WholeTag(id) | Self::VisibleTag(id) => {
                let tag = match client.directory_tag(*id, self.uses_sync_secret()) {
                    Err(error) if error.final_class() == Some(Class::Gone) => None,
                    tag => Some(tag?),
                };
                if !self.uses_sync_secret() {
                    found.partial_tags.insert(*id);
                }
                found.tags.insert(*id, tag);
            }
            Self::Members(id) => {
                let members = match client.members(*id) {
                    Err(error) if error.final_class() == Some(Class::Gone) => Vec::new(),
                    members => members?,
                };
                for member in members {
                    found
                        .pulled_people
                        .insert(member.userid.clone(), PulledPerson::Visible(member));
                }
                found.listed.insert(*id);
            }
            Self::MemberIds(id) => found.known_by_id_only.extend(client.member_ids(*id)?),
            Self::Person(userid) => {
                let pulled = match client.person(userid) {
                    Err(error) if is_deleted_or_not_visible(&error) => PulledPerson::NotVisible,
                    person => PulledPerson::Visible(person?),
                };
                found.pulled_people.insert(userid.clone(), pulled);
            }
        }
        Ok(None)
    }
}
