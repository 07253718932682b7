//! The company's actual data, for comparing with the appliance's shadow. It ignores the lag and the
//! visible range. Every list is sorted, and userids are in lower case.

use super::Sandbox;
use super::corp::{Friendship, StaffStatus};
use super::lagged::View::Actual;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ActualRelation {
    pub staff: String,
    pub customer: String,
    pub friendship: Friendship,
    pub name: String,
    pub unionid: Option<String>,
    pub remark: String,
    pub tags: Vec<String>,
    pub personal_tags: Vec<String>,
    pub phones: Vec<String>,
    pub created: i64,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ActualGroup {
    pub chat_id: String,
    pub name: String,
    pub owner: String,
    pub notice: String,
    /// A dismissed group has no members.
    pub dismissed: bool,
    pub members: Vec<ActualMember>,
    pub version: String,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ActualMember {
    pub id: String,
    pub is_staff: bool,
    /// The API's value. An event does not tell 1 from 2.
    pub join_scene: u8,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ActualTag {
    pub id: String,
    pub name: String,
    pub group_id: String,
    pub group_name: String,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ActualStaff {
    pub userid: String,
    pub name: String,
    pub status: StaffStatus,
    pub departments: Vec<u32>,
    pub leads: Vec<u32>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ActualDepartment {
    pub id: u32,
    /// 0 for the root.
    pub parent: u32,
    pub name: String,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ActualDirectoryTag {
    pub id: u32,
    pub name: String,
    pub users: Vec<String>,
    pub departments: Vec<u32>,
}

fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort();
    items
}

impl Sandbox {
    pub fn relations(&self) -> Vec<ActualRelation> {
        let corp = &self.state().corp;
        sorted(corp.relations.entries(..).into_iter().filter_map(|((staff, id), relation)| {
            let customer = corp.customers.get(id)?;
            let tags = relation.tags.iter().filter(|tag| corp.live_tag(Actual, tag).is_some());
            Some(ActualRelation {
                staff: staff.to_string(),
                customer: id.to_string(),
                friendship: relation.friendship,
                name: customer.name.clone(),
                unionid: customer.unionid.as_deref().map(String::from),
                remark: relation.remark.clone(),
                tags: tags.map(ToString::to_string).collect(),
                personal_tags: sorted(relation.personal_tags.clone()),
                phones: sorted(relation.phones.clone()),
                created: relation.created,
            })
        }))
    }

    pub fn groups(&self) -> Vec<ActualGroup> {
        sorted(self.state().corp.groups.entries(..).into_iter().map(|(chat, group)| ActualGroup {
            chat_id: chat.to_string(),
            name: group.name.clone(),
            owner: group.owner.to_string(),
            notice: group.notice.clone(),
            dismissed: group.dismissed,
            members: sorted(group.members.iter().map(|member| ActualMember {
                id: member.id.to_string(),
                is_staff: member.is_staff,
                join_scene: member.join_scene,
            })),
            version: format!("{:032x}", group.version),
        }))
    }

    /// The corp tags that have not been deleted.
    pub fn tags(&self) -> Vec<ActualTag> {
        let corp = &self.state().corp;
        sorted(corp.tags.entries(..).into_iter().filter_map(|(id, _)| {
            let (tag, group) = corp.live_tag(Actual, id)?;
            let group_id = tag.group.as_deref()?.into();
            Some(ActualTag {
                id: id.to_string(),
                name: tag.name.clone(),
                group_id,
                group_name: group.name.clone(),
            })
        }))
    }

    /// The employees who have not left.
    pub fn staff(&self) -> Vec<ActualStaff> {
        let corp = &self.state().corp;
        let current = corp.staff.entries(..).into_iter().filter(|(_, staff)| !staff.departed);
        sorted(current.map(|(key, staff)| ActualStaff {
            userid: key.to_string(),
            name: staff.name.clone(),
            status: staff.status,
            departments: sorted(staff.departments.clone()),
            leads: sorted(staff.leads.clone()),
        }))
    }

    pub fn departments(&self) -> Vec<ActualDepartment> {
        let corp = &self.state().corp;
        let departments = corp.departments.entries(..).into_iter();
        sorted(departments.map(|(&id, found)| ActualDepartment {
            id,
            parent: found.parent,
            name: found.name.clone(),
        }))
    }

    pub fn directory_tags(&self) -> Vec<ActualDirectoryTag> {
        sorted(self.state().corp.directory_tags.entries(..).into_iter().map(|(&id, tag)| {
            ActualDirectoryTag {
                id,
                name: tag.name.clone(),
                users: tag.users.iter().map(ToString::to_string).collect(),
                departments: sorted(tag.departments.clone()),
            }
        }))
    }
}
