//! What people do in 微信客服. Each action is logged for `kf/sync_msg` and gives the doorbell.

use std::collections::{HashMap, HashSet};

use bytes::Bytes;
use serde_json::{Value, json};

use crate::model::time::{HOUR, MINUTE, Millis, SECOND};
use crate::sandbox::admission::Window;
use crate::sandbox::state::State;
use crate::sandbox::{Channel, Event, Receiver, Sandbox};

pub const REPLY_WINDOW: Millis = 48 * HOUR;
pub const SHORT_CODE_LIFE: Millis = 20 * SECOND;

const FROM_CUSTOMER: u8 = 3;
const FROM_SYSTEM: u8 = 4;
const FROM_SERVICER: u8 = 5;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum ServiceState {
    New = 0,
    Bot = 1,
    Queued = 2,
    Human = 3,
    /// Or not begun.
    #[default]
    Ended = 4,
}

#[derive(Default)]
pub struct Kf {
    pub log: Vec<(Millis, Value)>,
    /// The doorbells' tokens, with their ends.
    pub tokens: HashMap<String, Millis>,
    pub tokenless_pulls: Window,
    pub conversations: HashMap<String, Conversation>,
    pub used_ids: HashSet<String>,
    pub codes: HashMap<String, EventCode>,
}

#[derive(Default)]
pub struct Conversation {
    pub state: ServiceState,
    pub servicer: String,
    pub wrote: Option<Millis>,
    pub welcomed: Option<Millis>,
    /// Since the customer last wrote.
    pub replies: u32,
}

/// Allows one `kf/send_msg_on_event`.
pub struct EventCode {
    pub customer: String,
    pub ends: Millis,
    pub allows_menu: bool,
    pub is_welcome: bool,
}

impl Sandbox {
    pub fn kf_says(&self, customer: &str, text: &str) -> Event {
        self.state().customer_writes(customer, "text", json!({ "content": text }))
    }

    pub fn kf_taps_menu(&self, customer: &str, menu_id: &str, label: &str) -> Event {
        self.state().customer_writes(
            customer,
            "text",
            json!({ "content": label, "menu_id": menu_id }),
        )
    }

    pub fn kf_sends_image(&self, customer: &str, image: &[u8]) -> Event {
        let mut state = self.state();
        let id = state.store_media(Bytes::copy_from_slice(image));
        state.customer_writes(customer, "image", json!({ "media_id": id }))
    }

    /// The customer opens the account's link, which allows a welcome but no `kf/send_msg`.
    pub fn kf_enters(&self, customer: &str, scene: &str, scene_param: &str) -> Event {
        let mut state = self.state();
        let now = state.now;
        let mut event = json!({ "scene": scene, "scene_param": scene_param });
        let conversation = state.conversation(customer);
        if conversation
            .wrote
            .max(conversation.welcomed)
            .is_none_or(|last| now - last >= REPLY_WINDOW)
        {
            let code = EventCode {
                customer: customer.into(),
                ends: now + SHORT_CODE_LIFE,
                allows_menu: true,
                is_welcome: true,
            };
            event["welcome_code"] = state.issue_kf_code(code).into();
        }
        state.log_kf_event(customer, "enter_session", event);
        state.doorbell()
    }

    /// A human servicer takes the conversation and writes.
    pub fn kf_servicer_says(&self, customer: &str, servicer: &str, text: &str) -> Event {
        let mut state = self.state();
        let conversation = state.conversation(customer);
        (conversation.state, conversation.servicer) = (ServiceState::Human, servicer.into());
        let message = json!({
            "external_userid": customer,
            "servicer_userid": servicer,
            "text": { "content": text },
        });
        state.log_kf(FROM_SERVICER, "text", message);
        state.doorbell()
    }

    /// An accepted message turns out not to have arrived: it leaves `delivered`, and
    /// `msg_send_fail` is logged. `None` if no such message was delivered.
    pub fn kf_fail_send(&self, msgid: &str, fail_type: u8) -> Option<Event> {
        let mut state = self.state();
        let delivered = &mut state.ledger.delivered;
        let index =
            delivered.iter().position(|sent| sent.channel == Channel::Kf && sent.id == msgid)?;
        let customer = delivered.remove(index).to?;
        state.log_kf_failure(&customer, msgid, fail_type);
        Some(state.doorbell())
    }
}

impl State {
    pub(super) fn conversation(&mut self, customer: &str) -> &mut Conversation {
        self.channels.kf.conversations.entry(customer.to_owned()).or_default()
    }

    pub(super) fn issue_kf_code(&mut self, grant: EventCode) -> String {
        let code = self.mint("code-");
        self.channels.kf.codes.insert(code.clone(), grant);
        code
    }

    pub(super) fn log_kf_failure(&mut self, customer: &str, msgid: &str, fail_type: u8) {
        self.log_kf_event(
            customer,
            "msg_send_fail",
            json!({ "fail_msgid": msgid, "fail_type": fail_type }),
        );
    }

    fn customer_writes(&mut self, customer: &str, kind: &str, content: Value) -> Event {
        let now = self.now;
        let conversation = self.conversation(customer);
        (conversation.wrote, conversation.replies) = (Some(now), 0);
        if conversation.state == ServiceState::Ended {
            conversation.state = ServiceState::New;
        }
        self.log_kf(FROM_CUSTOMER, kind, json!({ "external_userid": customer, kind: content }));
        self.doorbell()
    }

    /// An event has the two ids inside it, not beside it.
    fn log_kf_event(&mut self, customer: &str, kind: &str, mut event: Value) {
        event["event_type"] = kind.into();
        event["open_kfid"] = json!(self.credentials.kf_account);
        event["external_userid"] = customer.into();
        self.log_kf(FROM_SYSTEM, "event", json!({ "event": event }));
    }

    fn log_kf(&mut self, origin: u8, kind: &str, mut message: Value) {
        if origin != FROM_SYSTEM {
            message["open_kfid"] = json!(self.credentials.kf_account);
        }
        message["msgid"] = self.mint("kf-").into();
        message["send_time"] = self.unix_seconds.into();
        message["origin"] = origin.into();
        message["msgtype"] = kind.into();
        self.channels.kf.log.push((self.now, message));
    }

    fn doorbell(&mut self) -> Event {
        let token = self.mint("bell-");
        self.channels.kf.tokens.insert(token.clone(), self.now + 10 * MINUTE);
        let xml = self.xml("", "event").text("Event", "kf_msg_or_event").text("Token", &token);
        xml.text("OpenKfId", &self.credentials.kf_account).to(Receiver::App)
    }
}
