//! Works out permissions from the departments, the tags and the policy.
//!
//! Each rule has a bit, numbered by its position: grants first, then denies. A rule with
//! `all_departments` has a further bit for each of those departments. One pass from the top gives
//! each department the bits of itself and everything above it. An employee's bits are then the
//! union of their departments' bits.

use std::ops::Range;

use fixedbitset::FixedBitSet;
use foldhash::{HashMap, HashSet};

use crate::config::org::{DottedLine, Org};
use crate::model::ids::StaffId;
use crate::model::org::{
    Account, Chart, DepartmentId, DirectoryTag, DirectoryTagId, NO_PARENT, Person,
};

/// One department.
#[derive(Default)]
pub(super) struct Node {
    pub name: String,
    pub parent: Option<DepartmentId>,
    /// Further parents, from `org.dotted_line`.
    pub dotted: Vec<DepartmentId>,
    /// It could not be read, so its parent and its members may be out of date.
    pub hidden: bool,
    /// The bits of the rules that name this department, directly or through a tag.
    own_bits: Vec<usize>,
}

impl Node {
    pub fn parents(&self) -> impl Iterator<Item = DepartmentId> {
        self.parent.into_iter().chain(self.dotted.iter().copied())
    }
}

/// What a member of one department gets.
#[derive(Clone, Copy)]
struct Membership {
    /// An index into `Graph::rows`.
    row: u32,
    hidden: bool,
}

/// Bits by the kind of rule that they belong to.
struct Masks {
    denies: FixedBitSet,
    for_members: FixedBitSet,
    for_leaders: FixedBitSet,
}

pub struct Graph {
    policy: Org,
    pub(super) nodes: HashMap<DepartmentId, Node>,
    /// The tags that the policy names.
    pub(super) tags: Vec<DirectoryTag>,
    /// For each rule, the tags that it covers.
    pub(super) tags_of_rules: Vec<Vec<DirectoryTagId>>,
    loops: Vec<DottedLine>,
    /// The number of bits.
    width: usize,
    masks: Masks,
    memberships: HashMap<DepartmentId, Membership>,
    /// The departments' bits. A department that adds no bits shares its parent's row. Row 0 is
    /// empty.
    rows: Vec<FixedBitSet>,
    /// The rules that name each employee, directly or through a tag.
    named: HashMap<StaffId, Vec<usize>>,
    /// Denies that name an unread or missing tag. They apply to everyone, since anyone might have
    /// it.
    pub(super) denies_for_everyone: Vec<usize>,
    /// Each rule with `all_departments`, and the bits of those departments.
    intersections: Vec<(usize, Range<usize>)>,
    /// Every permission that the policy mentions, sorted.
    names: Vec<String>,
    /// For each rule, its permissions as indexes into `names`.
    permissions_of_rules: Vec<Vec<usize>>,
}

impl Graph {
    pub fn new(chart: &Chart, policy: &Org) -> Self {
        let width = policy.rules().map(|rule| 1 + rule.all_departments.len()).sum();
        let mut names: Vec<String> =
            policy.rules().flat_map(|rule| rule.permissions.iter().cloned()).collect();
        names.sort_unstable();
        names.dedup();
        let indexes = |wanted: &[String]| {
            wanted.iter().filter_map(|name| names.binary_search(name).ok()).collect()
        };
        let none = || FixedBitSet::with_capacity(width);
        let mut graph = Self {
            policy: policy.clone(),
            nodes: HashMap::default(),
            tags: Vec::new(),
            tags_of_rules: Vec::new(),
            loops: Vec::new(),
            width,
            masks: Masks { denies: none(), for_members: none(), for_leaders: none() },
            memberships: HashMap::default(),
            rows: vec![none()],
            named: HashMap::default(),
            denies_for_everyone: Vec::new(),
            intersections: Vec::new(),
            permissions_of_rules: policy.rules().map(|rule| indexes(&rule.permissions)).collect(),
            names,
        };
        graph.add_departments(chart, policy);
        graph.attach_rules(chart, policy);
        graph.fill_rows();
        graph
    }

