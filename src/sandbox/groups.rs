//! Changes to customer groups. An id in a list of members is an employee if the directory has it.

use std::collections::HashSet;

use super::corp::{Group, Id, Member, staff_key};
use super::event::Xml;
use super::state::State;
use super::{Event, Receiver, Sandbox};

/// The values of the API's `join_scene`.
const INVITED: u8 = 1;
const BY_QR_CODE: u8 = 3;
/// The values of an event's `QuitScene`.
const LEFT: u8 = 0;
const REMOVED: u8 = 1;

impl Sandbox {
    /// The owner is a member too, whether listed or not.
    pub fn create_group(
        &self,
        chat: &str,
        name: &str,
        owner: &str,
        members: &[&str],
    ) -> Vec<Event> {
        self.change(|state| {
            let key = state
                .corp
                .current_staff_key(owner)
                .filter(|_| state.corp.groups.get(chat).is_none())?;
            let members = state.newcomers(&[], &[&[owner], members].concat(), INVITED);
            state.insert_group(chat.into(), name.into(), key, members);
            state.group_event(chat, "create", |xml| xml)
        })
    }

    pub fn rename_group(&self, chat: &str, name: &str) -> Vec<Event> {
        self.change(|state| {
            state.update_group(chat, "change_name", |group| group.name = name.into())
        })
    }

    pub fn set_notice(&self, chat: &str, notice: &str) -> Vec<Event> {
        self.change(|state| {
            state.update_group(chat, "change_notice", |group| group.notice = notice.into())
        })
    }

    /// A new owner who is not a member joins first, with an event for that.
    pub fn change_owner(&self, chat: &str, owner: &str) -> Vec<Event> {
        self.change(|state| {
            let old = state.live_group(chat)?.owner.clone();
            let new = state.corp.current_staff_key(owner).filter(|new| *new != old)?;
            let mut events = state.join(chat, &[owner], INVITED).unwrap_or_default();
            let inherited = state.corp.current_staff_key(&old).is_none();
            state.corp.ownerships.remove((old, chat.into()));
            state.corp.ownerships.insert((new.clone(), chat.into()), ());
            let hand_over = |group: &mut Group| {
                group.owner = new;
                group.inherited = inherited;
            };
            events.extend(state.update_group(chat, "change_owner", hand_over)?);
            Some(events)
        })
    }

    /// Returns one event for all the new members. `join_scene` has the API's values: 1 is invited,
    /// 2 is by link and 3 is by QR code.
    pub fn join_group(&self, chat: &str, members: &[&str], join_scene: u8) -> Vec<Event> {
        self.change(|state| state.join(chat, members, join_scene))
    }

    /// Members leave by themselves. The owner is skipped, since an owner cannot leave.
    pub fn leave_group(&self, chat: &str, members: &[&str]) -> Vec<Event> {
        self.change(|state| state.quit(chat, members, LEFT))
    }

    pub fn remove_from_group(&self, chat: &str, members: &[&str]) -> Vec<Event> {
        self.change(|state| state.quit(chat, members, REMOVED))
    }

    pub fn dismiss_group(&self, chat: &str) -> Vec<Event> {
        self.change(|state| {
            let owner = state.live_group(chat)?.owner.clone();
            state.corp.ownerships.remove((owner, chat.into()));
            state.corp.groups.update(chat.into(), |group| {
                group.dismissed = true;
                group.members.clear();
            });
            state.group_event(chat, "dismiss", |xml| xml)
        })
    }
}

impl State {
    pub(super) fn insert_group(&mut self, chat: Id, name: String, owner: Id, members: Vec<Member>) {
        self.corp.ownerships.insert((owner.clone(), chat.clone()), ());
        let (created, version, notice) = (self.unix_seconds, self.rng.u128(..), String::new());
        let group = Group {
            name,
            notice,
            owner,
            created,
            members,
            version,
            inherited: false,
            dismissed: false,
        };
        self.corp.groups.insert(chat, group);
    }

