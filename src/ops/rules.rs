//! The rules in force, so that a trail can be read without the config file at hand.

use schemars::JsonSchema;
use serde::Serialize;

use super::shadow::tag_names;
use crate::config::ruleset::{Action, Case, Rule};
use crate::hub::Hub;
use crate::model::condition::Condition;
use crate::model::ids::ChatId;
use crate::model::message::{Kind, channels};

#[derive(Debug, Serialize, JsonSchema)]
pub struct CaseView {
    /// With its tags by name.
    #[serde(flatten)]
    pub condition: Condition,
    pub offer: Option<String>,
    /// The config keys of its actions, such as `reply`, `private` or `dialogue`.
    pub does: Vec<&'static str>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct RuleView {
    pub name: String,
    pub keywords: Vec<String>,
    pub pattern: Option<String>,
    pub intent: Option<String>,
    pub on: Option<Kind>,
    pub channels: Vec<String>,
    pub groups: Vec<ChatId>,
    /// It is within its dates and hours.
    pub open: bool,
    pub cooldown_s: u32,
    pub cases: Vec<CaseView>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Rules {
    /// The first that matches answers.
    pub rules: Vec<RuleView>,
    /// The channels that messages come in by, starting with the bridges.
    pub inbound: Vec<String>,
    /// The channels that only send.
    pub outbound: Vec<String>,
}

fn case_view(hub: &Hub, case: &Case) -> CaseView {
    let condition = case.condition.clone();
    let tags =
        tag_names(hub, &Vec::from_iter(condition.tags.iter().map(|tag| tag.as_str().into())));
    CaseView {
        condition: Condition { tags, ..condition },
        offer: case.offer.clone(),
        does: case.actions.iter().flat_map(Action::keys).collect(),
    }
}

pub fn rules(hub: &Hub) -> Rules {
    let config = hub.config();
    let wall = hub.clock.wall();
    let view = |rule: &Rule| RuleView {
        name: rule.name.clone(),
        keywords: rule.keywords.clone(),
        pattern: rule.pattern.clone(),
        intent: rule.intent.clone(),
        on: rule.on.map(Kind::from),
        channels: rule.channels.clone(),
        groups: rule.groups.clone(),
        open: rule.is_open(wall, &config.timezone),
        cooldown_s: rule.cooldown_s,
        cases: rule.cases.iter().map(|case| case_view(hub, case)).collect(),
    };
    let known = |named: Vec<&String>, built_in: &[&str]| {
        let built_in = built_in.iter().filter_map(|name| config.channel_named(name));
        let built_in = built_in.filter(|name| !config.bridges.contains_key(*name));
        named.into_iter().cloned().chain(built_in.map(String::from)).collect()
    };
    Rules {
        rules: config.ruleset.rules.iter().map(view).collect(),
        inbound: known(
            config.bridges.keys().collect(),
            &[channels::ARCHIVE, channels::KF, channels::APP, channels::SMARTBOT],
        ),
        outbound: known(
            config.webhooks.keys().collect(),
            &[channels::WELCOME, channels::BROADCAST],
        ),
    }
}