    /// The department's node, which is added if it is missing.
    fn node(&mut self, id: DepartmentId) -> &mut Node {
        self.nodes.entry(id).or_default()
    }

    fn add_departments(&mut self, chart: &Chart, policy: &Org) {
        for department in &chart.departments {
            let parent = Some(department.parent).filter(|&parent| parent != NO_PARENT);
            // If the app sees only part of the company, a parent may be known only by its id.
            if let Some(parent) = parent {
                self.node(parent);
            }
            let node = self.node(department.id);
            node.parent = parent;
            node.hidden = department.hidden;
            node.name.clone_from(&department.name);
        }
        for &line in &policy.dotted_lines {
            self.node(line.also_under);
            if self.in_or_above(&[line.also_under]).contains(&line.department) {
                self.loops.push(line);
            } else {
                self.node(line.department).dotted.push(line.also_under);
            }
        }
    }

    fn attach_rules(&mut self, chart: &Chart, policy: &Org) {
        let mut next_bit = self.permissions_of_rules.len();
        for (at, rule) in policy.rules().enumerate() {
            let is_deny = self.is_deny(at);
            let parts = next_bit..next_bit + rule.all_departments.len();
            next_bit = parts.end;
            for bit in parts.clone().chain([at]) {
                self.masks.for_leaders.set(bit, rule.leaders_only);
                self.masks.for_members.set(bit, !rule.leaders_only);
                self.masks.denies.set(bit, is_deny);
            }
            for (bit, &id) in parts.clone().zip(&rule.all_departments) {
                self.node(id).own_bits.push(bit);
            }
            if !parts.is_empty() {
                self.intersections.push((at, parts));
            }
            self.attach(at, &rule.departments, &rule.users);
            let mut tag_ids = Vec::new();
            for name in &rule.tags {
                let tags = if is_deny {
                    name.denied_in(chart)
                } else {
                    Some(chart.tags.iter().filter(|tag| name.names(tag)).collect())
                };
                if tags.is_none() {
                    self.denies_for_everyone.push(at);
                }
                for tag in tags.into_iter().flatten() {
                    self.attach(at, &tag.departments, &tag.users);
                    tag_ids.push(tag.id);
                    if !self.tags.iter().any(|kept| kept.id == tag.id) {
                        self.tags.push(tag.clone());
                    }
                }
            }
            self.tags_of_rules.push(tag_ids);
        }
    }

    fn attach(&mut self, rule: usize, departments: &[DepartmentId], users: &[StaffId]) {
        for &id in departments {
            self.node(id).own_bits.push(rule);
        }
        for userid in users {
            self.named.entry(userid.clone()).or_default().push(rule);
        }
    }

    /// Gives each department its row. A department is visited only after all its parents.
    fn fill_rows(&mut self) {
        let mut children: HashMap<DepartmentId, Vec<DepartmentId>> = HashMap::default();
        let mut parents_left: HashMap<DepartmentId, usize> = HashMap::default();
        let mut ready = Vec::new();
        for (&id, node) in &self.nodes {
            for parent in node.parents() {
                children.entry(parent).or_default().push(id);
            }
            match node.parents().count() {
                0 => ready.push(id),
                count => {
                    parents_left.insert(id, count);
                }
            }
        }
        while let Some(id) = ready.pop() {
            let node = &self.nodes[&id];
            let row_of = |id| self.memberships[&id].row as usize;
            let mut row = node.parent.map_or(0, row_of);
            if node.hidden || !node.own_bits.is_empty() || !node.dotted.is_empty() {
                let mut bits = FixedBitSet::with_capacity(self.width);
                self.add_row(&mut bits, row, node.hidden);
                for &parent in &node.dotted {
                    bits.union_with(&self.rows[row_of(parent)]);
                }
                bits.extend(node.own_bits.iter().copied());
                row = self.rows.len();
                self.rows.push(bits);
            }
            self.memberships.insert(id, Membership { row: row as u32, hidden: node.hidden });
            for &child in children.get(&id).into_iter().flatten() {
                let left = parents_left.entry(child).or_insert(1);
                *left -= 1;
                if *left == 0 {
                    ready.push(child);
                }
            }
        }
    }

