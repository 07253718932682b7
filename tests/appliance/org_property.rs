//! Random organisations, policies and event orders, against a naive walk of the sandbox's truth.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::json;
use wecom_edge::sandbox::{Event, Quirks, Sandbox, StaffStatus, TrueStaff};

use crate::org::{held, overtake_a_recompute};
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

struct Policy {
    rules: Vec<Rule>,
    dotted: Vec<(u32, u32)>,
}

fn departments(rng: &mut Rng, most: usize) -> Vec<u32> {
    (0..rng.usize(1..=most)).map(|_| rng.u32(1..=DEPARTMENTS)).collect()
}

impl Policy {
    fn random(rng: &mut Rng) -> Self {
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
            rules: (0..rng.usize(4..70)).map(|_| rule(rng)).collect(),
            dotted: (0..rng.u8(..5))
                .map(|_| (rng.u32(1..=DEPARTMENTS), rng.u32(1..=DEPARTMENTS)))
                .collect(),
        }
    }

    fn toml(&self, window: u32) -> String {
        let mut text = format!("[org]\nwindow_ms = {window}\npush_url = '@SHOP@'\n");
        for rule in &self.rules {
            let Rule { permission, departments, all_departments, tags, users, .. } = rule;
            text += &format!(
                "[[org.{}]]\npermissions = [{permission:?}]\ndepartments = {departments:?}\n\
                 all_departments = {all_departments:?}\ntags = {tags:?}\nusers = {users:?}\nleaders_only = {}\n",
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

    fn walk(&self, sandbox: &Sandbox, person: &TrueStaff) -> Vec<String> {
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

fn random_change(sandbox: &Sandbox, rng: &mut Rng, hired: &mut usize) -> Vec<Event> {
    let staff = sandbox.staff();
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

fn assert_equals_the_walk(site: &Site, policy: &Policy, seed: u64) {
    let mut pushed = BTreeMap::new();
    for request in site.sandbox.shop_requests() {
        let body: serde_json::Value = serde_json::from_str(&request.body).unwrap();
        for change in body["changes"].as_array().unwrap() {
            pushed.insert(
                change["userid"].as_str().unwrap().to_owned(),
                change["permissions"].clone(),
            );
        }
    }
    for person in site.sandbox.staff() {
        let (userid, expected) = (&person.userid, policy.walk(&site.sandbox, &person));
        assert_eq!(held(site, userid), expected, "seed {seed}, {userid}");
        assert_eq!(pushed.remove(userid).unwrap_or(json!([])), json!(expected), "seed {seed}");
        for verdict in site.get(&format!("/v1/staff/{userid}"))["permissions"].as_array().unwrap() {
            let reasons = verdict["because"].as_array().unwrap();
            let has_paths = reasons.iter().all(|reason| reason["paths"][0][0].is_object());
            assert!(!reasons.is_empty() && has_paths, "seed {seed}, {userid}: {verdict}");
        }
    }
    assert!(pushed.values().all(|left| *left == json!([])), "seed {seed}: {pushed:?} have left");
}

fn play(seed: u64) {
    let rng = &mut Rng::with_seed(seed);
    let (mut policy, window) = (Policy::random(rng), [200, 3000, 5000][rng.usize(..3)]);
    let (site, mut hired) = (Site::empty(&policy.toml(window)), rng.usize(8..30));
    let sandbox = &site.sandbox;
    sandbox.set_quirks(Quirks::random(seed));
    sandbox.seed(|| {
        (2..=DEPARTMENTS)
            .for_each(|id| drop(sandbox.create_department(id, rng.u32(1..id), "部门")));
        (1..=TAGS).for_each(|id| sandbox.create_directory_tag(id, &format!("项目{id}")));
        (0..=hired)
            .for_each(|n| drop(sandbox.add_staff(&format!("u{n}"), "员工", &departments(rng, 4))));
    });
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
                    // Far enough, perhaps, to be killed in the middle of a pull.
                    site.clock.advance(rng.i64(0..6000));
                    let debouncer =
                        site.workers().iter_mut().find(|it| it.name == "debounce").unwrap();
                    (0..rng.u8(1..6)).for_each(|_| drop(debouncer.stage.step()));
                    site.restart();
                }
                2 => {
                    policy = Policy::random(rng);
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
        assert_equals_the_walk(&site, &policy, seed);
    }
    site.assert_index_equals_a_fresh_load();
}

/// `ORG_SEEDS=500` plays more.
#[test]
fn snapshots_equal_a_naive_walk_whatever_the_order_of_events() {
    let seeds = std::env::var("ORG_SEEDS").map_or(10, |count| count.parse().unwrap());
    (0..seeds).for_each(play);
}
