//! Whether the rules in force still allow work that an earlier decision began.
//!
//! Cases have no names, so a case is recognised by what it does, together with either its
//! conditions or its wording. Changing one of those two keeps the work; changing both withdraws it.

use super::Config;
use super::rules::{Case, Rule};
use crate::model::condition::Condition;
use crate::model::grant::{Action, ActionId, Grant};
use crate::model::ids::{ChatId, fingerprint};

impl Config {
    pub fn action_id(&self, case: &Case, action: Action) -> ActionId {
        let offer = case.offer.as_deref().unwrap_or_default();
        let (effect, wording) = match action {
            Action::Reply => (fingerprint(&[offer]), case.reply.as_deref()),
            Action::Private => (fingerprint(&[offer]), case.private.as_deref()),
            Action::Tags => (fingerprint(&[&case.add_tags.join("\n")]), None),
            Action::Dialogue => (self.dialogue_effect(case), None),
            Action::Call => {
                (fingerprint(&[case.call.as_ref().map_or("", |url| url.0.as_str())]), None)
            }
            Action::Handover => (0, None),
        };
        ActionId { action, effect, wording: fingerprint(&[wording.unwrap_or_default()]) }
    }

    /// Covers all that shapes the dialogue's call, and none of its texts.
    fn dialogue_effect(&self, case: &Case) -> u64 {
        let name = case.dialogue.as_deref().unwrap_or_default();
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
        let is_it = |found: &&Rule| Some(&*found.name) == rule && found.hears_chat(chat);
        let Some(rule) = self.rules.iter().find(is_it) else { return Vec::new() };
        let Some(grant) = grant else { return conditions_without_grant(rule, decided_under) };
        if !rule.hears_channel(&grant.channel) {
            return Vec::new();
        }
        let mut same_wording = Vec::new();
        for case in rule.cases.iter().filter(|case| case.actions().contains(&grant.id.action)) {
            let (id, condition) = (self.action_id(case, grant.id.action), case.condition());
            if id.effect == grant.id.effect && condition == *decided_under {
                return vec![condition];
            }
            if id == grant.id {
                same_wording.push(condition);
            }
        }
        same_wording
    }
}

/// Work stored in format 1 has no grant, and lost its tag conditions if its case removed tags.
fn conditions_without_grant(rule: &Rule, decided_under: &Condition) -> Vec<Condition> {
    let could_be_its_case =
        |case: &Case| case.condition() == *decided_under || !case.remove_tags.is_empty();
    match rule.cases.iter().any(could_be_its_case) {
        true => vec![decided_under.clone()],
        false => Vec::new(),
    }
}
