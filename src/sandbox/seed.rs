//! Large made-up companies for benchmarks, visible at once and with no events.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Sandbox;
use super::corp::{Customer, Department, Id, MAX_DEPTH, Member, ROOT, Relation, Staff};

/// A company's customers and groups.
///
/// Customer `n` is the contact of employee `n % staff` alone, and every tenth has [`Self::VIP_TAG`].
/// Group `n` belongs to employee `n % staff`.
#[derive(Debug, Clone, Copy)]
pub struct Population {
    pub staff: usize,
    pub relations: usize,
    pub groups: usize,
    /// Spread evenly over the groups, owners included.
    pub memberships: usize,
}

impl Population {
    pub const VIP_TAG: &str = "etSeededVip";

    pub fn staff_id(n: usize) -> String {
        format!("sales{n:05}")
    }

    /// The id has the length of a real one, so that benchmarks measure memory fairly.
    pub fn customer_id(n: usize) -> String {
        format!("wmSeeded{:016x}{n:08}", scramble(n))
    }

    pub fn chat_id(n: usize) -> String {
        format!("wrSeeded{:016x}{n:08}", scramble(n))
    }

    /// The customers in a group, by number: the owner's contacts alternating with a colleague's.
    /// Numbers from `relations` on are nobody's contact.
    pub fn members_of(&self, group: usize) -> impl Iterator<Item = usize> {
        let (staff, groups) = (self.staff.max(1), self.groups.max(1));
        let size = (self.memberships / groups + usize::from(group < self.memberships % groups))
            .saturating_sub(1);
        let rounds = self.relations.div_ceil(staff).max(size);
        (0..size).map(move |position| {
            (group / staff * size + position) % rounds * staff + (group + position % 2) % staff
        })
    }
}

/// A company's departments and employees.
///
/// Departments are numbered from 2. The first `depth - 1` form a chain under the root, and the rest
/// get random parents within that depth.
#[derive(Debug, Clone, Copy)]
pub struct Organisation {
    pub people: usize,
    /// The root included.
    pub departments: u32,
    pub depth: usize,
    pub departments_each: usize,
    pub seed: u64,
}

impl Organisation {
    pub fn person_id(n: usize) -> String {
        format!("person{n:06}")
    }
}

fn scramble(n: usize) -> u64 {
    fastrand::Rng::with_seed(n as u64).u64(..)
}

impl Sandbox {
    pub fn seed_customers(&self, population: Population) {
        self.seed(|| {
            self.create_tag_group("etSeededLevels", "等级");
            self.create_tag("etSeededLevels", Population::VIP_TAG, "金卡");
            let state = &mut *self.state();
            let (corp, now) = (&mut state.corp, state.unix_seconds);
            let insert_staff = |n| {
                corp.insert_staff(Staff {
                    has_customer_contact: true,
                    ..Staff::new(&Population::staff_id(n), &format!("销售{n}"), vec![ROOT])
                })
            };
            let staff: Vec<Id> = (0..population.staff.max(1)).map(insert_staff).collect();
            let ids: Vec<Id> =
                (0..population.relations).map(|n| Population::customer_id(n).into()).collect();
            let staff_of = |n: usize| staff[n % staff.len()].clone();

            // Building the map in one go is faster and smaller than a million inserts.
            let customer = |n| Customer {
                name: format!("客户{n}"),
                unionid: None,
                salespeople: vec![staff_of(n)],
            };
            corp.customers.served.append(
                &mut ids.iter().enumerate().map(|(n, id)| (id.clone(), customer(n))).collect(),
            );
            let plain = Relation { created: now, add_way: 1, ..Relation::default() };
            let vip = Relation { tags: [Population::VIP_TAG.into()].into(), ..plain.clone() };
            let (plain, vip) = (Arc::new(plain), Arc::new(vip));
            let relation =
                |n: usize| if n.is_multiple_of(10) { vip.clone() } else { plain.clone() };
            corp.relations.served.append(
                &mut ids
                    .iter()
                    .enumerate()
                    .map(|(n, id)| ((staff_of(n), id.clone()), relation(n)))
                    .collect(),
            );

            for group in 0..population.groups {
                let owner =
                    Member { id: staff_of(group), is_staff: true, join_scene: 1, joined: now };
                let customers = population.members_of(group).map(|n| {
                    let id =
                        ids.get(n).cloned().unwrap_or_else(|| Population::customer_id(n).into());
                    Member { id, is_staff: false, join_scene: 3, joined: now }
                });
                let members = std::iter::once(owner).chain(customers).collect();
                state.insert_group(
                    Population::chat_id(group).into(),
                    format!("会员群{group}"),
                    staff_of(group),
                    members,
                );
            }
        });
    }

    /// For a sandbox that has only its root department. The people have no customers.
    pub fn seed_organisation(&self, organisation: Organisation) {
        self.seed(|| {
            let corp = &mut self.state().corp;
            let mut rng = fastrand::Rng::with_seed(organisation.seed);
            let (last, max_depth) =
                (organisation.departments.max(ROOT), organisation.depth.clamp(2, MAX_DEPTH));
            let mut parents = vec![(ROOT, 1)];
            for id in ROOT + 1..=last {
                let in_chain = id as usize <= max_depth;
                let (parent, depth) =
                    parents[if in_chain { parents.len() - 1 } else { rng.usize(..parents.len()) }];
                corp.attach(id, Department { parent, name: format!("部门{id}") });
                if depth + 1 < max_depth {
                    parents.push((id, depth + 1));
                }
            }
            for n in 0..organisation.people {
                let mut departments = BTreeSet::new();
                while departments.len() < organisation.departments_each.clamp(1, last as usize) {
                    departments.insert(rng.u32(ROOT..=last));
                }
                corp.insert_staff(Staff::new(
                    &Organisation::person_id(n),
                    &format!("员工{n}"),
                    Vec::from_iter(departments),
                ));
            }
        });
    }
}
