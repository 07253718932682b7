//! Random changes, with their events shuffled, repeated and dropped.

use std::collections::BTreeSet;

use fastrand::Rng;
use wecom_edge::model::time::{Clock, SECOND};
use wecom_edge::sandbox::{Contact, Event, Friendship, Sandbox, Variations};

use crate::site::Site;

const STAFF: [&str; 3] = ["Lin", "zhou", "007"];
const TAGS: [&str; 4] = ["etGold", "etSilver", "etA", "etB"];
pub const CHATS: [&str; 3] = ["wrSale", "wrTwo", "wrThree"];
pub const CUSTOMERS: [&str; 6] = ["wmVip", "wmFriend", "wmZhouVip", "wmNobody", "wmvip", "woOther"];

/// The random seeds to run: a few by default, or those of `WECOM_EDGE_SEEDS=100..5000`.
pub fn seeds(usual: u64) -> std::ops::Range<u64> {
    let range = std::env::var("WECOM_EDGE_SEEDS").ok().map(|range| {
        let (from, to) = range.split_once("..").expect("FROM..TO");
        from.parse().unwrap()..to.parse().unwrap()
    });
    range.unwrap_or(0..usual)
}

fn rows(site: &Site, sql: &str) -> BTreeSet<String> {
    let db = site.db();
    let mut query = db.prepare(sql).unwrap();
    query.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

pub fn assert_shadow_equals_sandbox(site: &Site, when: &str) {
    let relations = site
        .sandbox
        .relations()
        .into_iter()
        .filter(|relation| relation.friendship == Friendship::Friend);
    let truth = relations.map(|r| {
        format!("{} {} {} {} {}", r.staff, r.customer, r.name, r.remark, r.tags.join(","))
    });
    let shadow = "SELECT format('%s %s %s %s %s', lower(sales_userid), external_userid, name, remark, (
                      SELECT group_concat(value) FROM json_each(tags) WHERE value NOT IN (SELECT tag_id FROM corp_tag WHERE deleted)))
                  FROM t_wecom_customer WHERE NOT unfollowed";
    assert_eq!(rows(site, shadow), truth.collect(), "relations, {when}");

    let groups: Vec<_> =
        site.sandbox.groups().into_iter().filter(|group| !group.dismissed).collect();
    let truth = groups.iter().map(|group| {
        format!("{} {} {} {}", group.chat_id, group.name, group.owner, group.members.len())
    });
    let shadow = "SELECT format('%s %s %s %d', chat_id, name, lower(owner), member_count) FROM t_wecom_group WHERE status = 'active'";
    assert_eq!(rows(site, shadow), truth.collect(), "groups, {when}");

    let truth = groups.iter().flat_map(|group| {
        group.members.iter().map(|m| format!("{} {} {}", group.chat_id, m.id, u8::from(m.is_staff)))
    });
    let shadow = "SELECT format('%s %s %d', chat_id, iif(kind = 'staff', lower(external_userid), external_userid), kind = 'staff')
                  FROM t_wecom_group_member";
    assert_eq!(rows(site, shadow), truth.collect(), "members, {when}");

    let truth = site
        .sandbox
        .tags()
        .into_iter()
        .map(|tag| format!("{} {}/{}", tag.id, tag.group_name, tag.name));
    assert_eq!(
        rows(site, "SELECT tag_id || ' ' || path FROM corp_tag WHERE NOT deleted"),
        truth.collect(),
        "tags, {when}"
    );
}

pub fn random_change(sandbox: &Sandbox, rng: &mut Rng, clock: &Clock) -> Vec<Event> {
    let events = any_change(sandbox, rng);
    // `CreateTime` cannot order a removal and an add within one second.
    let is_ordered_by_time = |event: &Event| {
        ["del_follow_user", "add_external"].iter().any(|kind| event.plaintext.contains(kind))
    };
    if events.iter().any(is_ordered_by_time) {
        clock.advance(SECOND);
    }
    events
}

