//! Tries random organisations, policies and event orders, and compares the permissions with a
//! simple walk of the sandbox's data.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::{Value, json};
use wecom_edge::sandbox::{ActualStaff, Event, Sandbox, StaffStatus, Variations};

use crate::org::{held, overtake_a_recompute};
use crate::shadow_property::seeds;
use crate::site::Site;

const DEPARTMENTS: u32 = 12;
const TAGS: u32 = 3;

#[derive(Default)]
struct Rule {
    denies: bool,
    permission: String,
    departments: Vec<u32>,
    all_departments: Vec<u32>,
    tags: Vec<u32>,
    users: Vec<String>,
    leaders_only: bool,
}

pub struct Policy {
    rules: Vec<Rule>,
    dotted: Vec<(u32, u32)>,
}

fn departments(rng: &mut Rng, most: usize) -> Vec<u32> {
    (0..rng.usize(1..=most)).map(|_| rng.u32(1..=DEPARTMENTS)).collect()
}

impl Policy {
    pub fn random(rng: &mut Rng, most_rules: usize) -> Self {
        let rule = |rng: &mut Rng| {
            let mut rule = Rule {
                denies: rng.u8(..4) == 0,
                permission: format!("p{}", rng.u8(..6)),
                leaders_only: rng.u8(..5) == 0,
                ..Rule::default()
            };
            match rng.u8(..6) {
                0 => rule.all_departments = departments(rng, 3),
                1 => rule.tags = vec![rng.u32(1..=TAGS)],
                2 => (rule.users, rule.tags) = (vec![format!("U{}", rng.u8(..8))], vec![1]),
                _ => rule.departments = departments(rng, 2),
            }
            rule
        };
        Self {
            rules: (0..rng.usize(4..most_rules)).map(|_| rule(rng)).collect(),
            dotted: (0..rng.u8(..5))
                .map(|_| (rng.u32(1..=DEPARTMENTS), rng.u32(1..=DEPARTMENTS)))
                .collect(),
        }
    }

    pub fn toml(&self, window: u32) -> String {
        let mut text = format!("[org]\nwindow_ms = {window}\npush_url = '@SHOP@'\n");
        for rule in &self.rules {
            let Rule { permission, departments, all_departments, users, .. } = rule;
            // A deny names its tags, and must follow them when they are renamed.
            let tag = |id: &u32| if rule.denies { json!(format!("项目{id}")) } else { json!(id) };
            let tags = Value::from_iter(rule.tags.iter().map(tag));
            text += &format!(
                "[[org.{}]]\npermissions = [{permission:?}]\ndepartments = {departments:?}\n\
                 all_departments = {all_departments:?}\ntags = {tags}\nusers = {users:?}\nleaders_only = {}\n",
                if rule.denies { "deny" } else { "grant" },
                rule.leaders_only
            );
        }
        for (department, over) in &self.dotted {
            text +=
                &format!("[[org.dotted_line]]\ndepartment = {department}\nalso_under = {over}\n");
        }
        text
    }

    pub fn walk(&self, sandbox: &Sandbox, person: &ActualStaff) -> Vec<String> {
        fn is_under(lines: &[(u32, u32)], low: u32, high: u32) -> bool {
            low == high || lines.iter().any(|&(from, to)| from == low && is_under(lines, to, high))
        }
        let mut lines: Vec<_> = sandbox.departments().iter().map(|it| (it.id, it.parent)).collect();
        for &(department, over) in &self.dotted {
            if !is_under(&lines, over, department) {
                lines.push((department, over));
            }
        }
        let tags = sandbox.directory_tags();
        let applies = |rule: &&Rule| {
            let seats = if rule.leaders_only { &person.leads } else { &person.departments };
            let sits_under = |&top: &u32| seats.iter().any(|&seat| is_under(&lines, seat, top));
            let is_them = |id: &String| id.eq_ignore_ascii_case(&person.userid);
            // A changed userid is the old one and a suffix.
            let was_them = |id: &String| rule.denies && is_them(&format!("{id}.new"));
            let mut tags = tags.iter().filter(|tag| rule.tags.contains(&tag.id));
            !seats.is_empty()
                && (rule.departments.iter().any(sits_under)
                    || (!rule.all_departments.is_empty()
                        && rule.all_departments.iter().all(sits_under))
                    || rule.users.iter().any(|id| is_them(id) || was_them(id))
                    || tags.any(|tag| {
                        tag.users.iter().any(is_them) || tag.departments.iter().any(sits_under)
                    }))
        };
        let (denies, grants): (Vec<_>, Vec<_>) =
            self.rules.iter().filter(applies).partition(|rule| rule.denies);
        let granted = grants.iter().map(|rule| rule.permission.clone());
        let kept = granted.filter(|name| !denies.iter().any(|deny| deny.permission == *name));
        let kept = kept.filter(|_| person.status == StaffStatus::Active);
        BTreeSet::from_iter(kept).into_iter().collect()
    }
}

/// Departments, tags, and the employees `u0` to `u{hired}`.
pub fn organise(sandbox: &Sandbox, rng: &mut Rng, hired: usize) {
    sandbox.seed(|| {
        (2..=DEPARTMENTS)
            .for_each(|id| drop(sandbox.create_department(id, rng.u32(1..id), "部门")));
        (1..=TAGS).for_each(|id| sandbox.create_directory_tag(id, &format!("项目{id}")));
        (0..=hired)
            .for_each(|n| drop(sandbox.add_staff(&format!("u{n}"), "员工", &departments(rng, 4))));
    });
}

