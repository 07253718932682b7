//! What must not leave: phone numbers and offer codes in replies, erased ids, and unaudited exports.

use serde_json::{Value, json};
use wecom_edge::problems::{Code, Problem};
use wecom_edge::sandbox::Contact;

use crate::access::{VIEWER, tokens, with_token};
use crate::description::operations;
use crate::operator::run;
use crate::process::Server;
use crate::site::{Site, wait_until};

/// Every planted number has these digits in its masked part.
const HIDDEN: &str = "7654";
const PLANTED: &str = "13876540001 (0571)76546666 138.7654.0001";
const MASKED: &str = "138****0001 (0571)****6666 138.****.0001";
/// An employee whose userid is a phone number.
const USERID: &str = "13900001111";
const HOTLINE: &str = "0571-88880000";

fn site_with_numbers_everywhere() -> Site {
    let mut site = Site::seeded(&format!(
        r#"{}
        [[org.grant]]
        permissions = ["report"]
        departments = [2]
        [[rule]]
        name = "热线{HOTLINE}"
        keywords = ["{HOTLINE}", "电话"]
        case = [{{ private = "{{{{ customer.name }}}}" }}]"#,
        tokens()
    ));
    let (sandbox, text) = (&site.sandbox, |label: &str| format!("{label}{PLANTED}"));
    sandbox.seed(|| {
        sandbox.create_department(2, 1, &text("门店"));
        sandbox.add_staff(USERID, &text("林晓 "), &[2]);
        sandbox.create_tag("etLevels", "etOdd", &text("标签"));
        let (name, remark) = (text("阿禾"), text("备注"));
        let contact = Contact {
            tags: &["etOdd"],
            phones: &["13876540001", "76546666"],
            remark: &remark,
            ..Contact::named(&name)
        };
        sandbox.add_contact(USERID, "wmOdd", contact);
        sandbox.create_group("wrOdd", &text("售后"), USERID, &["wmOdd"]);
    });
    site = site.started();
    let attributes = json!({"id": "13876540001", "owner": PLANTED, "n": 13_876_540_001_u64});
    assert_eq!(
        site.request("PATCH", "/v1/customers/wmOdd/attributes", attributes.to_string()).0,
        200
    );
    assert_eq!(site.say("wrOdd", "wmOdd", &format!("电话 {PLANTED}")).len(), 1);
    site.app().hub.problems.report(Problem::new(Code::ArchiveGap, PLANTED, PLANTED, PLANTED));
    assert_eq!(site.problems(), [format!("archive_gap {MASKED}")]);
    site
}

/// Times and send ids are long numbers that may hold any digits.
fn shows_hidden_digits(text: &str) -> bool {
    [format!("138{HIDDEN}"), format!("{HIDDEN}6666"), format!(".{HIDDEN}.")]
        .iter()
        .any(|part| text.contains(part))
}

#[test]
fn no_route_shows_a_viewer_a_whole_number() {
    let site = site_with_numbers_everywhere();
    let send = site.get("/v1/messages")["items"][0]["id"].take();
    let mut masked_in = Vec::new();
    for operation in operations(&site).iter().filter(|operation| operation.method == "GET") {
        let path = (operation.path.replace("{chat_id}", "wrOdd"))
            .replace("members/{id}", "members/wmOdd")
            .replace("{external_userid}", "wmOdd")
            .replace("{userid}", USERID)
            .replace("{name}", "report")
            .replace("departments/{id}", "departments/2")
            .replace("messages/{id}", &format!("messages/{}", send.as_str().unwrap()))
            .replace("{seq}", "1")
            .replace("{table}", "groups");
        let reply = with_token(&site, VIEWER, &format!("GET {path}"));
        // Metrics are not JSON, and hold only names from the config.
        if reply.status == 403 || path == "/metrics" {
            continue;
        }
        assert!(reply.status == 200 && !shows_hidden_digits(&reply.text), "{path}: {}", reply.text);
        if reply.text.contains(MASKED) {
            let whole = site.get(&format!("{path}?phones=true")).to_string();
            assert!(whole.contains(PLANTED) && !whole.contains("****"), "{path}: {whole}");
            masked_in.push(operation.name.clone());
        }
    }
    let known_to_hold_numbers = "get_status get_overview list_groups get_group list_customers \
        get_customer list_staff get_person check_permission list_holders list_departments \
        get_department list_sends get_send list_inbox get_message";
    for name in known_to_hold_numbers.split_whitespace() {
        assert!(masked_in.iter().any(|masked| masked == name), "{name} showed no masked number");
    }
    for table in ["customers", "groups", "members", "strangers"] {
        for format in ["csv", "jsonl"] {
            let (status, text) =
                site.request_text("GET", &format!("/v1/export/{table}?format={format}"), "");
            assert!(status == 200 && !shows_hidden_digits(&text), "{table}: {text}");
        }
    }
}