fn any_change(sandbox: &Sandbox, rng: &mut Rng) -> Vec<Event> {
    let (staff, other, customer) =
        (STAFF[rng.usize(..3)], STAFF[rng.usize(..3)], CUSTOMERS[rng.usize(..6)]);
    let (chat, tag, word) =
        (CHATS[rng.usize(..3)], TAGS[rng.usize(..4)], format!("词{}", rng.u8(..)));
    let tags: Vec<&str> = TAGS.into_iter().filter(|_| rng.bool()).collect();
    let member = if rng.u8(..5) == 0 { staff } else { customer };
    match rng.u8(..40) {
        0..5 => sandbox.add_contact(
            staff,
            customer,
            Contact { tags: &tags, ..Contact::named(customer) },
        ),
        5..10 => sandbox.set_tags(staff, customer, &tags),
        10..12 => sandbox.edit_contact(
            staff,
            customer,
            Contact { remark: &word, tags: &tags, ..Contact::default() },
        ),
        12..15 => sandbox.delete_contact(staff, customer),
        15..17 => sandbox.customer_removes(staff, customer),
        17..20 => sandbox.re_add_contact(staff, customer),
        20 => sandbox.hand_over(staff, customer, other),
        21 => sandbox.fail_handover(customer, other),
        22..24 => sandbox.create_group(chat, &word, staff, &[customer]),
        24..29 => sandbox.join_group(chat, &[member], rng.u8(1..=3)),
        29..31 => sandbox.leave_group(chat, &[member]),
        31 => sandbox.remove_from_group(chat, &[member]),
        32..35 => sandbox.change_owner(chat, staff),
        35 if rng.bool() => sandbox.set_notice(chat, &word),
        35 => sandbox.rename_group(chat, &word),
        36 if rng.u8(..3) == 0 => sandbox.dismiss_group(chat),
        37 => sandbox.create_tag("etLevels", tag, &word),
        38 => sandbox.rename_tag(if rng.bool() { tag } else { "etLevels" }, &word),
        39 if rng.bool() => sandbox.delete_tag(tag),
        _ => sandbox.shuffle_tags(None),
    }
}

pub fn company(seed: u64, extra: &str) -> Site {
    let site = Site::seeded(extra);
    site.sandbox.seed(|| site.sandbox.add_staff("007", "凌", &[]));
    site.sandbox.set_variations(Variations::random(seed));
    site.started()
}

fn run(seed: u64, drops: bool) {
    let (mut site, mut rng) = (company(seed, ""), Rng::with_seed(seed));
    let mut in_transit: Vec<Event> = Vec::new();
    for _ in 0..60 {
        let events = random_change(&site.sandbox, &mut rng, &site.clock);
        for event in events {
            // No pull shows that a customer removed a salesperson, so `del_follow_user` is never
            // dropped.
            if !drops || event.plaintext.contains("del_follow_user") || rng.u8(..3) > 0 {
                in_transit.extend(std::iter::repeat_n(event, rng.usize(1..=2)));
            }
        }
        rng.shuffle(&mut in_transit);
        site.announce(in_transit.split_off(rng.usize(..=in_transit.len())));
        match rng.u8(..20) {
            0 if drops => site.restart(),
            1 if drops => drop(site.post("/v1/sync", serde_json::json!({}))),
            2..12 => site.pass(rng.i64(0..3500)),
            _ => {}
        }
        site.assert_index_equals_a_fresh_load();
    }
    site.announce(in_transit);
    site.settle();
    if drops {
        site.pass(2 * SECOND);
        site.sync();
    }
    assert_shadow_equals_sandbox(&site, &format!("seed {seed}"));
    site.assert_index_equals_a_fresh_load();
    assert_eq!(site.sandbox.violations(), [""; 0], "seed {seed}");
}

#[test]
fn shuffled_and_repeated_events_leave_the_shadow_equal_to_wecom() {
    seeds(8).for_each(|seed| run(seed, false));
}

#[test]
fn one_reconcile_repairs_dropped_events() {
    seeds(8).for_each(|seed| run(seed, true));
}
