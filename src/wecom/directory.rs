//! Reads the directory from WeCom. The contact sync secret can read ids throughout the company. The
//! app's secret can also read names, statuses and leaders, but only in its visible range. Any list
//! in a reply may be missing or null.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::client::Credential::{App, Directory};
use super::client::{Client, Request};
use super::errcode::CallError;
use super::page::{Page, page};
use crate::model::ids::StaffId;
use crate::model::org::{
    Account, Department, DepartmentId, DirectoryTag, DirectoryTagId, NO_PARENT, Person, ROOT,
    sorted_ids,
};

const ROSTER_PAGE: usize = 10_000;

#[derive(Debug, Clone, Default)]
pub struct Tree {
    pub departments: Vec<Department>,
    pub leaders: Vec<(StaffId, DepartmentId)>,
}

/// The employees and tags that the app's visible range names, besides its departments.
#[derive(Debug, Clone, Default)]
pub struct Range {
    pub users: Vec<StaffId>,
    pub tags: Vec<DirectoryTagId>,
}

#[derive(Deserialize)]
struct TreeReply {
    department: Option<Vec<DepartmentRow>>,
    department_id: Option<Vec<DepartmentRow>>,
}

#[derive(Deserialize)]
struct DepartmentRow {
    id: DepartmentId,
    parentid: Option<DepartmentId>,
    name: Option<String>,
    department_leader: Option<Vec<StaffId>>,
}

impl From<TreeReply> for Tree {
    fn from(reply: TreeReply) -> Self {
        let mut tree = Self::default();
        for row in reply.department.or(reply.department_id).into_iter().flatten() {
            let leaders = row.department_leader.into_iter().flatten();
            tree.leaders.extend(leaders.map(|userid| (userid, row.id)));
            tree.departments.push(Department {
                id: row.id,
                // WeCom's documentation is unclear on whether the root is its own parent, so we
                // ignore its parent.
                parent: row.parentid.filter(|_| row.id != ROOT).unwrap_or(NO_PARENT),
                name: row.name.unwrap_or_default(),
                hidden: false,
            });
        }
        tree
    }
}

#[derive(Deserialize)]
struct User {
    userid: StaffId,
    name: Option<String>,
    status: Option<i64>,
    department: Option<Vec<DepartmentId>>,
    is_leader_in_dept: Option<Vec<i64>>,
}

impl From<User> for Person {
    fn from(user: User) -> Self {
        let departments = user.department.unwrap_or_default();
        let memberships = departments.iter().zip(user.is_leader_in_dept.into_iter().flatten());
        Self {
            userid: user.userid,
            name: user.name.unwrap_or_default(),
            status: user.status.map(Account::from_code).unwrap_or_default(),
            leads: sorted_ids(memberships.filter(|(_, leads)| *leads == 1).map(|(id, _)| *id)),
            departments: sorted_ids(departments),
            ..Self::default()
        }
    }
}

#[derive(Deserialize)]
struct UserList {
    userlist: Option<Vec<User>>,
}

fn userids(users: Option<Vec<User>>) -> Vec<StaffId> {
    users.into_iter().flatten().map(|user| user.userid).collect()
}

impl Client {
    fn get_by<T: DeserializeOwned>(
        &self,
        endpoint: &'static str,
        key: &str,
        value: impl ToString,
    ) -> Result<T, CallError> {
        self.get(App, endpoint, &[(key, &value.to_string())])
    }

    /// Every department of the company, without names.
    pub fn whole_tree(&self) -> Result<Tree, CallError> {
        let request = Request {
            // A separate limiter, so that a refusal of this secret does not block calls with the
            // app's.
            limiter: Some("department/simplelist (directory)"),
            ..Request::to("department/simplelist", Some(Directory))
        };
        self.call_json::<TreeReply>(&request).map(Tree::from)
    }

    pub fn visible_tree(&self) -> Result<Tree, CallError> {
        self.get::<TreeReply>(App, "department/list", &[]).map(Tree::from)
    }

    /// As [`Client::visible_tree`], without names or leaders.
    pub fn bare_visible_tree(&self) -> Result<Tree, CallError> {
        self.get::<TreeReply>(App, "department/simplelist", &[]).map(Tree::from)
    }

