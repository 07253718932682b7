//! The directory's endpoints. The app's secret sees only the visible range. The directory's
//! sync secret sees the whole company, but only its ids.

use serde_json::{Value, json};

use super::call::{
    Call, CallResult, Fields, Secret, bad_cursor, bad_parameter, misuse, page, read_cursor, refusal,
};
use super::corp::{Department, ROOT, Staff, pairs_of, staff_key};
use super::lagged::View::Served;
use super::state::State;

pub fn user_ids(state: &mut State, call: &Call) -> CallResult {
    let limit = call.body.number("limit")?.unwrap_or(10_000);
    if !(1..=10_000).contains(&limit) {
        return Err(bad_parameter("limit"));
    }
    let (cursor, looping) =
        state.variations.cursors("user/list_id", call.body.optional_text("cursor")?);
    let (department, key) = read_cursor(cursor)?;
    let department =
        if department.is_empty() { 0 } else { department.parse().map_err(|_| bad_cursor())? };
    let (rows, next_cursor) = page(
        state.corp.department_members.served.range((department, key)..),
        state.variations.page_size(limit),
    );
    let next_cursor = looping.unwrap_or(next_cursor);
    let rows = rows
        .iter()
        .map(|((id, key), ())| json!({ "userid": state.corp.userid_of(key), "department": id }));
    Ok(Value::from_iter([
        ("dept_user", rows.collect::<Value>()),
        ("next_cursor", next_cursor.into()),
    ]))
}

pub fn user(state: &mut State, call: &Call) -> CallResult {
    let staff = state.visible_staff(&staff_key(&call.param::<String>("userid")?));
    Ok(user_json(state, staff.ok_or_else(|| refusal(60111, "userid not found"))?))
}

/// Direct members only: `fetch_child` is ignored.
pub fn user_names(state: &mut State, call: &Call) -> CallResult {
    let members = members(state, visible_department(state, call, call.param("department_id")?)?);
    let row = |staff: &Staff| {
        json!({
            "userid": staff.userid,
            "name": staff.name,
            "department": departments_of(state, staff),
        })
    };
    Ok(Value::from_iter([("userlist", members.map(row).collect::<Value>())]))
}

/// Direct members only: `fetch_child` is ignored.
pub fn users(state: &mut State, call: &Call) -> CallResult {
    let id = visible_department(state, call, call.param("department_id")?)?;
    if members(state, id).count() > state.variations.user_list_limit {
        return Err(refusal(45029, "the reply is too large"));
    }
    Ok(Value::from_iter([(
        "userlist",
        members(state, id).map(|staff| user_json(state, staff)).collect::<Value>(),
    )]))
}

pub fn department_ids(state: &mut State, call: &Call) -> CallResult {
    let rows = listing(state, call)?
        .map(|(id, found)| json!({ "id": id, "parentid": found.parent, "order": order(id) }));
    Ok(Value::from_iter([("department_id", rows.collect::<Value>())]))
}

pub fn department(state: &mut State, call: &Call) -> CallResult {
    let id = visible_department(state, call, call.param("id")?)?;
    let found = state.corp.departments.served.get(&id);
    Ok(json!({ "department": found.map(|found| department_json(state, id, found)) }))
}

pub fn departments(state: &mut State, call: &Call) -> CallResult {
    let rows = listing(state, call)?.map(|(id, found)| department_json(state, id, found));
    Ok(Value::from_iter([("department", rows.collect::<Value>())]))
}

pub fn tags(state: &mut State, _: &Call) -> CallResult {
    let tags = state.corp.directory_tags.served.iter();
    let tags: Value = tags.map(|(id, tag)| json!({ "tagid": id, "tagname": tag.name })).collect();
    Ok(json!({ "taglist": tags }))
}

