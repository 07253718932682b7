//! What the console reads: masks, search, history, time to drain and the checklist. The pages
//! themselves are tested in a browser, by `scripts/test-console`.

use serde_json::{Value, json};
use wecom_edge::model::time::{MINUTE, SECOND};
use wecom_edge::sandbox::{BRIDGE, Contact, Fault, Population, When};

use crate::access::{VIEWER, tokens, with_token};
use crate::site::{Site, VIP_RULE};

fn column(list: &Value, key: &str) -> Vec<Value> {
    list.as_array().unwrap().iter().map(|item| item[key].clone()).collect()
}

#[test]
fn a_phone_number_is_masked_wherever_it_turns_up_unless_asked_for() {
    const PHONE: &str = "13800000001";
    let mut site = Site::seeded(&VIP_RULE.replace("customer.name", "customer.phone"));
    let name = format!("阿禾{PHONE}");
    site.sandbox.seed(|| {
        let contact =
            Contact { tags: &["etGold"], phones: &[PHONE], remark: &name, ..Contact::default() };
        site.sandbox.edit_contact("Lin", "wmVip", contact);
        site.sandbox.rename_customer("wmVip", &name);
    });
    site = site.started();
    let attributes = json!({"备用": PHONE, "as_number": 13800000001_u64, "spend": 12000});
    let (_, patched) =
        site.request("PATCH", "/v1/customers/wmVip/attributes", attributes.to_string());
    assert_eq!(
        patched["attributes"],
        json!({"备用": "138****0001", "as_number": "138****0001", "spend": 12000})
    );
    assert_eq!(
        site.say("wrSale", "wmVip", &format!("金卡口令 {PHONE}")),
        [format!("wmVip: link for {PHONE}")]
    );
    let send =
        format!("/v1/messages/{}", site.get("/v1/messages")["items"][0]["id"].as_str().unwrap());
    let said = json!({"sender": "wmVip", "chat_id": "wrSale", "text": "金卡口令"}).to_string();
    let reads = [
        "/v1/customers",
        "/v1/customers/wmVip",
        "/v1/groups/wrSale",
        "/v1/inbox",
        "/v1/inbox/1",
        "/v1/messages",
        &send,
        "/v1/export/customers",
        "/v1/export/members",
    ];
    for (method, path, body) in
        reads.map(|path| ("GET", path, "")).into_iter().chain([("POST", "/v1/say", &*said)])
    {
        let [masked, whole] = ["", "?phones=true"]
            .map(|query| site.request_text(method, &format!("{path}{query}"), body).1);
        assert!(masked.contains("138****0001") && !masked.contains(PHONE), "{path}: {masked}");
        assert!(whole.contains(PHONE) && !whole.contains("****"), "{path}: {whole}");
    }
}

#[test]
fn a_viewer_cannot_uncover_a_number_by_searching_for_its_beginning() {
    let site = Site::ready(&tokens());
    let found = |q: &str| {
        column(
            &with_token(&site, VIEWER, &format!("GET /v1/customers?q={q}")).json()["items"],
            "external_userid",
        )
    };
    assert_eq!(found("13800000001"), ["wmVip"]);
    assert_eq!(found("1380"), [""; 0]);
    assert_eq!(column(&site.get("/v1/customers?q=1380")["items"], "external_userid"), ["wmVip"]);
}

#[test]
fn a_search_for_a_very_common_beginning_finds_each_match_once() {
    // Names are 客户0 to 客户19999, of which 11,111 go on with a 1.
    let site = Site::empty("wecom.calls_per_minute = 1000000");
    site.sandbox.seed_customers(Population {
        staff: 2,
        relations: 20_000,
        groups: 0,
        memberships: 0,
    });
    let site = site.started();
    let found = |q: &str| {
        let (q, mut cursor, mut names) = (
            String::from_iter(form_urlencoded::byte_serialize(q.as_bytes())),
            String::new(),
            Vec::new(),
        );
        loop {
            let page = site.get(&format!("/v1/customers?q={q}&limit=1000&cursor={cursor}"));
            names.extend(
                column(&page["items"], "name").iter().map(|name| name.as_str().unwrap().to_owned()),
            );
            let Some(next) = page["next_cursor"].as_str() else { break };
            cursor = next.into();
        }
        names.sort();
        names
    };
    let mut wanted = Vec::from_iter(
        (0..20_000).map(|n| format!("客户{n}")).filter(|name| name.starts_with("客户1")),
    );
    wanted.sort();
    assert!(found("1") == wanted && found("户1") == wanted);
    assert_eq!(found("客1"), [""; 0]);
}

#[test]
fn a_trail_names_the_people_the_group_and_the_tags() {
    let mut site = Site::ready(&VIP_RULE.replace("等级/金卡", "etGold"));
    site.say("wrSale", "wmVip", "金卡口令");
    let message = site.get("/v1/inbox/1");
    let trail = &message["trail"];
    let names = [
        &message["sender_name"],
        &message["chat_name"],
        &trail["owner_name"],
        &trail["tag_names"][0],
        &message["sends"][0]["name"],
    ];
    assert_eq!(names, ["阿禾", "秋茶", "林", "等级/金卡", "阿禾"]);
    let first_case = &site.get("/v1/rules")["rules"][0]["cases"][0];
    assert_eq!([&first_case["tags"][0], &first_case["does"][0]], ["等级/金卡", "private"]);
}