#[test]
fn ids_and_the_shops_own_texts_are_not_masked() {
    let site = site_with_numbers_everywhere();
    let get = |path: &str| with_token(&site, VIEWER, &format!("GET {path}")).json();
    assert_eq!(get("/v1/groups/wrOdd")["owner"], USERID);
    assert_eq!(get("/v1/permissions/report/holders")["items"][0]["userid"], USERID);
    assert_eq!(get("/v1/org/changes").to_string().matches(USERID).count(), 1);
    let rule = get("/v1/rules")["rules"][0].take();
    assert_eq!(rule["keywords"][0], HOTLINE);
    assert_eq!(get("/v1/inbox/1")["trail"]["rule"], rule["name"]);
    let name = String::from_iter(form_urlencoded::byte_serialize(
        rule["name"].as_str().unwrap().as_bytes(),
    ));
    assert_eq!(site.request("PUT", &format!("/v1/pauses/rule/{name}"), "").0, 204);
    assert_eq!(get("/v1/status")["pauses"][0]["name"], rule["name"]);
}

#[test]
fn a_viewer_cannot_find_a_name_by_its_masked_digits() {
    let site = site_with_numbers_everywhere();
    for listing in ["groups", "staff", "departments"] {
        let page =
            |q: &str| with_token(&site, VIEWER, &format!("GET /v1/{listing}?limit=1&q={q}")).json();
        assert_eq!(page("13876"), json!({"items": [], "next_cursor": null}), "{listing}");
        for visible in ["6666", "13876540001"] {
            assert_eq!(page(visible)["items"].as_array().unwrap().len(), 1, "{listing} {visible}");
        }
        assert_eq!(
            site.get(&format!("/v1/{listing}?q=13876"))["items"].as_array().unwrap().len(),
            1
        );
    }
    let parent = with_token(&site, VIEWER, "GET /v1/departments/1?q=13876").json();
    assert_eq!(parent["children"]["items"], json!([]));
}

#[test]
fn an_offer_code_is_blanked_however_it_is_typed() {
    let mut site = Site::ready(
        "offer.o = {}\nrule = [{ name = 'o', keywords = ['券'], case = [{ offer = 'o', private = '{{ offer.code }}' }] }]",
    );
    site.send("wrSale", "wmVip", "券");
    site.settle();
    let code = site.delivered().remove(0).text;
    assert_eq!(site.get("/v1/messages?phones=true")["items"][0]["text"], "••••");
    let lower = code.to_lowercase();
    let full_width = code.chars().filter_map(|c| char::from_u32(c as u32 + 0xFEE0)).collect();
    let in_groups = [0, 4, 8, 12].map(|at| &lower[at..at + 4]);
    let mixed = format!("{}{}", &lower[..8], &code[8..]);
    for typed in
        [code.clone(), lower.clone(), mixed, full_width, in_groups.join("-"), in_groups.join(" ")]
    {
        site.say("wrSale", "wmVip", &format!("use{typed}好吗，{typed}"));
        assert_eq!(
            site.get("/v1/inbox?limit=1")["items"][0]["text"],
            "use••••好吗，••••",
            "{typed}"
        );
    }
    let harmless = "https://shop.example/summersweatersale ABCDEFGHJKLMNPQR";
    site.say("wrSale", "wmVip", harmless);
    assert_eq!(site.get("/v1/inbox?limit=1")["items"][0]["text"], harmless);
    assert_eq!(site.post("/v1/offers/redeem", json!({"code": lower})).0, 200);
}

