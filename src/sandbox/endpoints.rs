//! Every endpoint under `/cgi-bin/`, with its method and who may call it.

use bytes::Bytes;

use super::call::{Call, Outcome};
use super::state::State;
use super::{BRIDGE, EVERYTHING, admission, customers_api, directory_api, groups_api, tags};

#[derive(Clone, Copy)]
pub enum Access {
    /// No token: the call presents a secret.
    Secret,
    /// No token and no trusted address: the URL holds a key.
    OwnKey,
    App,
    /// The app; the sync secret is refused with 48009.
    AppDetails,
    Directory,
    Either,
}

type JsonHandler = fn(&mut State, &Call) -> Outcome;

#[derive(Clone, Copy)]
pub enum Handler {
    Json(JsonHandler),
    Upload(JsonHandler),
    Download(fn(&mut State, &Call) -> Outcome<Bytes>),
}

pub struct Endpoint {
    pub name: &'static str,
    pub is_post: bool,
    /// Reads customers, groups, tags or the directory.
    pub is_read: bool,
    pub access: Access,
    pub handler: Handler,
}

const fn get(name: &'static str, access: Access, handler: JsonHandler) -> Endpoint {
    Endpoint { name, is_post: false, is_read: false, access, handler: Handler::Json(handler) }
}

const fn post(name: &'static str, access: Access, handler: JsonHandler) -> Endpoint {
    Endpoint { is_post: true, ..get(name, access, handler) }
}

const fn read(endpoint: Endpoint) -> Endpoint {
    Endpoint { is_read: true, ..endpoint }
}

#[rustfmt::skip]
static ENDPOINTS: &[Endpoint] = {
    use Access::*;
    &[
        get("gettoken", Secret, admission::gettoken),
        get("getcallbackip", Either, admission::getcallbackip),
        read(get("externalcontact/get_follow_user_list", App, customers_api::follow_user_list)),
        read(get("externalcontact/list", App, customers_api::list)),
        read(get("externalcontact/get", App, customers_api::get)),
        read(post("externalcontact/batch/get_by_user", App, customers_api::batch)),
        read(post("externalcontact/get_unassigned_list", App, customers_api::unassigned)),
        post("externalcontact/mark_tag", App, customers_api::mark_tag),
        read(post("externalcontact/get_corp_tag_list", App, tags::list)),
        read(post("externalcontact/groupchat/list", App, groups_api::list)),
        read(post("externalcontact/groupchat/get", App, groups_api::get)),
        read(post("user/list_id", Directory, directory_api::user_ids)),
        read(get("user/get", AppDetails, directory_api::user)),
        read(get("user/simplelist", AppDetails, directory_api::user_names)),
        read(get("user/list", AppDetails, directory_api::users)),
        read(get("department/simplelist", Either, directory_api::department_ids)),
        read(get("department/get", AppDetails, directory_api::department)),
        read(get("department/list", AppDetails, directory_api::departments)),
        read(get("tag/list", Either, directory_api::tags)),
        read(get("tag/get", Either, directory_api::tag)),
        read(get("agent/get", App, directory_api::agent)),
    ]
};

pub fn find(name: &str) -> Option<&'static Endpoint> {
    ENDPOINTS.iter().find(|endpoint| endpoint.name == name)
}

/// A misspelt name would make a fault miss, or a count of zero pass, in silence.
#[track_caller]
pub fn assert_known(name: &str) {
    let known = [EVERYTHING, BRIDGE].contains(&name) || find(name).is_some();
    assert!(known, "the sandbox has no endpoint named {name:?}");
}
