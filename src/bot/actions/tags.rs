//! Adds and removes the sender's tags. A removed tag is spent: it stops granting anything at once,
//! even before WeCom has the removal.

use anyhow::Result;

use crate::bot::turn::{Right, Turn};
use crate::config::ruleset::{Case, Tags};
use crate::model::ids::{CustomerId, StaffId, TagId};
use crate::model::message::Kind;
use crate::model::outgoing::{Effect, Outgoing};
use crate::store::spent_tags;

impl Turn<'_, '_> {
    fn resolve_tags(&self, names: &[String]) -> Vec<TagId> {
        let index = self.tx.index();
        names.iter().filter_map(|name| index.library().resolve(name)).collect()
    }

    /// The sender's tags that the case removes. `None` if the case rewards a tag and names one to
    /// remove that does not exist, since the sender could then claim the reward again and again.
    pub fn tags_to_spend(&self, case: &Case) -> Option<Vec<TagId>> {
        let names = case.tags().map_or(&[][..], |tags| &tags.remove);
        let mut removed = self.resolve_tags(names);
        let rewards_a_tag = !case.condition.tags.is_empty() || case.condition.vip.is_some();
        let has_unknown = removed.len() < names.len();
        removed.retain(|id| self.join.tags.iter().any(|held| held.id == *id));
        if rewards_a_tag && has_unknown && removed.is_empty() { None } else { Some(removed) }
    }

    /// Tags belong to a relation, so a stranger cannot be given one.
    fn salespeople_to_tag(&self) -> Vec<StaffId> {
        match (&self.message.extras().employee, self.message.kind) {
            (Some(just_added), Kind::NewContact) => vec![just_added.clone()],
            _ => self.join.sales.clone(),
        }
    }

    pub fn change_tags(&mut self, tags: &Tags, right: &Right) -> Result<()> {
        let (add, remove) = (self.resolve_tags(&tags.add), self.resolve_tags(&tags.remove));
        let customer = CustomerId::from(self.message.sender.as_str());
        // The reward has been given, so a removal has no guard that could cancel it later.
        let right = remove.is_empty().then_some(right);
        for sales in self.salespeople_to_tag() {
            if !self.config.dry_run {
                spent_tags::spend(self.tx, &customer, &sales, &remove)?;
            }
            let effect = Effect::Tag { sales, add: add.clone(), remove: remove.clone() };
            let outgoing = self.effect(effect, &customer, right);
            let guard = outgoing.guard.clone().filter(|_| right.is_some());
            self.enqueue(Outgoing { guard, ..outgoing })?;
        }
        Ok(())
    }
}
