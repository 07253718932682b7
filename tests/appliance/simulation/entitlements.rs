//! What the appliance may still believe about who is a VIP, given what it has acknowledged.

use std::collections::{BTreeMap, BTreeSet};

use wecom_edge::sandbox::{Friendship, Sandbox};

use super::callbacks::Callbacks;

/// Each is about an employee, and a chat or a customer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Owns,
    IsFollowedBy,
    GaveGoldTo,
}

type Fact = (Kind, String, String);

#[derive(Default)]
pub struct Entitlements {
    /// Whatever was ever true, with the change that ended it if it no longer is.
    facts: BTreeMap<Fact, Option<usize>>,
    /// Changes that are so old that a pull shows them, and that a restore obliges it to find.
    revealed_before: usize,
    changes: usize,
}

impl Entitlements {
    pub fn observe(&mut self, sandbox: &Sandbox, change: usize) {
        let groups = sandbox.groups().into_iter().filter(|group| !group.dismissed);
        let mut facts = BTreeSet::from_iter(groups.map(|it| (Kind::Owns, it.owner, it.chat_id)));
        for relation in sandbox.relations() {
            let fact = |kind| (kind, relation.staff.clone(), relation.customer.clone());
            let is_gold = relation.tags.iter().any(|tag| tag == "etGold");
            facts.extend(is_gold.then(|| fact(Kind::GaveGoldTo)));
            facts.extend(
                (relation.friendship == Friendship::Friend).then(|| fact(Kind::IsFollowedBy)),
            );
        }
        for (_, ended_by) in self.facts.iter_mut().filter(|(fact, _)| !facts.contains(fact)) {
            ended_by.get_or_insert(change);
        }
        self.facts.extend(facts.into_iter().map(|fact| (fact, None)));
        self.changes = change + 1;
    }

    pub fn after_restore(&mut self) {
        self.revealed_before = self.changes;
    }

    /// Without `callbacks`, by the truth alone.
    pub fn is_vip(
        &self,
        customer: &str,
        chat: Option<&str>,
        callbacks: Option<&Callbacks>,
    ) -> bool {
        let holds = |kind, staff: &str, other: &str| {
            let fact = (kind, staff.to_owned(), other.to_owned());
            let is_untold = |change| callbacks.is_some_and(|sent| !sent.is_acknowledged(change));
            let is_revealed = |change| change < self.revealed_before && kind != Kind::IsFollowedBy;
            self.facts.get(&fact).is_some_and(|ended_by| {
                ended_by.is_none_or(|change| is_untold(change) && !is_revealed(change))
            })
        };
        self.facts.keys().any(|(_, staff, _)| {
            holds(Kind::GaveGoldTo, staff, customer)
                && holds(Kind::IsFollowedBy, staff, customer)
                && chat.is_none_or(|chat| holds(Kind::Owns, staff, chat))
        })
    }
}
