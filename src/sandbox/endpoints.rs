//! Every endpoint under `/cgi-bin/`, with its method and who may call it.

use bytes::Bytes;

use super::call::{Call, CallResult};
use super::channel::{app, bot, broadcast, kf_api, media, webhook, welcome};
use super::state::State;
use super::{BRIDGE, EVERYTHING, SHOP, admission, customers_api, directory_api, groups_api, tags};

#[derive(Clone, Copy)]
pub enum Access {
    /// No token: the call presents a secret.
    Secret,
    /// No token and no trusted address: the URL holds a key.
    OwnKey,
    /// The app's token.
    App,
    /// The app's token. Unlike `App`, it refuses the sync secret's token with 48009, not 48002.
    AppDetails,
    /// The sync secret's token.
    Directory,
    /// The token of either secret.
    Either,
}

type JsonHandler = fn(&mut State, &Call) -> CallResult;
type FileHandler = fn(&mut State, &Call) -> CallResult<Bytes>;

#[derive(Clone, Copy)]
pub enum Handler {
    Json(JsonHandler),
    Upload(JsonHandler),
    Download(FileHandler),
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

const fn upload(name: &'static str, access: Access, handler: JsonHandler) -> Endpoint {
    Endpoint { handler: Handler::Upload(handler), ..post(name, access, handler) }
}

const fn download(name: &'static str, access: Access, handler: FileHandler) -> Endpoint {
    Endpoint { name, is_post: false, is_read: false, access, handler: Handler::Download(handler) }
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
        post("message/send", App, app::send),
        upload("media/upload", App, media::upload),
        download("media/get", App, media::download),
        post("webhook/send", OwnKey, webhook::send),
        post("kf/account/list", App, kf_api::list_accounts),
        post("kf/sync_msg", App, kf_api::sync),
        post("kf/send_msg", App, kf_api::send),
        post("kf/send_msg_on_event", App, kf_api::send_on_event),
        post("kf/add_contact_way", App, kf_api::add_contact_way),
        post("kf/service_state/get", App, kf_api::service_state),
        post("kf/service_state/trans", App, kf_api::transition),
        post("externalcontact/send_welcome_msg", App, welcome::send),
        post("externalcontact/add_msg_template", App, broadcast::add_template),
        post("aibot/response", OwnKey, bot::respond),
        download("aibot/file", OwnKey, bot::file),
    ]
};

pub fn find(name: &str) -> Option<&'static Endpoint> {
    ENDPOINTS.iter().find(|endpoint| endpoint.name == name)
}

/// Panics on a misspelt name. Otherwise a fault would never fire, or a test that expects no calls
/// would always pass.
#[track_caller]
pub fn assert_known(name: &str) {
    let known = [EVERYTHING, BRIDGE, SHOP].contains(&name) || find(name).is_some();
    assert!(known, "the sandbox has no endpoint named {name:?}");
}
