//! The shadow under events, failing listings and reconciles.

use serde_json::json;
use wecom_edge::model::time::{DAY, MINUTE, SECOND};
use wecom_edge::sandbox::{Contact, Fault, Population, Variations, VisibleRange, When};

use crate::shadow_property::assert_shadow_equals_sandbox;
use crate::site::{Site, VIP_RULE};

const BATCH: &str = "externalcontact/batch/get_by_user";
const GET_CUSTOMER: &str = "externalcontact/get";
const GET_GROUP: &str = "externalcontact/groupchat/get";

fn populated(staff: usize, relations: usize, groups: usize) -> Site {
    let site = Site::empty("");
    site.sandbox.seed_customers(Population { staff, relations, groups, memberships: groups * 5 });
    site
}

fn count(site: &Site, what: &str) -> i64 {
    site.status()["counts"][what].as_i64().unwrap()
}

#[test]
fn three_hundred_people_entering_cost_no_profile_read_and_at_most_three_pulls() {
    for (shuffled, lost, most_pulls) in [(false, 0, 0), (true, 0, 0), (true, 5, 3)] {
        let mut site = Site::ready("");
        let mut events: Vec<_> = (0..300)
            .flat_map(|n| site.sandbox.join_group("wrSale", &[&format!("wmNew{n}")], 3))
            .collect();
        if shuffled {
            fastrand::Rng::with_seed(3).shuffle(&mut events);
        }
        for chunk in events[lost..].chunks(30) {
            site.announce(chunk);
            site.pass(200);
        }
        site.settle();
        assert_eq!(count(&site, "members"), 305);
        assert_eq!(site.sandbox.calls(GET_CUSTOMER), 0);
        assert!(
            site.sandbox.calls(GET_GROUP) <= most_pulls,
            "{} pulls",
            site.sandbox.calls(GET_GROUP)
        );
    }
}

#[test]
fn redelivered_member_events_cost_no_pull_and_a_new_employee_is_not_taken_for_a_customer() {
    let mut site = Site::ready("");
    for number in 0..20 {
        let joined = site.sandbox.join_group("wrSale", &[&format!("wmNew{number}")], 3);
        site.announce([joined.clone(), joined].concat());
        site.pass(SECOND);
    }
    assert_eq!(site.sandbox.calls(GET_GROUP), 0);
    drop(site.sandbox.add_staff("wong", "黄", &[]));
    site.announce(site.sandbox.join_group("wrSale", &["wong"], 1));
    site.settle();
    assert_eq!(site.relation("wrSale", "wong"), "staff");
}

#[test]
fn a_first_import_is_not_ready_without_its_customers_but_is_without_one_group() {
    let mut site = populated(1, 250, 1);
    site.sandbox.fail(BATCH, Fault::Errcode(50100), When::next(3).after(1));
    site.sandbox.fail(GET_GROUP, Fault::Errcode(-1), When::always());
    site.start();
    site.pass(20 * SECOND);
    assert_eq!((&site.status()["ready"], count(&site, "relations")), (&json!(false), 100));
    site.settle();
    assert_eq!(
        (count(&site, "relations"), &site.status()["sync"]["last"]["interrupted"]),
        (250, &json!(true))
    );
}

#[test]
fn a_reconcile_is_not_over_while_a_mark_that_it_shares_with_an_event_is_unserved() {
    let mut site = Site::ready(VIP_RULE);
    site.sandbox.fail(GET_GROUP, Fault::Status(500), When::always());
    site.announce(site.sandbox.rename_group("wrSale", "冬茶"));
    site.post("/v1/sync", json!({}));
    site.pass(MINUTE);
    assert_ne!(site.status()["pending"]["sync"], 0);
}

#[test]
fn a_message_waits_out_unknown_error_codes_and_for_a_group_that_becomes_readable() {
    let mut site = Site::ready(VIP_RULE);
    site.sandbox.fail(GET_CUSTOMER, Fault::Errcode(99999), When::next(5));
    site.announce(site.sandbox.set_tags("Lin", "wmVip", &["etGold", "etSilver"]));
    assert_eq!(site.say("wrSale", "wmVip", "金卡口令"), ["wmVip: link for 阿禾"]);
    site.sandbox.fail(GET_GROUP, Fault::Errcode(60011), When::next(1));
    assert_eq!(site.say("wrLate", "wmVip", "金卡口令").len(), 0);
    site.announce(site.sandbox.create_group("wrLate", "新群", "Lin", &["wmVip"]));
    assert_eq!(site.say("wrLate", "wmVip", "金卡口令"), ["wmVip: link for 阿禾"]);
}

