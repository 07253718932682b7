//! Validates the rule set. Patterns and templates are checked where they are compiled, in `bot`.

use std::collections::HashSet;

use super::check::Checked;
use super::ruleset::{Action, Case, Private, Rule, Trigger};
use super::{Config, Moment};
use crate::model::condition::{AttributeTest, AttributeTests, Condition};
use crate::model::join::Relation;
use crate::model::message::channels;
use crate::model::outgoing::Content;

impl Config {
    pub(super) fn check_ruleset(&self) -> Checked {
        for (at, level) in self.ruleset.vip_levels.iter().enumerate() {
            let key = format!("vip[{at}]");
            self.require(level.level > 0, &format!("{key}.level"), "levels start at 1")?;
            let selects = !level.tags.is_empty() || !level.attributes.is_empty();
            self.require(selects, &key, "give it `tags` or `attributes`")?;
            self.check_attributes(&level.attributes, &key)?;
        }
        let mut names = HashSet::new();
        for (at, intent) in self.ruleset.intents.iter().enumerate() {
            let key = format!("intent[{at}]");
            self.require(names.insert(&intent.name), &key, "give each intent its own name")?;
            let taught = intent.examples.iter().any(|example| !example.trim().is_empty());
            self.require(taught, &format!("{key}.examples"), "give some; ten work well")?;
        }
        for (name, offer) in &self.ruleset.offers {
            self.check_span(offer.starts.zip(offer.ends), &format!("offer.{name}"))?;
        }
        for (name, dialogue) in &self.ruleset.dialogues {
            let acts = dialogue.call.is_some() || dialogue.done.is_some();
            self.require(acts, &format!("dialogue.{name}"), "give it `call` or `done`")?;
        }
        names.clear();
        for (at, rule) in self.ruleset.rules.iter().enumerate() {
            let key = format!("rule[{at}]");
            let fresh = !rule.name.is_empty() && names.insert(&rule.name);
            self.require(fresh, &format!("{key}.name"), "give each rule its own name")?;
            self.check_rule(rule, &key)?;
        }
        Ok(())
    }

    fn check_span(&self, span: Option<(Moment, Moment)>, key: &str) -> Checked {
        let zone = &self.timezone;
        let ordered = span.is_none_or(|(starts, ends)| starts.as_start(zone) < ends.as_end(zone));
        self.require(ordered, &format!("{key}.ends"), "put it after `starts`")
    }

    fn check_attributes(&self, tests: &AttributeTests, key: &str) -> Checked {
        tests.iter().try_for_each(|(name, test)| {
            let sound = match test {
                AttributeTest::Between { min: Some(min), max: Some(max) } => min <= max,
                AttributeTest::Between { min, max } => min.or(*max).is_some(),
                _ => true,
            };
            self.require(
                sound,
                &format!("{key}.attributes.{name}"),
                "give `min`, `max`, or both in order",
            )
        })
    }

    fn check_rule(&self, rule: &Rule, key: &str) -> Checked {
        let on_text = !rule.keywords.is_empty() || rule.pattern.is_some() || rule.intent.is_some();
        let remedy = "give it `keywords`, `pattern` or `intent`, or else `on`";
        self.require(on_text != rule.on.is_some(), key, remedy)?;
        let known = |name: &String| self.ruleset.intents.iter().any(|intent| intent.name == *name);
        let remedy = "add an [[intent]] with this name";
        self.require(rule.intent.iter().all(known), &format!("{key}.intent"), remedy)?;
        if let Some(name) = rule.channels.iter().find(|name| self.channel_named(name).is_none()) {
            let problem = format!(
                "no channel is called {name:?}; name a bridge, \"archive\", \"app\", \"kf\" or \"smartbot\""
            );
            return Err(self.error(format!("{key}.channels"), problem));
        }
        if rule.on == Some(Trigger::StrangerJoined) {
            let remedy = "name the one bridge that speaks in these groups";
            self.require(self.greeting_bridge(rule).is_some(), &format!("{key}.channels"), remedy)?;
        }
        let has_kf = rule.on != Some(Trigger::KfEnter) || self.kf.is_some();
        self.require(has_kf, &format!("{key}.on"), "add a [kf] section")?;
        self.check_span(rule.starts.zip(rule.ends), key)?;
        self.require(!rule.cases.is_empty(), key, "add a [[rule.case]] under it")?;
        (rule.cases.iter().enumerate())
            .try_for_each(|(at, case)| self.check_case(rule, case, &format!("{key}.case[{at}]")))
    }

