//! The hash-map join layer: everything needed to say who a sender is, without touching a disk.
//!
//! Only the store's writer changes it, and only with what it has just committed, so at any quiet
//! moment it equals a fresh load. Memberships are not here: whoever speaks in a group is in it.

mod join;
mod relations;

use foldhash::{HashMap, HashSet};

use crate::model::ids::{ChatId, CustomerId, StaffId, TagId};
use crate::model::records::{GroupStatus, Pausable, PauseScope, Subject, Tag};
use relations::Relations;

pub const EVERY_TAG: &str = "*";

#[derive(Debug, Clone, PartialEq)]
pub struct GroupEntry {
    pub owner: StaffId,
    pub status: GroupStatus,
    pub owner_in_doubt: bool,
}

#[derive(Debug, Default, PartialEq)]
pub struct TagLibrary {
    pub tags: HashMap<TagId, Tag>,
    pub deleted: HashSet<TagId>,
    /// Tags and tag groups with a pending rename. It may hold [`EVERY_TAG`].
    pub in_doubt: HashSet<TagId>,
}

/// Switches that apply to every answer.
#[derive(Debug, Default, PartialEq)]
pub struct Switches {
    /// A first import has finished, so someone who is absent is a stranger.
    pub imported: bool,
    /// The file came from a backup and has not been reconciled since.
    pub restored: bool,
    pub pauses: Vec<(PauseScope, String)>,
}

/// The new state of one key.
#[derive(Debug)]
pub enum Change {
    /// All of a customer's relations, and the salespeople with whom a change is pending.
    Customer {
        id: CustomerId,
        ties: Vec<(StaffId, Vec<TagId>)>,
        in_doubt: Vec<StaffId>,
    },
    Group(ChatId, Option<GroupEntry>),
    Staff(StaffId),
    Library(TagLibrary),
    Switches(Switches),
    Refetched(Subject),
    /// The digest of an id, and whether it is erased.
    Erased([u8; 32], bool),
}

#[derive(Default, PartialEq)]
pub struct Index {
    relations: Relations,
    ties_in_doubt: HashMap<CustomerId, Vec<StaffId>>,
    groups: HashMap<ChatId, GroupEntry>,
    staff: HashSet<StaffId>,
    library: TagLibrary,
    switches: Switches,
    /// What is trusted again while `switches.restored`.
    refetched: HashSet<Subject>,
    erased: HashSet<[u8; 32]>,
}

impl Index {
    pub fn with_room_for(customers: usize) -> Self {
        Self { relations: Relations::with_room_for(customers), ..Self::default() }
    }

    pub fn apply(&mut self, change: Change) {
        match change {
            Change::Customer { id, ties, in_doubt } => {
                self.relations.clear(&id);
                for (sales, tags) in &ties {
                    self.relations.add(&id, sales, tags);
                }
                if in_doubt.is_empty() {
                    self.ties_in_doubt.remove(&id);
                } else {
                    self.ties_in_doubt.insert(id, in_doubt);
                }
            }
            Change::Group(chat, Some(entry)) => drop(self.groups.insert(chat, entry)),
            Change::Group(chat, None) => drop(self.groups.remove(&chat)),
            Change::Staff(userid) => drop(self.staff.insert(userid)),
            Change::Library(library) => self.library = library,
            Change::Switches(switches) => {
                if !switches.restored {
                    self.refetched = HashSet::default();
                }
                self.switches = switches;
            }
            Change::Refetched(subject) => drop(self.refetched.insert(subject)),
            Change::Erased(digest, true) => drop(self.erased.insert(digest)),
            Change::Erased(digest, false) => drop(self.erased.remove(&digest)),
        }
    }

    /// Adds one relation during a load, where a [`Change`] for each would cost seconds.
    pub fn load_relation(&mut self, customer: &str, sales: &StaffId, tags: &[TagId]) {
        self.relations.add(customer, sales, tags);
    }

    pub fn switches(&self) -> &Switches {
        &self.switches
    }

    pub fn library(&self) -> &TagLibrary {
        &self.library
    }

    pub fn group_status(&self, chat: &ChatId) -> Option<GroupStatus> {
        self.groups.get(chat).map(|group| group.status)
    }

    pub fn is_erased(&self, digest: impl FnOnce() -> [u8; 32]) -> bool {
        !self.erased.is_empty() && self.erased.contains(&digest())
    }

    /// Whether this is the id of somebody's contact.
    pub fn is_customer(&self, id: &str) -> bool {
        self.relations.of(id).next().is_some()
    }

    /// Whether any customer has had this tag since the start.
    pub fn has_seen_tag(&self, id: &str) -> bool {
        self.relations.has_seen(id)
    }

    pub fn relation_count(&self) -> usize {
        self.relations.count()
    }

    /// Whether a switch covers a send on `channel`, caused by `rule` in any of `chats`.
    pub fn is_paused(&self, channel: &str, chats: &[Option<&str>], rule: Option<&str>) -> bool {
        Pausable { channel, chats, rule }.is_covered_by(&self.switches.pauses)
    }

    pub fn offers_paused(&self) -> bool {
        self.switches.pauses.iter().any(|(scope, _)| *scope == PauseScope::Offers)
    }
}

impl TagLibrary {
    /// The id of a tag that a rule names by id or as `group/name`.
    pub fn resolve(&self, name: &str) -> Option<TagId> {
        if !name.contains('/') {
            // The library does not list the tags of rule groups, so any id is taken on trust.
            return name.is_ascii().then(|| name.into());
        }
        self.tags.values().find(|tag| tag.path == name).map(|tag| tag.id.clone())
    }
}
