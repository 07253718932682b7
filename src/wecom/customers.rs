//! Reads customers, groups and tags from WeCom. Any field of a reply may be missing or null.

use serde::Deserialize;
use serde_json::json;

use super::client::{Client, Credential::App};
use super::errcode::{CallError, NO_RELATION};
use super::page::{Page, page};
use crate::model::ids::{ChatId, CustomerId, StaffId, TagId};
use crate::model::records::{Contact, Group, Member, MemberKind, Tag};

pub const GET_CUSTOMER: &str = "externalcontact/get";
pub const GET_GROUP: &str = "externalcontact/groupchat/get";
pub const GET_TAGS: &str = "externalcontact/get_corp_tag_list";
pub const LIST_STAFF: &str = "externalcontact/get_follow_user_list";
pub const LIST_CONTACTS: &str = "externalcontact/batch/get_by_user";
pub const LIST_DEPARTED: &str = "externalcontact/get_unassigned_list";
pub const LIST_GROUPS: &str = "externalcontact/groupchat/list";
/// The most userids that one listing takes.
pub const STAFF_PER_LISTING: usize = 100;
const PERSONAL_TAG: i64 = 2;

#[derive(Deserialize)]
struct Person {
    external_userid: CustomerId,
    name: Option<String>,
    unionid: Option<String>,
}

#[derive(Deserialize)]
struct Follow {
    userid: Option<StaffId>,
    remark: Option<String>,
    createtime: Option<i64>,
    remark_mobiles: Option<Vec<String>>,
    /// `externalcontact/get` gives the tags here.
    tags: Option<Vec<FollowTag>>,
    /// `batch/get_by_user` gives them here instead.
    tag_id: Option<Vec<TagId>>,
}

#[derive(Deserialize)]
struct FollowTag {
    tag_id: Option<TagId>,
    r#type: Option<i64>,
}

