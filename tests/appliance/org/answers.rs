//! The policy, and what the API, the feed and the push say of it.

use super::*;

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
