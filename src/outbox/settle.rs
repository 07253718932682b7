//! What an attempt's outcome means for its row, and every way in which a row ends.

use anyhow::Result;
use serde_json::Value;

use super::compose::compose;
use super::text;
use crate::channel::{Channels, Outcome};
use crate::hub::Hub;
use crate::model::ids::SendId;
use crate::model::parcel::{Hold, SendState};
use crate::model::time::{DAY, Millis, SECOND, backoff};
use crate::problems::sends::Failure;
use crate::store::Tx;
use crate::store::outbox::{self, Send};

/// Retries are also how a dead target is probed.
pub const LONGEST_BACKOFF: Millis = 8 * SECOND;

pub struct Settler<'a> {
    pub hub: &'a Hub,
    pub channels: &'a Channels,
}

impl Settler<'_> {
    pub fn settle(&self, tx: &mut Tx, id: SendId, outcome: Outcome) -> Result<()> {
        // It may have been erased, or reported as failed, while the call was out.
        let Some(mut send) = outbox::get(tx, id)?.filter(|send| send.state == SendState::Sending)
        else {
            return Ok(());
        };
        let channel = self.channels.get(&send.parcel.channel);
        if let Some(channel) = channel {
            channel.note_outcome(tx, &send.parcel, &outcome)?;
        }
        self.note_health(&send, &outcome, tx.now);
        let retry_at = tx.now + backoff(send.attempts, LONGEST_BACKOFF);
        match outcome {
            Outcome::Sent(result) => self.finish_part(tx, &send, result.as_ref()),
            Outcome::Wait { until, why, .. } => {
                send.attempts -= 1;
                outbox::retry(tx, &send, until, &why)
            }
            Outcome::Retry(why) => outbox::retry(tx, &send, retry_at, &why),
            Outcome::Held(why) => {
                outbox::retry(tx, &send, retry_at, &why)?;
                outbox::hold(tx, id, Hold::Visitor)
            }
            Outcome::Unknown(why) => {
                send.maybe_sent = true;
                match channel.map_or(0, |channel| channel.drops_repeats_for(&send.parcel)) {
                    0 => self.end(tx, &send, SendState::Unknown, Some(&why), None),
                    _ => outbox::retry(tx, &send, retry_at, &why),
                }
            }
            Outcome::Refused(why) | Outcome::Broken(why) => {
                // The refusal may be of the repeat, as when the first attempt spent a one-use code.
                let state = if send.maybe_sent { SendState::Unknown } else { SendState::Failed };
                self.end(tx, &send, state, Some(&why), None)
            }
        }
    }

    /// A row that was being sent when the process stopped. That says nothing about its channel.
    pub fn settle_cut_off(&self, tx: &mut Tx, mut send: Send) -> Result<()> {
        const WHY: &str = "cut off by a restart";
        send.maybe_sent = true;
        let channel = self.channels.get(&send.parcel.channel);
        match channel.map_or(0, |channel| channel.drops_repeats_for(&send.parcel)) {
            0 => self.end(tx, &send, SendState::Unknown, Some(WHY), None),
            _ => outbox::retry(tx, &send, tx.now + backoff(send.attempts, LONGEST_BACKOFF), WHY),
        }
    }

    fn note_health(&self, send: &Send, outcome: &Outcome, now: Millis) {
        let (health, subject) = (&self.hub.problems.sends, self.channels.subject(&send.parcel));
        let (cause, recipient) = match outcome {
            Outcome::Sent(_) => return health.succeeded(subject, now),
            // Waiting for our own pace, or for a visitor, is no failure.
            Outcome::Wait { everyone: true, .. } | Outcome::Held(_) => return,
            Outcome::Refused(why) => (why, Some(&*send.parcel.target)),
            Outcome::Wait { why, .. }
            | Outcome::Retry(why)
            | Outcome::Unknown(why)
            | Outcome::Broken(why) => (why, None),
        };
        health.failed(subject, Failure { cause, recipient, is_late: false }, now);
    }

    fn finish_part(&self, tx: &mut Tx, send: &Send, result: Option<&Value>) -> Result<()> {
        if let Some(channel) = self.channels.get(&send.parcel.channel) {
            let shown = compose(tx, send, &**channel)?;
            if send.parts_sent + 1 < text::split(&shown.text, channel.max_bytes(&shown)).len() {
                return outbox::next_part(tx, send.id);
            }
        }
        let note =
            send.degraded.then_some("calls were failing, so it went as plain text if it had one");
        self.end(tx, send, SendState::Sent, note, result)
    }

    /// Its channel can never carry it.
    pub fn refuse(&self, tx: &mut Tx, send: &Send, why: &str) -> Result<()> {
        if self.channels.get(&send.parcel.channel).is_some() {
            self.note_health(send, &Outcome::Broken(why.into()), tx.now);
        }
        self.end(tx, send, SendState::Failed, Some(why), None)
    }

    pub fn run_out_of_time(&self, tx: &mut Tx, send: &Send) -> Result<()> {
        let channel = self.channels.get(&send.parcel.channel);
        let must_arrive = channel.is_some_and(|channel| channel.must_arrive(&send.parcel));
        if must_arrive && send.hold != Some(Hold::Restore) {
            return outbox::extend(tx, send.id, tx.now + DAY);
        }
        if send.hold.is_none() {
            self.hub.problems.sends.expired(self.channels.subject(&send.parcel), tx.now);
        }
        self.withdraw(tx, send, send.detail.as_deref().unwrap_or("its time ran out"))
    }

    /// Gives up on a row. If an attempt may have arrived, the honest state is `unknown`.
    pub fn withdraw(&self, tx: &mut Tx, send: &Send, why: &str) -> Result<()> {
        let state = if send.maybe_sent { SendState::Unknown } else { SendState::Expired };
        self.end(tx, send, state, Some(why), None)
    }

    fn end(
        &self,
        tx: &mut Tx,
        send: &Send,
        state: SendState,
        detail: Option<&str>,
        result: Option<&Value>,
    ) -> Result<()> {
        let (metrics, channel, name): (_, &str, &str) =
            (&self.hub.metrics, &send.parcel.channel, state.into());
        metrics.count_send(channel, name);
        if state == SendState::Sent {
            metrics.reply_seconds.observe((tx.now - send.created_ms) as f64 / 1e3);
        } else {
            metrics.count_error(&format!("send_{name}"));
            tracing::warn!(id = %send.id, channel, state = name, "{}", detail.unwrap_or_default());
        }
        outbox::end(tx, send, state, detail, result)
    }
}
