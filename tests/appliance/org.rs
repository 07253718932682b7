//! The directory and the permissions that follow from it.

use serde_json::{Value, json};
use wecom_edge::model::signature::hmac_hex;
use wecom_edge::model::time::{HOUR, SECOND};
use wecom_edge::org::Recomputer;
use wecom_edge::sandbox::{
    EVERYTHING, Event, Fault, Quirks, SHOP, Sandbox, StaffStatus, VisibleRange, When,
};

use crate::site::{NOTHING, Site, VIP_RULE};

/// Past 2^31.
const PROJECT: u32 = 3_000_000_040;

const POLICY: &str = r#"
[org]
push_url = "@SHOP@/permissions"
[[org.grant]]
name = "east"
permissions = ["east"]
departments = [2]
[[org.grant]]
permissions = ["west"]
departments = [3]
[[org.grant]]
permissions = ["finance"]
departments = [7]
[[org.grant]]
permissions = ["deal"]
all_departments = [3, 3000000040]
[[org.grant]]
permissions = ["approve"]
departments = [1]
leaders_only = true
[[org.grant]]
permissions = ["club"]
tags = ["茶会"]
[[org.deny]]
permissions = ["east"]
departments = [9]
[[org.dotted_line]]
department = 3000000040
also_under = 7
"#;

/// `Mei` is in the project, which is under east. `bo` is in west, and `temp` in east's denied part.
fn company(extra: &str) -> Site {
    let site = Site::seeded(extra);
    let sandbox = &site.sandbox;
    sandbox.seed(|| {
        let tree =
            [(2, 1, "华东"), (3, 1, "华西"), (7, 1, "财务"), (9, 2, "外包"), (PROJECT, 2, "项目")];
        tree.iter()
            .for_each(|&(id, parent, name)| drop(sandbox.create_department(id, parent, name)));
        sandbox.add_staff("Mei", "林梅", &[PROJECT]);
        sandbox.add_staff("bo", "周波", &[3]);
        sandbox.add_staff("temp", "临时", &[9]);
        sandbox.create_directory_tag(5, "茶会");
    });
    site
}

fn ready() -> Site {
    company(POLICY).started()
}

fn answer(site: &Site, userid: &str) -> Value {
    site.get(&format!("/v1/staff/{userid}/permissions"))
}

pub fn held(site: &Site, userid: &str) -> Vec<String> {
    serde_json::from_value(answer(site, userid)["permissions"].take()).unwrap()
}

fn column(list: &Value, key: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[key].clone()).collect()
}

fn problems(site: &Site) -> String {
    site.status()["sync"]["last"]["problems"].to_string()
}

fn happens(site: &mut Site, change: impl FnOnce(&Sandbox) -> Vec<Event>) {
    site.announce(change(&site.sandbox));
    site.settle();
}

/// Lands what is signalled and works a batch out, then lands `change` before the batch is stored.
pub fn overtake_a_recompute(site: &mut Site, change: impl FnOnce(&Sandbox) -> Vec<Event>) {
    let land = |site: &mut Site| {
        site.clock.advance(9 * SECOND);
        site.work_only(|name| name == "debounce");
    };
    let hub = site.app().hub.clone();
    land(site);
    let batch = Recomputer { hub: hub.clone(), graphs: Default::default() }.next_batch().unwrap();
    site.announce(change(&site.sandbox));
    land(site);
    batch.into_iter().for_each(|batch| batch.store(&hub.store).unwrap());
}

