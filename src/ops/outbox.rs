//! Looking after the outbox: what became of each send, resends, drops and the pause switches.

use std::sync::Arc;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::{Page, PageQuery, Rejection};
use crate::channel::ending::{self, Ending};
use crate::channel::{Channel, Channels};
use crate::hub::Hub;
use crate::model::ids::{MAX_ID_BYTES, SendId};
use crate::model::message::Extras;
use crate::model::outgoing::{Effect, Hold, Outgoing, SendState};
use crate::model::records::PauseScope;
use crate::model::time::Millis;
use crate::store::outbox::OutboxRow;
use crate::store::{Connection, names, outbox_admin, pauses};
use crate::store::{Tx, outbox};

#[derive(Debug, Serialize, JsonSchema)]
pub struct SendView {
    pub id: SendId,
    pub state: SendState,
    pub hold: Option<Hold>,
    pub channel: String,
    pub to: Option<String>,
    pub chat_id: Option<String>,
    /// Of the person or the group.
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
        let name = match to_group {
            true => names::of_group(db, &target)?,
            false => names::of_person(db, &target, origin.chat.as_deref())?,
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
            // A call's reply is the shop's data, not the send's.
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

pub fn look_up(hub: &Hub, id: &str) -> Result<RequestView> {
    use SendState::{Expired, Failed, Held, Queued, Sending, Sent, Unknown};
    let id = parse_id(id)?;
    let rows = hub.store.read(|db| SendView::of_all(db, outbox_admin::with_siblings(db, id)?))?;
    let rank = |send: &&SendView| {
        [Sending, Queued, Held, Unknown, Failed, Expired]
            .iter()
            .position(|state| *state == send.state)
            .unwrap_or(6 + usize::from(send.state == Sent))
    };
    let telling = rows.iter().min_by_key(rank).ok_or(Rejection::not_found("message"))?;
    Ok(RequestView {
        id,
        state: telling.state.summary(),
        hold: telling.hold,
        detail: telling.detail.clone(),
        recipients: rows,
    })
}

pub fn page(hub: &Hub, state: Option<SendState>, query: &PageQuery) -> Result<Page<SendView>> {
    let before = SendId(query.numeric_cursor()?.unwrap_or(i64::MAX));
    let items = hub
        .store
        .read(|db| SendView::of_all(db, outbox_admin::page(db, state, before, query.limit())?))?;
    Ok(Page { next_cursor: query.after(&items, |send| send.id.0.to_string()), items })
}

#[derive(Debug, Clone, Copy)]
pub enum Remedy {
    Resend,
    Drop,
}

/// Applies to every recipient whose state allows it, or with `only_this` to the one row.
pub fn remedy(
    hub: &Arc<Hub>,
    channels: &Arc<Channels>,
    id: &str,
    remedy: Remedy,
    only_this: bool,
) -> Result<RequestView> {
    let (first, shared, channels) = (parse_id(id)?, hub.clone(), channels.clone());
    hub.store.write(move |tx| {
        let rows = outbox_admin::with_siblings(tx, first)?;
        let state: &str = rows.first().ok_or(Rejection::not_found("message"))?.state.into();
        let mut done = false;
        for send in rows.iter().filter(|send| !only_this || send.id == first) {
            // A merged reply has no life of its own.
            let Some(send) = outbox::get(tx, send.merged_into.unwrap_or(send.id))? else {
                continue;
            };
            let channel = channels.get(&send.outgoing.channel).map(|channel| &**channel);
            done |= match remedy {
                Remedy::Resend => resend(tx, &shared, channel, &send)?,
                Remedy::Drop => drop_send(tx, &shared, channel, &send)?,
            };
        }
        ensure!(done, Rejection::new(409, "wrong_state", format!("it is {state}")));
        Ok(())
    })?;
    look_up(hub, id)
}

/// Returns whether the send's state allows it. One that may have arrived keeps its id.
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
        // What follows from its end has been set off already.
        Failed | Unknown | Expired => outbox_admin::mark_dropped(tx, send.id)?,
        Queued | Held => {
            let dropped = Ending { state: Dropped, detail: send.detail.as_deref(), result: None };
            ending::end(tx, hub, channel, send, dropped)?;
        }
        _ => return Ok(false),
    }
    Ok(true)
}

pub fn set_pause(hub: &Hub, scope: PauseScope, name: &str, paused: bool) -> Result<()> {
    let config = hub.config();
    let name = config
        .channel_named(name)
        .filter(|_| scope == PauseScope::Channel)
        .unwrap_or(name)
        .to_owned();
    // A misspelt name would look like a pause and stop nothing.
    let exists = match scope {
        PauseScope::All | PauseScope::Offers => name.is_empty(),
        PauseScope::Channel => {
            config.channel_named(&name).is_some()
                || crate::model::message::channels::RESERVED.contains(&&*name)
        }
        PauseScope::Rule => config.ruleset.rules.iter().any(|rule| rule.name == name),
        PauseScope::Group => (1..=MAX_ID_BYTES).contains(&name.len()),
    };
    ensure!(exists || !paused, Rejection::not_found(scope.into()));
    hub.store.write(move |tx| pauses::set(tx, scope, &name, paused))
}
