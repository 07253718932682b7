//! The customer endpoints under `externalcontact/`.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Value, json};

use super::call::{
    Call, CallResult, Fields, bad_cursor, bad_parameter, page, read_cursor, refusal, rows_of,
};
use super::corp::{Friendship, Id, Relation, pairs_of, staff_key};
use super::lagged::View::{Actual, Served};
use super::state::State;

const NO_RELATION: i64 = 84061;
const SALESPEOPLE_PER_PAGE: usize = 500;

pub fn follow_user_list(state: &mut State, _: &Call) -> CallResult {
    let staff = state.corp.staff.served.iter();
    let salespeople = staff
        .filter(|(key, staff)| staff.has_customer_contact && state.visible_staff(key).is_some());
    Ok(json!({ "follow_user": salespeople.map(|(_, staff)| &staff.userid).collect::<Vec<_>>() }))
}

pub fn list(state: &mut State, call: &Call) -> CallResult {
    let staff = salesperson_key(state, &call.param::<String>("userid")?)?;
    let rows = state.corp.relations.served.range(pairs_of(&staff));
    let ids: Vec<_> =
        rows.filter(|(_, relation)| is_served(state, relation)).map(|(pair, _)| &pair.1).collect();
    if ids.is_empty() {
        return Err(refusal(NO_RELATION, "not external contact"));
    }
    Ok(json!({ "external_userid": ids }))
}

pub fn get(state: &mut State, call: &Call) -> CallResult {
    let id: Id = call.param::<String>("external_userid")?.into();
    let cursor = call.optional_param::<String>("cursor")?;
    let (cursor, looping) = state.variations.cursors("externalcontact/get", cursor.as_deref());
    let (from, _) = read_cursor(cursor)?;
    let salespeople =
        state.corp.customers.served.get(&id).map_or(&[][..], |customer| &customer.salespeople);
    if salespeople.is_empty() {
        return Err(refusal(state.variations.no_salesperson_code, "not external contact"));
    }
    if !salespeople.iter().any(|staff| state.sees(Served, staff)) {
        return Err(refusal(40096, "invalid external userid"));
    }
    let rows = salespeople[salespeople.partition_point(|staff| *staff < from)..]
        .iter()
        .filter_map(|staff| state.corp.relations.served.get_key_value(&(staff.clone(), id.clone())))
        .filter(|(pair, relation)| is_served(state, relation) && state.sees(Served, &pair.0));
    let (rows, next_cursor) = page(rows, state.variations.page_size(SALESPEOPLE_PER_PAGE));
    let next_cursor = looping.unwrap_or(next_cursor);
    if rows.is_empty() && from.is_empty() {
        return Err(refusal(NO_RELATION, "not external contact"));
    }
    let follows = rows.iter().map(|(pair, relation)| {
        let mut follow = follow_json(state, pair, relation);
        let corp_tags = relation.tags.iter().filter_map(|id| {
            let (tag, group) = state.corp.live_tag(Served, id)?;
            Some(json!({ "group_name": group.name, "tag_name": tag.name, "tag_id": id, "type": 1 }))
        });
        let personal = |name| json!({ "group_name": "个人标签", "tag_name": name, "type": 2 });
        follow["tags"] = corp_tags.chain(relation.personal_tags.iter().map(personal)).collect();
        follow
    });
    let mut reply = json!({ "external_contact": customer_json(state, &id) });
    reply["follow_user"] = follows.collect();
    if !next_cursor.is_empty() {
        reply["next_cursor"] = next_cursor.into();
    }
    Ok(reply)
}