#[test]
fn a_lagging_group_pull_does_not_undo_chained_events() {
    let mut site = Site::ready("");
    site.announce(site.sandbox.rename_group("wrSale", "冬茶"));
    site.pass(2500);
    site.announce(site.sandbox.join_group("wrSale", &["wmNew", "zhou"], 1));
    site.announce(site.sandbox.leave_group("wrSale", &["wmNobody"]));
    site.pass(SECOND);
    assert_eq!(site.sandbox.calls(GET_GROUP), 1);
    assert_shadow_equals_sandbox(&site, "after the pull that lagged");
    site.settle();
    assert_eq!(site.sandbox.calls(GET_GROUP), 1);
}

#[test]
fn the_later_of_removal_and_re_add_wins_in_any_order_and_a_tie_removes() {
    for (gap, swapped, relation) in [
        (SECOND, false, "friend"),
        (SECOND, true, "friend"),
        (0, false, "stranger"),
        (0, true, "stranger"),
    ] {
        let mut site = Site::ready("");
        let mut events = site.sandbox.customer_removes("Lin", "wmVip");
        site.pass(gap);
        events.extend(site.sandbox.re_add_contact("Lin", "wmVip"));
        if swapped {
            events.reverse();
        }
        site.announce(events);
        site.sync();
        assert_eq!(
            site.relation("wrSale", "wmVip"),
            relation,
            "{gap} ms apart, swapped: {swapped}"
        );
    }
}

#[test]
fn a_half_added_contact_is_a_stranger_until_wecom_serves_it() {
    let mut site = Site::seeded("");
    site.sandbox
        .set_variations(Variations { half_added_is_served: false, ..Variations::default() });
    site = site.started();
    site.announce(site.sandbox.half_add_contact("Lin", "wmNobody", Contact::named("路人")));
    site.settle();
    assert_eq!(site.relation("wrSale", "wmNobody"), "stranger");
    site.announce(site.sandbox.re_add_contact("Lin", "wmNobody"));
    site.settle();
    assert_eq!(site.relation("wrSale", "wmNobody"), "friend");
}

#[test]
fn a_replayed_deletion_revokes_at_once_and_the_pull_then_puts_it_right() {
    let mut site = Site::ready("");
    let deletion = site.sandbox.delete_contact("Lin", "wmVip");
    site.announce(
        [deletion.clone(), site.sandbox.add_contact("Lin", "wmVip", Contact::named("阿禾"))]
            .concat(),
    );
    site.settle();
    site.announce(deletion);
    assert_eq!(site.relation("wrSale", "wmVip"), "stranger");
    site.settle();
    assert_eq!(site.relation("wrSale", "wmVip"), "friend");
}

#[test]
fn a_busy_customer_costs_one_fetch_for_each_window_and_is_not_put_off_for_ever() {
    let mut site = Site::ready("");
    for _ in 0..100 {
        site.announce(site.sandbox.set_tags("Lin", "wmVip", &["etSilver"]));
        site.announce(site.sandbox.set_tags("Lin", "wmVip", &["etGold"]));
        site.pass(100);
    }
    assert_eq!(site.sandbox.calls(GET_CUSTOMER), 3);
}

#[test]
fn an_import_of_over_a_thousand_staff_takes_close_to_the_fewest_calls() {
    let mut site = populated(1200, 3600, 30);
    site.sandbox.seed(|| site.sandbox.staff_departs(&Population::staff_id(3)));
    site.start();
    site.settle();
    assert_shadow_equals_sandbox(&site, "after the import");
    assert_eq!(
        site.get(&format!("/v1/groups/{}", Population::chat_id(3)))["status"],
        "active",
        "a departed owner's group"
    );
    assert_eq!(
        [BATCH, GET_GROUP, GET_CUSTOMER].map(|endpoint| site.sandbox.calls(endpoint)),
        [36, 30, 0]
    );
    assert_eq!(site.sandbox.violations(), [""; 0]);
}