    /// One page of who is in which department, throughout the company.
    pub fn roster(&self, cursor: &str) -> Result<Page<(StaffId, DepartmentId)>, CallError> {
        #[derive(Deserialize)]
        struct Reply {
            dept_user: Option<Vec<Membership>>,
            next_cursor: Option<String>,
        }
        #[derive(Deserialize)]
        struct Membership {
            userid: StaffId,
            department: DepartmentId,
        }
        let body = json!({ "cursor": cursor, "limit": ROSTER_PAGE });
        let reply: Reply = self.post(Directory, "user/list_id", &body)?;
        let memberships = reply.dept_user.into_iter().flatten();
        let memberships =
            memberships.map(|membership| (membership.userid, membership.department)).collect();
        page(memberships, cursor, reply.next_cursor)
    }

    pub fn person(&self, userid: &StaffId) -> Result<Person, CallError> {
        self.get_by::<User>("user/get", "userid", userid).map(Person::from)
    }

    /// Decrypts an id that came from the smart bot (page 101521). `None` if it is not such an id.
    pub fn plain_userid(&self, encrypted: &str) -> Result<Option<String>, CallError> {
        #[derive(Deserialize)]
        struct Reply {
            userid_list: Option<Vec<User>>,
        }
        let request = json!({"open_userid_list": [encrypted]});
        let reply: Reply = self.post(App, "batch/openuserid_to_userid", &request)?;
        Ok(userids(reply.userid_list).first().map(ToString::to_string))
    }

    /// Direct members only.
    pub fn members(&self, department: DepartmentId) -> Result<Vec<Person>, CallError> {
        let reply: UserList = self.get_by("user/list", "department_id", department)?;
        Ok(reply.userlist.into_iter().flatten().map(Person::from).collect())
    }

    /// For a department that is too large for [`Client::members`].
    pub fn member_ids(&self, department: DepartmentId) -> Result<Vec<StaffId>, CallError> {
        Ok(userids(
            self.get_by::<UserList>("user/simplelist", "department_id", department)?.userlist,
        ))
    }

    pub fn directory_tag_ids(&self) -> Result<Vec<DirectoryTagId>, CallError> {
        #[derive(Deserialize)]
        struct Reply {
            taglist: Option<Vec<Row>>,
        }
        #[derive(Deserialize)]
        struct Row {
            tagid: DirectoryTagId,
        }
        let reply: Reply = self.get(App, "tag/list", &[])?;
        Ok(reply.taglist.into_iter().flatten().map(|row| row.tagid).collect())
    }

    /// If `whole` is true it uses the contact sync secret, which also sees members outside the
    /// app's range.
    pub fn directory_tag(
        &self,
        id: DirectoryTagId,
        whole: bool,
    ) -> Result<DirectoryTag, CallError> {
        #[derive(Deserialize)]
        struct Reply {
            tagname: Option<String>,
            userlist: Option<Vec<User>>,
            partylist: Option<Vec<DepartmentId>>,
        }
        let reply: Reply = self.call_json(&Request {
            limiter: whole.then_some("tag/get (directory)"),
            query: &[("tagid", &id.to_string())],
            ..Request::to("tag/get", Some(if whole { Directory } else { App }))
        })?;
        let mut users = userids(reply.userlist);
        users.sort_by_cached_key(StaffId::folded);
        let departments = sorted_ids(reply.partylist.into_iter().flatten());
        Ok(DirectoryTag { id, name: reply.tagname.unwrap_or_default(), users, departments })
    }

    pub fn visible_range(&self, agent_id: u64) -> Result<Range, CallError> {
        #[derive(Deserialize)]
        struct Reply {
            allow_userinfos: Option<Users>,
            allow_tags: Option<Tags>,
        }
        #[derive(Deserialize)]
        struct Users {
            user: Option<Vec<User>>,
        }
        #[derive(Deserialize)]
        struct Tags {
            tagid: Option<Vec<DirectoryTagId>>,
        }
        let reply: Reply = self.get_by("agent/get", "agentid", agent_id)?;
        Ok(Range {
            users: userids(reply.allow_userinfos.and_then(|users| users.user)),
            tags: reply.allow_tags.and_then(|tags| tags.tagid).unwrap_or_default(),
        })
    }
}
