//! What an attempt's outcome means for its row.

use anyhow::Result;
use serde_json::Value;

use super::{claim, text};
use crate::channel::{Channels, Outcome};
use crate::hub::Hub;
use crate::model::ids::SendId;
use crate::model::parcel::SendState;
use crate::model::time::{Millis, SECOND, backoff};
use crate::store::outbox::{self, Send};
use crate::store::{Tx, kf};

/// Retries are also how a dead target is probed.
pub const LONGEST_BACKOFF: Millis = 8 * SECOND;

pub fn settle(
    tx: &mut Tx,
    hub: &Hub,
    channels: &Channels,
    id: SendId,
    outcome: Outcome,
) -> Result<()> {
    // It may have been erased, or reported as failed, while the call was out.
    let Some(mut send) = outbox::get(tx, id)?.filter(|send| send.state == SendState::Sending)
    else {
        return Ok(());
    };
    let channel = channels.get(&send.parcel.channel);
    let retry_at = tx.now + backoff(send.attempts, LONGEST_BACKOFF);
    match outcome {
        Outcome::Sent(result) => {
            if let Some(account) = claim::kf_allowance(&send.parcel) {
                kf::count_send(tx, account, &send.parcel.target)?;
            }
            if let Some(channel) = channel {
                let shown = claim::as_shown(send.parcel.clone(), &**channel, send.degraded);
                if send.parts_sent + 1 < text::split(&shown.text, channel.max_bytes(&shown)).len() {
                    return outbox::next_part(tx, id);
                }
            }
            let note = send
                .degraded
                .then_some("calls were failing, so it went as plain text if it had one");
            end(tx, hub, &send, SendState::Sent, note, result.as_ref())
        }
        Outcome::Wait { until, why, .. } => {
            send.attempts -= 1;
            outbox::retry(tx, &send, until, &why)
        }
        Outcome::Retry(why) => outbox::retry(tx, &send, retry_at, &why),
        Outcome::Unknown(why) => {
            send.maybe_sent = true;
            match channel.map_or(0, |channel| channel.drops_repeats_for(&send.parcel)) {
                0 => end(tx, hub, &send, SendState::Unknown, Some(&why), None),
                _ => outbox::retry(tx, &send, retry_at, &why),
            }
        }
        // The refusal may be of the repeat, as when a one-use code was spent by the first attempt.
        Outcome::Refused(why) if send.maybe_sent => {
            end(tx, hub, &send, SendState::Unknown, Some(&why), None)
        }
        Outcome::Refused(why) => end(tx, hub, &send, SendState::Failed, Some(&why), None),
    }
}

/// Gives up on a row. If an attempt may have arrived, the honest state is `unknown`.
pub fn expire(tx: &mut Tx, hub: &Hub, send: &Send, why: Option<&str>) -> Result<()> {
    let state = if send.maybe_sent { SendState::Unknown } else { SendState::Expired };
    end(tx, hub, send, state, why.or(send.detail.as_deref()), None)
}

pub fn end(
    tx: &mut Tx,
    hub: &Hub,
    send: &Send,
    state: SendState,
    detail: Option<&str>,
    result: Option<&Value>,
) -> Result<()> {
    let (channel, name): (&str, &str) = (&send.parcel.channel, state.into());
    hub.metrics.count_send(channel, name);
    if state == SendState::Sent {
        hub.metrics.reply_seconds.observe((tx.now - send.created_ms) as f64 / 1e3);
    } else {
        hub.metrics.count_error(&format!("send_{name}"));
        tracing::warn!(id = %send.id, channel, state = name, "{}", detail.unwrap_or("its time ran out"));
    }
    outbox::end(tx, send, state, detail, result)
}
