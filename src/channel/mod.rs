//! The ways out, a file each behind [`Channel`], and the formats of the ways in.

mod app;
pub mod archive;
pub mod arrival;
pub mod behavior;
pub mod bridge;
mod broadcast;
pub mod call;
pub mod ending;
pub mod kf;
mod receive_only;
pub mod smartbot;
mod tag;
mod webhook;
mod welcome;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;

use crate::hub::Hub;
use crate::model::message::channels;
use crate::model::pace::Quota;
use crate::model::parcel::{Hold, Parcel, Rich};
use crate::model::time::Millis;
use crate::net::{Failure, Http};
use crate::store::Tx;
use crate::wecom::errcode::{CallError, Class, Pause};

const MAX_REPLY_BYTES: u64 = 1 << 20;
/// What WeCom takes in one plain message, on most channels.
const TEXT_BYTES: usize = 2048;

/// One attempt at one part of a send.
pub struct Delivery {
    /// The same on every attempt, as is everything else here.
    pub id: String,
    /// Its text is this part alone.
    pub parcel: Parcel,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Outcome {
    Sent(Option<Value>),
    /// It did not arrive, and may yet.
    Retry(String),
    /// It may have arrived.
    Unknown(String),
    /// For good, and perhaps only for this recipient.
    Refused(String),
    /// For good, and for a cause that every send would meet.
    Broken(String),
    /// It cannot leave until its recipient writes again.
    Held(String),
    /// No attempt was spent. `everyone` is set where the whole channel has to wait.
    Wait {
        until: Millis,
        why: String,
        everyone: bool,
    },
}

impl From<Failure> for Outcome {
    fn from(failure: Failure) -> Self {
        if failure.maybe_arrived {
            Self::Unknown(failure.cause)
        } else {
            Self::Retry(failure.cause)
        }
    }
}

impl From<CallError> for Outcome {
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

impl Outcome {
    /// For a receiver that speaks plain HTTP and did not answer 2xx.
    fn from_status(status: u16) -> Self {
        match status {
            408 | 425 | 429 | 500.. => Failure::from_status(status).into(),
            300..=399 | 401 | 403 | 404 | 405 => Self::Broken(format!("HTTP {status}")),
            _ => Self::Refused(format!("HTTP {status}")),
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub overall: Quota,
    pub each_group: Option<Quota>,
    pub each_person: Option<Quota>,
    /// Identical group replies may leave as one, with their mentions joined.
    pub merges: bool,
}

impl Limits {
    fn overall(per_minute: f64) -> Self {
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

    /// Why this channel can never carry the parcel.
    fn refuses(&self, parcel: &Parcel) -> Option<&'static str>;

    fn send(&self, delivery: &Delivery) -> Result<Option<Value>, Outcome>;

    /// A longer text is split.
    fn max_bytes(&self, _parcel: &Parcel) -> usize {
        TEXT_BYTES
    }

    /// What it cannot show goes as plain text.
    fn shows(&self, _rich: &Rich) -> bool {
        false
    }

    /// For how long after the first attempt the receiver drops a repeat.
    fn drops_repeats_for(&self, _parcel: &Parcel) -> Millis {
        0
    }

    /// The client's gate that the parcel will pass, so that a block can be seen before a claim.
    fn gate<'a>(&'a self, _parcel: &Parcel) -> Option<&'a str> {
        None
    }

    /// Targets of one pool share their calls in flight. A pool that hangs holds up no other.
    fn pool<'a>(&self, _target: &'a str) -> &'a str {
        ""
    }

    /// The name under which failures of this send are listed as a problem.
    fn subject<'a>(&self, parcel: &'a Parcel) -> &'a str {
        &parcel.channel
    }

    /// Whether the send is tried until it arrives, and never expires.
    fn must_arrive(&self, _parcel: &Parcel) -> bool {
        false
    }

    /// Runs in the transaction that claims the send, and may complete its address.
    fn admit(&self, _tx: &Tx, _parcel: &mut Parcel, _maybe_sent: bool) -> Result<Admission> {
        Ok(Admission::Go)
    }

    /// Runs in the transaction that stores an attempt's outcome.
    fn note_outcome(&self, _tx: &mut Tx, _parcel: &Parcel, _outcome: &Outcome) -> Result<()> {
        Ok(())
    }
}

#[derive(Clone)]
pub struct Channels {
    by_name: BTreeMap<String, Arc<dyn Channel>>,
    /// The smart bot's connection, when it runs by WebSocket.
    pub socket: Option<Arc<smartbot::Socket>>,
}

impl Channels {
    pub fn new(hub: &Arc<Hub>) -> Result<Self> {
        let config = hub.config();
        let http = Http::new(config.wecom.timeout(), None)?.with_reply_limit(MAX_REPLY_BYTES);
        let call_http = Http::new(config.messages.call_timeout_ms.times(1), None)?
            .with_reply_limit(MAX_REPLY_BYTES);
        let mut by_name = BTreeMap::new();
        let mut add =
            |name: &str, channel: Arc<dyn Channel>| by_name.insert(name.to_owned(), channel);
        add(channels::APP, Arc::new(app::App(hub.clone())));
        add(channels::WELCOME, Arc::new(welcome::Welcome(hub.clone())));
        add(channels::BROADCAST, Arc::new(broadcast::Broadcast(hub.clone())));
        add(channels::TAG, Arc::new(tag::Tagger(hub.clone())));
        add(channels::CALL, Arc::new(call::Caller { hub: hub.clone(), http: call_http }));
        if config.archive.is_some() {
            add(channels::ARCHIVE, Arc::new(receive_only::ReceiveOnly));
        }
        if config.kf.is_some() {
            add(channels::KF, Arc::new(kf::Kf(hub.clone())));
        }
        let socket =
            config.smartbot.as_ref().filter(|bot| bot.bot_id.is_some()).map(|_| Arc::default());
        if let Some(bot) = &config.smartbot {
            add(
                channels::SMARTBOT,
                Arc::new(smartbot::SmartBot {
                    hub: hub.clone(),
                    config: bot.clone(),
                    socket: socket.clone(),
                }),
            );
        }
        for (name, webhook) in &config.webhooks {
            add(
                name,
                Arc::new(webhook::Webhook {
                    hub: hub.clone(),
                    gate: format!("webhook/send ({name})"),
                    config: webhook.clone(),
                }),
            );
        }
        for (name, bridge) in &config.bridges {
            add(name, Arc::new(bridge::Sender { config: bridge.clone(), http: http.clone() }));
        }
        Ok(Self { by_name, socket })
    }

    pub fn get(&self, name: &str) -> Option<&Arc<dyn Channel>> {
        self.by_name.get(name)
    }

    /// The name under which failures of this send are listed as a problem.
    pub fn subject<'a>(&self, parcel: &'a Parcel) -> &'a str {
        self.get(&parcel.channel).map_or(&parcel.channel, |channel| channel.subject(parcel))
    }

    /// Why the parcel can never leave.
    pub fn refusal(&self, parcel: &Parcel) -> Option<&'static str> {
        let Some(channel) = self.get(&parcel.channel) else {
            return Some("this channel is not in the config");
        };
        let is_blank =
            parcel.text.is_empty() && !parcel.rich.as_ref().is_some_and(|rich| channel.shows(rich));
        channel
            .refuses(parcel)
            .or(is_blank.then_some("it has no text, and this channel can show nothing else of it"))
    }
}
