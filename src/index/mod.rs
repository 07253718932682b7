//! The in-memory index, which holds everything needed to say who a sender is without reading the
//! disk.
//!
//! Only the store's writer changes it, and only with data that it has just committed. So whenever
//! no write is under way, it equals an index freshly loaded from the database. Group memberships
//! are not held, because anyone who speaks in a group must be a member.

mod join;
mod relations;
mod tag_library;

use foldhash::{HashMap, HashSet};

use crate::model::ids::{ChatId, CustomerId, StaffId, TagId};
use crate::model::records::{GroupStatus, Pausable, PauseScope, Subject};
use relations::Relations;
pub use tag_library::{EVERY_TAG, TagLibrary};

#[derive(Debug, Clone, PartialEq)]
pub struct GroupEntry {
    pub owner: StaffId,
    pub status: GroupStatus,
    pub owner_in_doubt: bool,
}

/// Global state that affects every answer.
#[derive(Debug, Default, PartialEq)]
pub struct Switches {
    /// The first import has finished, so anyone who is not in the index is a stranger.
    pub imported: bool,
    /// The database came from a backup and has not been reconciled since.
    pub restored: bool,
    pub pauses: Vec<(PauseScope, String)>,
}

/// An update to the index. It replaces everything that is held for its key.
#[derive(Debug)]
pub enum Change {
    /// All of a customer's relations, and the salespeople with whom a change is pending.
    Customer {
        id: CustomerId,
        relations: Vec<(StaffId, Vec<TagId>)>,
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
    relations_in_doubt: HashMap<CustomerId, Vec<StaffId>>,
    groups: HashMap<ChatId, GroupEntry>,
    staff: HashSet<StaffId>,
    library: TagLibrary,
    switches: Switches,
    /// After a restore, only these subjects are trusted, because they have been refetched since.
    refetched: HashSet<Subject>,
    erased: HashSet<[u8; 32]>,
}

impl Index {
    pub fn with_capacity(customers: usize) -> Self {
        Self { relations: Relations::with_capacity(customers), ..Self::default() }
    }

    pub fn apply(&mut self, change: Change) {
        match change {
            Change::Customer { id, relations, in_doubt } => {
                self.relations.clear(&id);
                for (sales, tags) in &relations {
                    self.relations.add(&id, sales, tags);
                }
                if in_doubt.is_empty() {
                    self.relations_in_doubt.remove(&id);
                } else {
                    self.relations_in_doubt.insert(id, in_doubt);
                }
            }
            Change::Group(chat, Some(entry)) => {
                self.groups.insert(chat, entry);
            }
            Change::Group(chat, None) => {
                self.groups.remove(&chat);
            }
            Change::Staff(userid) => {
                self.staff.insert(userid);
            }
            Change::Library(library) => self.library = library,
            Change::Switches(switches) => {
                if !switches.restored {
                    self.refetched = HashSet::default();
                }
                self.switches = switches;
            }
            Change::Refetched(subject) => {
                self.refetched.insert(subject);
            }
            Change::Erased(digest, true) => {
                self.erased.insert(digest);
            }
            Change::Erased(digest, false) => {
                self.erased.remove(&digest);
            }
        }
    }

    /// Adds one relation at start-up. Building a [`Change`] for each customer would take seconds
    /// longer.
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

    /// `digest` is called only if someone has been erased, which saves hashing most ids.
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

    /// Whether a pause covers a send on `channel` that `rule` caused in any of `chats`.
    pub fn is_paused(&self, channel: &str, chats: &[Option<&str>], rule: Option<&str>) -> bool {
        Pausable { channel, chats, rule }.is_covered_by(&self.switches.pauses)
    }

    pub fn offers_paused(&self) -> bool {
        self.switches.pauses.iter().any(|(scope, _)| *scope == PauseScope::Offers)
    }
}
