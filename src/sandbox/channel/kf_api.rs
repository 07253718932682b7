//! The endpoints under `kf/`.

use serde_json::{Value, json};

use super::content::{limited, unsupported};
use super::kf::ServiceState::{Bot, Ended, Human, New, Queued};
use super::kf::{EventCode, REPLY_WINDOW, SHORT_CODE_LIFE, Visitor};
use crate::model::time::DAY;
use crate::sandbox::call::{
    Call, CallResult, Fields, bad_cursor, bad_parameter, misuse, read_cursor, refusal, write_cursor,
};
use crate::sandbox::corp::staff_key;
use crate::sandbox::state::State;
use crate::sandbox::{Channel, Delivered};

/// How many messages may be sent to a visitor after each of theirs.
const ALLOWANCE: u32 = 5;
/// Marks a cursor that came with an empty page.
const AFTER_EMPTY_PAGE: &str = "e";

pub fn sync(state: &mut State, call: &Call) -> CallResult {
    let account = managed_account(state, call)?;
    let limit = call.body.number("limit")?.unwrap_or(1000);
    if !(1..=1000).contains(&limit) {
        return Err(bad_parameter("limit"));
    }
    let (kf, now) = (&mut state.channels.kf, state.now);
    if let Some(token) = call.body.optional_text("token")? {
        kf.tokens
            .get(token)
            .filter(|&&expires_at| now < expires_at)
            .ok_or_else(|| refusal(95007, "invalid msg token"))?;
    } else if kf
        .tokenless_pulls
        .admit(now, state.variations.kf_tokenless_per_minute, usize::MAX)
        .is_err()
    {
        state.history.quota_trips += 1;
        return Err(refusal(45009, "too many pulls without a token"));
    }
    let (position, mark) = read_cursor(call.body.optional_text("cursor")?)?;
    let position =
        if position.is_empty() { 0 } else { position.parse().map_err(|_| bad_cursor())? };
    let log = kf.logs.entry(account).or_default();
    let start = log.partition_point(|(at, _)| *at <= now - 3 * DAY).max(position);
    let waiting = log.get(start..).ok_or_else(bad_cursor)?;
    let empty_page =
        state.variations.kf_empty_pages && !waiting.is_empty() && *mark != *AFTER_EMPTY_PAGE;
    let size = if empty_page { 0 } else { state.variations.page_size(limit).min(waiting.len()) };
    Ok(json!({
        "next_cursor": write_cursor(start + size, if empty_page { AFTER_EMPTY_PAGE } else { "" }),
        "has_more": u8::from(size < waiting.len()),
        "msg_list": waiting[..size].iter().map(|(_, message)| message).collect::<Vec<_>>(),
    }))
}

pub fn send(state: &mut State, call: &Call) -> CallResult {
    let (visitor, now) = (visitor(state, call, "touser")?, state.now);
    let message = read_message(state, &call.body, 50)?.for_person(&visitor.id);
    let session = state.kf_session(&visitor);
    // The refusal, and the `fail_type` under which WeCom may report it later instead.
    let obstacle = match session.state {
        _ if session.wrote.is_none_or(|wrote| now - wrote >= REPLY_WINDOW) => {
            Some((refusal(95002, "the 48 hours are over"), 4))
        }
        Ended => Some((refusal(95013, "the conversation has ended"), 5)),
        Queued | Human => return Err(refusal(95018, "the service state forbids sending")),
        New | Bot if session.replies >= ALLOWANCE => {
            Some((refusal(95001, "the allowance is used up"), 6))
        }
        New | Bot => None,
    };
    match obstacle {
        None => {
            session.replies += 1;
            state.history.delivered.push(message.clone());
        }
        Some((_, fail_type)) if state.variations.kf_refuses_late => {
            state.log_kf_failure(&visitor, &message.id, fail_type);
        }
        Some((refusal, _)) => return Err(refusal),
    }
    Ok(accept(state, message.id))
}

pub fn send_on_event(state: &mut State, call: &Call) -> CallResult {
    let (code, now) = (call.body.text("code")?, state.now);
    let message = read_message(state, &call.body, 10)?;
    let kf = &mut state.channels.kf;
    let event_code = kf.codes.get(code).filter(|event_code| now < event_code.expires_at);
    let event_code = event_code.ok_or_else(|| refusal(41050, "invalid, used or expired code"))?;
    if message.kind != "text" && !(event_code.allows_menu && message.kind == "msgmenu") {
        return unsupported(&message.kind);
    }
    if event_code.is_welcome {
        kf.sessions.entry(event_code.visitor.clone()).or_default().welcomed = Some(now);
    }
    state.history.delivered.push(message.clone().for_person(&event_code.visitor.id));
    kf.codes.remove(code);
    Ok(accept(state, message.id))
}

pub fn add_contact_way(state: &mut State, call: &Call) -> CallResult {
    let account = managed_account(state, call)?;
    let scene = short_id(&call.body, "scene")?
        .map(|scene| format!("?enc_scene={scene}"))
        .unwrap_or_default();
    Ok(json!({ "url": format!("https://kf.example/kfid/{account}{scene}") }))
}

pub fn service_state(state: &mut State, call: &Call) -> CallResult {
    let visitor = visitor(state, call, "external_userid")?;
    let session = state.kf_session(&visitor);
    let mut reply = json!({ "service_state": session.state as u8 });
    if session.state == Human {
        reply["servicer_userid"] = json!(session.servicer);
    }
    Ok(reply)
}

