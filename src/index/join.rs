//! The join: looks a message's sender up in the index. Where a pending change could alter the
//! answer, the result says so, and lists in `wants` what to refetch.

use super::Index;
use crate::model::ids::{CustomerId, StaffId};
use crate::model::join::{Join, Place, Relation, Speaker};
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
        let has_relations = self.relations.of(id).next().is_some();
        if !has_relations && self.staff.contains(&StaffId::from(&**id)) {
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
        if !self.trusts(&subject) && (has_relations || !staff_channel) {
            join.in_doubt = true;
            join.wants.push(subject);
        } else if join.owner_in_doubt {
            // Someone with no relations is a stranger whoever the new owner is, so only others are
            // in doubt.
            join.in_doubt = has_relations || self.relations_in_doubt.contains_key(id);
        } else {
            self.add_relations(&mut join, id);
        }
        // During the first import, a relation may be missing only because it has not been read yet.
        let all_relations_known = self.switches.imported
            || staff_channel
            || (join.owner.is_some() && join.relation == Relation::Friend);
        if !all_relations_known {
            join.in_doubt = true;
        }
        join
    }

    fn trusts(&self, subject: &Subject) -> bool {
        !self.switches.restored || self.refetched.contains(subject)
    }

    /// In a group, only the relation with the group's owner counts. Elsewhere all relations count.
    fn add_relations(&self, join: &mut Join, customer: &CustomerId) {
        let owner = join.owner.clone();
        let counts = |sales: &StaffId| owner.as_ref().is_none_or(|owner| owner == sales);
        let in_doubt = self.relations_in_doubt.get(customer).map_or(&[][..], Vec::as_slice);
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
