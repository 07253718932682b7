//! Broadcast tasks (企业群发), which reach nobody until staff confirm them.

use serde_json::json;

use super::content::text_and_attachments;
use crate::sandbox::call::{Call, CallResult, Fields, bad_parameter, refusal};
use crate::sandbox::corp::{Id, staff_key};
use crate::sandbox::state::State;
use crate::sandbox::{Channel, Delivered, Sandbox};

/// The messages that wait for an employee to confirm them.
#[derive(Default)]
pub struct Broadcasts(Vec<Delivered>);

impl Sandbox {
    /// Employees confirm every waiting task, which delivers its messages.
    pub fn confirm_broadcasts(&self) {
        let state = &mut *self.state();
        state.history.delivered.append(&mut state.channels.broadcasts.0);
    }
}

pub fn add_template(state: &mut State, call: &Call) -> CallResult {
    let body = &call.body;
    let id = state.new_id("task-");
    let parts = text_and_attachments(state, body, Channel::Broadcast, &id)?;
    let sender = body.optional_text("sender")?.map(staff_key);
    let (to_groups, listed) = match body.optional_text("chat_type")?.unwrap_or("single") {
        "single" => (false, body.texts("external_userid", 10_000)?),
        "group" if sender.is_some() => (true, body.texts("chat_id_list", 2000)?),
        "group" => return Err(bad_parameter("sender")),
        _ => return Err(bad_parameter("chat_type")),
    };
    let mut recipients: Vec<Id> = listed.into_iter().map(Id::from).collect();
    if recipients.is_empty() {
        state.history.violation("externalcontact/add_msg_template", "an empty recipient list");
        // As in WeCom, this selects every one of the sender's customers.
        if let Some(sender) = sender.as_ref().filter(|_| !to_groups) {
            recipients = state.corp.customers_of(sender);
        }
    }
    let may_send = |staff: &Id| sender.as_ref().is_none_or(|sender| sender == staff);
    let (reached, failed): (Vec<_>, Vec<_>) = recipients.into_iter().partition(|id| {
        if to_groups {
            state.live_group(id).is_some_and(|group| may_send(&group.owner))
        } else {
            state
                .corp
                .customers
                .get(id)
                .is_some_and(|customer| customer.salespeople.iter().any(may_send))
        }
    });
    if reached.is_empty() {
        return Err(refusal(41048, "nobody to send to"));
    }
    for id in &reached {
        let address = if to_groups { Delivered::for_chat } else { Delivered::for_person };
        state.channels.broadcasts.0.extend(parts.iter().map(|part| address(part.clone(), id)));
    }
    Ok(json!({ "fail_list": failed, "msgid": id }))
}
