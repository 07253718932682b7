//! The sections that say what to answer.

use std::collections::BTreeMap;

use jiff::civil::Time;
use serde::Deserialize;

use super::values::number;
use super::{FilePath, HttpUrl, Moment, Positive, Zone};
use crate::model::condition::{AttributeTests, Condition};
use crate::model::grant::Action;
use crate::model::ids::ChatId;
use crate::model::join::Relation;
use crate::model::message::Kind;
use crate::model::time::Millis;

#[derive(Debug, Clone, Deserialize)]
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

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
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
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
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

fn within(starts: Option<Moment>, ends: Option<Moment>, wall: Millis, zone: &Zone) -> bool {
    starts.is_none_or(|starts| wall >= starts.as_start(zone))
        && ends.is_none_or(|ends| wall < ends.as_end(zone))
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
        within(self.starts, self.ends, wall, zone) && self.hours.is_none_or(in_hours)
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Case {
    pub relation: Option<Relation>,
    pub tags: Option<Vec<String>>,
    pub vip: Option<u32>,
    pub attributes: AttributeTests,
    pub reply: Option<String>,
    pub private: Option<String>,
    pub private_via: Option<String>,
    pub markdown: bool,
    /// Choices under the reply: buttons in 微信客服, lines elsewhere.
    pub menu: Vec<String>,
    pub offer: Option<String>,
    pub dialogue: Option<String>,
    pub call: Option<HttpUrl>,
    pub done: Option<String>,
    pub failed: Option<String>,
    pub unknown: Option<String>,
    pub privately: bool,
    pub public_call: bool,
    pub add_tags: Vec<String>,
    pub remove_tags: Vec<String>,
    pub handover: bool,
}

impl Case {
    /// What it does, in the order in which that is done.
    pub fn actions(&self) -> Vec<Action> {
        let actions = [
            (Action::Reply, self.reply.is_some()),
            (Action::Private, self.private.is_some()),
            (Action::Tags, !self.add_tags.is_empty() || !self.remove_tags.is_empty()),
            (Action::Dialogue, self.dialogue.is_some()),
            (Action::Call, self.call.is_some()),
            (Action::Handover, self.handover),
        ];
        actions.into_iter().filter_map(|(action, is_set)| is_set.then_some(action)).collect()
    }

    pub fn condition(&self) -> Condition {
        Condition {
            relation: self.relation,
            tags: self.tags.clone().unwrap_or_default(),
            vip: self.vip,
            attributes: self.attributes.clone(),
        }
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Offer {
    pub url: Option<String>,
    pub stock: Option<u32>,
    pub starts: Option<Moment>,
    pub ends: Option<Moment>,
    pub valid_for_s: Option<Positive>,
    /// Said once the stock is gone. Without it the next case applies.
    pub sold_out: Option<String>,
}

impl Offer {
    /// When its codes expire, unless each has a life of its own.
    pub fn codes_end(&self, zone: &Zone) -> Option<Millis> {
        self.ends.map(|ends| ends.as_end(zone))
    }

    pub fn is_open(&self, wall: Millis, zone: &Zone) -> bool {
        within(self.starts, self.ends, wall, zone)
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Dialogue {
    #[serde(default)]
    pub ask: Vec<Question>,
    pub confirm: Option<String>,
    #[serde(default = "default_confirm_words")]
    pub confirm_words: Vec<String>,
    #[serde(default = "default_cancel_words")]
    pub cancel_words: Vec<String>,
    pub call: Option<HttpUrl>,
    pub done: Option<String>,
    pub failed: Option<String>,
    pub unknown: Option<String>,
    #[serde(default = "number::<300>")]
    pub timeout_s: Positive,
    /// `done` and `failed` go to the sender alone.
    #[serde(default)]
    pub privately: bool,
    /// A group may see the call's reply.
    #[serde(default)]
    pub public_call: bool,
}

fn default_confirm_words() -> Vec<String> {
    vec!["确认".into()]
}

fn default_cancel_words() -> Vec<String> {
    vec!["取消".into()]
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Question {
    pub slot: String,
    pub prompt: String,
    pub pattern: Option<String>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Intent {
    pub name: String,
    pub examples: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Models {
    pub sentence: Option<FilePath>,
    pub ocr: Option<FilePath>,
    /// Below this score there is no intent.
    pub intent_threshold: Option<f32>,
    /// Hosts besides WeCom's from which images may be fetched, as `host` or `host:port`.
    pub media_hosts: Vec<String>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Handover {
    pub keywords: Vec<String>,
    /// Messages in a row that the bot did not understand, one to one or in a dialogue; 0 for never.
    pub misses: u32,
    pub silence_s: Positive,
    pub reply: String,
    pub notice: String,
    /// Told when there is no group owner to tell.
    pub notify: Vec<String>,
    /// By 微信客服 account: who takes over. Otherwise the conversation joins the queue.
    pub servicers: BTreeMap<String, String>,
}

impl Default for Handover {
    fn default() -> Self {
        Self {
            keywords: vec!["转人工".into(), "人工客服".into()],
            misses: 3,
            silence_s: Positive(1800.0),
            reply: "已为您转接人工，请稍候".into(),
            notice: "客户 {{ customer.name or sender }} 需要人工协助\
                     {% if group.name %}（{{ group.name }}）{% endif %}：{{ text }}"
                .into(),
            notify: Vec::new(),
            servicers: BTreeMap::new(),
        }
    }
}
