//! What people do in 微信客服. Each action is logged for `kf/sync_msg` and returns its notification.

use std::collections::{BTreeMap, HashMap, HashSet};

use bytes::Bytes;
use serde_json::{Value, json};

use crate::model::time::{HOUR, MINUTE, Millis, SECOND};
use crate::sandbox::admission::RateWindow;
use crate::sandbox::state::State;
use crate::sandbox::{Channel, Event, Receiver, Sandbox};

pub const REPLY_WINDOW: Millis = 48 * HOUR;
pub const SHORT_CODE_LIFE: Millis = 20 * SECOND;

/// The values of a message's `origin`.
const FROM_CUSTOMER: u8 = 3;
const FROM_SYSTEM: u8 = 4;
const FROM_SERVICER: u8 = 5;

/// The values of `change_type` in a `session_status_change` event.
const TAKEN_FROM_QUEUE: u8 = 1;
const TRANSFERRED: u8 = 2;
const ENDED_BY_SERVICER: u8 = 3;
const REOPENED: u8 = 4;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum ServiceState {
    New = 0,
    Bot = 1,
    Queued = 2,
    Human = 3,
    /// Also the state of a session that has not begun.
    #[default]
    Ended = 4,
}

#[derive(Default)]
pub struct Kf {
    /// Accounts besides the first, each with whether the app manages it.
    pub more_accounts: BTreeMap<String, bool>,
    /// Each account's messages and events, with their times, for `kf/sync_msg`.
    pub logs: HashMap<String, Vec<(Millis, Value)>>,
    /// The notifications' tokens, each with when it expires.
    pub tokens: HashMap<String, Millis>,
    pub tokenless_pulls: RateWindow,
    pub sessions: HashMap<Visitor, Session>,
    pub off_duty: HashSet<String>,
    pub used_ids: HashSet<String>,
    pub codes: HashMap<String, EventCode>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Visitor {
    pub account: String,
    pub id: String,
}

#[derive(Default)]
pub struct Session {
    pub state: ServiceState,
    pub began: Millis,
    pub servicer: String,
    /// When the visitor last wrote.
    pub wrote: Option<Millis>,
    pub welcomed: Option<Millis>,
    /// How many messages the visitor was sent since they last wrote.
    pub replies: u32,
}

/// Allows one `kf/send_msg_on_event`.
pub struct EventCode {
    pub visitor: Visitor,
    pub expires_at: Millis,
    pub allows_menu: bool,
    pub is_welcome: bool,
}

/// These methods use the account in the credentials, unless they take an `account`.
impl Sandbox {
    fn kf_visitor(&self, customer: &str) -> Visitor {
        Visitor { account: self.credentials().kf_account.clone(), id: customer.into() }
    }

    /// Adds an account. If the app does not manage it, calls that name it get 48007.
    pub fn add_kf_account(&self, account: &str, is_managed: bool) {
        self.state().channels.kf.more_accounts.insert(account.into(), is_managed);
    }

    pub fn kf_says(&self, customer: &str, text: &str) -> Event {
        self.kf_sends(customer, "text", json!({ "content": text }))
    }

    pub fn kf_says_to(&self, account: &str, customer: &str, text: &str) -> Event {
        let visitor = Visitor { account: account.into(), id: customer.into() };
        self.state().visitor_writes(&visitor, "text", json!({ "content": text }))
    }

    /// A message of any `msgtype`, with the body that WeCom documents for it.
    pub fn kf_sends(&self, customer: &str, kind: &str, body: Value) -> Event {
        self.state().visitor_writes(&self.kf_visitor(customer), kind, body)
    }

    pub fn kf_taps_menu(&self, customer: &str, menu_id: &str, label: &str) -> Event {
        self.kf_sends(customer, "text", json!({ "content": label, "menu_id": menu_id }))
    }

    pub fn kf_sends_image(&self, customer: &str, image: &[u8]) -> Event {
        let id = self.state().store_media(Bytes::copy_from_slice(image));
        self.kf_sends(customer, "image", json!({ "media_id": id }))
    }

    /// The visitor takes their latest message back. `None` if they have sent none.
    pub fn kf_recalls(&self, customer: &str) -> Option<Event> {
        let (visitor, mut state) = (self.kf_visitor(customer), self.state());
        let is_theirs = |entry: &&Value| {
            entry["origin"] == FROM_CUSTOMER && entry["external_userid"] == customer
        };
        let log = state.channels.kf.logs.get(&visitor.account)?;
        let msgid = log.iter().rev().map(|(_, entry)| entry).find(is_theirs)?["msgid"].clone();
        Some(state.log_kf_event(&visitor, "user_recall_msg", json!({ "recall_msgid": msgid })))
    }

    /// The customer opens the account's link, which allows a welcome but no `kf/send_msg`.
    pub fn kf_enters(&self, customer: &str, scene: &str, scene_param: &str) -> Event {
        let (visitor, mut state) = (self.kf_visitor(customer), self.state());
        let now = state.now;
        let mut event = json!({ "scene": scene, "scene_param": scene_param });
        let session = state.kf_session(&visitor);
        if session.wrote.max(session.welcomed).is_none_or(|last| now - last >= REPLY_WINDOW) {
            let expires_at = now + SHORT_CODE_LIFE;
            let code = EventCode {
                visitor: visitor.clone(),
                expires_at,
                allows_menu: true,
                is_welcome: true,
            };
            event["welcome_code"] = state.issue_kf_code(code).into();
        }
        state.log_kf_event(&visitor, "enter_session", event)
    }

