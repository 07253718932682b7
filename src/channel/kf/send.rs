//! Sending to a visitor, and handing their session to a person (pages 94677 and 94669).

use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};

use super::session;
use crate::channel::{Admission, Channel, Delivery, Limits, SendOutcome, TEXT_BYTES};
use crate::hub::Hub;
use crate::model::outgoing::{Content, Effect, Hold, Outgoing};
use crate::model::records::Session;
use crate::model::time::Millis;
use crate::store::kf::{Visitor, accounts, sessions, visitors};
use crate::store::{Tx, outbox_admin};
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

fn endpoint(outgoing: &Outgoing) -> &'static str {
    match (&outgoing.effect, &outgoing.extras.ticket) {
        (Some(Effect::Transfer { .. }), _) => TRANSFER,
        (_, Some(_)) => SEND_ON_EVENT,
        _ => SEND,
    }
}

fn visitor(outgoing: &Outgoing) -> Visitor<'_> {
    Visitor {
        account: outgoing.extras.account.as_deref().unwrap_or_default(),
        id: &outgoing.target,
    }
}

/// Whether the session has changed hands since the message that caused this send.
fn is_overtaken(tx: &Tx, outgoing: &Outgoing) -> Result<bool> {
    let state = sessions::get(tx, visitor(outgoing))?;
    Ok(outgoing.origin.seq.is_some_and(|seq| seq < state.bot_from_seq))
}

/// Whether the text says that a person will take over, and the session has changed hands since.
/// If it were held, it would reach the visitor when they are back with the bot.
fn announces_past_transfer(tx: &Tx, text: &Outgoing) -> Result<bool> {
    // A case's own texts have a guard, and are still owed to the visitor.
    let Some(seq) = text.origin.seq.filter(|_| text.guard.is_none()) else { return Ok(false) };
    if !is_overtaken(tx, text)? {
        return Ok(false);
    }
    let sends = outbox_admin::caused_by(tx, seq)?;
    Ok(sends.iter().any(|send| endpoint(&send.outgoing) == TRANSFER))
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

    fn send_message(&self, Delivery { id, outgoing }: &Delivery) -> Result<(), SendOutcome> {
        let mut request = match &outgoing.content {
            Some(Content::Menu { head, items }) => {
                let button = |(at, item)| json!({"type": "click", "click": {"id": format!("choice_{at}"), "content": item}});
                let list: Vec<Value> = items.iter().enumerate().map(button).collect();
                json!({"msgid": id, "msgtype": "msgmenu", "msgmenu": {"head_content": head, "list": list}})
            }
            _ => json!({"msgid": id, "msgtype": "text", "text": {"content": outgoing.text}}),
        };
        if let Some(code) = &outgoing.extras.ticket {
            request["code"] = code.as_str().into();
        } else {
            request["touser"] = json!(outgoing.target);
            request["open_kfid"] = json!(outgoing.extras.account);
        }
        let Err(error) = self.0.client.post::<Value>(Credential::App, endpoint(outgoing), &request)
        else {
            return Ok(());
        };
        match error.errcode() {
            Some(REPEATED_MSGID) => Ok(()),
            Some(code) if SESSION_FORBIDS_SENDING.contains(&code) => {
                Err(SendOutcome::Held(error.to_string()))
            }
            _ => Err(error.into()),
        }
    }
}

impl Channel for Kf {
    fn limits(&self) -> Limits {
        Limits::overall(self.0.config().wecom.calls_per_minute.0)
    }

    fn refuses(&self, outgoing: &Outgoing) -> Option<&'static str> {
        if outgoing.to_group {
            Some("微信客服 has no groups")
        } else if endpoint(outgoing) == SEND_ON_EVENT && outgoing.text.len() > TEXT_BYTES {
            Some("a greeting is one message of at most 2,048 bytes")
        } else {
            None
        }
    }

    fn max_bytes(&self, outgoing: &Outgoing) -> usize {
        if outgoing.content.is_some() { usize::MAX } else { TEXT_BYTES }
    }

    fn shows(&self, content: &Content) -> bool {
        match content {
            Content::Menu { head, .. } => head.len() <= MAX_MENU_HEAD_BYTES,
            _ => false,
        }
    }

    fn drops_repeats_for(&self, _: &Outgoing) -> Millis {
        Millis::MAX
    }

    fn limiter(&self, outgoing: &Outgoing) -> Option<&str> {
        Some(endpoint(outgoing))
    }

    /// Transfers are listed under their account, so that texts that arrive do not clear the problem.
    fn subject<'a>(&self, outgoing: &'a Outgoing) -> &'a str {
        if endpoint(outgoing) == TRANSFER { visitor(outgoing).account } else { &outgoing.channel }
    }

    fn admit(&self, tx: &Tx, outgoing: &mut Outgoing, maybe_sent: bool) -> Result<Admission> {
        if outgoing.extras.account.is_none() {
            outgoing.extras.account = match visitors::last_account(tx, &outgoing.target)? {
                None => accounts::first(tx)?.map(|account| account.id),
                last => last,
            };
        }
        if outgoing.extras.account.is_none() {
            return Ok(Admission::Hold(Hold::Visitor));
        }
        let may_send = || -> Result<bool> {
            let bot_has_it = sessions::get(tx, visitor(outgoing))?.session == Session::Bot;
            // The attempt that may have arrived may also have used the last of the five sends.
            // A retry is safe, because WeCom refuses a repeated id.
            Ok(bot_has_it
                && (maybe_sent || visitors::has_allowance(tx, visitor(outgoing), tx.now)?))
        };
        Ok(match endpoint(outgoing) {
            TRANSFER if is_overtaken(tx, outgoing)? => {
                Admission::Withdraw("a servicer has taken the session meanwhile")
            }
            SEND if announces_past_transfer(tx, outgoing)? => {
                Admission::Withdraw("the handover that it announces is over")
            }
            SEND if !may_send()? => Admission::Hold(Hold::Visitor),
            _ => Admission::Go,
        })
    }

    fn send(&self, delivery: &Delivery) -> Result<Option<Value>, SendOutcome> {
        if let Some(Effect::Transfer { servicer }) = &delivery.outgoing.effect {
            let session = self.transfer(visitor(&delivery.outgoing), servicer.as_deref())?;
            return Ok(Some(json!({ "session": session })));
        }
        self.send_message(delivery).map(|()| None)
    }

    fn note_outcome(&self, tx: &mut Tx, outgoing: &Outgoing, outcome: &SendOutcome) -> Result<()> {
        match (endpoint(outgoing), outcome) {
            (SEND, SendOutcome::Sent(_)) => visitors::count_send(tx, visitor(outgoing)),
            (TRANSFER, SendOutcome::Sent(Some(result))) if !is_overtaken(tx, outgoing)? => {
                let session = serde_json::from_value(result["session"].clone())?;
                session::change(tx, visitor(outgoing), session)
            }
            (_, SendOutcome::Held(_)) => session::on_refusal(tx, visitor(outgoing)),
            _ => Ok(()),
        }
    }
}