pub fn tag(state: &mut State, call: &Call) -> CallResult {
    let tag = state.corp.directory_tags.served.get(&call.param("tagid")?);
    let tag = tag.ok_or_else(|| refusal(40068, "invalid tagid"))?;
    let users = tag.users.iter().filter(|key| sees_everything(call) || state.sees(Served, key));
    let users = users.filter_map(|key| state.corp.staff.served.get(key));
    let users: Value =
        users.map(|staff| json!({ "userid": staff.userid, "name": staff.name })).collect();
    let departments: Vec<_> =
        tag.departments.iter().filter(|&&id| may_see(state, call, id)).collect();
    Ok(json!({ "tagname": tag.name, "userlist": users, "partylist": departments }))
}

pub fn agent(state: &mut State, call: &Call) -> CallResult {
    if call.param::<u32>("agentid")? != state.credentials.agent_id {
        return Err(misuse(40056, "invalid agentid"));
    }
    let range = &state.visible;
    let users = range.users.iter().filter_map(|key| state.visible_staff(key));
    let users: Value = users.map(|staff| json!({ "userid": staff.userid })).collect();
    let mut reply = json!({
        "agentid": state.credentials.agent_id,
        "name": "沙盒应用",
        "close": 0,
        "allow_userinfos": { "user": users },
        "allow_partys": { "partyid": range.departments },
    });
    if !range.tags.is_empty() {
        reply["allow_tags"] = json!({ "tagid": range.tags });
    }
    Ok(reply)
}

fn sees_everything(call: &Call) -> bool {
    call.secret == Some(Secret::Directory)
}

fn may_see(state: &State, call: &Call, department: u32) -> bool {
    sees_everything(call) || state.sees_department(Served, department)
}

fn visible_department(state: &State, call: &Call, id: u32) -> CallResult<u32> {
    if !state.corp.departments.served.contains_key(&id) {
        return Err(refusal(state.variations.missing_department_code, "department not found"));
    }
    may_see(state, call, id)
        .then_some(id)
        .ok_or_else(|| refusal(60011, "no privilege to access this department"))
}

/// The visible departments in or under `id`. WeCom promises no order, so children come before
/// their parents, to catch a client that relies on one.
fn listing<'a>(
    state: &'a State,
    call: &'a Call,
) -> CallResult<impl Iterator<Item = (u32, &'a Department)>> {
    let top =
        call.optional_param("id")?.map_or(Ok(ROOT), |id| visible_department(state, call, id))?;
    let ids =
        state.corp.subtree(Served, top).into_iter().rev().filter(|&id| may_see(state, call, id));
    Ok(ids.filter_map(|id| Some((id, state.corp.departments.served.get(&id)?))))
}

fn members(state: &State, department: u32) -> impl Iterator<Item = &Staff> {
    let department_members = state.corp.department_members.served.range(pairs_of(&department));
    department_members.filter_map(|((_, key), ())| state.corp.staff.served.get(key))
}

fn departments_of(state: &State, staff: &Staff) -> Vec<u32> {
    staff.departments.iter().copied().filter(|&id| state.sees_department(Served, id)).collect()
}

/// A department's `order`. It is past `i32::MAX`, as WeCom's can be.
fn order(department: u32) -> u32 {
    u32::MAX - department
}

fn user_json(state: &State, staff: &Staff) -> Value {
    let departments = departments_of(state, staff);
    let leads: Vec<u8> = departments.iter().map(|id| staff.leads.contains(id).into()).collect();
    let mut json = json!({
        "userid": staff.userid,
        "name": staff.name,
        "department": departments,
        "order": vec![0; departments.len()],
        "is_leader_in_dept": leads,
        "status": staff.status as u8,
    });
    if let Some(&main) = staff.departments.first().filter(|main| departments.contains(main)) {
        json["main_department"] = main.into();
    }
    json
}

fn department_json(state: &State, id: u32, department: &Department) -> Value {
    let leaders: Vec<_> = members(state, id)
        .filter(|staff| staff.leads.contains(&id))
        .map(|staff| &staff.userid)
        .collect();
    json!({
        "id": id,
        "name": department.name,
        "department_leader": leaders,
        "parentid": department.parent,
        "order": order(id),
    })
}
