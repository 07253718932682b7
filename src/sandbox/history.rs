//! The record of what the appliance did: its calls, the messages that it delivered, and its misuse
//! of the API. Tests make their assertions on it.

use std::collections::HashMap;

use super::{Sandbox, endpoints};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Channel {
    Bridge,
    App,
    Webhook,
    Kf,
    Welcome,
    Broadcast,
    SmartBot,
}

/// A message that reached a person (`to`) or a group (`chat`).
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Delivered {
    pub channel: Channel,
    /// The app and the smart bot give a userid in lower case.
    pub to: Option<String>,
    pub chat: Option<String>,
    pub mentions: Vec<String>,
    /// WeCom's `msgtype`.
    pub kind: String,
    /// What the reader sees, with the parts of a card or menu on separate lines; for media, its id.
    pub text: String,
    /// The id that the sender gave it, or else the id that WeCom gave it. Empty if it has neither.
    pub id: String,
}

impl Delivered {
    pub(super) fn new(channel: Channel, kind: &str, text: &str, id: &str) -> Self {
        let (kind, text, id) = (kind.to_owned(), text.to_owned(), id.to_owned());
        Self { channel, to: None, chat: None, mentions: Vec::new(), kind, text, id }
    }

    pub(super) fn for_person(self, to: &str) -> Self {
        Self { to: Some(to.to_owned()), ..self }
    }

    pub(super) fn for_chat(self, chat: &str) -> Self {
        Self { chat: Some(chat.to_owned()), ..self }
    }
}

#[derive(Default)]
pub(super) struct History {
    pub delivered: Vec<Delivered>,
    pub quota_trips: u64,
    violations: Vec<String>,
    traffic: HashMap<&'static str, Traffic>,
}

#[derive(Default)]
struct Traffic {
    calls: u64,
    in_flight: usize,
}

impl History {
    pub fn violation(&mut self, endpoint: &str, what: impl std::fmt::Display) {
        self.violations.push(format!("{endpoint}: {what}"));
    }

    /// Counts a call, and gives the number now in flight at its endpoint.
    pub fn enter(&mut self, endpoint: &'static str) -> usize {
        let traffic = self.traffic.entry(endpoint).or_default();
        traffic.calls += 1;
        traffic.in_flight += 1;
        traffic.in_flight
    }

    pub fn leave(&mut self, endpoint: &'static str) {
        self.traffic.entry(endpoint).and_modify(|traffic| traffic.in_flight -= 1);
    }
}

impl Sandbox {
    /// Everything that reached a person or a group, on any channel, in order.
    pub fn delivered(&self) -> Vec<Delivered> {
        self.state().history.delivered.clone()
    }

    pub fn delivered_count(&self) -> usize {
        self.state().history.delivered.len()
    }

    /// Calls that no correct client makes, each as `endpoint: what was wrong`.
    pub fn violations(&self) -> Vec<String> {
        self.state().history.violations.clone()
    }

    /// How many calls arrived at one endpoint, including those that were refused.
    pub fn calls(&self, endpoint: &str) -> u64 {
        endpoints::assert_known(endpoint);
        self.count_calls(|name| name == endpoint)
    }

    /// How many calls read customers, groups, tags or the directory.
    pub fn reads(&self) -> u64 {
        self.count_calls(|name| endpoints::find(name).is_some_and(|endpoint| endpoint.is_read))
    }

    /// How many calls WeCom's API got, including `gettoken`. The bridge and the shop are not counted.
    pub fn total_calls(&self) -> u64 {
        self.count_calls(|name| endpoints::find(name).is_some())
    }

    /// How often a caller went over a quota. Calls during the block that follows do not add to it.
    pub fn quota_trips(&self) -> u64 {
        self.state().history.quota_trips
    }

    /// Zeroes the counts of calls and of exceeded quotas. Quotas and deliveries are not affected.
    pub fn reset_counts(&self) {
        let history = &mut self.state().history;
        history.quota_trips = 0;
        for traffic in history.traffic.values_mut() {
            traffic.calls = 0;
        }
    }

    fn count_calls(&self, counts: impl Fn(&str) -> bool) -> u64 {
        let traffic = &self.state().history.traffic;
        traffic.iter().filter(|(name, _)| counts(name)).map(|(_, traffic)| traffic.calls).sum()
    }
}