pub fn random_change(sandbox: &Sandbox, rng: &mut Rng, hired: &mut usize) -> Vec<Event> {
    let mut staff = sandbox.staff();
    staff.retain(|person| person.userid.starts_with('u'));
    let person = &staff[rng.usize(..staff.len())];
    let (userid, department) = (&*person.userid, rng.u32(2..=DEPARTMENTS));
    match rng.u8(..13) {
        0 => {
            *hired += 1;
            sandbox.add_staff(&format!("u{hired}"), "新人", &departments(rng, 4))
        }
        1 if staff.len() > 5 => sandbox.staff_departs(userid),
        2 | 3 => sandbox.move_staff(userid, &departments(rng, 4)),
        4 => sandbox.set_leader(userid, person.departments[0], rng.u8(..4) > 0),
        5 if !userid.ends_with(".new") => sandbox.change_userid(userid, &format!("{userid}.new")),
        6 => sandbox
            .set_staff_status(userid, [StaffStatus::Active, StaffStatus::Disabled][rng.usize(..2)]),
        7 => sandbox.add_to_directory_tag(
            rng.u32(1..=TAGS),
            &[userid],
            &[department][..rng.usize(..2)],
        ),
        8 => sandbox.remove_from_directory_tag(rng.u32(1..=TAGS), &[userid], &[department]),
        9 => sandbox.member_updates(1),
        _ => sandbox.move_department(department, rng.u32(1..=DEPARTMENTS)),
    }
}

pub fn assert_snapshots_equal_the_walk(site: &Site, policy: &Policy) {
    for person in site.sandbox.staff() {
        let due = policy.walk(&site.sandbox, &person);
        assert_eq!(held(site, &person.userid), due, "the snapshot of {}", person.userid);
    }
}

/// Checks the permissions as a receiver would hold them, keeping each employee's highest version.
pub fn assert_pushes_equal_the_walk(site: &Site, policy: &Policy) {
    let bodies = site.sandbox.shop_requests().into_iter().map(|request| request.body);
    let changes =
        |body: String| body.parse::<Value>().unwrap()["changes"].as_array().unwrap().clone();
    let mut changes = Vec::from_iter(bodies.flat_map(changes));
    changes.sort_by_key(|change| change["version"].as_i64());
    let mut pushed = BTreeMap::from_iter(changes.iter().map(|change| {
        (change["userid"].as_str().unwrap().to_lowercase(), change["permissions"].clone())
    }));
    for person in site.sandbox.staff() {
        let (userid, due) = (&person.userid, json!(policy.walk(&site.sandbox, &person)));
        assert_eq!(pushed.remove(userid).unwrap_or(json!([])), due, "the push for {userid}");
    }
    assert!(pushed.values().all(|left| *left == json!([])), "{pushed:?} have left");
}

fn assert_every_verdict_has_a_path(site: &Site) {
    for ActualStaff { userid, .. } in site.sandbox.staff() {
        for verdict in site.get(&format!("/v1/staff/{userid}"))["permissions"].as_array().unwrap() {
            let reasons = verdict["because"].as_array().unwrap();
            let has_paths = reasons.iter().all(|reason| reason["paths"][0][0].is_object());
            assert!(!reasons.is_empty() && has_paths, "{userid}: {verdict}");
        }
    }
}

fn play(seed: u64) {
    println!("seed {seed}");
    let rng = &mut Rng::with_seed(seed);
    let (mut policy, window) = (Policy::random(rng, 70), [200, 3000, 5000][rng.usize(..3)]);
    let (site, mut hired) = (Site::empty(&policy.toml(window)), rng.usize(8..30));
    site.sandbox.set_variations(Variations::random(seed));
    organise(&site.sandbox, rng, hired);
    let (mut site, mut delivered) = (site.started(), Vec::new());
    for _ in 0..3 {
        let mut waiting: Vec<Event> = Vec::new();
        for _ in 0..12 {
            waiting.extend(random_change(&site.sandbox, rng, &mut hired));
            rng.shuffle(&mut waiting);
            let mut now = waiting.split_off(rng.usize(..=waiting.len()) / 2);
            delivered.extend(now.clone());
            now.extend(rng.choice(&delivered).cloned());
            site.sandbox.deliver_all(&now, 4).iter().for_each(|&status| assert_eq!(status, 200));
            match rng.u8(..12) {
                0 => site.restart(),
                1 => {
                    // Run a few steps, so that the crash may come in the middle of a pull.
                    site.clock.advance(rng.i64(0..6000));
                    let debouncer =
                        site.workers().iter_mut().find(|it| it.name == "debounce").unwrap();
                    (0..rng.u8(1..6)).for_each(|_| drop(debouncer.stage.step()));
                    site.restart();
                }
                2 => {
                    policy = Policy::random(rng, 70);
                    site.reload(&policy.toml(window)).unwrap();
                }
                3 | 4 => overtake_a_recompute(&mut site, |sandbox| {
                    random_change(sandbox, rng, &mut hired)
                }),
                _ => site.pass(rng.i64(0..2500)),
            }
        }
        site.announce(waiting);
        site.settle();
        assert_snapshots_equal_the_walk(&site, &policy);
        assert_pushes_equal_the_walk(&site, &policy);
        assert_every_verdict_has_a_path(&site);
    }
    site.assert_index_equals_a_fresh_load();
}

#[test]
fn snapshots_equal_a_naive_walk_whatever_the_order_of_events() {
    seeds(10).for_each(play);
}
