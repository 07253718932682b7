//! Every text of a rule set, with who may see it and which values it is given.

use super::RuleSet;
use super::action::{Action, Call};
use super::dialogue::Dialogue;
use super::rule::Rule;

pub struct Text<'a> {
    /// Its place, such as `rule[0].case[1].reply`.
    pub key: String,
    pub source: &'a str,
    /// The rules whose messages it answers. `None` if it may be any.
    pub rules: Option<Vec<&'a Rule>>,
    /// It goes to one person, even where the message came from a group.
    pub is_private: bool,
    pub has_offer: bool,
    pub has_call: bool,
    /// A group may see the call's reply.
    pub public_call: bool,
}

impl<'a> Text<'a> {
    /// A text that a group may see, and that is given no offer and no call.
    pub fn public(key: String, source: &'a str, rules: Option<Vec<&'a Rule>>) -> Self {
        Self {
            key,
            source,
            rules,
            is_private: false,
            has_offer: false,
            has_call: false,
            public_call: false,
        }
    }
}

/// How a call's ending is told: `done`, `failed` and `unknown`.
struct Endings<'a> {
    texts: [&'a Option<String>; 3],
    is_private: bool,
    has_call: bool,
    public_call: bool,
}

impl<'a> Endings<'a> {
    fn texts(&self, key: &str, rules: &[&'a Rule]) -> Vec<Text<'a>> {
        let mut found = Vec::new();
        for (name, source) in ["done", "failed", "unknown"].into_iter().zip(self.texts) {
            let Some(source) = source else { continue };
            found.push(Text {
                is_private: self.is_private,
                has_call: self.has_call && name == "done",
                public_call: self.public_call,
                ..Text::public(format!("{key}.{name}"), source, Some(rules.to_vec()))
            });
        }
        found
    }
}

impl RuleSet {
    pub fn texts(&self) -> Vec<Text<'_>> {
        let mut texts = Vec::new();
        for (at, rule) in self.rules.iter().enumerate() {
            for (number, case) in rule.cases.iter().enumerate() {
                let key = format!("rule[{at}].case[{number}]");
                for action in &case.actions {
                    texts.extend(action_texts(rule, action, &key, case.offer.is_some()));
                }
            }
        }
        for (name, dialogue) in &self.dialogues {
            texts.extend(self.dialogue_texts(name, dialogue));
        }
        for (name, offer) in &self.offers {
            if let Some(source) = &offer.sold_out {
                texts.push(Text::public(format!("offer.{name}.sold_out"), source, None));
            }
        }
        texts
    }

    fn dialogue_texts<'a>(&'a self, name: &str, dialogue: &'a Dialogue) -> Vec<Text<'a>> {
        let starts_it = |rule: &&Rule| {
            let mut actions = rule.cases.iter().flat_map(|case| &case.actions);
            actions.any(|action| matches!(action, Action::Dialogue(started) if started == name))
        };
        let rules: Vec<&Rule> = self.rules.iter().filter(starts_it).collect();
        let key = format!("dialogue.{name}");
        let mut texts = Vec::new();
        for (at, question) in dialogue.ask.iter().enumerate() {
            let key = format!("{key}.ask[{at}].prompt");
            texts.push(Text::public(key, &question.prompt, Some(rules.clone())));
        }
        if let Some(confirm) = &dialogue.confirm {
            texts.push(Text::public(format!("{key}.confirm"), confirm, Some(rules.clone())));
        }
        let endings = Endings {
            texts: [&dialogue.done, &dialogue.failed, &dialogue.unknown],
            is_private: dialogue.privately,
            has_call: dialogue.call.is_some(),
            public_call: dialogue.public_call,
        };
        texts.extend(endings.texts(&key, &rules));
        texts
    }
}

fn action_texts<'a>(
    rule: &'a Rule,
    action: &'a Action,
    key: &str,
    has_offer: bool,
) -> Vec<Text<'a>> {
    if let Action::Call(Call { done, failed, unknown, privately, public_call, .. }) = action {
        let texts = [done, failed, unknown];
        let endings =
            Endings { texts, is_private: *privately, has_call: true, public_call: *public_call };
        return endings.texts(key, &[rule]);
    }
    let Some(source) = action.text() else { return Vec::new() };
    let key = format!("{key}.{}", <&str>::from(action));
    let is_private = matches!(action, Action::Private(_));
    vec![Text { is_private, has_offer, ..Text::public(key, source, Some(vec![rule])) }]
}