    pub(super) fn live_group(&self, chat: &str) -> Option<&Group> {
        self.corp.groups.get(chat).filter(|group| !group.dismissed)
    }

    pub(super) fn member_userid<'a>(&'a self, member: &'a Member) -> &'a str {
        if member.is_staff { self.corp.userid_of(&member.id) } else { &member.id }
    }

    fn member(&self, id: &str, join_scene: u8) -> Member {
        let is_staff = self.corp.staff.get(&staff_key(id)).is_some();
        Member {
            id: if is_staff { staff_key(id) } else { id.into() },
            is_staff,
            join_scene,
            joined: self.unix_seconds,
        }
    }

    fn newcomers(&self, present: &[Member], ids: &[&str], join_scene: u8) -> Vec<Member> {
        let mut seen: HashSet<Id> = present.iter().map(|member| member.id.clone()).collect();
        let members = ids.iter().map(|id| self.member(id, join_scene));
        members
            .filter(|member| !member.is_staff || self.corp.current_staff_key(&member.id).is_some())
            .filter(|member| seen.insert(member.id.clone()))
            .collect()
    }

    fn join(&mut self, chat: &str, ids: &[&str], join_scene: u8) -> Option<Vec<Event>> {
        let present = &self.live_group(chat)?.members;
        let joining = self.newcomers(present, ids, join_scene);
        let members = [&present[..], &joining].concat();
        // Callbacks do not tell an invitation from a link.
        let scene = ("JoinScene", if join_scene == BY_QR_CODE { BY_QR_CODE } else { 0 });
        self.replace_members(chat, members, &joining, "add_member", scene)
    }

    fn quit(&mut self, chat: &str, ids: &[&str], quit_scene: u8) -> Option<Vec<Event>> {
        let group = self.live_group(chat)?;
        let ids: HashSet<Id> = ids.iter().map(|id| self.member(id, INVITED).id).collect();
        let (leaving, staying): (Vec<_>, _) = group
            .members
            .iter()
            .cloned()
            .partition(|member| ids.contains(&member.id) && member.id != group.owner);
        self.replace_members(chat, staying, &leaving, "del_member", ("QuitScene", quit_scene))
    }

    fn replace_members(
        &mut self,
        chat: &str,
        members: Vec<Member>,
        changed: &[Member],
        detail: &str,
        scene: (&str, u8),
    ) -> Option<Vec<Event>> {
        if changed.is_empty() {
            return None;
        }
        let current = self.rng.u128(..);
        let last = self.corp.groups.update(chat.into(), |group| {
            group.members = members;
            std::mem::replace(&mut group.version, current)
        })?;
        let ids: Vec<_> =
            changed.iter().map(|member| self.member_userid(member).to_owned()).collect();
        self.group_event(chat, "update", |xml| {
            xml.text("UpdateDetail", detail)
                .bare(scene.0, scene.1)
                .bare("MemChangeCnt", ids.len())
                .items("MemChangeList", &ids)
                .text("LastMemVer", &format!("{last:032x}"))
                .text("CurMemVer", &format!("{current:032x}"))
        })
    }

    fn update_group(
        &mut self,
        chat: &str,
        detail: &str,
        edit: impl FnOnce(&mut Group),
    ) -> Option<Vec<Event>> {
        self.live_group(chat)?;
        self.corp.groups.update(chat.into(), edit);
        self.group_event(chat, "update", |xml| xml.text("UpdateDetail", detail))
    }

    fn group_event(
        &self,
        chat: &str,
        change: &str,
        extra: impl FnOnce(Xml) -> Xml,
    ) -> Option<Vec<Event>> {
        let xml = self.change_xml("change_external_chat", change).text("ChatId", chat);
        Some(self.if_visible(&self.corp.groups.get(chat)?.owner, extra(xml).to(Receiver::App)))
    }
}
