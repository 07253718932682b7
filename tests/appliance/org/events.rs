//! Directory events: windows, storms and the order that they come in.

use super::*;

#[test]
fn a_move_survives_a_crash_in_its_window_and_settles_once_a_pull_can_be_believed() {
    let mut site = ready();
    site.announce(site.sandbox.move_department(PROJECT, 3));
    site.pass(4 * SECOND);
    assert_eq!(
        (held(&site, "mei"), site.sandbox.reads()),
        (vec!["east".into(), "finance".into()], 0)
    );
    assert_eq!([&answer(&site, "mei")["dirty"], &answer(&site, "bo")["dirty"]], [true, false]);
    site.restart();
    site.clock.advance(3 * SECOND);
    // The refetch runs before the reconcile that every start requests. Stop before that reconcile.
    let debouncer = site.workers().iter_mut().find(|worker| worker.name == "debounce").unwrap();
    for _ in 0..4 {
        debouncer.stage.step().unwrap();
    }
    assert_eq!(site.count("org_staff WHERE is_org_dirty"), 1);
    site.work_only(|name| name == "recompute");
    assert_eq!(held(&site, "mei"), ["deal", "finance", "west"]);
    assert_eq!(answer(&site, "mei")["dirty"], false);
}

#[test]
fn a_storm_is_listed_and_one_change_is_fetched_singly() {
    let site = company(POLICY);
    site.sandbox.seed(|| {
        (0..600)
            .for_each(|n| drop(site.sandbox.add_staff(&format!("p{n}"), "员工", &[PROJECT, 7])));
        site.sandbox.set_staff_status("p1", StaffStatus::Disabled);
    });
    let mut site = site.started();
    let mut events = site.sandbox.move_department(PROJECT, 3);
    events.extend(site.sandbox.set_leader("p2", PROJECT, true));
    events.extend(site.sandbox.member_updates(PROJECT));
    site.sandbox.deliver_all(&events, 16);
    assert!(site.settle() <= 6 * SECOND);
    assert_eq!((site.sandbox.reads(), site.sandbox.calls("user/get")), (4, 1));
    assert_eq!(held(&site, "p1"), NOTHING, "a listing has no status, and revives nobody");
    assert_eq!(held(&site, "p2"), ["approve", "deal", "finance", "west"]);
    let storm = &site.get("/v1/org/storms")["items"][0];
    let figures = ["callbacks", "signals", "calls", "people_changed"].map(|key| &storm[key]);
    assert_eq!(figures, [603, 602, 4, 600]);

    site.sandbox.reset_counts();
    happens(&mut site, |sandbox| sandbox.move_staff("bo", &[2]));
    assert_eq!((held(&site, "bo"), site.sandbox.reads()), (vec!["east".into()], 1));
}

#[test]
fn an_event_too_late_for_the_windows_pull_gets_another() {
    let mut site = ready();
    site.announce(site.sandbox.move_staff("bo", &[7]));
    site.pass(4500);
    site.announce(site.sandbox.move_staff("bo", &[2]));
    site.pass(500);
    assert_eq!(
        (held(&site, "bo"), &answer(&site, "bo")["dirty"]),
        (vec!["finance".into()], &json!(true))
    );
    assert!(site.settle() <= 3 * SECOND);
    assert_eq!(held(&site, "bo"), ["east"]);
}

#[test]
fn a_clock_jump_does_not_make_a_lagging_pull_believed() {
    let mut site = ready();
    site.announce(site.sandbox.move_staff("bo", &[2]));
    site.clock.set_wall(site.clock.wall() + 60 * SECOND);
    site.work();
    assert_eq!(site.sandbox.calls("user/get"), 0);
    site.settle();
    assert_eq!(held(&site, "bo"), ["east"]);
}

#[test]
fn a_deletion_revokes_at_once_and_a_false_one_is_undone() {
    let mut site = ready();
    let departure = site.sandbox.staff_departs("mei");
    site.announce(&departure);
    assert_eq!(held(&site, "mei"), NOTHING);
    site.post("/v1/sync", json!({}));
    site.work();
    assert_eq!(held(&site, "mei"), NOTHING, "a lagging reconcile revives nobody");
    site.settle();
    assert_eq!((held(&site, "mei"), &site.status()["counts"]["staff"]), (vec![], &json!(4)));
    happens(&mut site, |sandbox| sandbox.add_staff("Mei", "林梅", &[3]));
    happens(&mut site, |_| departure);
    assert_eq!(held(&site, "mei"), ["west"]);
}