#[test]
fn employees_without_customers_do_not_cost_the_others_their_rows() {
    let mut site = populated(8, 3, 0);
    site.sandbox.set_variations(Variations {
        empty_batch_is_84061: true,
        bad_userid_fails_batch: true,
        ..Variations::default()
    });
    site.sandbox.fail(BATCH, Fault::Errcode(84061), When::next(1));
    site = site.started();
    assert_eq!(
        (count(&site, "relations"), &site.status()["sync"]["last"]["unread"]),
        (3, &json!(0))
    );
}

#[test]
fn an_import_resumes_after_a_crash_where_it_was() {
    let mut site = populated(2, 1000, 0);
    site.sandbox.fail(BATCH, Fault::Status(502), When::always().after(6));
    site.start();
    site.pass(5 * MINUTE);
    assert_eq!((count(&site, "relations"), &site.status()["ready"]), (600, &json!(false)));
    site.restart();
    site.sandbox.clear_faults();
    site.sandbox.reset_counts();
    site.settle();
    assert_eq!((count(&site, "relations"), site.sandbox.calls(BATCH)), (1000, 4));
}

#[test]
fn a_listing_that_fails_on_its_second_page_removes_nothing_and_says_so() {
    for fault in [
        Fault::Status(500),
        Fault::Errcode(-1),
        Fault::Errcode(50100),
        Fault::Errcode(60011),
        Fault::Errcode(84061),
    ] {
        let mut site = populated(1, 250, 0).started();
        drop(site.sandbox.seed(|| {
            site.sandbox.delete_contact(&Population::staff_id(0), &Population::customer_id(7))
        }));
        site.sandbox.fail(BATCH, fault, When::always().after(1));
        let report = site.sync();
        assert_eq!(
            (count(&site, "relations"), &report["unread"]),
            (250, &json!(1)),
            "{fault:?}: {report}"
        );
        assert_eq!(site.sandbox.calls(GET_CUSTOMER), 0);
        site.sandbox.clear_faults();
        assert_eq!(site.sync()["relations"], json!({"added": 0, "changed": 0, "removed": 1}));
        assert_eq!(
            site.sandbox.calls(GET_CUSTOMER),
            1,
            "an absence is confirmed before it is believed"
        );
    }
}

#[test]
fn a_slow_batch_reply_never_undoes_a_newer_event() {
    for let_it_settle in [false, true] {
        let mut site = Site::ready(VIP_RULE);
        let gate = site.sandbox.hold(BATCH, When::next(1));
        let at = site.workers().iter().position(|worker| worker.name == "reconcile").unwrap();
        let mut slow = site.workers().remove(at);
        assert_eq!(site.post("/v1/sync", json!({})).0, 202);
        std::thread::scope(|scope| {
            let site = &mut site;
            let calls = site.sandbox.calls(BATCH);
            let hub = site.app().hub.clone();
            let listing = scope.spawn(move || {
                while wecom_edge::ops::status::status(&hub)
                    .unwrap()
                    .sync
                    .current
                    .is_none_or(|run| run.report.relations_listed == 0)
                {
                    slow.stage.step().unwrap();
                }
            });
            assert!(gate.wait_for(1) && site.sandbox.calls(BATCH) == calls + 1);
            site.announce(site.sandbox.delete_contact("Lin", "wmFriend"));
            site.announce(site.sandbox.set_tags("Lin", "wmVip", &[]));
            if let_it_settle {
                site.clock.advance(3 * SECOND);
                site.work_only(|name| name == "refetch");
            }
            gate.release();
            listing.join().unwrap();
        });
        assert_eq!(site.relation("wrSale", "wmFriend"), "stranger");
        assert_eq!(site.get("/v1/groups/wrSale/members/wmVip")["tags"], json!([]));
        site.settle();
        assert_shadow_equals_sandbox(&site, "in the end");
    }
}

