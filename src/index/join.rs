//! Joins a speaker on the shadow. It reports doubt rather than guess.

use super::{EVERY_TAG, Index, TagLibrary};
use crate::model::ids::{CustomerId, StaffId, TagId};
use crate::model::join::{HeldTag, Join, Place, Relation, Speaker};
use crate::model::records::Subject;

impl Index {
    pub fn join(&self, speaker: &Speaker) -> Join {
        let mut join = Join::default();
        if let Place::Group(chat) = &speaker.place {
            let subject = Subject::Group(chat.clone());
            match self.groups.get(chat).filter(|_| self.trusts(&subject)) {
                Some(group) => {
                    join.group_status = Some(group.status);
                    join.owner = Some(group.owner.clone());
                    join.owner_in_doubt = group.owner_in_doubt;
                }
                None => join.group_unknown = true,
            }
            if join.group_unknown || join.owner_in_doubt {
                join.wants.push(subject);
            }
        }
        let Some(id) = &speaker.id else { return join };
        let has_ties = self.relations.of(id).next().is_some();
        if !has_ties && self.staff.contains(&StaffId::from(&**id)) {
            if speaker.place != Place::Internal {
                join.relation = Relation::Staff;
            }
            return join;
        }
        if join.group_unknown || join.group_closed() || speaker.place == Place::Unverified {
            return join;
        }
        let subject = Subject::Customer(id.clone());
        let staff_channel = speaker.place == Place::Internal;
        if !self.trusts(&subject) && (has_ties || !staff_channel) {
            join.in_doubt = true;
            join.wants.push(subject);
        } else if join.owner_in_doubt {
            // Nobody's contact is a stranger whoever the new owner turns out to be.
            join.in_doubt = has_ties || self.ties_in_doubt.contains_key(id);
        } else {
            self.add_ties(&mut join, id);
        }
        let all_ties_known = self.switches.imported
            || staff_channel
            || (join.owner.is_some() && join.relation == Relation::Friend);
        join.in_doubt |= !all_ties_known;
        join
    }

    fn trusts(&self, subject: &Subject) -> bool {
        !self.switches.restored || self.refetched.contains(subject)
    }

    fn add_ties(&self, join: &mut Join, customer: &CustomerId) {
        let owner = join.owner.clone();
        let counts = |sales: &StaffId| owner.as_ref().is_none_or(|owner| owner == sales);
        let in_doubt = self.ties_in_doubt.get(customer).map_or(&[][..], Vec::as_slice);
        for (sales, tags) in self.relations.of(customer).filter(|(sales, _)| counts(sales)) {
            join.relation = Relation::Friend;
            if !in_doubt.contains(&sales) {
                join.tags.extend(tags.filter_map(|tag| self.library.held(tag.into())));
            }
            join.sales.push(sales);
        }
        join.tags.sort_by(|a, b| a.id.cmp(&b.id));
        join.tags.dedup();
        if in_doubt.iter().any(counts) {
            join.in_doubt = true;
            join.wants.push(Subject::Customer(customer.clone()));
        }
        if join.tags.iter().any(|tag| tag.name_in_doubt) {
            join.wants.push(Subject::TagLibrary);
        }
    }
}

impl TagLibrary {
    /// `None` for a deleted tag.
    pub fn held(&self, id: TagId) -> Option<HeldTag> {
        if self.deleted.contains(&id) {
            return None;
        }
        let known = self.tags.get(&id);
        let name_in_doubt = match known {
            Some(tag) => {
                [&tag.id, &tag.group, &EVERY_TAG.into()].iter().any(|id| self.in_doubt.contains(id))
            }
            None => !self.in_doubt.is_empty(),
        };
        let path = known.filter(|_| !name_in_doubt).map(|tag| tag.path.clone());
        Some(HeldTag { id, path, name_in_doubt })
    }
}
