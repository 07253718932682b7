//! The directory reconcile, under narrowed ranges, broken endpoints and restores.

use super::*;
use crate::listings::listed;

#[test]
fn a_disabled_account_is_found_by_its_event_or_within_the_hour() {
    let mut site = ready();
    happens(&mut site, |sandbox| sandbox.set_staff_status("mei", StaffStatus::Disabled));
    assert_eq!(held(&site, "mei"), NOTHING);
    site.sandbox.set_staff_status("bo", StaffStatus::Quit);
    site.clock.advance(HOUR);
    site.settle();
    assert_eq!(held(&site, "bo"), NOTHING);
}

#[test]
fn without_the_sync_secret_the_app_reads_everything() {
    let mut site = company(POLICY);
    site.sandbox.set_variations(Variations { user_list_limit: 1, ..Variations::default() });
    start_without_the_sync_secret(&mut site);
    assert_eq!((held(&site, "bo"), held(&site, "lin")), (vec!["west".into()], vec![]));
    site.sandbox
        .seed(|| (site.sandbox.staff_departs("bo"), site.sandbox.move_department(PROJECT, 3)));
    site.sync();
    assert_eq!((held(&site, "bo"), &site.status()["counts"]["staff"]), (vec![], &json!(4)));
    assert_eq!(held(&site, "mei"), ["deal", "finance", "west"]);
    assert_eq!((site.sandbox.calls("user/list_id"), problems(&site)), (0, "[]".into()));
}

#[test]
fn a_narrowed_range_takes_rights_and_keeps_data() {
    let mut site = ready();
    happens(&mut site, |sandbox| sandbox.set_visible_range(VisibleRange::new(&["bo"], &[7], &[])));
    site.sync();
    assert_eq!((held(&site, "mei"), held(&site, "bo")), (vec![], vec!["west".into()]));
    let mei = site.get("/v1/staff/mei");
    assert_eq!((&mei["status"], &mei["deleted"]), (&json!("hidden"), &json!(false)));
    // The app can never read this employee's status. The roster alone is enough only with
    // `require_status = false`.
    happens(&mut site, |sandbox| sandbox.add_staff("far", "远", &[2]));
    assert_eq!(held(&site, "far"), NOTHING);
    site.reload(&POLICY.replace("[org]", "[org]\nrequire_status = false")).unwrap();
    site.settle();
    assert_eq!(held(&site, "far"), ["east"]);
    happens(&mut site, |sandbox| sandbox.set_visible_range(VisibleRange::everyone()));
    assert_eq!(held(&site, "mei"), ["east", "finance"]);
}

#[test]
fn any_one_broken_endpoint_leaves_it_ready_and_right() {
    let faults = [
        Fault::Errcode(48002),
        Fault::Errcode(60011),
        Fault::Errcode(77777),
        Fault::Status(404),
        Fault::Status(500),
    ];
    let endpoints =
        ["department/list", "department/simplelist", "user/list_id", "user/list", "tag/list"];
    for (endpoint, fault) in endpoints.iter().flat_map(|name| faults.map(|fault| (name, fault))) {
        let mut site = company(POLICY);
        site.sandbox.fail(endpoint, fault, When::always());
        site.start();
        assert!(site.settle() < 5 * SECOND, "{endpoint} {fault:?}");
        assert_eq!(held(&site, "mei"), ["east", "finance"], "{endpoint} {fault:?}");
        assert!(problems(&site).contains(endpoint), "{endpoint} {fault:?}");
    }
}

