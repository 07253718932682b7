//! Whether the rules in force still allow work that an earlier decision began.
//!
//! Cases have no names, so a case is recognised by what it does, together with either its
//! conditions or its wording. Changing one of those two keeps the work; changing both withdraws it.

use super::RuleSet;
use super::action::Action;
use super::case::Case;
use super::rule::Rule;
use crate::model::condition::Condition;
use crate::model::grant::{ActionId, Grant};
use crate::model::ids::{ChatId, fingerprint};

impl RuleSet {
    pub fn action_id(&self, case: &Case, action: &Action) -> ActionId {
        let details = match action {
            Action::Tags(tags) => fingerprint(&[&tags.add.join("\n")]),
            Action::Dialogue(name) => self.dialogue_details(name),
            Action::Call(call) => fingerprint(&[call.url.0.as_str()]),
            _ => fingerprint(&[case.offer.as_deref().unwrap_or_default()]),
        };
        ActionId {
            work: fingerprint(&[action.into(), &details.to_string()]),
            wording: fingerprint(&[action.text().unwrap_or_default()]),
        }
    }

    /// Covers all that shapes the dialogue's call, and none of its texts.
    fn dialogue_details(&self, name: &str) -> u64 {
        let Some(dialogue) = self.dialogues.get(name) else { return 0 };
        let mut parts = vec![name, dialogue.call.as_ref().map_or("", |url| url.0.as_str())];
        for question in &dialogue.ask {
            parts.push(&question.slot);
            parts.push(question.pattern.as_deref().unwrap_or_default());
        }
        if dialogue.confirm.is_some() {
            parts.push("confirm");
        }
        fingerprint(&parts)
    }

    /// The conditions under which the work may still be done; any one of them is enough. It is
    /// empty if the work has been withdrawn. `decided_under` is the case's condition back then.
    pub fn conditions_in_force(
        &self,
        rule: Option<&str>,
        chat: Option<&ChatId>,
        decided_under: &Condition,
        grant: Option<&Grant>,
    ) -> Vec<Condition> {
        if grant.is_none() && !decided_under.is_privileged() {
            return vec![decided_under.clone()];
        }
        let rule = rule.and_then(|name| self.rule(name));
        let Some(rule) = rule.filter(|rule| rule.hears_chat(chat)) else { return Vec::new() };
        let Some(grant) = grant else { return conditions_without_grant(rule, decided_under) };
        if !rule.hears_channel(&grant.channel) {
            return Vec::new();
        }
        let mut same_wording = Vec::new();
        for case in &rule.cases {
            for id in case.actions.iter().map(|action| self.action_id(case, action)) {
                if id.work == grant.id.work && case.condition == *decided_under {
                    return vec![case.condition.clone()];
                }
                if id == grant.id {
                    same_wording.push(case.condition.clone());
                }
            }
        }
        same_wording
    }
}

/// Work stored in format 1 has no grant, and lost its tag conditions if its case removed tags.
fn conditions_without_grant(rule: &Rule, decided_under: &Condition) -> Vec<Condition> {
    let could_be_its_case = |case: &Case| {
        case.condition == *decided_under || case.tags().is_some_and(|tags| !tags.remove.is_empty())
    };
    match rule.cases.iter().any(could_be_its_case) {
        true => vec![decided_under.clone()],
        false => Vec::new(),
    }
}