#[test]
fn a_trail_says_that_the_offer_had_sold_out() {
    let mut site = Site::ready(
        "offer.last = { stock = 1, sold_out = 'gone' }
         rule = [{ name = 'r', keywords = ['领'], case = [{ offer = 'last', private = '{{ offer.code }}' }] }]",
    );
    let marks = ["wmVip", "wmFriend"].map(|sender| {
        site.say("wrSale", sender, "领");
        site.trail()["sold_out"].take()
    });
    assert_eq!(marks, [Value::Null, json!(true)]);
}

#[test]
fn history_is_read_back_from_the_tables_even_after_a_restart() {
    let mut site = Site::ready(VIP_RULE);
    let next_minute = |site: &Site| site.clock.advance(MINUTE - site.clock.now() % MINUTE);
    next_minute(&site);
    for text in ["你好", "在吗", "金卡口令"] {
        site.say("wrSale", "wmVip", text);
    }
    next_minute(&site);
    next_minute(&site);
    site.restart();
    site.sandbox.fail(BRIDGE, Fault::Status(403), When::next(1));
    site.say("wrSale", "wmVip", "金卡口令");
    next_minute(&site);
    site.send("wrSale", "wmVip", "金卡口令");
    site.work_only(|stage| stage == "bot");
    site.clock.advance(7 * SECOND);

    let points = site.get("/v1/history?minutes=60")["points"].take();
    let last_four = |key| json!(column(&points, key)[56..]);
    assert_eq!(last_four("messages"), json!([3, 0, 1, 1]));
    assert_eq!(last_four("errors"), json!([0, 0, 1, 0]));
    assert_eq!(last_four("reply_median_ms"), json!([0, null, null, 7000]), "a wait counts so far");
    assert!(column(&points, "messages")[..56].iter().all(|count| count == 0));
}

#[test]
fn the_time_to_drain_is_what_it_then_takes() {
    let mut site = Site::ready("bridge.main.send_per_minute = 120");
    let people = Vec::from_iter((0..200).map(|n| format!("wm{n}")));
    assert_eq!(
        site.post("/v1/messages", json!({"channel": "main", "to": people, "text": "到货了"})).0,
        202
    );
    let outbox = |site: &Site| site.get("/v1/overview")["queues"][4].take();
    let first = outbox(&site);
    assert_eq!(
        [&first["name"], &first["drain_ms"], &first["at_full_pace_ms"]],
        [&json!("outbox"), &Value::Null, &json!(100_000)]
    );
    site.pass(40 * SECOND);
    outbox(&site);
    site.pass(10 * SECOND);
    let foretold = outbox(&site)["drain_ms"].as_i64().unwrap();
    let took = site.settle();
    assert!((foretold - took).abs() < took / 10, "foretold {foretold} ms, took {took}");
    assert_eq!(outbox(&site)["drain_ms"], 0);
}

#[test]
fn a_queue_that_does_not_move_is_given_no_time() {
    let mut site = Site::ready(VIP_RULE);
    site.sandbox.fail(BRIDGE, Fault::Status(503), When::always());
    site.send("wrSale", "wmVip", "金卡口令");
    site.pass(SECOND);
    site.get("/v1/overview");
    site.pass(20 * SECOND);
    let outbox = site.get("/v1/overview")["queues"][4].take();
    assert_eq!(
        [&outbox["depth"], &outbox["trend"], &outbox["drain_ms"]],
        [&json!(1), &json!(0.0), &Value::Null]
    );
}

#[test]
fn the_checklist_is_ticked_off_as_things_happen() {
    let mut site = Site::seeded("");
    site.start();
    let to_do = |site: &Site| {
        let mut steps = site.get("/v1/overview")["setup"].take();
        steps
            .as_array_mut()
            .unwrap()
            .retain(|step| step["done"] == false && step["optional"] == false);
        column(&steps, "name")
    };
    assert_eq!(to_do(&site), ["import", "callback", "rules", "reply", "backup"]);
    site.say("wrSale", "wmVip", "金卡口令");
    assert_eq!(to_do(&site), ["rules", "reply", "backup"]);
    site.reload(VIP_RULE).unwrap();
    site.say("wrSale", "wmVip", "金卡口令");
    assert_eq!(to_do(&site), ["backup"]);
}

#[test]
fn any_event_ticks_off_the_callback_step_and_a_restart_keeps_it() {
    let is_done = |site: &Site| {
        let step = site.get("/v1/overview")["setup"][1].take();
        assert_eq!(step["name"], "callback");
        step["done"] == true
    };
    let sources: [fn(&Site); 2] = [
        |site| site.announce(site.sandbox.add_contact("lin", "wmNew", Contact::named("新客户"))),
        |site| site.announce([site.sandbox.kf_says("wmVip", "你好")]),
    ];
    for send_event in sources {
        let mut site = Site::ready("[kf]");
        assert!(!is_done(&site));
        send_event(&site);
        site.restart();
        assert_eq!(site.count("inbox"), 0, "no message has arrived");
        assert!(is_done(&site));
    }
}
