//! The endpoints under `externalcontact/groupchat/`.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::call::{Call, CallResult, Fields, bad_parameter, page, read_cursor, refusal, rows_of};
use super::corp::{Id, Member, staff_key};
use super::lagged::View::Served;
use super::state::State;

/// With more people in the visible range, a listing needs an `owner_filter`.
const UNFILTERED_RANGE: usize = 1000;

pub fn list(state: &mut State, call: &Call) -> CallResult {
    let limit = call.body.number("limit")?.filter(|limit| (1..=1000).contains(limit));
    let limit = limit.ok_or_else(|| bad_parameter("limit"))?;
    let wanted = call.body.number("status_filter")?.unwrap_or(0);
    let (cursor, looping) = state
        .variations
        .cursors("externalcontact/groupchat/list", call.body.optional_text("cursor")?);
    let from = read_cursor(cursor)?;
    let named = call.body["owner_filter"].texts("userid_list", 100)?;
    let owners: BTreeSet<Id> = if named.is_empty() {
        let current =
            state.corp.staff.served.keys().filter(|key| state.visible_staff(key).is_some());
        current.take(UNFILTERED_RANGE + 1).cloned().collect()
    } else {
        named.iter().map(|userid| staff_key(userid)).filter(|key| state.sees(Served, key)).collect()
    };
    if owners.len() > UNFILTERED_RANGE {
        return Err(refusal(81017, "too many users in the visible range; use owner_filter"));
    }
    let rows = rows_of(&state.corp.ownerships.served, owners, from)
        .map(|(pair, ())| (pair, status(state, pair)))
        .filter(|&(_, status)| wanted == 0 || wanted == status);
    let (rows, next_cursor) = page(rows, state.variations.page_size(limit));
    let next_cursor = looping.unwrap_or(next_cursor);
    let rows: Value =
        rows.iter().map(|(pair, status)| json!({ "chat_id": pair.1, "status": status })).collect();
    Ok(json!({ "group_chat_list": rows, "next_cursor": next_cursor }))
}

/// A group's `status`: 0 is normal, 1 means that its owner has left, and 3 that it was taken over.
fn status(state: &State, (owner, chat): &(Id, Id)) -> usize {
    if state.corp.staff.served.get(owner).is_some_and(|staff| staff.departed) {
        1
    } else if state.corp.groups.served.get(chat).is_some_and(|group| group.inherited) {
        3
    } else {
        0
    }
}

pub fn get(state: &mut State, call: &Call) -> CallResult {
    let chat = call.body.text("chat_id")?;
    let need_name = call.body.number("need_name")? == Some(1);
    let group =
        state.corp.groups.served.get(chat).ok_or_else(|| refusal(40050, "invalid chatid"))?;
    if group.dismissed {
        return Err(refusal(state.variations.dismissed_group_code, "the group has been dismissed"));
    }
    if !state.sees(Served, &group.owner) {
        return Err(refusal(60011, "no privilege to access the group's owner"));
    }
    let mut json = json!({
        "chat_id": chat,
        "name": group.name,
        "owner": state.corp.userid_of(&group.owner),
        "create_time": group.created,
        "admin_list": [],
        "member_version": format!("{:032x}", group.version),
    });
    json["member_list"] =
        group.members.iter().map(|member| member_json(state, member, need_name)).collect();
    if !group.notice.is_empty() {
        json["notice"] = group.notice.as_str().into();
    }
    Ok(Value::from_iter([("group_chat", json)]))
}

fn member_json(state: &State, member: &Member, need_name: bool) -> Value {
    let mut json = json!({
        "userid": state.member_userid(member),
        "type": if member.is_staff { 1 } else { 2 },
        "join_time": member.joined,
        "join_scene": member.join_scene,
        "group_nickname": "",
    });
    let customer = state.corp.customers.served.get(&member.id);
    if let Some(unionid) = customer.and_then(|customer| customer.unionid.as_ref()) {
        json["unionid"] = json!(unionid);
    }
    if need_name {
        let staff_name = || state.corp.staff.served.get(&member.id).map(|staff| &*staff.name);
        json["name"] = customer
            .map(|customer| &*customer.name)
            .or_else(staff_name)
            .unwrap_or("微信用户")
            .into();
    }
    json
}
