//! Reads of the directory that lag or keep failing.

use super::*;
use crate::listings::{FAULTS, ask_for_sync, assert_outage_is_listed, listed};

#[test]
fn a_refetch_of_old_directory_data_is_put_right_without_a_reconcile() {
    type Case = (fn(&Sandbox) -> Vec<Event>, &'static str, &'static [&'static str]);
    let cases: [Case; 7] = [
        (|sandbox| sandbox.move_staff("bo", &[7]), "bo", &["finance"]),
        (|sandbox| sandbox.set_staff_status("bo", StaffStatus::Disabled), "bo", &[]),
        (|sandbox| sandbox.staff_departs("bo"), "bo", &[]),
        (|sandbox| sandbox.add_staff("new", "新", &[3]), "new", &["west"]),
        (|sandbox| sandbox.change_userid("bo", "bob"), "bob", &["west"]),
        (|sandbox| sandbox.move_department(PROJECT, 9), "mei", &["finance"]),
        (|sandbox| sandbox.add_to_directory_tag(5, &["bo"], &[]), "bo", &["club", "west"]),
    ];
    for (lag, right_after) in [(8 * SECOND, 13 * SECOND), (40 * SECOND, 66 * SECOND)] {
        for (at, (change, userid, permissions)) in cases.into_iter().enumerate() {
            let mut site = ready();
            site.sandbox.set_lag(lag);
            site.announce(change(&site.sandbox));
            for wait in [right_after, 120 * SECOND] {
                site.pass(wait);
                assert_eq!(held(&site, userid), permissions, "case {at}, lag {lag}");
            }
            assert_eq!(site.status()["counts"]["staff"], site.sandbox.staff().len(), "case {at}");
            assert_eq!((site.sandbox.calls("tag/list"), site.count("org_storm")), (0, 1));
        }
    }
}

#[test]
fn one_move_costs_three_calls_in_all() {
    let mut site = ready();
    site.announce(site.sandbox.move_staff("bo", &[7]));
    site.pass(600 * SECOND);
    assert_eq!(site.sandbox.reads(), 3);
}

#[test]
fn a_second_pull_at_a_blocked_endpoint_holds_up_no_refetch() {
    let mut site = ready();
    happens(&mut site, |sandbox| sandbox.move_staff("bo", &[7]));
    site.sandbox.fail("user/get", Fault::Errcode(45009), When::always());
    site.pass(10 * SECOND);
    assert_eq!(site.sandbox.calls("user/get"), 2, "the second pull has met the block");
    site.announce(site.sandbox.move_department(PROJECT, 9));
    site.pass(6 * SECOND);
    assert_eq!(held(&site, "mei"), ["finance"]);
}

#[test]
fn each_endpoint_is_a_problem_while_it_fails() {
    let code = "directory_failing";
    for fault in FAULTS {
        for endpoint in [
            "department/list",
            "department/simplelist",
            "user/list_id",
            "user/list",
            "tag/list",
            "tag/get",
        ] {
            assert_outage_is_listed(&mut ready(), code, endpoint, fault, ask_for_sync);
        }

        let mut site = ready();
        let move_bo = |site: &Site| site.announce(site.sandbox.move_staff("bo", &[7]));
        assert_outage_is_listed(&mut site, code, "user/get", fault, move_bo);
        assert_eq!(held(&site, "bo"), ["finance"], "{fault:?}");

        site.sandbox.seed(|| site.sandbox.set_visible_range(VisibleRange::new(&["bo"], &[2], &[])));
        assert_outage_is_listed(&mut site, code, "agent/get", fault, ask_for_sync);

        // It is called for a department that is too large, when there is no roster.
        let mut site = company(POLICY);
        site.sandbox.set_variations(Variations { user_list_limit: 1, ..Variations::default() });
        start_without_the_sync_secret(&mut site);
        assert_eq!(listed(&site, code), NOTHING);
        assert_outage_is_listed(&mut site, code, "user/simplelist", fault, ask_for_sync);
    }
}