#[test]
fn an_unreadable_directory_blocks_nothing_but_a_refused_address_waits() {
    let mut site = company(&format!("{VIP_RULE}{POLICY}\n[wecom.directory]\nsecret = 'wrong'"));
    for endpoint in ["department/list", "department/simplelist", "tag/list"] {
        site.sandbox.fail(endpoint, Fault::Errcode(48002), When::always());
    }
    site.start();
    assert!(site.settle() < 5 * SECOND);
    assert!(
        problems(&site).contains("48002") && problems(&site).contains("wecom.directory.secret")
    );
    assert_eq!(site.say("wrSale", "wmVip", "金卡口令"), ["wmVip: link for 阿禾"]);

    let mut site = company(POLICY);
    site.sandbox.fail(EVERYTHING, Fault::Errcode(60020), When::always());
    site.start();
    site.pass(60 * SECOND);
    assert_eq!(site.status()["ready"], false);
    site.sandbox.clear_faults();
    site.settle();
    assert_eq!(held(&site, "bo"), ["west"]);
}

#[test]
fn a_partial_listing_removes_nobody_and_an_outage_loses_no_signal() {
    let site = company(POLICY);
    site.sandbox.set_variations(Variations { short_pages: true, ..Variations::default() });
    site.sandbox.seed(|| {
        (100..200).for_each(|id| drop(site.sandbox.create_department(id, 1, "部门")));
        let all = Vec::from_iter(100..200);
        (0..51).for_each(|n| drop(site.sandbox.add_staff(&format!("p{n}"), "员工", &all)));
    });
    let mut site = site.started();
    site.sandbox.fail("user/list_id", Fault::Status(500), When::always().after(1));
    assert_eq!(site.sync()["interrupted"], true);
    assert_eq!((held(&site, "mei").len(), &site.status()["counts"]["staff"]), (2, &json!(56)));
    site.sandbox.fail(EVERYTHING, Fault::Status(502), When::always());
    site.announce(site.sandbox.move_staff("bo", &[2]));
    site.pass(60 * SECOND);
    assert_eq!(
        (held(&site, "bo"), &answer(&site, "bo")["dirty"]),
        (vec!["west".into()], &json!(true))
    );
    site.sandbox.clear_faults();
    site.settle();
    assert_eq!(held(&site, "bo"), ["east"]);
}

#[test]
fn a_deny_on_a_tag_that_cannot_be_read_denies_everyone() {
    let mut site = company(&format!("{POLICY}[[org.deny]]\npermissions = ['west']\ntags = [5]"));
    site.sandbox.fail("tag/get", Fault::Errcode(48002), When::always());
    site = site.started();
    assert_eq!(site.get("/v1/staff/bo/permissions/west")["because"][0]["tag_unread"], true);
    site.sandbox.clear_faults();
    site.sync();
    assert_eq!(held(&site, "bo"), ["west"]);
}

#[test]
fn a_restore_revives_no_right_and_versions_keep_rising() {
    let mut site = ready();
    site.back_up();
    happens(&mut site, |sandbox| {
        [sandbox.staff_departs("mei"), sandbox.move_staff("bo", &[7])].concat()
    });
    let cursor = site.get("/v1/org/changes")["next_cursor"].take();
    // Back to the department in the backup, so the receiver is corrected only if everyone is pushed
    // again.
    site.sandbox.seed(|| site.sandbox.move_staff("bo", &[3]));
    site.lose_the_disk();

    let pushes = site.sandbox.shop_requests().len();
    site.sandbox.fail(EVERYTHING, Fault::Errcode(60020), When::always());
    site.restore_and_start();
    site.pass(20 * SECOND);
    assert_eq!((held(&site, "mei"), held(&site, "bo")), (vec![], vec![]));
    assert_eq!(site.get("/v1/org/changes")["changes"], json!([]));
    assert_eq!(site.get("/v1/permissions/east/holders")["items"], json!([]));
    site.sandbox.clear_faults();
    site.settle();
    assert_eq!((held(&site, "mei"), held(&site, "bo")), (vec![], vec!["west".into()]));
    let feed = site.get(&format!("/v1/org/changes?cursor={}", cursor.as_str().unwrap()));
    assert_eq!(feed["changes"].as_array().unwrap().len(), 5);
    assert_eq!(site.sandbox.shop_requests().len(), pushes + 1);
}

