//! Ends a send. Every final state is stored and counted here.

use anyhow::Result;
use serde_json::Value;

use super::Channel;
use crate::hub::Hub;
use crate::model::ids::SendId;
use crate::model::outgoing::SendState;
use crate::problems::sends::Failure;
use crate::store::Tx;
use crate::store::outbox::{self, OutboxRow};

pub struct Ending<'a> {
    pub state: SendState,
    /// The last error, or why it ended.
    pub detail: Option<&'a str>,
    /// What the receiver answered.
    pub result: Option<&'a Value>,
}

/// Stores and counts the ending, and tells the channel, which may have more to do.
pub fn end(
    tx: &mut Tx,
    hub: &Hub,
    channel: Option<&dyn Channel>,
    send: &OutboxRow,
    ending: Ending,
) -> Result<()> {
    let (name, state): (&str, &str) = (&send.outgoing.channel, ending.state.into());
    hub.metrics.count_send(name, state);
    match ending.state {
        SendState::Sent => {
            hub.metrics.reply_seconds.observe((tx.now - send.created_ms) as f64 / 1e3)
        }
        SendState::Dropped => {}
        _ => {
            hub.metrics.count_error(&format!("send_{state}"));
            let detail = ending.detail.unwrap_or_default();
            tracing::warn!(id = %send.id, channel = name, state, "{detail}");
        }
    }
    outbox::end(tx, send, ending.state, ending.detail, ending.result)?;
    match channel {
        Some(channel) => channel.note_ended(tx, send, ending.state, ending.result),
        None => Ok(()),
    }
}

/// The channel reports, after accepting a send, that it was not delivered.
pub struct LateFailure<'a> {
    pub channel: &'a str,
    pub id: SendId,
    pub why: &'a str,
    /// False if the cause may concern this recipient alone.
    pub affects_everyone: bool,
}

pub fn fail_late(tx: &mut Tx, hub: &Hub, failure: LateFailure) -> Result<()> {
    use SendState::{Failed, Held, Queued, Sending, Sent, Unknown};
    let LateFailure { channel, id, why, affects_everyone } = failure;
    let Some(send) = outbox::get(tx, id)? else { return Ok(()) };
    if send.outgoing.channel != channel
        || !matches!(send.state, Sent | Sending | Unknown | Queued | Held)
    {
        return Ok(());
    }
    let recipient = (!affects_everyone).then_some(&*send.outgoing.target);
    hub.problems.sends.failed(channel, Failure { cause: why, recipient, is_late: true }, tx.now);
    // No channel is passed: only texts fail late, and no channel acts on the end of a text.
    end(
        tx,
        hub,
        None,
        &send,
        Ending { state: Failed, detail: Some(why), result: send.result.as_ref() },
    )
}