    /// Adds a row to `bits`. A hidden department may be out of date, so it passes on denies but no
    /// grants.
    fn add_row(&self, bits: &mut FixedBitSet, row: usize, hidden: bool) {
        if hidden {
            bits.extend(self.rows[row].intersection(&self.masks.denies));
        } else {
            bits.union_with(&self.rows[row]);
        }
    }

    /// The bits that the employee gets from these departments, and from rules that name them.
    fn bits_from(&self, person: &Person, departments: &[DepartmentId]) -> FixedBitSet {
        let mut bits = FixedBitSet::with_capacity(self.width);
        for membership in departments.iter().filter_map(|id| self.memberships.get(id)) {
            self.add_row(&mut bits, membership.row as usize, membership.hidden);
        }
        let rules_of = |userid| self.named.get(userid).into_iter().flatten().copied();
        // Denies that name a former userid still apply. Grants do not, because that userid may be
        // given to someone else.
        let former = person.former_userid.iter().flat_map(rules_of).filter(|&at| self.is_deny(at));
        bits.extend(rules_of(&person.userid));
        bits.extend(former);
        bits.extend(self.denies_for_everyone.iter().copied());
        bits
    }

    /// The rules that apply to the employee, as ascending positions in the policy. Snapshots,
    /// checks and explanations all use this, so they cannot disagree.
    pub(super) fn rules_for(&self, person: &Person) -> Vec<usize> {
        let unverified = person.status == Account::Unverified && !self.policy.require_status;
        if person.deleted || !(person.status.is_in_use() || unverified) {
            return Vec::new();
        }
        let mut rules = self.bits_from(person, &person.departments);
        rules.intersect_with(&self.masks.for_members);
        if !person.leads.is_empty() {
            let as_leader = self.bits_from(person, &person.leads);
            rules.extend(as_leader.intersection(&self.masks.for_leaders));
        }
        for (rule, parts) in &self.intersections {
            if parts.clone().all(|bit| rules.contains(bit)) {
                rules.insert(*rule);
            }
        }
        rules.ones().take_while(|&bit| bit < self.permissions_of_rules.len()).collect()
    }

    /// The employee's permissions, sorted.
    pub fn permissions(&self, person: &Person) -> Vec<&str> {
        let mut held = FixedBitSet::with_capacity(self.names.len());
        // Denies come after grants, so a deny overrides any grant.
        for rule in self.rules_for(person) {
            for &name in &self.permissions_of_rules[rule] {
                held.set(name, !self.is_deny(rule));
            }
        }
        held.ones().map(|name| self.names[name].as_str()).collect()
    }

    pub(super) fn is_deny(&self, rule: usize) -> bool {
        rule >= self.policy.grants.len()
    }

    /// These departments and everything above them, by solid and dotted lines.
    pub fn in_or_above(&self, departments: &[DepartmentId]) -> HashSet<DepartmentId> {
        let (mut found, mut next) = (HashSet::default(), departments.to_vec());
        while let Some(id) = next.pop() {
            if found.insert(id) {
                next.extend(self.nodes.get(&id).into_iter().flat_map(Node::parents));
            }
        }
        found
    }

    /// The departments whose move could change the permissions of these departments' members. They
    /// include those above a dotted line that is ignored as a loop, since a move can break the
    /// loop.
    pub fn bearing_on(&self, departments: &[DepartmentId]) -> HashSet<DepartmentId> {
        let mut starts = departments.to_vec();
        loop {
            let found = self.in_or_above(&starts);
            let leads_on = |line: &&DottedLine| {
                found.contains(&line.department) && !found.contains(&line.also_under)
            };
            match self.loops.iter().find(leads_on) {
                Some(line) => starts.push(line.also_under),
                None => return found,
            }
        }
    }

    /// The dotted lines that are ignored, because each would form a loop with the lines before it.
    pub fn loops(&self) -> &[DottedLine] {
        &self.loops
    }

    pub fn policy(&self) -> &Org {
        &self.policy
    }

    /// Every permission that the policy mentions, sorted.
    pub fn permission_names(&self) -> &[String] {
        &self.names
    }
}
