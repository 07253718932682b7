//! The company's customer tags, by id.

use foldhash::{HashMap, HashSet};

use crate::model::ids::TagId;
use crate::model::join::HeldTag;
use crate::model::records::Tag;

/// Stands for all tags in [`TagLibrary::in_doubt`].
pub const EVERY_TAG: &str = "*";

#[derive(Debug, Default, PartialEq)]
pub struct TagLibrary {
    pub tags: HashMap<TagId, Tag>,
    pub deleted: HashSet<TagId>,
    /// Tags and tag groups with a pending rename. It may hold [`EVERY_TAG`].
    pub in_doubt: HashSet<TagId>,
}

impl TagLibrary {
    /// The id of a tag that a rule names by id or as `group/name`.
    pub fn resolve(&self, name: &str) -> Option<TagId> {
        if !name.contains('/') {
            // WeCom's library omits the tags of 规则组 (rule groups), so an unknown id is accepted
            // too.
            return name.is_ascii().then(|| name.into());
        }
        self.tags.values().find(|tag| tag.path == name).map(|tag| tag.id.clone())
    }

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
