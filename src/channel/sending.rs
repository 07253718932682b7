//! What the outbox needs of a channel.

use anyhow::Result;
use serde_json::Value;

use crate::model::outgoing::{Content, Hold, Outgoing, SendState};
use crate::model::pace::Quota;
use crate::model::time::Millis;
use crate::net::Failure;
use crate::store::Tx;
use crate::store::outbox::OutboxRow;
use crate::wecom::errcode::{CallError, Class, Pause};

/// What WeCom takes in one plain message, on most channels.
pub const TEXT_BYTES: usize = 2048;

/// One attempt at one part of a send.
pub struct Delivery {
    /// Every attempt at this part has the same id and the same content.
    pub id: String,
    /// Its text is this part alone.
    pub outgoing: Outgoing,
}

/// How one attempt ended. Each string says why.
#[derive(Debug, Clone, PartialEq)]
pub enum SendOutcome {
    /// With what the receiver answered, if that is worth keeping.
    Sent(Option<Value>),
    /// It did not arrive, and a retry may work.
    Retry(String),
    /// It may have arrived.
    Unknown(String),
    /// A retry will not help, but the cause may concern this recipient alone.
    Refused(String),
    /// A retry will not help, and every send on this channel would fail in the same way.
    Broken(String),
    /// It cannot leave until its recipient writes again.
    Held(String),
    /// It has to wait, and this does not count as an attempt. With `everyone`, so does the whole
    /// channel.
    Wait { until: Millis, why: String, everyone: bool },
}

impl From<Failure> for SendOutcome {
    fn from(failure: Failure) -> Self {
        if failure.maybe_arrived {
            Self::Unknown(failure.cause)
        } else {
            Self::Retry(failure.cause)
        }
    }
}

impl From<CallError> for SendOutcome {
    fn from(error: CallError) -> Self {
        match error {
            CallError::Transport(failure) => failure.into(),
            CallError::Wait { until, why } => {
                Self::Wait { until, everyone: why == Pause::Pace, why: why.to_string() }
            }
            _ if is_about_the_recipient(&error) => Self::Refused(error.to_string()),
            _ if error.final_class().is_some() => Self::Broken(error.to_string()),
            _ => Self::Retry(error.to_string()),
        }
    }
}

fn is_about_the_recipient(error: &CallError) -> bool {
    // No such recipient; a visitor's allowance is used up; a welcome is late, repeated or too early.
    const CODES: [i64; 6] = [81013, 95001, 95002, 41050, 41051, 41053];
    matches!(error.final_class(), Some(Class::Gone | Class::Scope))
        || error.errcode().is_some_and(|errcode| CODES.contains(&errcode))
}

impl SendOutcome {
    /// For a receiver that speaks plain HTTP and did not answer 2xx.
    pub fn from_status(status: u16) -> Self {
        match status {
            408 | 425 | 429 | 500.. => Failure::from_status(status).into(),
            300..=399 | 401 | 403 | 404 | 405 => Self::Broken(format!("HTTP {status}")),
            _ => Self::Refused(format!("HTTP {status}")),
        }
    }
}

/// A channel's rate limits.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub overall: Quota,
    pub each_group: Option<Quota>,
    pub each_person: Option<Quota>,
    /// Identical group replies may leave as one, with their mentions joined.
    pub merges: bool,
}

impl Limits {
    pub fn overall(per_minute: f64) -> Self {
        Self {
            overall: Quota::spread(per_minute),
            each_group: None,
            each_person: None,
            merges: false,
        }
    }
}

/// Whether a send may leave now.
pub enum Admission {
    Go,
    Hold(Hold),
    /// It is no longer wanted, for this reason.
    Withdraw(&'static str),
}

pub trait Channel: Send + Sync {
    fn limits(&self) -> Limits;

    /// Why this channel can never carry the send.
    fn refuses(&self, outgoing: &Outgoing) -> Option<&'static str>;

    fn send(&self, delivery: &Delivery) -> Result<Option<Value>, SendOutcome>;

    /// A longer text is split.
    fn max_bytes(&self, _outgoing: &Outgoing) -> usize {
        TEXT_BYTES
    }

    /// Whether the channel can show this content. If not, it goes as plain text.
    fn shows(&self, _content: &Content) -> bool {
        false
    }

    /// For how long after the first attempt the receiver drops a repeat.
    fn drops_repeats_for(&self, _outgoing: &Outgoing) -> Millis {
        0
    }

    /// The name of the send's rate limiter in the WeCom client. While that is blocked, the outbox
    /// does not claim the send.
    fn limiter<'a>(&'a self, _outgoing: &Outgoing) -> Option<&'a str> {
        None
    }

    /// Targets with the same pool share one limit on calls in flight, so a receiver that hangs
    /// delays only its own pool.
    fn pool<'a>(&self, _target: &'a str) -> &'a str {
        ""
    }

    /// The name under which failures of this send are listed as a problem.
    fn subject<'a>(&self, outgoing: &'a Outgoing) -> &'a str {
        &outgoing.channel
    }

    /// Whether the send is tried until it arrives, and never expires.
    fn must_arrive(&self, _outgoing: &Outgoing) -> bool {
        false
    }

    /// Runs in the transaction that claims the send, and may complete its address.
    fn admit(&self, _tx: &Tx, _outgoing: &mut Outgoing, _maybe_sent: bool) -> Result<Admission> {
        Ok(Admission::Go)
    }

    /// Runs in the transaction that stores an attempt's outcome.
    fn note_outcome(
        &self,
        _tx: &mut Tx,
        _outgoing: &Outgoing,
        _outcome: &SendOutcome,
    ) -> Result<()> {
        Ok(())
    }

    /// Runs in the transaction that ends the send, with the receiver's answer if there was one.
    fn note_ended(&self, _: &mut Tx, _: &OutboxRow, _: SendState, _: Option<&Value>) -> Result<()> {
        Ok(())
    }

    /// Whether a failed send keeps its id when an operator resends it. Most get a new one, since
    /// the receiver may have noted the old.
    fn keeps_id_after_failure(&self) -> bool {
        false
    }
}
