//! WeCom's reads when they lag, loop or keep failing.

use serde_json::json;
use wecom_edge::model::time::{MINUTE, SECOND};
use wecom_edge::sandbox::{Event, Fault, Population, Sandbox, Variations, When};

use crate::front::front;
use crate::shadow_property::assert_shadow_equals_sandbox;
use crate::site::{NOTHING, Site, VIP_RULE};

const GET_CUSTOMER: &str = "externalcontact/get";
const BATCH: &str = "externalcontact/batch/get_by_user";

type Change = fn(&Sandbox) -> Vec<Event>;

/// Only this code's subjects, since one fault may also be listed as a blocked endpoint.
pub fn listed(site: &Site, code: &str) -> Vec<String> {
    let problems = site.problems();
    problems.iter().filter_map(|it| Some(it.strip_prefix(code)?.trim().to_owned())).collect()
}

#[test]
fn a_pull_that_shows_one_change_is_not_believed_about_the_next() {
    let pairs: [(Change, Change); 5] = [
        (
            |sandbox| sandbox.set_tags("Lin", "wmVip", &["etGold", "etSilver"]),
            |sandbox| sandbox.set_tags("Lin", "wmVip", &["etSilver"]),
        ),
        (
            |sandbox| sandbox.change_owner("wrSale", "zhou"),
            |sandbox| sandbox.change_owner("wrSale", "Lin"),
        ),
        (
            |sandbox| sandbox.rename_tag("etSilver", "旧卡"),
            |sandbox| sandbox.rename_tag("etGold", "废卡"),
        ),
        (
            |sandbox| sandbox.rename_group("wrSale", "冬茶"),
            |sandbox| sandbox.rename_group("wrSale", "春茶"),
        ),
        (|_| Vec::new(), |sandbox| sandbox.create_group("wrNew", "新群", "Lin", &["wmVip"])),
    ];
    for (lag, right_after) in
        [(5 * SECOND, 11 * SECOND), (9 * SECOND, 14 * SECOND), (40 * SECOND, 67 * SECOND)]
    {
        for (at, (first, second)) in pairs.into_iter().enumerate() {
            let mut site = Site::ready(VIP_RULE);
            site.sandbox.set_lag(lag);
            site.announce(first(&site.sandbox));
            site.pass(2500);
            site.announce(second(&site.sandbox));
            site.pass(right_after);
            assert_shadow_equals_sandbox(&site, &format!("pair {at}, lag {lag}"));
            if at == 0 {
                assert_eq!(
                    site.say("wrSale", "wmVip", "金卡口令"),
                    ["wrSale @wmVip: see the notice"]
                );
            }
        }
    }
}

#[test]
fn a_second_pull_that_undoes_a_member_event_is_followed_by_another() {
    let mut site = Site::ready("");
    site.sandbox.set_lag(6 * SECOND);
    site.announce(site.sandbox.rename_group("wrSale", "冬茶"));
    site.pass(59 * SECOND);
    site.announce(site.sandbox.leave_group("wrSale", &["wmNobody"]));
    site.pass(15 * SECOND);
    assert_shadow_equals_sandbox(&site, "after the last pull lagged");
}

#[test]
fn second_pulls_wait_behind_events() {
    let site = Site::empty("[wecom]\ncalls_per_minute = 60");
    site.sandbox.seed_customers(Population { staff: 1, relations: 101, groups: 0, memberships: 0 });
    let mut site = site.started();
    let delete = |site: &Site, n| {
        site.announce(
            site.sandbox.delete_contact(&Population::staff_id(0), &Population::customer_id(n)),
        )
    };
    (0..100).for_each(|n| delete(&site, n));
    site.pass(130 * SECOND);
    assert!(site.sandbox.calls(GET_CUSTOMER) < 190, "many second pulls are still due");
    delete(&site, 100);
    site.pass(25 * SECOND);
    assert_eq!(site.count("refetch_mark WHERE aspect != '(second look)'"), 0);
}

fn set_looping(site: &Site, looping_listing: Option<&'static str>) {
    site.sandbox.set_variations(Variations { looping_listing, ..Variations::default() });
}

#[test]
fn a_listing_that_loops_is_given_up_removes_nothing_and_is_a_problem_until_one_ends() {
    for endpoint in [
        BATCH,
        "externalcontact/groupchat/list",
        "externalcontact/get_unassigned_list",
        "user/list_id",
    ] {
        let site = Site::empty("");
        site.sandbox.seed_customers(Population {
            staff: 2,
            relations: 250,
            groups: 2,
            memberships: 4,
        });
        let mut site = site.started();
        let counts = site.status()["counts"].take();
        set_looping(&site, Some(endpoint));
        assert_eq!(site.sync()["interrupted"], true, "{endpoint}");
        site.pass(MINUTE);
        assert_eq!(listed(&site, "listing_loops"), [endpoint]);
        assert!(site.sandbox.calls(endpoint) <= 5, "{endpoint}");
        assert_eq!((&site.status()["counts"], site.sandbox.calls(GET_CUSTOMER)), (&counts, 0));
        set_looping(&site, None);
        site.pass(15 * MINUTE);
        assert_eq!(site.problems(), NOTHING, "{endpoint}");
    }
}

