//! The self-built app's visible range (可见范围), which also limits customers and groups.

use std::collections::BTreeSet;

use super::corp::{Id, ROOT, Staff, fold};
use super::lagged::View;
use super::state::State;
use super::{Event, Receiver, Sandbox};

#[derive(Debug, Clone, Default)]
pub struct VisibleRange {
    pub(super) users: BTreeSet<Id>,
    pub(super) departments: BTreeSet<u32>,
    pub(super) tags: BTreeSet<u32>,
}

impl VisibleRange {
    pub fn everyone() -> Self {
        Self::new(&[], &[ROOT], &[])
    }

    /// Single users, departments with their subtrees, and directory tags.
    pub fn new(users: &[&str], departments: &[u32], tags: &[u32]) -> Self {
        Self {
            users: users.iter().map(|userid| fold(userid)).collect(),
            departments: departments.iter().copied().collect(),
            tags: tags.iter().copied().collect(),
        }
    }
}

impl State {
    pub(super) fn sees_department(&self, view: View, department: u32) -> bool {
        let tags =
            || self.visible.tags.iter().filter_map(|id| self.corp.directory_tags.at(view, id));
        let granted = |id| {
            self.visible.departments.contains(&id)
                || tags().any(|tag| tag.departments.contains(&id))
        };
        granted(ROOT) || self.corp.lineage(view, department).any(granted)
    }

    /// A departed employee is judged by their last departments.
    pub(super) fn sees(&self, view: View, key: &str) -> bool {
        let Some(staff) = self.corp.staff.at(view, key) else { return false };
        let mut tags =
            self.visible.tags.iter().filter_map(|id| self.corp.directory_tags.at(view, id));
        staff.departments.iter().any(|&id| self.sees_department(view, id))
            || self.visible.users.contains(key)
            || tags.any(|tag| tag.users.contains(key))
    }

    /// A serving employee, as the app's pulls see them.
    pub(super) fn visible_staff(&self, key: &str) -> Option<&Staff> {
        self.corp
            .staff
            .served
            .get(key)
            .filter(|staff| !staff.departed && self.sees(View::Served, key))
    }

    /// The app hears nothing of the customers and groups of someone it cannot see.
    pub(super) fn if_seen(&self, key: &str, event: Event) -> Vec<Event> {
        if self.sees(View::Truth, key) { vec![event] } else { Vec::new() }
    }

    pub(super) fn subscription_event(&self, key: &str, subscribed: bool) -> Event {
        self.xml(self.corp.spelling(key), "event")
            .text("Event", if subscribed { "subscribe" } else { "unsubscribe" })
            .bare("AgentID", self.credentials.agent_id)
            .to(Receiver::App)
    }

    fn audience(&self) -> BTreeSet<Id> {
        let staff = self.corp.staff.entries(..).into_iter();
        staff
            .filter(|(key, staff)| !staff.departed && self.sees(View::Truth, key))
            .map(|(key, _)| key.clone())
            .collect()
    }
}

impl Sandbox {
    /// Takes effect with no lag. Gives `unsubscribe` and `subscribe` for those who left and entered.
    pub fn set_visible_range(&self, range: VisibleRange) -> Vec<Event> {
        let mut state = self.state();
        let before = state.audience();
        state.visible = range;
        let after = state.audience();
        before
            .symmetric_difference(&after)
            .map(|key| state.subscription_event(key, after.contains(key)))
            .collect()
    }
}