fn contact(person: &Person, follow: Follow) -> Contact {
    let corp_tags =
        follow.tags.into_iter().flatten().filter(|tag| tag.r#type != Some(PERSONAL_TAG));
    let mut tags: Vec<TagId> =
        corp_tags.filter_map(|tag| tag.tag_id).chain(follow.tag_id.into_iter().flatten()).collect();
    tags.retain(|tag| !tag.is_empty());
    tags.sort();
    tags.dedup();
    Contact {
        sales: follow.userid.unwrap_or_default(),
        customer: person.external_userid.clone(),
        name: person.name.clone().unwrap_or_default(),
        remark: follow.remark.unwrap_or_default(),
        tags,
        phones: follow
            .remark_mobiles
            .iter()
            .flatten()
            .filter_map(|text| crate::model::phone::phone(text))
            .collect(),
        unionid: person.unionid.clone().filter(|id| !id.is_empty()),
        added_s: follow.createtime.unwrap_or_default(),
    }
}

pub struct Batch {
    /// A row that does not name its employee has an empty `sales`.
    pub page: Page<Contact>,
    /// Employees without a licence. Their customers are missing although the call succeeded.
    pub unlicensed: Vec<StaffId>,
}

impl Client {
    /// Employees who can have customers.
    pub fn follow_users(&self) -> Result<Vec<StaffId>, CallError> {
        #[derive(Deserialize)]
        struct Reply {
            follow_user: Option<Vec<StaffId>>,
        }
        match self.get::<Reply>(App, LIST_STAFF, &[]) {
            Err(error) if error.errcode() == Some(NO_RELATION) => Ok(Vec::new()),
            reply => Ok(reply?.follow_user.unwrap_or_default()),
        }
    }

    /// One page of a customer's relations.
    pub fn customer(&self, id: &CustomerId, cursor: &str) -> Result<Page<Contact>, CallError> {
        #[derive(Deserialize)]
        struct Reply {
            external_contact: Person,
            follow_user: Option<Vec<Follow>>,
            next_cursor: Option<String>,
        }
        let mut query = vec![("external_userid", &**id)];
        if !cursor.is_empty() {
            query.push(("cursor", cursor));
        }
        let mut reply: Reply = self.get(App, GET_CUSTOMER, &query)?;
        reply.external_contact.external_userid = id.clone();
        let follows =
            reply.follow_user.into_iter().flatten().filter(|follow| follow.userid.is_some());
        page(
            follows.map(|follow| contact(&reply.external_contact, follow)).collect(),
            cursor,
            reply.next_cursor,
        )
    }

    pub fn contacts_of(&self, staff: &[StaffId], cursor: &str) -> Result<Batch, CallError> {
        #[derive(Deserialize)]
        struct Reply {
            external_contact_list: Option<Vec<Pair>>,
            next_cursor: Option<String>,
            fail_info: Option<FailInfo>,
        }
        #[derive(Deserialize)]
        struct Pair {
            external_contact: Person,
            follow_info: Follow,
        }
        #[derive(Deserialize)]
        struct FailInfo {
            unlicensed_userid_list: Option<Vec<StaffId>>,
        }
        let request = json!({"userid_list": staff, "cursor": cursor, "limit": 100});
        let reply: Reply = self.post(App, LIST_CONTACTS, &request)?;
        let pairs = reply.external_contact_list.into_iter().flatten();
        Ok(Batch {
            page: page(
                pairs.map(|pair| contact(&pair.external_contact, pair.follow_info)).collect(),
                cursor,
                reply.next_cursor,
            )?,
            unlicensed: reply
                .fail_info
                .and_then(|info| info.unlicensed_userid_list)
                .unwrap_or_default(),
        })
    }

    /// Employees who have left and whose customers are not reassigned yet. One may be listed many
    /// times.
    pub fn departed_staff(&self, cursor: &str) -> Result<Page<StaffId>, CallError> {
        #[derive(Deserialize)]
        struct Reply {
            info: Option<Vec<Entry>>,
            is_last: Option<bool>,
            next_cursor: Option<String>,
        }
        #[derive(Deserialize)]
        struct Entry {
            handover_userid: StaffId,
        }
        let reply: Reply = self.post(App, LIST_DEPARTED, &json!({"cursor": cursor}))?;
        let staff = reply.info.into_iter().flatten().map(|entry| entry.handover_userid).collect();
        page(staff, cursor, reply.next_cursor.filter(|_| reply.is_last != Some(true)))
    }

    pub fn groups_of(&self, owners: &[StaffId], cursor: &str) -> Result<Page<ChatId>, CallError> {
        #[derive(Deserialize)]
        struct Reply {
            group_chat_list: Option<Vec<Entry>>,
            next_cursor: Option<String>,
        }
        #[derive(Deserialize)]
        struct Entry {
            chat_id: ChatId,
        }
        let mut request = json!({"limit": 1000, "cursor": cursor});
        if !owners.is_empty() {
            request["owner_filter"] = json!({"userid_list": owners});
        }
        let reply: Reply = self.post(App, LIST_GROUPS, &request)?;
        page(
            reply.group_chat_list.into_iter().flatten().map(|entry| entry.chat_id).collect(),
            cursor,
            reply.next_cursor,
        )
    }

    pub fn group(&self, chat: &ChatId) -> Result<Group, CallError> {
        #[derive(Deserialize)]
        struct Reply {
            group_chat: Chat,
        }
        #[derive(Deserialize)]
        struct Chat {
            name: Option<String>,
            owner: Option<StaffId>,
            member_list: Option<Vec<Entry>>,
            member_version: Option<String>,
        }
        #[derive(Deserialize)]
        struct Entry {
            userid: Option<String>,
            r#type: Option<i64>,
            join_scene: Option<i64>,
            name: Option<String>,
        }
        let found = self
            .post::<Reply>(App, GET_GROUP, &json!({"chat_id": chat, "need_name": 1}))?
            .group_chat;
        let member = |entry: Entry| {
            Some(Member {
                id: entry.userid.filter(|id| !id.is_empty())?,
                kind: if entry.r#type == Some(1) {
                    MemberKind::Staff
                } else {
                    MemberKind::External
                },
                join_scene: entry.join_scene.unwrap_or_default(),
                name: entry.name.unwrap_or_default(),
            })
        };
        Ok(Group {
            chat: chat.clone(),
            name: found.name.unwrap_or_default(),
            owner: found.owner.unwrap_or_default(),
            member_version: found.member_version.filter(|version| !version.is_empty()),
            members: found.member_list.into_iter().flatten().filter_map(member).collect(),
        })
    }

    pub fn tags(&self) -> Result<Vec<Tag>, CallError> {
        #[derive(Deserialize)]
        struct Reply {
            tag_group: Option<Vec<TagGroup>>,
        }
        #[derive(Deserialize)]
        struct TagGroup {
            group_id: Option<TagId>,
            group_name: Option<String>,
            deleted: Option<bool>,
            tag: Option<Vec<Entry>>,
        }
        #[derive(Deserialize)]
        struct Entry {
            id: TagId,
            name: Option<String>,
            deleted: Option<bool>,
        }
        let groups = self.post::<Reply>(App, GET_TAGS, &json!({}))?.tag_group.unwrap_or_default();
        let mut tags = Vec::new();
        for group in groups.iter().filter(|group| group.deleted != Some(true)) {
            let group_name = group.group_name.as_deref().unwrap_or_default();
            for tag in group.tag.iter().flatten().filter(|tag| tag.deleted != Some(true)) {
                let name = tag.name.as_deref().unwrap_or_default();
                tags.push(Tag {
                    id: tag.id.clone(),
                    group: group.group_id.clone().unwrap_or_default(),
                    path: Tag::tidy_path(&format!("{group_name}/{name}")),
                });
            }
        }
        Ok(tags)
    }
}
