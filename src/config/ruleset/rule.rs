//! A rule: which messages it wants, and when.

use jiff::civil::Time;
use serde::{Deserialize, Serialize};

use super::case::Case;
use crate::config::values::{Moment, Zone, is_within};
use crate::model::ids::ChatId;
use crate::model::message::Kind;
use crate::model::time::Millis;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub name: String,
    #[serde(default)]
    pub keywords: Vec<String>,
    pub pattern: Option<String>,
    pub intent: Option<String>,
    pub on: Option<Trigger>,
    #[serde(default)]
    pub channels: Vec<String>,
    #[serde(default)]
    pub groups: Vec<ChatId>,
    pub starts: Option<Moment>,
    pub ends: Option<Moment>,
    pub hours: Option<Hours>,
    #[serde(default = "default_cooldown")]
    pub cooldown_s: u32,
    #[serde(default, rename = "case")]
    pub cases: Vec<Case>,
}

fn default_cooldown() -> u32 {
    60
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trigger {
    NewContact,
    StrangerJoined,
    KfEnter,
}

impl From<Trigger> for Kind {
    fn from(trigger: Trigger) -> Self {
        match trigger {
            Trigger::NewContact => Self::NewContact,
            Trigger::StrangerJoined => Self::StrangerJoined,
            Trigger::KfEnter => Self::KfEnter,
        }
    }
}

/// A daily window, which may cross midnight.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Hours(Time, Time);

impl TryFrom<String> for Hours {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let time = |text: &str| match text.trim().replace('：', ":").as_str() {
            "24:00" => Some(Time::midnight()),
            text => Time::strptime("%H:%M", text).ok(),
        };
        (text.split_once(['-', '–', '~']).and_then(|(from, to)| Some(Self(time(from)?, time(to)?))))
            .ok_or("write it as \"09:00-21:00\"")
    }
}

impl From<Hours> for String {
    fn from(Hours(from, to): Hours) -> Self {
        format!("{}-{}", from.strftime("%H:%M"), to.strftime("%H:%M"))
    }
}

impl Rule {
    /// An event has no channel of its own to be limited to.
    pub fn hears_channel(&self, channel: &str) -> bool {
        self.channels.is_empty()
            || self.on.is_some()
            || self.channels.iter().any(|name| name == channel)
    }

    pub fn hears_chat(&self, chat: Option<&ChatId>) -> bool {
        self.groups.is_empty() || chat.is_some_and(|chat| self.groups.contains(chat))
    }

    pub fn is_open(&self, wall: Millis, zone: &Zone) -> bool {
        let in_hours = |Hours(from, to)| {
            jiff::Timestamp::from_millisecond(wall).is_ok_and(|moment| {
                let time = zone.0.to_datetime(moment).time();
                if from < to { from <= time && time < to } else { from <= time || time < to }
            })
        };
        is_within(self.starts, self.ends, wall, zone) && self.hours.is_none_or(in_hours)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Intent {
    pub name: String,
    pub examples: Vec<String>,
}
