//! What one directory pull has read so far. `None`, or a missing key, means "not read" unless its
//! comment says otherwise.

use foldhash::{HashMap, HashSet};

use crate::model::ids::StaffId;
use crate::model::org::{DepartmentId, DirectoryTag, DirectoryTagId, Person, ROOT};
use crate::store::reconciles::Paging;
use crate::wecom::directory::{Range, Tree};

/// Everyone in the company, with their departments.
pub type Roster = HashMap<StaffId, Vec<DepartmentId>>;

/// WeCom's answer when the app asked for one employee's details.
#[derive(Debug, Clone)]
pub enum PulledPerson {
    Visible(Person),
    /// The employee is deleted or outside the visible range. WeCom gives the same error for both.
    NotVisible,
}

#[derive(Default)]
pub struct Findings {
    pub whole_tree: Option<Tree>,
    pub visible_tree: Option<Tree>,
    /// The ids of the departments in `visible_tree`.
    pub visible: HashSet<DepartmentId>,
    /// Set once the last page has been read. Until then the pages collect in `roster_pages`.
    pub roster: Option<Roster>,
    pub roster_pages: Roster,
    pub roster_paging: Paging,
    pub range: Option<Range>,
    pub pulled_people: HashMap<StaffId, PulledPerson>,
    /// Departments whose members were read with their details.
    pub listed: HashSet<DepartmentId>,
    /// Members of departments that were too large to read with details.
    pub known_by_id_only: HashSet<StaffId>,
    pub tag_ids: Option<Vec<DirectoryTagId>>,
    /// `None` for a tag that does not exist.
    pub tags: HashMap<DirectoryTagId, Option<DirectoryTag>>,
    /// Tags that were read with the app's secret, so their members outside its range are missing.
    pub partial_tags: HashSet<DirectoryTagId>,
    /// Changes of userid, as `(old, new)`.
    pub renames: Vec<(StaffId, StaffId)>,
    /// A call failed that may work later. Data may then be missing here although it still exists.
    pub interrupted: bool,
}

impl Findings {
    pub fn has_tree(&self) -> bool {
        self.whole_tree.is_some() || self.visible_tree.is_some()
    }

    /// Whether the app's visible range is the whole company.
    pub fn sees_everyone(&self) -> bool {
        self.visible.contains(&ROOT)
    }

    /// Whether the department is in the visible range, or the range is unknown.
    pub fn may_see(&self, department: DepartmentId) -> bool {
        self.visible_tree.is_none() || self.visible.contains(&department)
    }

    pub fn visible_person(&self, userid: &StaffId) -> Option<&Person> {
        match self.pulled_people.get(userid)? {
            PulledPerson::Visible(person) => Some(person),
            PulledPerson::NotVisible => None,
        }
    }

    pub fn on_roster(&self, userid: &StaffId) -> Option<&Vec<DepartmentId>> {
        self.roster.as_ref()?.get(userid)
    }

    /// Whether any reply showed that this employee exists.
    pub fn shows(&self, userid: &StaffId) -> bool {
        self.visible_person(userid).is_some() || self.on_roster(userid).is_some()
    }

    pub fn set_visible_tree(&mut self, tree: Tree) {
        self.visible = tree.departments.iter().map(|department| department.id).collect();
        self.visible_tree = Some(tree);
    }

    /// Replaces our departments and tags with those of a pull that began later and has been saved.
    pub fn catch_up(&mut self, newer: Self) {
        if newer.has_tree() {
            // Our whole tree is dropped even if the newer pull has none. Otherwise it would take
            // precedence over the newer visible tree.
            self.interrupted |= newer.interrupted && newer.whole_tree.is_none();
            self.whole_tree = newer.whole_tree;
            if let Some(tree) = newer.visible_tree {
                self.set_visible_tree(tree);
            }
        }
        if let Some(ids) = &mut self.tag_ids {
            ids.extend(newer.tags.keys());
        }
        self.partial_tags.extend(newer.partial_tags);
        self.tags.extend(newer.tags);
        self.renames.extend(newer.renames);
    }
}
