//! Finds the case of a rule that holds, and does its actions.

use anyhow::Result;

use super::actions::offer::{Claimed, OfferCode};
use super::reply::Say;
use super::turn::{NotYet, Right, Turn};
use crate::config::rules::{Case, Rule};
use crate::model::condition::{Condition, Verdict};
use crate::model::grant::{Action, Grant};
use crate::model::ids::TagId;
use crate::model::join::Relation;
use crate::model::message::Kind;
use crate::model::time::{Millis, SECOND};
use crate::store::decisions::Outcome;

enum Tried {
    Answered,
    Waiting,
    Paused,
    /// With the key of the case that stood in the way.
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
            match self.standing().judge(&stranger).0 {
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
        match self.standing().judge(&case.condition()) {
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
        for action in case.actions() {
            let right = self.right(case, action, &spent);
            self.act(rule, case, action, right, code.as_ref())?;
        }
        Ok(Tried::Answered)
    }

    /// A new contact's name and relation come with the fetch that follows the event.
    fn waits_for_new_contact(&self, case: &Case) -> bool {
        let names_them = [&case.reply, &case.private]
            .into_iter()
            .flatten()
            .any(|text| text.contains("customer"));
        let needs_the_fetch = names_them || case.actions().contains(&Action::Tags);
        self.message.kind == Kind::NewContact
            && needs_the_fetch
            && self.join.in_doubt
            && self.can_wait()
    }

    fn right(&self, case: &Case, action: Action, spent: &[TagId]) -> Right {
        let text = match action {
            Action::Reply => case.reply.as_deref(),
            Action::Private => case.private.as_deref(),
            _ => None,
        };
        let shows_code = text.is_some_and(|text| text.contains("offer"));
        let grant = Grant {
            id: self.config.action_id(case, action),
            channel: self.message.channel.to_string(),
            spent: spent.to_vec(),
            offer: case.offer.clone().filter(|_| shows_code),
        };
        Right { condition: case.condition(), grant: Some(grant) }
    }

    fn act(
        &mut self,
        rule: &Rule,
        case: &'a Case,
        action: Action,
        right: Right,
        code: Option<&OfferCode>,
    ) -> Result<()> {
        let say = Say { right: Some(&right), code, markdown: case.markdown, ..Say::default() };
        let text = |text: &'a Option<String>| text.as_deref().unwrap_or_default();
        match action {
            Action::Reply => self.say(text(&case.reply), Say { menu: &case.menu, ..say }).map(drop),
            Action::Private => {
                let say = Say { privately: true, via: case.private_via.as_deref(), ..say };
                self.say(text(&case.private), say).map(drop)
            }
            Action::Dialogue => self.start_dialogue(text(&case.dialogue), &rule.name, right),
            // The contact's first event has done the rest.
            _ if self.message.extras().second_welcome => Ok(()),
            Action::Tags => self.change_tags(case, &right),
            Action::Call => self.call_for_case(rule, case, right),
            Action::Handover => self.hand_over().map(drop),
        }
    }
}