#[test]
fn a_restore_keeps_changed_userids_and_revokes_whoever_came_and_went_since() {
    let denied = "[[org.deny]]\npermissions = ['west']\nusers = ['bo']";
    let mut site = company(&format!("{POLICY}{denied}")).started();
    site.back_up();
    happens(&mut site, |sandbox| {
        [sandbox.change_userid("bo", "bob"), sandbox.add_staff("brief", "短", &[3])].concat()
    });
    assert_eq!([held(&site, "bob").len(), held(&site, "brief").len()], [0, 1]);
    site.crash();
    site.sandbox.seed(|| site.sandbox.staff_departs("brief"));
    site.restore_and_start();
    site.settle();
    assert_eq!(held(&site, "bob"), NOTHING);
    let push: Value = site.sandbox.shop_requests().last().unwrap().body.parse().unwrap();
    let told = push["changes"].as_array().unwrap().iter().find(|it| it["userid"] == "brief");
    assert_eq!(told.unwrap()["permissions"], json!([]));
}

/// A refetch that ends during a reconcile overrides it for the employees that it read. But a large
/// refetch uses the roster, which has no statuses.
#[test]
fn a_disablement_is_kept_whether_a_reconcile_or_a_refetch_reads_it() {
    for is_announced in [true, false] {
        let site = company(POLICY);
        site.sandbox.seed(|| {
            (0..30).for_each(|n| drop(site.sandbox.add_staff(&format!("p{n}"), "员工", &[7])));
        });
        let mut site = site.started();
        // The reconcile reads the statuses of the largest department, and then has to wait.
        let stall_a_reconcile = |site: &mut Site| {
            site.sandbox.fail("user/list", Fault::Errcode(45009), When::next(1).after(1));
            site.post("/v1/sync", json!({}));
            site.work();
        };
        if is_announced {
            stall_a_reconcile(&mut site);
            site.announce(site.sandbox.set_staff_status("p1", StaffStatus::Disabled));
        } else {
            site.sandbox.seed(|| site.sandbox.set_staff_status("p1", StaffStatus::Disabled));
            stall_a_reconcile(&mut site);
            site.announce(site.sandbox.member_updates(7));
        }
        site.pass(9 * SECOND);
        assert_eq!(site.count("org_signal"), 0, "the refetch is over");
        assert_eq!(held(&site, "p1").is_empty(), is_announced, "and the reconcile is not");
        site.settle();
        assert_eq!([held(&site, "p1").len(), held(&site, "p2").len()], [0, 1], "{is_announced}");
    }
}

#[test]
fn a_deleted_tag_grants_nothing_after_the_next_reconcile() {
    let mut site = ready();
    happens(&mut site, |sandbox| sandbox.add_to_directory_tag(5, &["bo"], &[]));
    assert_eq!(held(&site, "bo"), ["club", "west"]);
    site.sandbox.seed(|| site.sandbox.delete_directory_tag(5));
    site.sync();
    assert_eq!(held(&site, "bo"), ["west"]);
}

#[test]
fn losing_many_employees_at_once_is_a_problem_until_the_next_reconcile() {
    let site = company(POLICY);
    let staff = Vec::from_iter((0..25).map(|n| format!("hand{n}")));
    site.sandbox.seed(|| {
        staff.iter().for_each(|userid| drop(site.sandbox.add_staff(userid, "临时", &[3])))
    });
    let mut site = site.started();
    assert_eq!(listed(&site, "mass_removal"), NOTHING);
    site.sandbox.seed(|| staff.iter().for_each(|userid| drop(site.sandbox.staff_departs(userid))));
    site.sync();
    assert!(site.request_text("GET", "/metrics", "").1.contains("reconcile_mass_removal 1"));
    site.pass(20 * SECOND);
    assert_eq!(listed(&site, "mass_removal"), ["sync"]);
    site.sync();
    site.pass(20 * SECOND);
    assert_eq!(listed(&site, "mass_removal"), NOTHING);
}