#[test]
fn a_check_names_the_rule_and_the_path_to_it() {
    let site = ready();
    assert_eq!(held(&site, "MEI"), ["east", "finance"]);
    let check = site.get("/v1/staff/mei/permissions/finance");
    assert_eq!(
        (&check["allowed"], &check["because"][0]["rule"]),
        (&json!(true), &json!("org.grant[2]"))
    );
    let path = json!([
        { "department": PROJECT, "name": "项目", "via": "member" },
        { "department": 7, "name": "财务", "via": "dotted_line" },
    ]);
    assert_eq!(check["because"][0]["paths"][0], path);
    let denied = site.get("/v1/staff/temp/permissions/east");
    assert_eq!(
        (&denied["allowed"], &denied["because"][0]["rule"]),
        (&json!(false), &json!("org.deny[0]"))
    );
    assert_eq!(site.request("GET", "/v1/staff/nobody/permissions", "").0, 404);
    let counts = &site.status()["counts"];
    assert_eq!((&counts["staff"], &counts["departments"]), (&json!(5), &json!(6)));
}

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
    // The round goes before the survey that a start asks for, and this stops short of that.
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
fn a_leap_of_the_clock_does_not_make_a_lagging_pull_believed() {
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
    assert_eq!(held(&site, "mei"), NOTHING, "a lagging survey revives nobody");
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
    site.sandbox.set_quirks(Quirks { user_list_limit: 1, ..Quirks::default() });
    let file = site.config_file();
    let mut config: toml::Table = std::fs::read_to_string(&file).unwrap().parse().unwrap();
    config["wecom"].as_table_mut().unwrap().remove("directory");
    let config = wecom_edge::config::Config::parse(&config.to_string(), &file).unwrap();
    let (appliance, workers) =
        wecom_edge::app::Appliance::assemble(config, site.clock.clone()).unwrap();
    site.running = Some((workers, appliance));
    site.settle();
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
    // The app can never read this one's status, and the sync secret's word does only if told to.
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
    site.sandbox.set_quirks(Quirks { short_pages: true, ..Quirks::default() });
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
fn a_new_policy_recomputes_and_a_loop_grants_nothing() {
    let mut site = ready();
    let looped = format!("{POLICY}[[org.dotted_line]]\ndepartment = 7\nalso_under = {PROJECT}\n");
    happens(&mut site, |sandbox| sandbox.move_staff("bo", &[7]));
    site.reload(&looped.replace("\"finance\"", "\"books\"")).unwrap();
    assert!(!site.is_settled());
    site.settle();
    assert_eq!(held(&site, "bo"), ["books"]);
    assert_eq!(site.get("/v1/org/policy")["loops"][0]["department"]["id"], 7);
    site.configure("");
    site.restart();
    site.settle();
    assert_eq!(held(&site, "bo"), NOTHING);
    for (rule, key) in [
        ("permissions = ['a']", "org.grant[0]: say whom"),
        ("permissions = ['a']\nall_departments = []", "org.grant[0]: say whom"),
        ("permissions = []\nusers = ['bo']", "org.grant[0].permissions"),
        ("permissions = ['a']\ndepartments = [0]", "org.grant[0].departments"),
        (
            "permissions = ['a']\nusers = ['bo']\nall_departments = [2]",
            "org.grant[0].all_departments",
        ),
    ] {
        let error = site.reload(&format!("[[org.grant]]\n{rule}")).unwrap_err().to_string();
        assert!(error.contains(key), "{error}");
    }
}

#[test]
fn the_feed_and_the_signed_push_carry_only_real_changes() {
    let mut site = ready();
    let first = site.get("/v1/org/changes");
    assert_eq!(column(&first["changes"], "userid"), json!(["bo", "Mei"]));
    site.sandbox.fail(SHOP, Fault::Status(503), When::next(3));
    site.announce(site.sandbox.member_updates(1));
    happens(&mut site, |sandbox| sandbox.move_staff("bo", &[7]));
    site.sync();
    let feed =
        site.get(&format!("/v1/org/changes?cursor={}", first["next_cursor"].as_str().unwrap()));
    let version = &answer(&site, "bo")["version"];
    assert_eq!(
        feed["changes"],
        json!([{ "userid": "bo", "permissions": ["finance"], "version": version }])
    );
    let pushes = site.sandbox.shop_requests();
    assert_eq!(pushes.len(), 2);
    assert_eq!(serde_json::from_str::<Value>(&pushes[1].body).unwrap()["changes"], feed["changes"]);
    let (at, signature) = pushes[1].headers["x-wecom-edge-signature"].split_once(",v1=").unwrap();
    let signed = format!("{}.{}", &at[2..], pushes[1].body);
    assert_eq!(signature, hmac_hex(&site.app().hub.config().signing_key(), signed.as_bytes()));
}

#[test]
fn a_restore_revives_no_right_and_versions_keep_rising() {
    let mut site = ready();
    site.back_up();
    happens(&mut site, |sandbox| {
        [sandbox.staff_departs("mei"), sandbox.move_staff("bo", &[7])].concat()
    });
    let cursor = site.get("/v1/org/changes")["next_cursor"].take();
    // As the backup has it, so only telling everyone again can correct the receiver.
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

/// A round that ends during a survey has the last word on its people, yet a storm's reads no status.
#[test]
fn a_disablement_is_kept_whether_a_survey_overtakes_it_or_is_overtaken() {
    for is_announced in [true, false] {
        let site = company(POLICY);
        site.sandbox.seed(|| {
            (0..30).for_each(|n| drop(site.sandbox.add_staff(&format!("p{n}"), "员工", &[7])));
        });
        let mut site = site.started();
        // The survey reads the statuses of the largest department, and then has to wait.
        let stall_a_survey = |site: &mut Site| {
            site.sandbox.fail("user/list", Fault::Errcode(45009), When::next(1).after(1));
            site.post("/v1/sync", json!({}));
            site.work();
        };
        if is_announced {
            stall_a_survey(&mut site);
            site.announce(site.sandbox.set_staff_status("p1", StaffStatus::Disabled));
        } else {
            site.sandbox.seed(|| site.sandbox.set_staff_status("p1", StaffStatus::Disabled));
            stall_a_survey(&mut site);
            site.announce(site.sandbox.member_updates(7));
        }
        site.pass(9 * SECOND);
        assert_eq!(site.count("org_signal"), 0, "the round is over");
        assert_eq!(held(&site, "p1").is_empty(), is_announced, "and the survey is not");
        site.settle();
        assert_eq!([held(&site, "p1").len(), held(&site, "p2").len()], [0, 1], "{is_announced}");
    }
}

#[test]
fn staff_and_departments_can_be_searched_and_paged() {
    let site = ready();
    let ids = |path: &str, key| column(&site.get(path)["items"], key);
    assert_eq!(ids("/v1/staff?q=ME", "userid"), json!(["Mei"]));
    assert_eq!(ids("/v1/staff?q=%E6%B3%A2", "userid"), json!(["bo"]));
    assert_eq!(ids("/v1/staff?department=3", "userid"), json!(["bo"]));
    assert_eq!(ids("/v1/permissions/east/holders", "userid"), json!(["Mei"]));
    let page = site.get("/v1/departments?department=1&limit=2");
    assert_eq!(column(&page["items"], "id"), json!([2, 3]));
    let rest =
        format!("/v1/departments?department=1&cursor={}", page["next_cursor"].as_str().unwrap());
    assert_eq!(ids(&rest, "id"), json!([7]));
    let project = site.get(&format!("/v1/departments/{PROJECT}"));
    assert_eq!(column(&project["ancestors"], "id"), json!([1, 2]));
    assert_eq!(project["dotted_lines"][0]["also_under"]["name"], "财务");
    assert_eq!(site.request("GET", "/v1/org/changes?cursor=x", "").0, 400);
}

#[test]
fn a_late_event_does_not_drop_a_denied_seat_that_the_app_cannot_see() {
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
