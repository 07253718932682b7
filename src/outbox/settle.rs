//! What an attempt's outcome means for its row, and every way in which a row ends.

use anyhow::Result;
use serde_json::Value;

use super::compose::compose;
use super::text;
use crate::channel::ending::{self, Ending};
use crate::channel::{Channels, SendOutcome};
use crate::hub::Hub;
use crate::model::ids::SendId;
use crate::model::outgoing::{Hold, SendState};
use crate::model::time::{DAY, Millis, SECOND, backoff};
use crate::problems::sends::Failure;
use crate::store::Tx;
use crate::store::outbox::{self, OutboxRow};

/// Kept short, because a retry is also how we learn that a receiver is back.
pub const LONGEST_BACKOFF: Millis = 8 * SECOND;

pub struct Settler<'a> {
    pub hub: &'a Hub,
    pub channels: &'a Channels,
}

impl Settler<'_> {
    pub fn settle(&self, tx: &mut Tx, id: SendId, outcome: SendOutcome) -> Result<()> {
        // It may have been erased, or reported as failed, while the call was out.
        let Some(mut send) = outbox::get(tx, id)?.filter(|send| send.state == SendState::Sending)
        else {
            return Ok(());
        };
        let channel = self.channels.get(&send.outgoing.channel);
        if let Some(channel) = channel {
            channel.note_outcome(tx, &send.outgoing, &outcome)?;
        }
        self.note_health(&send, &outcome, tx.now);
        let retry_at = tx.now + backoff(send.attempts, LONGEST_BACKOFF);
        match outcome {
            SendOutcome::Sent(result) => self.finish_part(tx, &send, result.as_ref()),
            SendOutcome::Wait { until, why, .. } => {
                send.attempts -= 1;
                outbox::retry(tx, &send, until, &why)
            }
            SendOutcome::Retry(why) => outbox::retry(tx, &send, retry_at, &why),
            SendOutcome::Held(why) => {
                outbox::retry(tx, &send, retry_at, &why)?;
                outbox::hold(tx, id, Hold::Visitor)
            }
            SendOutcome::Unknown(why) => self.settle_unanswered(tx, send, retry_at, &why),
            SendOutcome::Refused(why) | SendOutcome::Broken(why) => {
                // The refusal may be of the repeat, as when the first attempt spent a one-use code.
                let state = if send.maybe_sent { SendState::Unknown } else { SendState::Failed };
                self.end(tx, &send, state, Some(&why), None)
            }
        }
    }

    /// A row that was being sent when the process stopped. That says nothing about its channel.
    pub fn settle_cut_off(&self, tx: &mut Tx, send: OutboxRow) -> Result<()> {
        let retry_at = tx.now + backoff(send.attempts, LONGEST_BACKOFF);
        self.settle_unanswered(tx, send, retry_at, "cut off by a restart")
    }

    /// The attempt may have arrived, so it is repeated only if the receiver drops repeats.
    fn settle_unanswered(
        &self,
        tx: &mut Tx,
        mut send: OutboxRow,
        retry_at: Millis,
        why: &str,
    ) -> Result<()> {
        send.maybe_sent = true;
        let channel = self.channels.get(&send.outgoing.channel);
        match channel.map_or(0, |channel| channel.drops_repeats_for(&send.outgoing)) {
            0 => self.end(tx, &send, SendState::Unknown, Some(why), None),
            _ => outbox::retry(tx, &send, retry_at, why),
        }
    }

    fn note_health(&self, send: &OutboxRow, outcome: &SendOutcome, now: Millis) {
        let (health, subject) = (&self.hub.problems.sends, self.channels.subject(&send.outgoing));
        let (cause, recipient) = match outcome {
            SendOutcome::Sent(_) => return health.succeeded(subject, now),
            // Waiting for our own pace, or for a visitor, is no failure.
            SendOutcome::Wait { everyone: true, .. } | SendOutcome::Held(_) => return,
            SendOutcome::Refused(why) => (why, Some(&*send.outgoing.target)),
            SendOutcome::Wait { why, .. }
            | SendOutcome::Retry(why)
            | SendOutcome::Unknown(why)
            | SendOutcome::Broken(why) => (why, None),
        };
        health.failed(subject, Failure { cause, recipient, is_late: false }, now);
    }

    fn finish_part(&self, tx: &mut Tx, send: &OutboxRow, result: Option<&Value>) -> Result<()> {
        if let Some(channel) = self.channels.get(&send.outgoing.channel) {
            let shown = compose(tx, send, &**channel)?;
            if send.parts_sent + 1 < text::split(&shown.text, channel.max_bytes(&shown)).len() {
                return outbox::next_part(tx, send.id);
            }
        }
        let note =
            send.degraded.then_some("calls were failing, so it went as plain text if it had one");
        self.end(tx, send, SendState::Sent, note, result)
    }

    /// Fails a row that its channel can never carry.
    pub fn refuse(&self, tx: &mut Tx, send: &OutboxRow, why: &str) -> Result<()> {
        if self.channels.get(&send.outgoing.channel).is_some() {
            self.note_health(send, &SendOutcome::Broken(why.into()), tx.now);
        }
        self.end(tx, send, SendState::Failed, Some(why), None)
    }

    pub fn run_out_of_time(&self, tx: &mut Tx, send: &OutboxRow) -> Result<()> {
        let channel = self.channels.get(&send.outgoing.channel);
        let must_arrive = channel.is_some_and(|channel| channel.must_arrive(&send.outgoing));
        if must_arrive && send.hold != Some(Hold::Restore) {
            return outbox::extend(tx, send.id, tx.now + DAY);
        }
        if send.hold.is_none() {
            self.hub.problems.sends.expired(self.channels.subject(&send.outgoing), tx.now);
        }
        self.withdraw(tx, send, send.detail.as_deref().unwrap_or("its time ran out"))
    }

    /// Gives up on a row. If an attempt may have arrived, the honest state is `unknown`.
    pub fn withdraw(&self, tx: &mut Tx, send: &OutboxRow, why: &str) -> Result<()> {
        let state = if send.maybe_sent { SendState::Unknown } else { SendState::Expired };
        self.end(tx, send, state, Some(why), None)
    }

    fn end(
        &self,
        tx: &mut Tx,
        send: &OutboxRow,
        state: SendState,
        detail: Option<&str>,
        result: Option<&Value>,
    ) -> Result<()> {
        let channel = self.channels.get(&send.outgoing.channel).map(|channel| &**channel);
        ending::end(tx, self.hub, channel, send, Ending { state, detail, result })
    }
}