pub fn batch(state: &mut State, call: &Call) -> CallResult {
    let userids = call.body.texts("userid_list", 100)?;
    if userids.is_empty() {
        return Err(bad_parameter("userid_list"));
    }
    let limit = call.body.number("limit")?.filter(|&limit| limit > 0).unwrap_or(50).min(100);
    let (cursor, looping) = state
        .variations
        .cursors("externalcontact/batch/get_by_user", call.body.optional_text("cursor")?);
    let from = read_cursor(cursor)?;
    let is_first_page = from.0.is_empty();
    if !is_first_page && !userids.iter().any(|userid| userid.eq_ignore_ascii_case(&from.0)) {
        return Err(bad_cursor());
    }
    let staff = userids.iter().map(|userid| salesperson_key(state, userid));
    let staff: CallResult<BTreeSet<_>> =
        staff.filter(|found| found.is_ok() || state.variations.bad_userid_fails_batch).collect();
    let rows = rows_of(&state.corp.relations.served, staff?, from)
        .filter(|(_, relation)| is_served(state, relation));
    let (rows, next_cursor) = page(rows, state.variations.page_size(limit));
    let next_cursor = looping.unwrap_or(next_cursor);
    if rows.is_empty() && is_first_page && state.variations.empty_batch_is_84061 {
        return Err(refusal(NO_RELATION, "not external contact"));
    }
    let rows = rows.iter().map(|(pair, relation)| {
        let mut follow = follow_json(state, pair, relation);
        let tags = relation.tags.iter().filter(|id| state.corp.live_tag(Served, id).is_some());
        follow["tag_id"] = tags.map(|id| &**id).collect();
        Value::from_iter([
            ("external_contact", customer_json(state, &pair.1)),
            ("follow_info", follow),
        ])
    });
    Ok(Value::from_iter([
        ("external_contact_list", rows.collect::<Value>()),
        ("next_cursor", next_cursor.into()),
    ]))
}

pub fn unassigned(state: &mut State, call: &Call) -> CallResult {
    let size = call.body.number("page_size")?.filter(|&size| size > 0).unwrap_or(1000).min(1000);
    let (cursor, looping) = state
        .variations
        .cursors("externalcontact/get_unassigned_list", call.body.optional_text("cursor")?);
    let from = read_cursor(cursor)?;
    let (rows, next_cursor) =
        page(state.corp.unassigned.served.range(from..), state.variations.page_size(size));
    let next_cursor = looping.unwrap_or(next_cursor);
    let info = rows.iter().map(|((staff, customer), left)| {
        json!({
            "handover_userid": state.corp.userid_of(staff),
            "external_userid": customer,
            "dimission_time": left,
        })
    });
    let info: Value = info.collect();
    Ok(json!({ "info": info, "is_last": next_cursor.is_empty(), "next_cursor": next_cursor }))
}

/// WeCom sends no event for a change that is made through the API.
pub fn mark_tag(state: &mut State, call: &Call) -> CallResult {
    let pair = (
        salesperson_key(state, call.body.text("userid")?)?,
        call.body.text("external_userid")?.into(),
    );
    let (add, remove) = (call.body.texts("add_tag", 3000)?, call.body.texts("remove_tag", 3000)?);
    if add.is_empty() && remove.is_empty() {
        return Err(bad_parameter("add_tag"));
    }
    if add.iter().chain(&remove).any(|id| state.corp.live_tag(Actual, id).is_none()) {
        return Err(refusal(40068, "invalid tagid"));
    }
    let marked = state.corp.relations.update(pair, |relation| {
        let tags = &mut Arc::make_mut(relation).tags;
        tags.extend(add.iter().map(|&id| id.into()));
        tags.retain(|id| !remove.contains(&&**id));
    });
    marked.map(|()| json!({})).ok_or_else(|| refusal(NO_RELATION, "not external contact"))
}

/// The key of an employee whose customers the app may read.
fn salesperson_key(state: &State, userid: &str) -> CallResult<Id> {
    let key = staff_key(userid);
    match state.corp.staff.served.get(&key) {
        Some(staff) if !staff.departed && state.sees(Served, &key) => Ok(key),
        Some(staff) if !staff.departed => Err(refusal(60011, "no privilege to access this user")),
        _ => Err(refusal(40003, "invalid userid")),
    }
}

fn is_served(state: &State, relation: &Relation) -> bool {
    relation.friendship != Friendship::HalfAdded || state.variations.half_added_is_served
}

fn customer_json(state: &State, id: &str) -> Value {
    let mut json = json!({ "external_userid": id, "type": 1, "gender": 0 });
    if let Some(customer) = state.corp.customers.served.get(id) {
        json["name"] = customer.name.as_str().into();
        if let Some(unionid) = &customer.unionid {
            json["unionid"] = json!(unionid);
        }
    }
    json
}

fn follow_json(state: &State, pair: &(Id, Id), relation: &Relation) -> Value {
    let mut json = json!({
        "userid": state.corp.userid_of(&pair.0),
        "remark": relation.remark,
        "description": "",
        "createtime": relation.created,
        "add_way": relation.add_way,
        "oper_userid": pair.1,
        "remark_mobiles": relation.phones,
    });
    if !relation.state.is_empty() {
        json["state"] = relation.state.as_str().into();
    }
    json
}
