//! What one pull has learned so far. `None`, or a missing key, always means "not read".

use foldhash::{HashMap, HashSet};

use crate::model::ids::StaffId;
use crate::model::org::{DepartmentId, DirectoryTag, DirectoryTagId, Person, ROOT};
use crate::store::reconciles::Paging;
use crate::wecom::directory::{Range, Tree};

/// Everyone in the company, with their departments.
pub type Roster = HashMap<StaffId, Vec<DepartmentId>>;

#[derive(Debug, Clone)]
pub enum Sighting {
    Seen(Person),
    /// Deleted or outside the visible range: WeCom tells the app the same of both.
    OutOfSight,
}

#[derive(Default)]
pub struct Findings {
    pub whole_tree: Option<Tree>,
    pub visible_tree: Option<Tree>,
    pub visible: HashSet<DepartmentId>,
    /// Set only once its last page is in.
    pub roster: Option<Roster>,
    pub roster_pages: Roster,
    pub roster_paging: Paging,
    pub range: Option<Range>,
    pub sightings: HashMap<StaffId, Sighting>,
    /// Departments whose members were read in full, and people known by id alone from the others.
    pub listed: HashSet<DepartmentId>,
    pub glimpsed: HashSet<StaffId>,
    pub tag_ids: Option<Vec<DirectoryTagId>>,
    /// `None` for a tag that does not exist.
    pub tags: HashMap<DirectoryTagId, Option<DirectoryTag>>,
    /// Tags that the app read, and whose members outside its range are therefore unknown.
    pub partial_tags: HashSet<DirectoryTagId>,
    /// Old and new userids.
    pub renames: Vec<(StaffId, StaffId)>,
    /// Something failed that may work later, so what is missing proves nothing.
    pub interrupted: bool,
}

impl Findings {
    pub fn has_tree(&self) -> bool {
        self.whole_tree.is_some() || self.visible_tree.is_some()
    }

    pub fn sees_everyone(&self) -> bool {
        self.visible.contains(&ROOT)
    }

    pub fn may_see(&self, department: DepartmentId) -> bool {
        self.visible_tree.is_none() || self.visible.contains(&department)
    }

    pub fn seen(&self, userid: &StaffId) -> Option<&Person> {
        match self.sightings.get(userid)? {
            Sighting::Seen(person) => Some(person),
            Sighting::OutOfSight => None,
        }
    }

    pub fn on_roster(&self, userid: &StaffId) -> Option<&Vec<DepartmentId>> {
        self.roster.as_ref()?.get(userid)
    }

    pub fn shows(&self, userid: &StaffId) -> bool {
        self.seen(userid).is_some() || self.on_roster(userid).is_some()
    }

    pub fn set_visible_tree(&mut self, tree: Tree) {
        self.visible = tree.departments.iter().map(|department| department.id).collect();
        self.visible_tree = Some(tree);
    }

    /// Takes over the trees and tags of a pull that began later and has been stored.
    pub fn catch_up(&mut self, newer: Self) {
        if newer.has_tree() {
            // An older whole tree would override the newer visible one.
            self.interrupted |= newer.interrupted && newer.whole_tree.is_none();
            self.whole_tree = newer.whole_tree;
            newer.visible_tree.into_iter().for_each(|tree| self.set_visible_tree(tree));
        }
        if let Some(ids) = &mut self.tag_ids {
            ids.extend(newer.tags.keys());
        }
        self.partial_tags.extend(newer.partial_tags);
        self.tags.extend(newer.tags);
        self.renames.extend(newer.renames);
    }
}
