//! What became of each send, and resending or dropping one.

use std::sync::Arc;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::{Page, PageQuery, Rejection};
use crate::channel::ending::{self, Ending};
use crate::channel::{Channel, Channels};
use crate::hub::Hub;
use crate::model::ids::SendId;
use crate::model::message::Extras;
use crate::model::outgoing::{Effect, Hold, Outgoing, SendState};

use crate::model::time::Millis;
use crate::store::outbox::OutboxRow;
use crate::store::{Connection, Tx, names, outbox, outbox_admin};

#[derive(Debug, Serialize, JsonSchema)]
pub struct SendView {
    pub id: SendId,
    pub state: SendState,
    pub hold: Option<Hold>,
    pub channel: String,
    pub to: Option<String>,
    pub chat_id: Option<String>,
    /// The person's or the group's name.
    pub name: Option<String>,
    pub mentions: Vec<String>,
    /// It answers a message from a gateway, so `to`, `chat_id` and `mentions` may be nicknames.
    pub from_gateway: bool,
    /// With offer codes blanked out.
    pub text: String,
    pub rule: Option<String>,
    pub inbox_seq: Option<i64>,
    pub attempts: u32,
    pub detail: Option<String>,
    pub result: Option<Value>,
    pub created_ms: Millis,
    pub finished_ms: Option<Millis>,
}

pub(super) fn is_from_gateway(extras: &Extras) -> bool {
    !extras.fields.is_empty()
}

impl SendView {
    pub(super) fn of_all(db: &Connection, sends: Vec<OutboxRow>) -> Result<Vec<Self>> {
        sends.into_iter().map(|send| Self::of(db, send)).collect()
    }

    fn of(db: &Connection, send: OutboxRow) -> Result<Self> {
        let Outgoing { channel, target, to_group, mentions, text, origin, effect, extras, .. } =
            send.outgoing;
        let name = if to_group {
            names::of_group(db, &target)?
        } else {
            names::of_person(db, &target, origin.chat.as_deref())?
        };
        let (to, chat_id) = if to_group { (None, Some(target)) } else { (Some(target), None) };
        Ok(Self {
            name,
            id: send.id,
            state: send.state,
            hold: send.hold,
            channel: channel.into(),
            to,
            chat_id,
            mentions,
            from_gateway: is_from_gateway(&extras),
            text,
            rule: origin.rule,
            inbox_seq: origin.seq,
            attempts: send.attempts,
            detail: send.detail,
            // What a call returned is the company's own data, so it is not shown.
            result: send.result.filter(|_| !matches!(effect, Some(Effect::Call { .. }))),
            created_ms: send.created_ms,
            finished_ms: send.finished_ms,
        })
    }
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct RequestView {
    pub id: SendId,
    /// Unfinished while any recipient's is, and `sent` only when everyone's is.
    pub state: SendState,
    pub hold: Option<Hold>,
    pub detail: Option<String>,
    pub recipients: Vec<SendView>,
}

fn parse_id(id: &str) -> Result<SendId, Rejection> {
    SendId::parse(id).ok_or(Rejection::not_found("message"))
}

/// A request to several recipients shows the state that has the lowest number here.
fn precedence(state: SendState) -> u8 {
    match state {
        SendState::Sending => 0,
        SendState::Queued => 1,
        SendState::Held => 2,
        SendState::Unknown => 3,
        SendState::Failed => 4,
        SendState::Expired => 5,
        SendState::Sent => 7,
        _ => 6,
    }
}

pub fn look_up(hub: &Hub, id: &str) -> Result<RequestView> {
    let id = parse_id(id)?;
    let rows =
        hub.store.read(|db| SendView::of_all(db, outbox_admin::sends_of_request(db, id)?))?;

    let representative = rows
        .iter()
        .min_by_key(|send| precedence(send.state))
        .ok_or(Rejection::not_found("message"))?;
    Ok(RequestView {
        id,
        state: representative.state.summary(),
        hold: representative.hold,
        detail: representative.detail.clone(),
        recipients: rows,
    })
}

pub fn page(hub: &Hub, state: Option<SendState>, query: &PageQuery) -> Result<Page<SendView>> {
    let before = SendId(query.numeric_cursor()?.unwrap_or(i64::MAX));
    let items = hub
        .store
        .read(|db| SendView::of_all(db, outbox_admin::page(db, state, before, query.limit())?))?;
    Ok(Page { next_cursor: query.next_cursor(&items, |send| send.id.0.to_string()), items })
}

#[derive(Debug, Clone, Copy)]
pub enum SendAction {
    Resend,
    Drop,
}

/// Applies to every recipient whose state allows it, or with `only_this` to the one row.
pub fn resend_or_drop(
    hub: &Arc<Hub>,
    channels: &Arc<Channels>,
    id: &str,
    action: SendAction,
    only_this: bool,
) -> Result<RequestView> {
    let send_id = parse_id(id)?;
    let writer_hub = hub.clone();
    let channels = channels.clone();
    hub.store.write(move |tx| {
        let rows = outbox_admin::sends_of_request(tx, send_id)?;
        let state: &str = rows.first().ok_or(Rejection::not_found("message"))?.state.into();
        let mut done = false;
        for send in rows.iter().filter(|send| !only_this || send.id == send_id) {
            // For a merged send, act on the send that it was merged into.
            let Some(send) = outbox::get(tx, send.merged_into.unwrap_or(send.id))? else {
                continue;
            };
            let channel = channels.get(&send.outgoing.channel).map(|channel| &**channel);
            done |= match action {
                SendAction::Resend => resend(tx, &writer_hub, channel, &send)?,
                SendAction::Drop => drop_send(tx, &writer_hub, channel, &send)?,
            };
        }
        ensure!(done, Rejection::conflict("wrong_state", format!("it is {state}")));
        Ok(())
    })?;
    look_up(hub, id)
}

/// Returns whether the send's state allows it. A send that may have arrived keeps its id, so that
/// the receiver can recognise the repeat.
fn resend(tx: &mut Tx, hub: &Hub, channel: Option<&dyn Channel>, send: &OutboxRow) -> Result<bool> {
    use SendState::{Expired, Failed, Unknown};
    let is_allowed =
        matches!(send.state, Failed | Unknown | Expired) || send.hold == Some(Hold::Restore);
    if is_allowed {
        let keeps_id = channel.is_some_and(|channel| channel.keeps_id_after_failure());
        let expires_ms = tx.now + hub.config().ttl();
        outbox_admin::resend(tx, send.id, expires_ms, send.state == Failed && !keeps_id)?;
    }
    Ok(is_allowed)
}

/// Returns whether the send's state allows it.
fn drop_send(
    tx: &mut Tx,
    hub: &Hub,
    channel: Option<&dyn Channel>,
    send: &OutboxRow,
) -> Result<bool> {
    use SendState::{Dropped, Expired, Failed, Held, Queued, Unknown};
    match send.state {
        // It has already ended, and whatever follows from that has already been done.
        Failed | Unknown | Expired => outbox_admin::mark_dropped(tx, send.id)?,
        Queued | Held => {
            let dropped = Ending { state: Dropped, detail: send.detail.as_deref(), result: None };
            ending::end(tx, hub, channel, send, dropped)?;
        }
        _ => return Ok(false),
    }
    Ok(true)
}
