//! Sending on 微信客服: one to one, to a visitor who wrote first.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Channel, Delivery, Limits, Outcome, TEXT_BYTES};
use crate::hub::Hub;
use crate::model::parcel::{Parcel, Rich};
use crate::model::time::Millis;
use crate::wecom::client::Credential;

const SEND: &str = "kf/send_msg";
const SEND_ON_EVENT: &str = "kf/send_msg_on_event";
const TRANSFER: &str = "kf/service_state/trans";
const REPEATED_MSGID: i64 = 95033;
const MAX_MENU_HEAD_BYTES: usize = 1024;
const QUEUED: u8 = 2;
const WITH_A_PERSON: u8 = 3;

pub struct Kf(pub Arc<Hub>);

fn endpoint(parcel: &Parcel) -> &'static str {
    match (&parcel.rich, &parcel.extras.ticket) {
        (Some(Rich::Transfer { .. }), _) => TRANSFER,
        (_, Some(_)) => SEND_ON_EVENT,
        _ => SEND,
    }
}

impl Channel for Kf {
    fn limits(&self) -> Limits {
        Limits::overall(self.0.config().wecom.calls_per_minute.0)
    }

    fn refuses(&self, parcel: &Parcel) -> Option<&'static str> {
        let too_long = endpoint(parcel) == SEND_ON_EVENT && parcel.text.len() > TEXT_BYTES;
        (parcel.to_group.then_some("微信客服 has no groups"))
            .or(too_long.then_some("a greeting is one message of at most 2,048 bytes"))
    }

    fn max_bytes(&self, parcel: &Parcel) -> usize {
        if parcel.rich.is_some() { usize::MAX } else { TEXT_BYTES }
    }

    fn shows(&self, rich: &Rich) -> bool {
        match rich {
            Rich::Menu { head, .. } => head.len() <= MAX_MENU_HEAD_BYTES,
            _ => matches!(rich, Rich::Transfer { .. }),
        }
    }

    fn drops_repeats_for(&self, _: &Parcel) -> Millis {
        Millis::MAX
    }

    fn gate(&self, parcel: &Parcel) -> Option<&str> {
        Some(endpoint(parcel))
    }

    fn send(&self, Delivery { id, parcel }: &Delivery) -> Result<Option<Value>, Outcome> {
        let account = &parcel.extras.account;
        let mut request = match &parcel.rich {
            Some(Rich::Transfer { servicer }) => {
                let state = if servicer.is_some() { WITH_A_PERSON } else { QUEUED };
                let mut request = json!({"open_kfid": account, "external_userid": parcel.target, "service_state": state});
                servicer
                    .iter()
                    .for_each(|userid| request["servicer_userid"] = userid.as_str().into());
                self.0.client.post::<Value>(Credential::App, TRANSFER, &request)?;
                return Ok(None);
            }
            Some(Rich::Menu { head, items }) => {
                let button = |(at, item)| json!({"type": "click", "click": {"id": format!("choice_{at}"), "content": item}});
                let list: Vec<Value> = items.iter().enumerate().map(button).collect();
                json!({"msgid": id, "msgtype": "msgmenu", "msgmenu": {"head_content": head, "list": list}})
            }
            _ => json!({"msgid": id, "msgtype": "text", "text": {"content": parcel.text}}),
        };
        match &parcel.extras.ticket {
            Some(code) => request["code"] = code.as_str().into(),
            None => {
                (request["touser"], request["open_kfid"]) = (json!(parcel.target), json!(account))
            }
        }
        match self.0.client.post::<Value>(Credential::App, endpoint(parcel), &request) {
            Err(error) if error.errcode() != Some(REPEATED_MSGID) => Err(error.into()),
            _ => Ok(None),
        }
    }
}
