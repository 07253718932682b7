//! The single calls that a pull is made of.

use foldhash::HashMap;

use super::findings::{Findings, Sighting};
use crate::hub::Hub;
use crate::model::ids::StaffId;
use crate::model::org::{Department, DepartmentId, DirectoryTagId, sorted_ids};
use crate::net::Failure;
use crate::wecom::directory::Tree;
use crate::wecom::errcode::{CallError, Class};

pub const REPLY_TOO_LARGE: i64 = 45029;
/// Of up to 10,000 memberships each.
const MAX_ROSTER_PAGES: u32 = 1000;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Ask {
    WholeTree,
    VisibleTree,
    BareVisibleTree,
    Roster { cursor: String },
    Range,
    TagIds,
    WholeTag(DirectoryTagId),
    VisibleTag(DirectoryTagId),
    Members(DepartmentId),
    MemberIds(DepartmentId),
    Person(StaffId),
}

fn nonsense(cause: &str) -> CallError {
    Failure { maybe_arrived: true, cause: cause.into() }.into()
}

pub fn has_loop(departments: &[Department]) -> bool {
    let parents: HashMap<_, _> = departments.iter().map(|found| (found.id, found.parent)).collect();
    // Each department, with the number of the climb that first reached it.
    let mut reached = HashMap::default();
    departments.iter().enumerate().any(|(climb, start)| {
        let mut at = start.id;
        while let Some(&parent) = parents.get(&at) {
            if let Some(&earlier) = reached.get(&at) {
                return earlier == climb;
            }
            reached.insert(at, climb);
            at = parent;
        }
        false
    })
}

/// A tree is taken whole or not at all.
fn validated(tree: Tree) -> Result<Tree, CallError> {
    if has_loop(&tree.departments) {
        Err(nonsense("the departments form a loop"))
    } else {
        Ok(tree)
    }
}

fn is_absence(error: &CallError) -> bool {
    matches!(error.final_class(), Some(Class::Gone | Class::Scope))
}

impl Ask {
    /// For reports. Asks with the same name fail together.
    pub fn name(&self) -> &'static str {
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

    pub fn uses_sync_secret(&self) -> bool {
        matches!(self, Self::WholeTree | Self::Roster { .. } | Self::WholeTag(_))
    }

    /// Whether other calls can tell as much about permissions.
    pub fn has_fallback(&self) -> bool {
        matches!(self, Self::VisibleTree | Self::Range | Self::TagIds | Self::Members(_))
    }

    /// Makes the call and notes its answer. Returns the next page, if there is one.
    pub fn call(&self, hub: &Hub, found: &mut Findings) -> Result<Option<Self>, CallError> {
        let client = &hub.client;
        match self {
            Self::WholeTree => match validated(client.whole_tree()?)? {
                tree if tree.departments.is_empty() => return Err(nonsense("the list is empty")),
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
                roster.values_mut().for_each(|ids| *ids = sorted_ids(std::mem::take(ids)));
                // Every company has somebody, so an empty list is no proof that all have left.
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
                found.partial_tags.extend((!self.uses_sync_secret()).then_some(id));
                found.tags.insert(*id, tag);
            }
            Self::Members(id) => {
                let members = match client.members(*id) {
                    Err(error) if error.final_class() == Some(Class::Gone) => Vec::new(),
                    members => members?,
                };
                let seen = members.into_iter().map(|one| (one.userid.clone(), Sighting::Seen(one)));
                found.sightings.extend(seen);
                found.listed.insert(*id);
            }
            Self::MemberIds(id) => found.glimpsed.extend(client.member_ids(*id)?),
            Self::Person(userid) => {
                let sighting = match client.person(userid) {
                    Err(error) if is_absence(&error) => Sighting::OutOfSight,
                    person => Sighting::Seen(person?),
                };
                found.sightings.insert(userid.clone(), sighting);
            }
        }
        Ok(None)
    }
}