/// Any employee in the visible range counts as a servicer.
pub fn transition(state: &mut State, call: &Call) -> CallResult {
    let visitor = visitor(state, call, "external_userid")?;
    let target = call
        .body
        .number("service_state")?
        .and_then(|code| [New, Bot, Queued, Human, Ended].get(code).copied());
    let target = target.ok_or_else(|| bad_parameter("service_state"))?;
    let servicer = if target == Human { call.body.text("servicer_userid")? } else { "" };
    if target == Human && state.visible_staff(&staff_key(servicer)).is_none() {
        return Err(refusal(95014, "not a servicer"));
    }
    if state.channels.kf.off_duty.contains(servicer) {
        return Err(refusal(95019, "the servicer is off duty"));
    }
    let session = state.kf_session(&visitor);
    let code_life = match (session.state, target) {
        (New, Bot) | (Human, Human) => None,
        (New | Bot, Queued) | (New | Bot | Queued, Human) => Some(REPLY_WINDOW),
        (Human, Ended) => Some(SHORT_CODE_LIFE),
        _ => return Err(refusal(95016, "illegal transition")),
    };
    session.state = target;
    session.servicer = servicer.into();
    let Some(life) = code_life else { return Ok(json!({})) };
    let code = EventCode {
        visitor,
        expires_at: state.now + life,
        allows_menu: target == Ended,
        is_welcome: false,
    };
    Ok(json!({ "msg_code": state.issue_kf_code(code) }))
}

pub fn list_accounts(state: &mut State, call: &Call) -> CallResult {
    let offset = call.body.number("offset")?.unwrap_or(0);
    let limit = call.body.number("limit")?.unwrap_or(100);
    if !(1..=100).contains(&limit) {
        return Err(bad_parameter("limit"));
    }
    let first = (&state.credentials.kf_account, &true);
    let all = std::iter::once(first).chain(&state.channels.kf.more_accounts);
    let describe =
        |(id, is_managed)| json!({ "open_kfid": id, "name": id, "manage_privilege": is_managed });
    Ok(json!({ "account_list": all.skip(offset).take(limit).map(describe).collect::<Vec<_>>() }))
}

fn managed_account(state: &State, call: &Call) -> CallResult<String> {
    let account = call.body.optional_text("open_kfid")?;
    let account = account.ok_or_else(|| misuse(95000, "invalid open_kfid"))?;
    match state.channels.kf.more_accounts.get(account) {
        Some(false) => Err(refusal(48007, "the app does not manage this account")),
        None if account != state.credentials.kf_account => Err(refusal(95004, "unknown open_kfid")),
        _ => Ok(account.into()),
    }
}

fn visitor(state: &State, call: &Call, field: &str) -> CallResult<Visitor> {
    Ok(Visitor { account: managed_account(state, call)?, id: call.body.text(field)?.into() })
}

/// Reads an optional id of up to 32 letters, digits, `_` and `-`.
fn short_id<'a>(body: &'a Value, name: &str) -> CallResult<Option<&'a str>> {
    let fits = |id: &str| {
        id.len() <= 32
            && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
    };
    let id = body.optional_text(name)?;
    if id.is_none_or(fits) { Ok(id) } else { Err(bad_parameter(name)) }
}

fn accept(state: &mut State, id: String) -> Value {
    let reply = json!({ "msgid": id });
    state.channels.kf.used_ids.insert(id);
    reply
}

fn read_message(state: &mut State, body: &Value, menu_items: usize) -> CallResult<Delivered> {
    let id = short_id(body, "msgid")?.map_or_else(|| state.new_id("kf-"), String::from);
    if state.channels.kf.used_ids.contains(&id) {
        return Err(refusal(95033, "repeated msgid"));
    }
    let kind = body.text("msgtype")?;
    let part = &body[kind];
    let lines = match kind {
        "text" => vec![limited(part, "content", 2048)?],
        "image" | "voice" | "video" | "file" => vec![state.media_id(part, "media_id")?],
        "link" => {
            state.media_id(part, "thumb_media_id")?;
            let description = optional_line(part, "desc", 512)?;
            [Some(limited(part, "title", 128)?), description, Some(limited(part, "url", 2048)?)]
                .into_iter()
                .flatten()
                .collect()
        }
        "msgmenu" => menu_lines(part, menu_items)?,
        _ => return unsupported(kind),
    };
    Ok(Delivered::new(Channel::Kf, kind, &lines.join("\n"), &id))
}

fn menu_lines(menu: &Value, most: usize) -> CallResult<Vec<&str>> {
    let items = menu.list("list", most)?;
    if items.iter().filter(|item| item["type"] != "text").count() > 10 {
        return Err(misuse(40058, "a menu has at most 10 items that can be tapped"));
    }
    let mut lines = Vec::from_iter(optional_line(menu, "head_content", 1024)?);
    for item in items {
        let kind = item.text("type")?;
        lines.push(limited(&item[kind], "content", if kind == "click" { 128 } else { 1024 })?);
    }
    lines.extend(optional_line(menu, "tail_content", 1024)?);
    if lines.is_empty() { Err(bad_parameter("msgmenu")) } else { Ok(lines) }
}

fn optional_line<'a>(object: &'a Value, name: &str, most: usize) -> CallResult<Option<&'a str>> {
    object.optional_text(name)?.map(|_| limited(object, name, most)).transpose()
}
