//! Welcome messages: one for each new relation, within 20 seconds of its event.

use std::collections::{HashMap, HashSet};

use serde_json::json;

use super::content::text_and_attachments;
use crate::model::time::{Millis, SECOND};
use crate::sandbox::call::{Call, CallResult, Fields, refusal};
use crate::sandbox::corp::{Id, staff_key};
use crate::sandbox::event::Xml;
use crate::sandbox::state::State;
use crate::sandbox::{Channel, Event, Sandbox};

#[derive(Default)]
pub struct Welcomes {
    /// The employee and customer that a code is for, and when the code expires.
    codes: HashMap<String, ((Id, Id), Millis)>,
    welcomed: HashSet<(Id, Id)>,
    /// Employees whose chats are archived, and the pairs in which the customer has agreed to that.
    archived: HashSet<Id>,
    consented: HashSet<(Id, Id)>,
}

impl Sandbox {
    /// From now on, this employee's new contacts cannot be welcomed until they have agreed.
    pub fn require_archive_consent(&self, staff: &str) {
        self.state().channels.welcomes.archived.insert(staff_key(staff));
    }

    /// The customer agrees to the archive. The event carries a new welcome code.
    pub fn consent_to_archive(&self, staff: &str, customer: &str) -> Vec<Event> {
        self.change(|state| {
            let pair = (staff_key(staff), customer.into());
            state.channels.welcomes.consented.insert(pair.clone());
            let code = state.issue_welcome_code(&pair).unwrap_or_default();
            let with_code = |xml: Xml| xml.optional("WelcomeCode", &code);
            Some(state.contact_event("msg_audit_approved", &pair, with_code))
        })
    }
}

impl State {
    /// Returns `None` if this employee has already welcomed this customer.
    pub fn issue_welcome_code(&mut self, pair: &(Id, Id)) -> Option<String> {
        if self.channels.welcomes.welcomed.contains(pair) {
            return None;
        }
        let code = self.new_id("welcome-");
        self.channels.welcomes.codes.insert(code.clone(), (pair.clone(), self.now + 20 * SECOND));
        Some(code)
    }
}

pub fn send(state: &mut State, call: &Call) -> CallResult {
    let code = call.body.text("welcome_code")?;
    let parts = text_and_attachments(state, &call.body, Channel::Welcome, code)?;
    let welcomes = &mut state.channels.welcomes;
    let live = welcomes.codes.get(code).filter(|(_, expires_at)| state.now < *expires_at);
    let (pair, _) = live.ok_or_else(|| refusal(41050, "invalid or expired welcome code"))?;
    if welcomes.archived.contains(&pair.0) && !welcomes.consented.contains(pair) {
        return Err(refusal(41053, "the customer has not agreed to the archive"));
    }
    if !welcomes.welcomed.insert(pair.clone()) {
        return Err(refusal(41051, "the customer has already been welcomed"));
    }
    state.history.delivered.extend(parts.into_iter().map(|part| part.for_person(&pair.1)));
    Ok(json!({}))
}
