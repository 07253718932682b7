//! The DAG of departments and tags, compiled with a policy.
//!
//! Each rule is a bit, and so is each department of an intersection. One pass from the top gives
//! every department the bits of everything above it; a person is then the union of a few rows.

use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::bits::Bits;
use crate::config::org::{DottedLine, Org};
use crate::model::ids::StaffId;
use crate::model::org::{
    Account, Chart, DepartmentId, DirectoryTag, DirectoryTagId, NO_PARENT, Person,
};

#[derive(Default)]
pub(super) struct Node {
    pub name: String,
    pub parent: Option<DepartmentId>,
    pub dotted: Vec<DepartmentId>,
    pub hidden: bool,
    /// The bits that name it, itself or through a tag.
    own: Vec<usize>,
}

impl Node {
    pub fn parents(&self) -> impl Iterator<Item = DepartmentId> {
        self.parent.into_iter().chain(self.dotted.iter().copied())
    }
}

/// What sitting in a department brings.
#[derive(Clone, Copy)]
struct Seat {
    row: u32,
    hidden: bool,
}

/// Bits by the kind of rule that they belong to.
struct Masks {
    all: Bits,
    denies: Bits,
    for_members: Bits,
    for_leaders: Bits,
}

pub struct Graph {
    policy: Org,
    pub(super) nodes: HashMap<DepartmentId, Node>,
    /// Those that the policy names.
    pub(super) tags: Vec<DirectoryTag>,
    /// For each rule, the tags that it covers.
    pub(super) tags_of_rules: Vec<Vec<DirectoryTagId>>,
    loops: Vec<DottedLine>,
    width: usize,
    masks: Masks,
    seats: HashMap<DepartmentId, Seat>,
    /// Departments that add nothing share their parent's row. Row 0 is empty.
    rows: Vec<Bits>,
    /// The rules that name a person, themselves or through a tag.
    named: HashMap<StaffId, Vec<usize>>,
    /// Denies on a tag that is unread or missing, which anybody might be in.
    pub(super) blind_denies: Vec<usize>,
    intersections: Vec<(usize, Range<usize>)>,
    /// Sorted.
    names: Vec<String>,
    /// For each rule, its places in `names`.
    effects: Vec<Vec<usize>>,
}

impl Graph {
    pub fn new(chart: &Chart, policy: &Org) -> Self {
        let width = policy.rules().map(|rule| 1 + rule.all_departments.len()).sum();
        let mut names: Vec<String> =
            policy.rules().flat_map(|rule| rule.permissions.iter().cloned()).collect();
        names.sort_unstable();
        names.dedup();
        let places = |wanted: &[String]| {
            wanted.iter().filter_map(|name| names.binary_search(name).ok()).collect()
        };
        let none = || Bits::empty(width);
        let mut graph = Self {
            policy: policy.clone(),
            nodes: HashMap::default(),
            tags: Vec::new(),
            tags_of_rules: Vec::new(),
            loops: Vec::new(),
            width,
            masks: Masks { all: none(), denies: none(), for_members: none(), for_leaders: none() },
            seats: HashMap::default(),
            rows: vec![none()],
            named: HashMap::default(),
            blind_denies: Vec::new(),
            intersections: Vec::new(),
            effects: policy.rules().map(|rule| places(&rule.permissions)).collect(),
            names,
        };
        graph.draw_lines(chart, policy);
        graph.attach_rules(chart, policy);
        graph.hand_down();
        graph
    }

    fn node(&mut self, id: DepartmentId) -> &mut Node {
        self.nodes.entry(id).or_default()
    }

