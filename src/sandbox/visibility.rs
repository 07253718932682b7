//! The self-built app's visible range (可见范围), which also limits customers and groups.

use std::collections::BTreeSet;

use super::corp::{Id, ROOT, Staff, staff_key};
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
            users: users.iter().map(|userid| staff_key(userid)).collect(),
            departments: departments.iter().copied().collect(),
            tags: tags.iter().copied().collect(),
        }
    }
}

impl State {
    /// Whether a department is in the visible range.
    pub(super) fn sees_department(&self, view: View, department: u32) -> bool {
        let tags =
            || self.visible.tags.iter().filter_map(|id| self.corp.directory_tags.at(view, id));
        let granted = |id| {
            self.visible.departments.contains(&id)
                || tags().any(|tag| tag.departments.contains(&id))
        };
        granted(ROOT) || self.corp.with_ancestors(view, department).any(granted)
    }

    /// Whether an employee is in the visible range. For one who has left, their last departments count.
    pub(super) fn sees(&self, view: View, key: &str) -> bool {
        let Some(staff) = self.corp.staff.at(view, key) else { return false };
        let mut tags =
            self.visible.tags.iter().filter_map(|id| self.corp.directory_tags.at(view, id));
        staff.departments.iter().any(|&id| self.sees_department(view, id))
            || self.visible.users.contains(key)
            || tags.any(|tag| tag.users.contains(key))
    }

    /// A current employee in the visible range, as the app's pulls see them.
    pub(super) fn visible_staff(&self, key: &str) -> Option<&Staff> {
        self.corp
            .staff
            .served
            .get(key)
            .filter(|staff| !staff.departed && self.sees(View::Served, key))
    }

    /// Drops the event if the employee is outside the visible range, as WeCom does.
    pub(super) fn if_visible(&self, key: &str, event: Event) -> Vec<Event> {
        if self.sees(View::Actual, key) { vec![event] } else { Vec::new() }
    }

    pub(super) fn subscription_event(&self, key: &str, subscribed: bool) -> Event {
        self.xml(self.corp.userid_of(key), "event")
            .text("Event", if subscribed { "subscribe" } else { "unsubscribe" })
            .bare("AgentID", self.credentials.agent_id)
            .to(Receiver::App)
    }

    fn visible_keys(&self) -> BTreeSet<Id> {
        let staff = self.corp.staff.entries(..).into_iter();
        staff
            .filter(|(key, staff)| !staff.departed && self.sees(View::Actual, key))
            .map(|(key, _)| key.clone())
            .collect()
    }
}

impl Sandbox {
    /// Takes effect with no lag. Returns `unsubscribe` for each employee who left the range, and
    /// `subscribe` for each who entered it.
    pub fn set_visible_range(&self, range: VisibleRange) -> Vec<Event> {
        let mut state = self.state();
        let before = state.visible_keys();
        state.visible = range;
        let after = state.visible_keys();
        before
            .symmetric_difference(&after)
            .map(|key| state.subscription_event(key, after.contains(key)))
            .collect()
    }
}