    /// The bridge on which a `stranger_joined` rule speaks.
    pub fn greeting_bridge(&self, rule: &Rule) -> Option<&str> {
        let mut senders = self.bridges.iter().filter(|(name, bridge)| {
            bridge.send_url.is_some() && (rule.channels.is_empty() || rule.channels.contains(name))
        });
        senders.next().filter(|_| senders.next().is_none()).map(|(name, _)| name.as_str())
    }

    fn check_case(&self, rule: &Rule, case: &Case, key: &str) -> Checked {
        if let Some((name, remedy)) = case.faulty_key {
            return Err(self.error(format!("{key}.{name}"), remedy));
        }
        self.check_condition(&case.condition, key)?;
        if let Some(offer) = &case.offer {
            let exists = self.ruleset.offers.contains_key(offer);
            self.require(exists, &format!("{key}.offer"), &format!("add [offer.{offer}]"))?;
        }
        for action in &case.actions {
            self.check_action(rule, action, key)?;
        }
        let says_something = |action: &&Action| match action {
            Action::Dialogue(_) => true,
            Action::Call(call) => call.done.is_some(),
            _ => action.text().is_some(),
        };
        let has_one_use_code = matches!(rule.on, Some(Trigger::NewContact | Trigger::KfEnter));
        let fits = !has_one_use_code || case.actions.iter().filter(says_something).count() <= 1;
        self.require(fits, key, "WeCom allows one message after this event; keep one text")
    }

    fn check_condition(&self, condition: &Condition, key: &str) -> Checked {
        let relation_key = format!("{key}.relation");
        let remedy = "use \"friend\" or \"stranger\"";
        self.require(condition.relation != Some(Relation::Staff), &relation_key, remedy)?;
        let can_hold = condition.relation != Some(Relation::Stranger) || !condition.is_privileged();
        let remedy = "tags, vip and attributes hold only for a friend; remove one";
        self.require(can_hold, &relation_key, remedy)?;
        let levels = &self.ruleset.vip_levels;
        let is_reachable =
            condition.vip.is_none_or(|least| levels.iter().any(|vip| vip.level >= least));
        let remedy = "add a [[vip]] with this level or a higher one";
        self.require(is_reachable, &format!("{key}.vip"), remedy)?;
        self.check_attributes(&condition.attributes, key)
    }

    fn check_action(&self, rule: &Rule, action: &Action, key: &str) -> Checked {
        match action {
            Action::Reply(reply) => match Content::menu_fault(&reply.menu) {
                Some(fault) => Err(self.error(format!("{key}.menu"), fault)),
                None => Ok(()),
            },
            Action::Private(private) => {
                self.check_private_route(private.via.as_deref(), &format!("{key}.private_via"))?;
                self.require(
                    !(private.markdown && self.may_broadcast(rule, private)),
                    &format!("{key}.markdown"),
                    "a broadcast would show the markup as typed; write `private` as plain text",
                )
            }
            Action::Dialogue(name) => {
                let exists = self.ruleset.dialogues.contains_key(name);
                self.require(exists, &format!("{key}.dialogue"), &format!("add [dialogue.{name}]"))
            }
            Action::Handover => {
                let remedy = "add a [handover] section";
                self.require(self.handover.is_some(), &format!("{key}.handover"), remedy)
            }
            _ => Ok(()),
        }
    }

    /// Whether the text may leave as a broadcast, for a message from any of the rule's channels.
    fn may_broadcast(&self, rule: &Rule, private: &Private) -> bool {
        if let Some(via) = &private.via {
            return via == channels::BROADCAST;
        }
        let of_bridges = self.bridges.iter().map(|(name, it)| (&**name, it.private_via.as_deref()));
        let mut routes = of_bridges.chain([(channels::ARCHIVE, self.archive_private_via())]);
        routes.any(|(channel, via)| via == Some(channels::BROADCAST) && rule.hears_channel(channel))
    }
}