    fn draw_lines(&mut self, chart: &Chart, policy: &Org) {
        for department in &chart.departments {
            let parent = Some(department.parent).filter(|&parent| parent != NO_PARENT);
            // Under a partial visible range a parent may be known by its id alone.
            parent.map(|parent| self.node(parent));
            let node = self.node(department.id);
            (node.parent, node.hidden) = (parent, department.hidden);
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
        let mut next_bit = self.effects.len();
        for (at, rule) in policy.rules().enumerate() {
            let is_deny = self.is_deny(at);
            let parts = next_bit..next_bit + rule.all_departments.len();
            next_bit = parts.end;
            for bit in parts.clone().chain([at]) {
                let Masks { all, denies, for_members, for_leaders } = &mut self.masks;
                all.insert(bit);
                if rule.leaders_only { for_leaders } else { for_members }.insert(bit);
                if is_deny {
                    denies.insert(bit);
                }
            }
            for (bit, &id) in parts.clone().zip(&rule.all_departments) {
                self.node(id).own.push(bit);
            }
            if !parts.is_empty() {
                self.intersections.push((at, parts));
            }
            self.attach(at, &rule.departments, &rule.users);
            let mut tag_ids = Vec::new();
            for name in &rule.tags {
                let tags = match is_deny {
                    true => name.denied_in(chart),
                    false => Some(chart.tags.iter().filter(|tag| name.names(tag)).collect()),
                };
                if tags.is_none() {
                    self.blind_denies.push(at);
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
        departments.iter().for_each(|&id| self.node(id).own.push(rule));
        users.iter().for_each(|userid| self.named.entry(userid.clone()).or_default().push(rule));
    }

    /// Visits each department after all of its parents.
    fn hand_down(&mut self) {
        let mut children: HashMap<DepartmentId, Vec<DepartmentId>> = HashMap::default();
        let mut parents_left: HashMap<DepartmentId, usize> = HashMap::default();
        let mut ready = Vec::new();
        for (&id, node) in &self.nodes {
            node.parents().for_each(|parent| children.entry(parent).or_default().push(id));
            match node.parents().count() {
                0 => ready.push(id),
                count => drop(parents_left.insert(id, count)),
            }
        }
        while let Some(id) = ready.pop() {
            let node = &self.nodes[&id];
            let row_of = |id| self.seats[&id].row as usize;
            let mut row = node.parent.map_or(0, row_of);
            if node.hidden || !node.own.is_empty() || !node.dotted.is_empty() {
                let mut bits = Bits::empty(self.width);
                bits.absorb(&self.rows[row], self.trusted(node.hidden));
                for &parent in &node.dotted {
                    bits.absorb(&self.rows[row_of(parent)], &self.masks.all);
                }
                node.own.iter().for_each(|&bit| bits.insert(bit));
                row = self.rows.len();
                self.rows.push(bits);
            }
            self.seats.insert(id, Seat { row: row as u32, hidden: node.hidden });
            for &child in children.get(&id).into_iter().flatten() {
                let left = parents_left.entry(child).or_insert(1);
                *left -= 1;
                ready.extend((*left == 0).then_some(child));
            }
        }
    }

    /// A link that may be stale still denies, and grants nothing.
    fn trusted(&self, hidden: bool) -> &Bits {
        if hidden { &self.masks.denies } else { &self.masks.all }
    }

    fn reach(&self, person: &Person, departments: &[DepartmentId]) -> Bits {
        let mut bits = Bits::empty(self.width);
        for seat in departments.iter().filter_map(|id| self.seats.get(id)) {
            bits.absorb(&self.rows[seat.row as usize], self.trusted(seat.hidden));
        }
        let rules_of = |userid| self.named.get(userid).into_iter().flatten().copied();
        // A new userid escapes no deny. It inherits no grant, since the old one may be used again.
        let former = person.former_userid.iter().flat_map(rules_of).filter(|&at| self.is_deny(at));
        let blind = self.blind_denies.iter().copied();
        rules_of(&person.userid).chain(former).chain(blind).for_each(|bit| bits.insert(bit));
        bits
    }

    /// The rules that apply to the person, and the permissions that come of them. Snapshots, checks
    /// and explanations all come from here.
    pub(super) fn judge(&self, person: &Person) -> (Bits, Bits) {
        let (mut rules, mut held) = (Bits::empty(self.width), Bits::empty(self.names.len()));
        let unverified = person.status == Account::Unverified && !self.policy.require_status;
        if person.deleted || !(person.status.is_in_use() || unverified) {
            return (rules, held);
        }
        rules.absorb(&self.reach(person, &person.departments), &self.masks.for_members);
        if !person.leads.is_empty() {
            rules.absorb(&self.reach(person, &person.leads), &self.masks.for_leaders);
        }
        for (rule, parts) in &self.intersections {
            if parts.clone().all(|bit| rules.contains(bit)) {
                rules.insert(*rule);
            }
        }
        // Denies come after grants, so they have the last word.
        rules.iter().take_while(|&bit| bit < self.effects.len()).for_each(|rule| {
            for &name in &self.effects[rule] {
                if self.is_deny(rule) { held.remove(name) } else { held.insert(name) }
            }
        });
        (rules, held)
    }

    /// Sorted.
    pub fn permissions(&self, person: &Person) -> Vec<&str> {
        let mut names = Vec::new();
        self.judge(person).1.iter().for_each(|name| names.push(self.names[name].as_str()));
        names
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

    /// The departments whose move could change what sitting in these brings: a move can also make
    /// a dotted line count that is a loop now.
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

    /// Dotted lines that are left out, because each would close a loop with those before it.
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
