//! Changes to corp tags, and the endpoint that lists them.

use serde_json::{Value, json};

use super::call::{Call, CallResult, Fields, refusal};
use super::corp::{Id, Tag};
use super::state::State;
use super::{Event, Receiver, Sandbox};

impl Sandbox {
    pub fn create_tag_group(&self, id: &str, name: &str) -> Vec<Event> {
        self.change(|state| state.create_tag(None, id, name))
    }

    /// An id is never used twice, even after its deletion.
    pub fn create_tag(&self, group: &str, id: &str, name: &str) -> Vec<Event> {
        self.change(|state| {
            state.corp.tags.get(group).filter(|found| found.group.is_none() && !found.deleted)?;
            state.create_tag(Some(group.into()), id, name)
        })
    }

    /// Renames a tag or a tag group.
    pub fn rename_tag(&self, id: &str, name: &str) -> Vec<Event> {
        self.change(|state| {
            let events = state.tag_event("update", id)?;
            state.corp.tags.update(id.into(), |tag| tag.name = name.into());
            Some(events)
        })
    }

    /// Deletes a tag, or a group with its tags. There is one event, and none for the group's tags
    /// or for the customers who had them.
    pub fn delete_tag(&self, id: &str) -> Vec<Event> {
        self.change(|state| {
            let events = state.tag_event("delete", id)?;
            for deleted in state.tags_under(Some(id)).into_iter().chain([id.into()]) {
                state.corp.tags.update(deleted, |tag| tag.deleted = true);
            }
            Some(events)
        })
    }

    /// Reorders the tags of one group, or with `None` the groups.
    pub fn shuffle_tags(&self, group: Option<&str>) -> Vec<Event> {
        let state = &mut *self.state();
        for id in state.tags_under(group) {
            state.corp.tags.update(id, |tag| tag.order = state.rng.u32(..));
        }
        let xml = state.change_xml("change_external_tag", "shuffle");
        vec![xml.text("Id", group.unwrap_or_default()).to(Receiver::App)]
    }
}

impl State {
    fn create_tag(&mut self, group: Option<Id>, id: &str, name: &str) -> Option<Vec<Event>> {
        if self.corp.tags.get(id).is_some() {
            return None;
        }
        let tag = Tag {
            group,
            name: name.into(),
            created: self.unix_seconds,
            order: self.rng.u32(..),
            deleted: false,
        };
        self.corp.tags.insert(id.into(), tag);
        self.tag_event("create", id)
    }

    fn tags_under(&self, group: Option<&str>) -> Vec<Id> {
        let tags = self.corp.tags.entries(..).into_iter();
        tags.filter(|(_, tag)| tag.group.as_deref() == group).map(|(id, _)| id.clone()).collect()
    }

    fn tag_event(&self, change: &str, id: &str) -> Option<Vec<Event>> {
        let tag = self.corp.tags.get(id).filter(|tag| !tag.deleted)?;
        let kind = if tag.group.is_some() { "tag" } else { "tag_group" };
        let xml =
            self.change_xml("change_external_tag", change).text("Id", id).text("TagType", kind);
        Some(vec![xml.to(Receiver::App)])
    }
}

pub fn list(state: &mut State, call: &Call) -> CallResult {
    let library = &state.corp.tags.served;
    let groups = call.body.texts("group_id", usize::MAX)?;
    let tags = if groups.is_empty() { call.body.texts("tag_id", usize::MAX)? } else { Vec::new() };
    let is_known =
        |id: &str, as_group| library.get(id).is_some_and(|tag| tag.group.is_none() == as_group);
    if !groups.iter().all(|id| is_known(id, true)) || !tags.iter().all(|id| is_known(id, false)) {
        return Err(refusal(40068, "invalid tagid"));
    }
    // Deleted entries, and the `deleted` field, come only when asking by id.
    let by_id = !groups.is_empty() || !tags.is_empty();
    let entry = |id_field: &str, name_field: &str, id: &Id, tag: &Tag| {
        let mut json = json!({
            id_field: id,
            name_field: tag.name,
            "create_time": tag.created,
            "order": tag.order,
        });
        if by_id {
            json["deleted"] = tag.deleted.into();
        }
        json
    };
    let listed = || library.iter().filter(|(_, tag)| by_id || !tag.deleted);
    let wanted = |ids: &[&str], id: &str| ids.is_empty() || ids.contains(&id);
    let reply = listed()
        .filter(|(id, group)| group.group.is_none() && wanted(&groups, id))
        .filter_map(|(group_id, group)| {
            let members = listed()
                .filter(|(id, tag)| tag.group.as_ref() == Some(group_id) && wanted(&tags, id));
            let members: Vec<_> = members.map(|(id, tag)| entry("id", "name", id, tag)).collect();
            (tags.is_empty() || !members.is_empty()).then(|| {
                let mut json = entry("group_id", "group_name", group_id, group);
                json["tag"] = members.into();
                json
            })
        });
    Ok(json!({ "tag_group": reply.collect::<Value>() }))
}
