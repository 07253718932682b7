//! Stores the messages and applies the events that a pull returned.

use anyhow::Result;

use super::session;
use crate::channel::arrival::{from_seconds, stamp};
use crate::channel::ending::{self, LateFailure};
use crate::hub::Hub;
use crate::model::ids::SendId;
use crate::model::message::channels::KF;
use crate::model::message::{Body, Extras, Kind, Message};
use crate::model::records::Session;
use crate::store::kf::accounts::Account;
use crate::store::kf::{Visitor, sessions, visitors};
use crate::store::{Tx, inbox};
use crate::wecom::kf::{Happened, Item};

pub fn store(tx: &mut Tx, hub: &Hub, account: &Account, item: &Item) -> Result<()> {
    let visitor = Visitor { account: &account.id, id: &item.visitor };
    // A first pull replays three days, which somebody else has dealt with.
    let backlog = account.backlog_s.zip(item.at_s).is_some_and(|(start_s, at_s)| at_s < start_s);
    let extras = Extras { account: Some(account.id.clone()), backlog, ..Extras::default() };
    match &item.what {
        Happened::VisitorSaid(content) => store_message(tx, hub, visitor, item, content, extras),
        Happened::ServicerSaid { servicer, content } => {
            let extras = Extras { employee: servicer.as_deref().map(Into::into), ..extras };
            let reply = message(hub, item, content.clone(), extras);
            inbox::append(tx, &Message { kind: Kind::ServicerReply, ..reply })?;
            session::change(tx, visitor, Session::Servicer)
        }
        Happened::Entered { welcome_code } => {
            store_entry(tx, hub, visitor, item, Extras { ticket: welcome_code.clone(), ..extras })
        }
        Happened::SessionTaken => session::change(tx, visitor, Session::Servicer),
        Happened::SessionEnded => session::change(tx, visitor, Session::Bot),
        Happened::Recalled { msgid } => inbox::recall(tx, KF, msgid),
        &Happened::SendFailed { ref msgid, reason: why, affects_everyone } => {
            let Some(id) = SendId::parse(msgid) else { return Ok(()) };
            ending::fail_late(tx, hub, LateFailure { channel: KF, id, why, affects_everyone })
        }
    }
}

fn message(hub: &Hub, item: &Item, content: Body, extras: Extras) -> Message {
    let is_backlog = extras.backlog;
    let message = Message::direct(KF, item.id.clone(), &item.visitor, content, extras);
    let mut message = stamp(hub, message, from_seconds(item.at_s));
    if is_backlog {
        message.expires_ms = message.received_ms;
    }
    message
}

/// The visitor has opened the chat.
fn store_entry(
    tx: &mut Tx,
    hub: &Hub,
    visitor: Visitor,
    item: &Item,
    extras: Extras,
) -> Result<()> {
    // A welcome code comes only after 48 quiet hours, by when a servicer's session may have lapsed.
    let may_have_lapsed = extras.ticket.is_some()
        && !extras.backlog
        && sessions::get(tx, visitor)?.session != Session::Bot;
    let is_new = inbox::append(tx, &message(hub, item, Body::Wordless(Kind::KfEnter), extras))?;
    if is_new && may_have_lapsed {
        let seq = inbox::head(tx)?;
        sessions::ask_for_check(tx, visitor, seq)?;
    }
    Ok(())
}

fn store_message(
    tx: &mut Tx,
    hub: &Hub,
    visitor: Visitor,
    item: &Item,
    content: &Body,
    mut extras: Extras,
) -> Result<()> {
    let bot_has_it = sessions::get(tx, visitor)?.session == Session::Bot;
    extras.released_held = bot_has_it && visitors::has_held(tx, visitor)?;
    let message = message(hub, item, content.clone(), extras);
    if !inbox::append(tx, &message)? {
        return Ok(());
    }
    let age = from_seconds(item.at_s).map_or(0, |at| tx.wall.saturating_sub(at).clamp(0, tx.now));
    visitors::note_message(tx, visitor, message.received_ms - age)?;
    if message.extras().released_held {
        visitors::release_held(tx, visitor, message.received_ms)?;
    } else if !bot_has_it && !message.extras().backlog {
        let seq = inbox::head(tx)?;
        sessions::ask_for_check(tx, visitor, seq)?;
    }
    Ok(())
}
