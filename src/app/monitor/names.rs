//! Names in the config that match nothing. Each would otherwise change an answer in silence.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use crate::config::Config;
use crate::config::ruleset::Rule;
use crate::hub::Hub;
use crate::index::Index;
use crate::model::message::channels;
use crate::model::records::{GroupStatus, PauseScope};
use crate::model::text::attribute_name;
use crate::problems::{Code, Problem};
use crate::store::{kf, listing, names, org};

static ATTRIBUTE_IN_TEXT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"customer\.attributes\.(\w+)").expect("a valid pattern"));

/// Each name, with the first place that uses it.
type Uses<'a> = BTreeMap<&'a str, String>;

#[derive(Default)]
pub struct NameChecker {
    /// Whether anyone has each attribute. Finding that nobody has reads the whole table, so the
    /// answers are kept until attributes change.
    attributes: BTreeMap<String, bool>,
    attributes_version: i64,
}

impl NameChecker {
    pub fn check(&mut self, hub: &Hub) -> Result<()> {
        let config = hub.config();
        let pauses = hub.store.index().switches().pauses.clone();
        hub.problems.replace(Code::PauseUnknown, unknown_pauses(&config, &pauses));
        hub.problems.replace(Code::KfAccountUnknown, unknown_accounts(hub, &config)?);
        // Until the first import has finished, nothing is known.
        if !hub.store.index().switches().imported {
            return Ok(());
        }
        let tags = unknown_tags(&config, &hub.store.index());
        let groups = unknown_groups(&config, &hub.store.index());
        hub.problems.replace(Code::TagUnknown, tags);
        hub.problems.replace(Code::GroupUnknown, groups);
        hub.problems.replace(Code::EmployeeUnknown, unknown_employees(hub, &config)?);
        hub.problems.replace(Code::AttributeUnknown, self.unknown_attributes(hub, &config)?);
        Ok(())
    }

    fn unknown_attributes(&mut self, hub: &Hub, config: &Config) -> Result<Vec<Problem>> {
        let version = hub.store.read(listing::attributes_version)?;
        if version != self.attributes_version {
            self.attributes.clear();
            self.attributes_version = version;
        }
        let mut problems = Vec::new();
        for name in attributes_read(config) {
            if !self.attributes.contains_key(&name) {
                let exists = hub.store.read(|db| listing::anyone_has_attribute(db, &name))?;
                self.attributes.insert(name.clone(), exists);
            }
            if self.attributes.get(&name) == Some(&false) {
                let message = "the rules read this attribute, and no customer has it";
                let remedy = "import a sheet with this column, or correct the name";
                problems.push(Problem::new(Code::AttributeUnknown, name, message, remedy));
            }
        }
        Ok(problems)
    }
}

fn attributes_read(config: &Config) -> BTreeSet<String> {
    let mut read: BTreeSet<String> =
        config.ruleset.attribute_tests().map(|(name, _)| name.clone()).collect();
    for text in config.texts() {
        let found = ATTRIBUTE_IN_TEXT.captures_iter(text.source);
        read.extend(found.map(|found| attribute_name(&found[1])));
    }
    read
}

fn unknown_tags(config: &Config, index: &Index) -> Vec<Problem> {
    let mut uses = Uses::new();
    for level in &config.ruleset.vip_levels {
        for tag in &level.tags {
            uses.entry(tag).or_insert_with(|| format!("VIP level {}", level.level));
        }
    }
    for rule in &config.ruleset.rules {
        for case in &rule.cases {
            for tag in case.tag_names() {
                uses.entry(tag).or_insert_with(|| format!("the rule {}", rule.name));
            }
        }
    }
    let library = index.library();
    let paths: HashSet<&str> = library.tags.values().map(|tag| &*tag.path).collect();
    // The library does not list the tags of rule groups, which are known only from customers.
    let exists = |name: &str| {
        let id = name.into();
        paths.contains(name)
            || library.tags.contains_key(&id)
            || (index.has_seen_tag(name) && !library.deleted.contains(&id))
    };
    let describe = |(name, user): (&str, String)| {
        let message = format!("{user} names a tag that is not in WeCom's tag library");
        let remedy = "write it as \"group/name\", as under 客户联系 → 企业客户标签, and reload";
        Problem::new(Code::TagUnknown, name, message, remedy)
    };
    uses.into_iter().filter(|(name, _)| !exists(name)).map(describe).collect()
}

fn unknown_groups(config: &Config, index: &Index) -> Vec<Problem> {
    let mut problems = Vec::new();
    // The smart bot speaks in internal groups, which the shadow does not hold.
    let may_be_internal =
        |rule| config.smartbot.is_some() && Rule::hears_channel(rule, channels::SMARTBOT);
    let has_own_ids = config.bridges.values().any(|bridge| bridge.inbound.is_some());
    for rule in config.ruleset.rules.iter().filter(|rule| !may_be_internal(rule) && !has_own_ids) {
        for chat in &rule.groups {
            if index.group_status(chat) != Some(GroupStatus::Active) {
                let message =
                    format!("the rule {} names a group that is unknown or dismissed", rule.name);
                let remedy = "copy the group's id from the console's Groups page, and reload";
                problems.push(Problem::new(Code::GroupUnknown, chat.to_string(), message, remedy));
            }
        }
    }
    problems
}

fn unknown_employees(hub: &Hub, config: &Config) -> Result<Vec<Problem>> {
    let Some(handover) = &config.handover else { return Ok(Vec::new()) };
    hub.store.read(|db| {
        let mut problems = Vec::new();
        if !org::state::get(db)?.ready {
            return Ok(problems);
        }
        for userid in handover.notify.iter().chain(handover.servicers.values()) {
            if !names::is_employee(db, userid)? {
                let message = "[handover] names an employee whom the app cannot see";
                let remedy =
                    "correct the userid, or add them to the app's visible range (可见范围)";
                problems.push(Problem::new(Code::EmployeeUnknown, userid, message, remedy));
            }
        }
        Ok(problems)
    })
}

fn unknown_accounts(hub: &Hub, config: &Config) -> Result<Vec<Problem>> {
    let mut problems = Vec::new();
    for account in config.handover.iter().flat_map(|handover| handover.servicers.keys()) {
        if hub.store.read(|db| kf::accounts::get(db, account))?.is_none() {
            let message = "handover.servicers names a 微信客服 account that is not served";
            let remedy = "correct the open_kfid, and reload";
            problems.push(Problem::new(Code::KfAccountUnknown, account, message, remedy));
        }
    }
    Ok(problems)
}

fn unknown_pauses(config: &Config, pauses: &[(PauseScope, String)]) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (scope, name) in pauses {
        let exists = match scope {
            PauseScope::Rule => config.ruleset.rules.iter().any(|rule| rule.name == *name),
            PauseScope::Channel => {
                config.channel_named(name).is_some() || channels::RESERVED.contains(&name.as_str())
            }
            PauseScope::All | PauseScope::Group | PauseScope::Offers => true,
        };
        if !exists {
            let scope: &str = scope.into();
            let message = format!(
                "a pause names a {scope} that the config no longer has, so it stops nothing"
            );
            let remedy = format!(
                "if the {scope} was renamed, pause it under its new name; then lift this pause"
            );
            problems.push(Problem::new(Code::PauseUnknown, name, message, remedy));
        }
    }
    problems
}