#[test]
fn a_first_import_whose_listing_loops_is_not_ready() {
    let mut site = Site::seeded("");
    set_looping(&site, Some(BATCH));
    site.start();
    site.pass(MINUTE);
    assert_eq!(
        (&site.status()["ready"], listed(&site, "listing_loops")),
        (&json!(false), vec![BATCH.into()])
    );
    assert!(site.sandbox.calls(BATCH) <= 12);
    set_looping(&site, None);
    site.settle();
    assert_eq!(site.problems(), NOTHING);
}

#[test]
fn a_customer_whose_followers_loop_has_no_privilege_until_they_can_be_read() {
    let mut site = Site::ready(VIP_RULE);
    set_looping(&site, Some(GET_CUSTOMER));
    site.announce(site.sandbox.set_tags("Lin", "wmVip", &["etGold", "etSilver"]));
    assert_eq!(site.say("wrSale", "wmVip", "金卡口令"), ["wrSale @wmVip: see the notice"]);
    site.pass(90 * SECOND);
    assert_eq!(listed(&site, "listing_loops"), [GET_CUSTOMER]);
    assert_eq!(site.sandbox.calls(GET_CUSTOMER), 8);
    set_looping(&site, None);
    site.pass(MINUTE);
    assert_eq!(site.problems(), NOTHING);
    assert_eq!(site.say("wrSale", "wmVip", "金卡口令"), ["wmVip: link for 阿禾"]);
}

pub const FAULTS: [Fault; 4] =
    [Fault::Status(500), Fault::Errcode(-1), Fault::Errcode(48002), Fault::Errcode(77777)];

/// Breaks the endpoint and provokes a call. The problem must be listed within 20 s, stay listed,
/// and end once the endpoint works.
pub fn assert_outage_is_listed(
    site: &mut Site,
    code: &str,
    endpoint: &str,
    fault: Fault,
    provoke: impl Fn(&Site),
) {
    site.sandbox.fail(endpoint, fault, When::always());
    provoke(site);
    for wait in [20 * SECOND, MINUTE] {
        site.pass(wait);
        assert_eq!(listed(site, code), [endpoint], "{fault:?}");
    }
    site.sandbox.clear_faults();
    site.pass(20 * SECOND);
    assert_eq!(listed(site, code), NOTHING, "{endpoint} {fault:?}");
}

pub fn ask_for_sync(site: &Site) {
    assert_eq!(site.post("/v1/sync", json!({})).0, 202);
}

#[test]
fn each_endpoint_of_a_refetch_is_a_problem_while_it_fails() {
    let changes: [(&str, Change); 3] = [
        (GET_CUSTOMER, |sandbox| sandbox.set_tags("Lin", "wmVip", &[])),
        ("externalcontact/groupchat/get", |sandbox| sandbox.rename_group("wrSale", "冬茶")),
        ("externalcontact/get_corp_tag_list", |sandbox| sandbox.rename_tag("etSilver", "旧卡")),
    ];
    for (endpoint, change) in changes {
        for fault in FAULTS.into_iter().chain([Fault::Errcode(60011)]) {
            let site = Site::seeded("");
            site.sandbox.seed(|| site.sandbox.create_group("wrOther", "另一群", "Lin", &[]));
            let provoke = |site: &Site| site.announce(change(&site.sandbox));
            assert_outage_is_listed(
                &mut site.started(),
                "refetch_failing",
                endpoint,
                fault,
                provoke,
            );
        }
    }
}

#[test]
fn each_endpoint_of_a_reconcile_is_a_problem_while_it_fails() {
    let departed = "externalcontact/get_unassigned_list";
    for endpoint in
        ["externalcontact/get_follow_user_list", BATCH, "externalcontact/groupchat/list", departed]
    {
        // An app may lack the right to list departed staff.
        for fault in
            FAULTS.into_iter().filter(|it| (endpoint, *it) != (departed, Fault::Errcode(48002)))
        {
            assert_outage_is_listed(
                &mut Site::ready(""),
                "refetch_failing",
                endpoint,
                fault,
                ask_for_sync,
            );
        }
    }
}

#[test]
fn one_record_that_wecom_cannot_show_is_no_outage_and_nor_is_a_short_failure() {
    for errcode in [-1, 60011, 77777] {
        let mut site = Site::seeded("");
        site.sandbox.seed(|| site.sandbox.create_group("wrBad", "坏群", "Lin", &[]));
        site.configure(&front(&site, move |_, body| {
            (body["chat_id"] == "wrBad").then(|| json!({"errcode": errcode}))
        }));
        site = site.started();
        site.announce(site.sandbox.change_owner("wrBad", "zhou"));
        site.sandbox.fail(GET_CUSTOMER, Fault::Errcode(errcode), When::next(1));
        site.announce(site.sandbox.set_tags("Lin", "wmVip", &[]));
        for _ in 0..60 {
            site.pass(SECOND);
            assert_eq!(listed(&site, "refetch_failing"), NOTHING, "{errcode}");
        }
    }
}