    /// A servicer picks the session up.
    pub fn kf_servicer_takes(&self, customer: &str, servicer: &str) -> Event {
        let (visitor, mut state) = (self.kf_visitor(customer), self.state());
        let change_type = match state.give_to_servicer(&visitor, servicer) {
            ServiceState::Human => TRANSFERRED,
            ServiceState::Ended => REOPENED,
            _ => TAKEN_FROM_QUEUE,
        };
        let event = json!({ "change_type": change_type, "new_servicer_userid": servicer });
        state.log_kf_event(&visitor, "session_status_change", event)
    }

    /// Another program gives the session to a servicer through the API, for which there is no event.
    pub fn kf_assigns_silently(&self, customer: &str, servicer: &str) {
        self.state().give_to_servicer(&self.kf_visitor(customer), servicer);
    }

    /// A servicer writes to the visitor, which also gives them the session.
    pub fn kf_servicer_says(&self, customer: &str, servicer: &str, text: &str) -> Event {
        let (visitor, mut state) = (self.kf_visitor(customer), self.state());
        state.give_to_servicer(&visitor, servicer);
        let message = json!({
            "external_userid": customer,
            "servicer_userid": servicer,
            "text": { "content": text },
        });
        state.log_kf(&visitor.account, FROM_SERVICER, "text", message)
    }

    pub fn kf_servicer_ends(&self, customer: &str) -> Event {
        let (visitor, mut state) = (self.kf_visitor(customer), self.state());
        let session = state.kf_session(&visitor);
        session.state = ServiceState::Ended;
        let event =
            json!({ "change_type": ENDED_BY_SERVICER, "old_servicer_userid": session.servicer });
        state.log_kf_event(&visitor, "session_status_change", event)
    }

    pub fn kf_set_on_duty(&self, servicer: &str, is_on_duty: bool) {
        let off_duty = &mut self.state().channels.kf.off_duty;
        if is_on_duty {
            off_duty.remove(servicer);
        } else {
            off_duty.insert(servicer.into());
        }
    }

    /// WeCom's `service_state`: 2 is queued, 3 is with a servicer and 4 has ended.
    pub fn kf_service_state(&self, customer: &str) -> u8 {
        self.state().kf_session(&self.kf_visitor(customer)).state as u8
    }

    /// An accepted message turns out not to have arrived: it leaves `delivered`, and
    /// `msg_send_fail` is logged. `None` if no such message was delivered.
    pub fn kf_fail_send(&self, msgid: &str, fail_type: u8) -> Option<Event> {
        let mut state = self.state();
        let delivered = &mut state.history.delivered;
        let index =
            delivered.iter().position(|sent| sent.channel == Channel::Kf && sent.id == msgid)?;
        let visitor = self.kf_visitor(&delivered.remove(index).to?);
        Some(state.log_kf_failure(&visitor, msgid, fail_type))
    }
}

impl State {
    /// A session lapses after 48 hours, with no event.
    pub(super) fn kf_session(&mut self, visitor: &Visitor) -> &mut Session {
        let session = self.channels.kf.sessions.entry(visitor.clone()).or_default();
        if self.now - session.began.max(session.wrote.unwrap_or(0)) >= REPLY_WINDOW {
            session.state = ServiceState::Ended;
        }
        session
    }

    /// Returns the state that the session was in.
    fn give_to_servicer(&mut self, visitor: &Visitor, servicer: &str) -> ServiceState {
        let now = self.now;
        let session = self.kf_session(visitor);
        session.servicer = servicer.into();
        session.began = now;
        std::mem::replace(&mut session.state, ServiceState::Human)
    }

    pub(super) fn issue_kf_code(&mut self, event_code: EventCode) -> String {
        let code = self.new_id("code-");
        self.channels.kf.codes.insert(code.clone(), event_code);
        code
    }

    pub(super) fn log_kf_failure(
        &mut self,
        visitor: &Visitor,
        msgid: &str,
        fail_type: u8,
    ) -> Event {
        let event = json!({ "fail_msgid": msgid, "fail_type": fail_type });
        self.log_kf_event(visitor, "msg_send_fail", event)
    }

    fn visitor_writes(&mut self, visitor: &Visitor, kind: &str, content: Value) -> Event {
        let now = self.now;
        let session = self.kf_session(visitor);
        session.wrote = Some(now);
        session.replies = 0;
        if session.state == ServiceState::Ended {
            session.state = ServiceState::New;
            session.began = now;
        }
        let message = json!({ "external_userid": visitor.id, kind: content });
        self.log_kf(&visitor.account, FROM_CUSTOMER, kind, message)
    }

    /// Unlike a message, an event has `open_kfid` and `external_userid` inside its `event` object.
    fn log_kf_event(&mut self, visitor: &Visitor, kind: &str, mut event: Value) -> Event {
        event["event_type"] = kind.into();
        event["open_kfid"] = json!(visitor.account);
        event["external_userid"] = json!(visitor.id);
        self.log_kf(&visitor.account, FROM_SYSTEM, "event", json!({ "event": event }))
    }

    fn log_kf(&mut self, account: &str, origin: u8, kind: &str, mut message: Value) -> Event {
        if origin != FROM_SYSTEM {
            message["open_kfid"] = account.into();
        }
        message["msgid"] = self.new_id("kf-").into();
        message["send_time"] = self.unix_seconds.into();
        message["origin"] = origin.into();
        message["msgtype"] = kind.into();
        self.channels.kf.logs.entry(account.into()).or_default().push((self.now, message));

        let token = self.new_id("token-");
        self.channels.kf.tokens.insert(token.clone(), self.now + 10 * MINUTE);
        let xml = self.xml("", "event").text("Event", "kf_msg_or_event").text("Token", &token);
        xml.text("OpenKfId", account).to(Receiver::App)
    }
}