#[test]
fn an_erased_id_leaves_an_idempotency_key_and_a_repeat_is_still_recognised() {
    let mut site = Site::ready("");
    let request = |text: &str| json!({"channel": "main", "to": "wmVip", "text": text, "idempotency_key": "birthday-wmVip-2027"});
    let first = site.post("/v1/messages", request("生日快乐"));
    assert_eq!(site.sandbox.bridge_say("gateway-wmVip-1", None, "wmVip", "谢谢"), 200);
    assert_eq!((first.0, site.settled().len()), (202, 1));
    for _ in 0..2 {
        assert_eq!(site.request("DELETE", "/v1/customers/wmVip", "").0, 204);
        assert_eq!(site.post("/v1/messages", request("生日快乐")), first);
        assert_eq!(site.post("/v1/messages", request("别的话")).0, 409);
    }
    assert_eq!(site.settled().len(), 0);
    for file in std::fs::read_dir(site.data_dir()).unwrap() {
        let path = file.unwrap().path();
        let bytes = std::fs::read(&path).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains("wmVip"), "it is in {path:?}");
    }
}

#[test]
fn an_erasure_beside_a_reader_that_never_ends_adds_no_work_to_acknowledgements() {
    let mut site = Site::seeded_in_real_time("");
    let server = Server::ready(&site);
    // As Litestream holds its read lock.
    let replicator = site.db();
    replicator.execute_batch("BEGIN; SELECT count(*) FROM inbox").unwrap();
    assert_eq!(site.request_at(&server.admin, "DELETE", "/v1/customers/wmVip", "").0, 204);
    for _ in 0..200 {
        site.send("wrSale", "wmFriend", "你好");
    }
    let tries = server.log().matches("a reader holds the WAL").count();
    assert!((1..15).contains(&tries), "{tries} tries during 200 commits");
}

#[test]
fn exports_reloads_and_restores_are_audited() {
    let mut site = Site::seeded_in_real_time("");
    let mut server = Server::ready(&site);
    let while_serving = run(&site, &["export", "customers"]).succeeded();
    assert!(while_serving.contains("13800000001"));
    server.signal("HUP");
    wait_until("it has reloaded", || server.log().contains("the config is reloaded"));
    site.configure("no_such_key = 1");
    site.config_file();
    server.signal("HUP");
    wait_until("it has refused", || server.log().contains("nothing was reloaded"));
    site.configure("");
    server.kill();
    assert_eq!(run(&site, &["export", "customers"]).succeeded(), while_serving);
    run(&site, &["backup", "--to", "monday.db"]).succeeded();
    run(&site, &["restore", "--from", "monday.db"]).succeeded();

    let server = Server::ready(&site);
    let log: Value =
        serde_json::from_str(&site.request_at(&server.admin, "GET", "/v1/audit", "").1).unwrap();
    let fields = |entry: &Value| {
        json!(["actor", "action", "subject", "phones", "status"].map(|key| &entry[key]))
    };
    assert_eq!(
        Value::from_iter(log["items"].as_array().unwrap().iter().rev().map(fields)),
        json!([
            ["admin", "export", "customers", true, 200],
            ["SIGHUP", "reload", "", false, 200],
            ["SIGHUP", "reload", "", false, 400],
            ["command line", "export", "customers", true, 200],
            ["command line", "restore", "monday.db", false, 200],
        ])
    );
}