#[test]
fn a_result_is_never_stored_over_a_newer_mark() {
    let mut site = ready();
    site.announce(site.sandbox.move_staff("bo", &[7]));
    overtake_a_recompute(&mut site, |sandbox| sandbox.staff_departs("bo"));
    assert_eq!(held(&site, "bo"), NOTHING);
    site.announce(site.sandbox.move_department(PROJECT, 3));
    overtake_a_recompute(&mut site, |sandbox| sandbox.move_department(PROJECT, 9));
    site.settle();
    assert_eq!(held(&site, "mei"), ["finance"]);
}

#[test]
fn a_changed_userid_is_followed_everywhere() {
    let mut site = company(&format!("{VIP_RULE}{POLICY}")).started();
    happens(&mut site, |sandbox| sandbox.add_to_directory_tag(5, &["lin"], &[]));
    happens(&mut site, |sandbox| sandbox.customer_removes("lin", "wmFriend"));
    happens(&mut site, |sandbox| sandbox.change_userid("lin", "Lin.Lan"));
    assert_eq!((held(&site, "lin"), held(&site, "lin.lan")), (vec![], vec!["club".into()]));
    let group = site.get("/v1/groups/wrSale");
    assert_eq!(group["owner"], "Lin.Lan");
    assert!(column(&group["members"], "id").as_array().unwrap().contains(&json!("Lin.Lan")));
    assert_eq!(site.get("/v1/customers/wmVip")["relations"][0]["sales_userid"], "Lin.Lan");
    assert_eq!(
        [site.relation("wrSale", "wmVip"), site.relation("wrSale", "wmFriend")],
        ["friend", "stranger"]
    );
    assert_eq!(site.say("wrSale", "lin.lan", "金卡口令"), NOTHING);
    site.assert_index_equals_a_fresh_load();
}

#[test]
fn a_move_that_may_undo_a_loop_makes_those_under_the_line_dirty() {
    let looped = "[[org.dotted_line]]\ndepartment = 2\nalso_under = 9\n";
    let mut site = company(&format!("{POLICY}{looped}")).started();
    assert_eq!(held(&site, "mei"), ["east", "finance"]);
    site.announce(site.sandbox.move_department(9, 7));
    assert_eq!([&answer(&site, "mei")["dirty"], &answer(&site, "bo")["dirty"]], [true, false]);
    site.settle();
    assert_eq!(held(&site, "mei"), ["finance"]);
}

#[test]
fn a_late_event_does_not_drop_a_denied_department_that_the_app_cannot_see() {
    let policy = "[[org.grant]]\npermissions = ['p']\ndepartments = [3]\n[[org.deny]]\npermissions = ['p']\ndepartments = [9]";
    let site = company(policy);
    let late = site.sandbox.seed(|| {
        site.sandbox.set_visible_range(VisibleRange::new(&["Lin", "zhou"], &[3], &[]));
        let late = site.sandbox.move_staff("temp", &[3]);
        site.sandbox.move_staff("temp", &[3, 9]);
        late
    });
    let mut site = site.started();
    happens(&mut site, |_| late);
    assert_eq!([held(&site, "temp").len(), held(&site, "bo").len()], [0, 1]);
}

#[test]
fn a_waiting_rename_escapes_neither_a_deny_nor_a_deletion() {
    let policy = "[[org.grant]]\npermissions = ['p']\ndepartments = [1]\n[[org.deny]]\npermissions = ['p']\nusers = ['temp']";
    let mut site = company(policy).started();
    site.announce(
        [site.sandbox.change_userid("bo", "bob"), site.sandbox.staff_departs("bob")].concat(),
    );
    assert_eq!(held(&site, "bo").len(), 0);
    site.announce(site.sandbox.change_userid("temp", "renamed"));
    site.sandbox.settle();
    site.post("/v1/sync", json!({}));
    site.pass(SECOND);
    assert_eq!([held(&site, "renamed").len(), held(&site, "mei").len()], [0, 1]);
}
