//! Sending to a visitor, and handing their session to a person (pages 94677 and 94669).

use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};

use super::session;
use crate::channel::{Admission, Channel, Delivery, Limits, Outcome, TEXT_BYTES};
use crate::hub::Hub;
use crate::model::parcel::{Hold, Parcel, Rich};
use crate::model::records::Session;
use crate::model::time::Millis;
use crate::store::Tx;
use crate::store::kf::{Visitor, accounts, sessions, visitors};
use crate::wecom::client::Credential;
use crate::wecom::errcode::CallError;

const SEND: &str = "kf/send_msg";
const SEND_ON_EVENT: &str = "kf/send_msg_on_event";
const TRANSFER: &str = "kf/service_state/trans";
const REPEATED_MSGID: i64 = 95033;
/// The session has ended, or is queued or with a servicer.
const SESSION_FORBIDS_SENDING: [i64; 2] = [95013, 95018];
const MAX_MENU_HEAD_BYTES: usize = 1024;

pub struct Kf(pub Arc<Hub>);

fn endpoint(parcel: &Parcel) -> &'static str {
    match (&parcel.rich, &parcel.extras.ticket) {
        (Some(Rich::Transfer { .. }), _) => TRANSFER,
        (_, Some(_)) => SEND_ON_EVENT,
        _ => SEND,
    }
}

fn visitor(parcel: &Parcel) -> Visitor<'_> {
    Visitor { account: parcel.extras.account.as_deref().unwrap_or_default(), id: &parcel.target }
}

/// Whether the session has changed hands since the message that asked for this transfer.
fn is_overtaken(tx: &Tx, transfer: &Parcel) -> Result<bool> {
    let state = sessions::get(tx, visitor(transfer))?;
    Ok(transfer.origin.seq.is_some_and(|seq| seq < state.bot_from_seq))
}

impl Kf {
    fn move_session(&self, visitor: Visitor, servicer: Option<&str>) -> Result<Session, CallError> {
        let mut request = json!({"open_kfid": visitor.account, "external_userid": visitor.id});
        request["service_state"] = if servicer.is_some() { 3 } else { 2 }.into();
        if let Some(servicer) = servicer {
            request["servicer_userid"] = servicer.into();
        }
        self.0.client.post::<Value>(Credential::App, TRANSFER, &request)?;
        Ok(if servicer.is_some() { Session::Servicer } else { Session::Queued })
    }

    /// A servicer who is refused, as when they are off duty, is replaced by the queue.
    fn transfer(&self, visitor: Visitor, servicer: Option<&str>) -> Result<Session, CallError> {
        let is_refused = |moved: &Result<Session, CallError>| {
            moved.as_ref().is_err_and(|error| error.final_class().is_some())
        };
        let mut moved = self.move_session(visitor, servicer);
        if is_refused(&moved) && servicer.is_some() {
            moved = self.move_session(visitor, None);
        }
        // An earlier attempt may have worked, or a servicer may have been quicker.
        if is_refused(&moved)
            && let Some(session @ (Session::Queued | Session::Servicer)) =
                self.0.client.kf_session(visitor.account, visitor.id)?
        {
            return Ok(session);
        }
        moved
    }

    fn send_message(&self, Delivery { id, parcel }: &Delivery) -> Result<(), Outcome> {
        let mut request = match &parcel.rich {
            Some(Rich::Menu { head, items }) => {
                let button = |(at, item)| json!({"type": "click", "click": {"id": format!("choice_{at}"), "content": item}});
                let list: Vec<Value> = items.iter().enumerate().map(button).collect();
                json!({"msgid": id, "msgtype": "msgmenu", "msgmenu": {"head_content": head, "list": list}})
            }
            _ => json!({"msgid": id, "msgtype": "text", "text": {"content": parcel.text}}),
        };
        if let Some(code) = &parcel.extras.ticket {
            request["code"] = code.as_str().into();
        } else {
            request["touser"] = json!(parcel.target);
            request["open_kfid"] = json!(parcel.extras.account);
        }
        let Err(error) = self.0.client.post::<Value>(Credential::App, endpoint(parcel), &request)
        else {
            return Ok(());
        };
        match error.errcode() {
            Some(REPEATED_MSGID) => Ok(()),
            Some(code) if SESSION_FORBIDS_SENDING.contains(&code) => {
                Err(Outcome::Held(error.to_string()))
            }
            _ => Err(error.into()),
        }
    }
}

impl Channel for Kf {
    fn limits(&self) -> Limits {
        Limits::overall(self.0.config().wecom.calls_per_minute.0)
    }

    fn refuses(&self, parcel: &Parcel) -> Option<&'static str> {
        if parcel.to_group {
            Some("微信客服 has no groups")
        } else if endpoint(parcel) == SEND_ON_EVENT && parcel.text.len() > TEXT_BYTES {
            Some("a greeting is one message of at most 2,048 bytes")
        } else {
            None
        }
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

    /// Texts that arrive must not hide transfers that fail.
    fn subject<'a>(&self, parcel: &'a Parcel) -> &'a str {
        if endpoint(parcel) == TRANSFER { visitor(parcel).account } else { &parcel.channel }
    }

    fn admit(&self, tx: &Tx, parcel: &mut Parcel, maybe_sent: bool) -> Result<Admission> {
        if parcel.extras.account.is_none() {
            parcel.extras.account = match visitors::last_account(tx, &parcel.target)? {
                None => accounts::first(tx)?.map(|account| account.id),
                last => last,
            };
        }
        if parcel.extras.account.is_none() {
            return Ok(Admission::Hold(Hold::Visitor));
        }
        let may_send = || -> Result<bool> {
            let bot_has_it = sessions::get(tx, visitor(parcel))?.session == Session::Bot;
            // A repeat is refused for its id, and so needs no allowance.
            Ok(bot_has_it && (maybe_sent || visitors::has_allowance(tx, visitor(parcel), tx.now)?))
        };
        Ok(match endpoint(parcel) {
            TRANSFER if is_overtaken(tx, parcel)? => {
                Admission::Withdraw("a servicer has taken the session meanwhile")
            }
            SEND if !may_send()? => Admission::Hold(Hold::Visitor),
            _ => Admission::Go,
        })
    }

    fn send(&self, delivery: &Delivery) -> Result<Option<Value>, Outcome> {
        if let Some(Rich::Transfer { servicer }) = &delivery.parcel.rich {
            let session = self.transfer(visitor(&delivery.parcel), servicer.as_deref())?;
            return Ok(Some(json!({ "session": session })));
        }
        self.send_message(delivery).map(|()| None)
    }

    fn note_outcome(&self, tx: &mut Tx, parcel: &Parcel, outcome: &Outcome) -> Result<()> {
        match (endpoint(parcel), outcome) {
            (SEND, Outcome::Sent(_)) => visitors::count_send(tx, visitor(parcel)),
            (TRANSFER, Outcome::Sent(Some(result))) if !is_overtaken(tx, parcel)? => {
                let session = serde_json::from_value(result["session"].clone())?;
                session::change(tx, visitor(parcel), session)
            }
            (_, Outcome::Held(_)) => session::on_refusal(tx, visitor(parcel)),
            _ => Ok(()),
        }
    }
}