#[test]
fn a_reconcile_waits_behind_live_refetches() {
    let mut site = populated(2, 10, 60);
    site.configure("[wecom]\ncalls_per_minute = 20");
    site = site.started();
    site.post("/v1/sync", json!({}));
    site.pass(10 * SECOND);
    let last = Population::chat_id(59);
    site.announce(site.sandbox.rename_group(&last, "改名"));
    site.pass(MINUTE);
    assert_eq!(site.get(&format!("/v1/groups/{last}"))["name"], "改名");
    assert!(site.status()["pending"]["sync"].as_i64().unwrap() > 30);
}

#[test]
fn a_narrowed_range_raises_an_alert_and_widening_it_brings_everything_back() {
    let mut site = populated(2, 100, 2).started();
    let (hidden_customer, hidden_group) =
        (format!("/v1/customers/{}", Population::customer_id(1)), Population::chat_id(1));
    assert_eq!(
        site.request("PATCH", &format!("{hidden_customer}/attributes"), r#"{"spend": 5}"#).0,
        200
    );
    drop(site.sandbox.seed(|| {
        site.sandbox.set_visible_range(VisibleRange::new(&[&Population::staff_id(0)], &[], &[]))
    }));
    let report = site.sync();
    assert_eq!((&report["mass_removal"], count(&site, "relations")), (&json!(true), 50));
    assert_eq!(
        site.get(&format!("/v1/groups/{hidden_group}"))["status"],
        "active",
        "a refusal is no proof of dismissal"
    );
    assert!(report["problems"].to_string().contains(&hidden_group), "{report}");
    drop(site.sandbox.seed(|| site.sandbox.set_visible_range(VisibleRange::everyone())));
    site.sync();
    assert_shadow_equals_sandbox(&site, "after widening");
    assert_eq!(site.get(&hidden_customer)["attributes"], json!({"spend": 5}));
}

#[test]
fn a_change_that_cannot_be_read_keeps_the_relation_but_not_its_privilege() {
    let mut site = Site::ready(VIP_RULE);
    site.sandbox.fail(GET_CUSTOMER, Fault::Errcode(60011), When::always());
    site.announce(site.sandbox.set_tags("Lin", "wmVip", &[]));
    assert_eq!(site.say("wrSale", "wmVip", "金卡口令"), ["wrSale @wmVip: see the notice"]);
}

#[test]
fn silent_changes_are_found_at_start_and_on_the_timer() {
    let mut site = Site::ready("[sync]\nevery_s = 600");
    site.sandbox.seed(|| site.sandbox.rename_customer("wmVip", "一"));
    site.restart();
    site.settle();
    assert_eq!(site.get("/v1/customers/wmVip")["name"], "一");
    site.sandbox.rename_customer("wmVip", "二");
    site.pass(9 * MINUTE);
    assert_eq!(site.get("/v1/customers/wmVip")["name"], "一");
    site.pass(2 * MINUTE);
    assert_eq!(site.get("/v1/customers/wmVip")["name"], "二");
}

#[test]
fn a_mark_from_before_the_clock_was_set_back_is_still_served() {
    let mut site = Site::ready("");
    site.announce(site.sandbox.set_tags("Lin", "wmVip", &[]));
    site.crash();
    site.clock.set_wall(site.clock.now() - 100 * DAY);
    site.start();
    assert!(site.settle() < MINUTE);
    assert_eq!(site.get("/v1/groups/wrSale/members/wmVip")["tags"], json!([]));
}

#[test]
fn a_clock_jump_during_a_restart_does_not_make_a_lagging_pull_believed() {
    let mut site = Site::ready(VIP_RULE);
    site.announce(site.sandbox.set_tags("Lin", "wmVip", &[]));
    site.crash();
    site.clock.set_wall(site.clock.now() + MINUTE);
    site.start();
    assert_eq!(site.say("wrSale", "wmVip", "金卡口令"), ["wrSale @wmVip: see the notice"]);
}

#[test]
fn a_clock_that_jumps_forward_does_not_make_a_lagging_pull_believed() {
    let mut site = Site::ready(VIP_RULE);
    site.announce(site.sandbox.set_tags("Lin", "wmVip", &[]));
    site.clock.set_wall(site.clock.now() + MINUTE);
    assert_eq!(site.say("wrSale", "wmVip", "金卡口令"), ["wrSale @wmVip: see the notice"]);
}
