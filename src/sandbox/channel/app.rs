//! One-to-one messages between the self-built app and employees.

use std::collections::{BTreeSet, HashMap};

use bytes::Bytes;
use serde_json::{Value, json};

use super::content::{limited, unsupported};
use crate::model::time::{Millis, SECOND};
use crate::sandbox::admission::RateWindow;
use crate::sandbox::call::{Call, CallResult, Fields, bad_parameter, misuse, refusal};
use crate::sandbox::corp::{Id, pairs_of, staff_key};
use crate::sandbox::event::Xml;
use crate::sandbox::lagged::View::Served;
use crate::sandbox::state::State;
use crate::sandbox::{Channel, Delivered, Event, Receiver, Sandbox};

const TEXT_BYTES: usize = 2048;
/// WeCom drops messages to one employee past these rates, and still reports success.
const MEMBER_PER_MINUTE: usize = 30;
const MEMBER_PER_HOUR: usize = 1000;

#[derive(Default)]
pub struct App {
    received: HashMap<Id, RateWindow>,
    /// Requests sent with the duplicate check, each with when a repeat stops being dropped.
    checked: HashMap<Bytes, Millis>,
}

impl Sandbox {
    /// An employee writes to the app. To imitate WeCom's retry, deliver the same event again.
    pub fn staff_says(&self, userid: &str, text: &str) -> Event {
        self.state().app_message(userid, "text", |xml| xml.text("Content", text))
    }

    pub fn staff_sends_image(&self, userid: &str, image: &[u8]) -> Event {
        let mut state = self.state();
        let id = state.store_media(Bytes::copy_from_slice(image));
        state.app_message(userid, "image", |xml| xml.text("MediaId", &id))
    }
}

impl State {
    fn app_message(&mut self, userid: &str, kind: &str, content: impl FnOnce(Xml) -> Xml) -> Event {
        // The id is past 2^53, to catch a client that reads it as a float.
        let id = self.rng.u64(1 << 62..1 << 63);
        let xml = content(self.xml(self.corp.userid_of(&staff_key(userid)), kind));
        xml.bare("MsgId", id).bare("AgentID", self.credentials.agent_id).to(Receiver::App)
    }
}

pub fn send(state: &mut State, call: &Call) -> CallResult {
    let body = &call.body;
    if body["agentid"] != state.credentials.agent_id {
        return Err(misuse(40056, "invalid agentid"));
    }
    let kind = body.text("msgtype")?;
    let text = content(state, kind, &body[kind])?;
    let (recipients, mut reply) = recipients(state, body)?;
    let id = state.new_id("msg-");
    reply["msgid"] = id.as_str().into();
    if body.number("enable_duplicate_check")? == Some(1) {
        let interval = body.number("duplicate_check_interval")?.unwrap_or(1800);
        if interval > 4 * 3600 {
            return Err(bad_parameter("duplicate_check_interval"));
        }
        let until = state.channels.app.checked.entry(call.raw.clone()).or_insert(Millis::MIN);
        if state.now < *until {
            return Ok(reply);
        }
        *until = state.now + interval as Millis * SECOND;
    }
    for key in recipients {
        let received = state.channels.app.received.entry(key.clone()).or_default();
        if received.admit(state.now, MEMBER_PER_MINUTE, MEMBER_PER_HOUR).is_ok() {
            state
                .history
                .delivered
                .push(Delivered::new(Channel::App, kind, &text, &id).for_person(&key));
        } else {
            state
                .history
                .violation("message/send", format!("dropped in silence: too many for {key}"));
        }
    }
    Ok(reply)
}

fn content(state: &mut State, kind: &str, part: &Value) -> CallResult<String> {
    Ok(match kind {
        "text" => {
            let text = limited(part, "content", usize::MAX)?;
            if text.len() > TEXT_BYTES {
                state.history.violation("message/send", "the text was cut at 2048 bytes");
            }
            text[..text.floor_char_boundary(TEXT_BYTES)].to_owned()
        }
        "markdown" => limited(part, "content", TEXT_BYTES)?.to_owned(),
        "textcard" => {
            [part.text("title")?, part.text("description")?, part.text("url")?].join("\n")
        }
        "image" | "voice" | "video" | "file" => state.media_id(part, "media_id")?.to_owned(),
        _ => return unsupported(kind),
    })
}

/// Who gets the message, and the reply's fields that name the invalid recipients.
fn recipients(state: &State, body: &Value) -> CallResult<(BTreeSet<Id>, Value)> {
    let corp = &state.corp;
    let under = |id: u32| {
        let department_members = corp
            .subtree(Served, id)
            .into_iter()
            .flat_map(|id| corp.department_members.served.range(pairs_of(&id)));
        department_members.map(|((_, key), ())| key.clone())
    };
    let resolve = |field, name: &str| -> Vec<Id> {
        match (field, name.parse::<u32>()) {
            ("touser", _) if name == "@all" => corp.staff.served.keys().cloned().collect(),
            ("touser", _) => vec![staff_key(name)],
            ("toparty", Ok(id)) => under(id).collect(),
            ("totag", Ok(id)) => corp.directory_tags.served.get(&id).map_or(Vec::new(), |tag| {
                tag.departments
                    .iter()
                    .flat_map(|&id| under(id))
                    .chain(tag.users.iter().cloned())
                    .collect()
            }),
            _ => Vec::new(),
        }
    };
    let (mut found, mut reply) = (BTreeSet::new(), Value::Null);
    for (field, invalid_field, most) in [
        ("touser", "invaliduser", 1000),
        ("toparty", "invalidparty", 100),
        ("totag", "invalidtag", 100),
    ] {
        let Some(names) = body.optional_text(field)? else { continue };
        if names.split('|').count() > most {
            return Err(bad_parameter(field));
        }
        let mut invalid = Vec::new();
        for name in names.split('|') {
            let mut keys = resolve(field, name);
            keys.retain(|key| state.visible_staff(key).is_some());
            if keys.is_empty() {
                invalid.push(name.to_ascii_lowercase());
            }
            found.extend(keys);
        }
        reply[invalid_field] = json!(invalid.join("|"));
    }
    if reply.is_null() {
        return Err(misuse(82001, "no recipient given"));
    }
    if found.is_empty() {
        return Err(refusal(81013, "user & party & tag all invalid"));
    }
    Ok((found, reply))
}
