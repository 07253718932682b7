//! Finds the case of a rule that holds, and does its actions.

use anyhow::Result;

use super::actions::Context;
use super::offer::Claimed;
use super::say::Say;
use super::turn::{NotYet, Right, Turn};
use crate::config::ruleset::{Action, Case, Rule};
use crate::model::condition::{Condition, Verdict};
use crate::model::grant::Grant;
use crate::model::ids::TagId;
use crate::model::join::Relation;
use crate::model::message::Kind;
use crate::model::time::{Millis, SECOND};
use crate::store::decisions::Outcome;

enum Tried {
    Answered,
    Waiting,
    Paused,
    /// The next case applies. This names the key of the config that did not hold.
    PassedOver(&'static str),
}

impl<'a> Turn<'a, '_> {
    pub fn apply_rule(&mut self, rule: &'a Rule) -> Result<Outcome> {
        if self.is_paused(Some(&rule.name)) {
            return Ok(Outcome::Paused);
        }
        // An earlier message of this very transaction may have spent a tag that the join still shows.
        if self.seq.is_some() && self.tx.has_changed(&self.message.sender.as_str().into()) {
            return Err(NotYet.into());
        }
        let cooldown = Millis::from(rule.cooldown_s) * SECOND;
        if !self.message.extras().second_welcome && self.is_cooling(&rule.name, cooldown)? {
            return Ok(Outcome::Cooldown);
        }
        if self.message.kind == Kind::StrangerJoined {
            let stranger = Condition { relation: Some(Relation::Stranger), ..Condition::default() };
            match self.facts().judge(&stranger).0 {
                Verdict::Yes => {}
                Verdict::Unsure => return Ok(Outcome::Waiting),
                Verdict::No => return Ok(Outcome::NoCase),
            }
        }
        for (at, case) in rule.cases.iter().enumerate() {
            match self.try_case(rule, case)? {
                Tried::Waiting => return Ok(Outcome::Waiting),
                Tried::Paused => return Ok(Outcome::Paused),
                Tried::PassedOver(key) => self.trail.passed_over.push(key.into()),
                Tried::Answered => {
                    self.trail.case = Some(at + 1);
                    self.conversation.misses = 0;
                    self.start_cooldown(&rule.name, cooldown)?;
                    return Ok(Outcome::Answered);
                }
            }
        }
        Ok(Outcome::NoCase)
    }

    fn try_case(&mut self, rule: &Rule, case: &'a Case) -> Result<Tried> {
        match self.facts().judge(&case.condition) {
            (Verdict::Yes, _) if self.waits_for_new_contact(case) => return Ok(Tried::Waiting),
            (Verdict::Yes, _) => {}
            (Verdict::Unsure, _) if self.can_wait() => return Ok(Tried::Waiting),
            (_, key) => return Ok(Tried::PassedOver(key)),
        }
        let Some(spent) = self.tags_to_spend(case) else {
            return Ok(Tried::PassedOver("remove_tags"));
        };
        if case.offer.is_some() && self.tx.index().offers_paused() {
            return Ok(Tried::Paused);
        }
        let code = match case.offer.as_deref().map(|name| self.claim(name)).transpose()? {
            Some(Claimed::Code(code)) => Some(code),
            Some(Claimed::Unavailable) => return Ok(Tried::PassedOver("offer")),
            Some(Claimed::SoldOut(text)) => {
                self.say(text, Say::default())?;
                self.trail.sold_out = true;
                return Ok(Tried::Answered);
            }
            None => None,
        };
        for action in &case.actions {
            let context =
                Context { rule, right: self.right(case, action, &spent), code: code.as_ref() };
            self.act(action, context)?;
        }
        Ok(Tried::Answered)
    }

    /// A new contact's name and relation come with the fetch that follows the event.
    fn waits_for_new_contact(&self, case: &Case) -> bool {
        let names_them =
            |action: &Action| action.text().is_some_and(|text| text.contains("customer"));
        let needs_the_fetch = case.actions.iter().any(names_them) || case.tags().is_some();
        self.message.kind == Kind::NewContact
            && needs_the_fetch
            && self.join.in_doubt
            && self.can_wait()
    }

    /// What must still hold when a send of this action is about to leave.
    fn right(&self, case: &Case, action: &Action, spent: &[TagId]) -> Right {
        let shows_code = action.text().is_some_and(|text| text.contains("offer"));
        let grant = Grant {
            id: self.config.ruleset.action_id(case, action),
            channel: self.message.channel.to_string(),
            spent: spent.to_vec(),
            offer: case.offer.clone().filter(|_| shows_code),
        };
        Right { condition: case.condition.clone(), grant: Some(grant) }
    }
}
