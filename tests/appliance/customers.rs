//! Attributes, exports, search, erasure and retention.

use serde_json::{Value, json};
use wecom_edge::model::time::{DAY, MINUTE};
use wecom_edge::sandbox::{BRIDGE, Contact, Fault, Population, When};

use crate::site::{NOTHING, Site, VIP_RULE, wait_until};

const BIG_SPENDERS: &str = r#"
[[vip]]
level = 2
attributes = { Spend = { min = 10000 } }
[[rule]]
name = "spend"
keywords = ["回馈"]
cooldown_s = 0
  [[rule.case]]
  vip = 2
  attributes = { city = ["上海", "杭州"] }
  private = "{{ customer.attributes.SPEND }} in {{ customer.attributes.city }}"
"#;

fn upload(site: &Site, file: impl AsRef<[u8]>) -> (u16, Value) {
    site.request("POST", "/v1/attributes/file", file)
}

fn attributes(site: &Site, id: &str) -> Value {
    site.get(&format!("/v1/customers/{id}"))["attributes"].take()
}

#[test]
fn attributes_from_a_gbk_file_decide_answers_and_survive_a_reconcile() {
    let mut site = Site::ready(BIG_SPENDERS);
    let file = "会员消费;;;;\r\n\r\nexternal_userid;UnionID;手机号; spend ;City\r\n\
                ;;+86 138-0000-0001;￥12,000.00;上海\r\n;oFriend;;9999.5;上海\r\nwmZhouVip;;;20000;杭州\r\nwmGone;;13800000001;1;\r\n";
    let (status, report) = upload(&site, encoding_rs::GBK.encode(file).0);
    assert_eq!((status, &report["matched"]), (200, &json!(3)), "{report}");
    assert_eq!(
        report["unmatched_rows"],
        json!([{"row": 7, "key": "wmGone", "reason": "it matches nobody"}])
    );
    site.sync();
    assert_eq!(site.say("wrSale", "wmVip", "回馈"), ["wmVip: 12000 in 上海"]);
    assert_eq!(site.say("wrSale", "wmFriend", "回馈"), NOTHING);
    assert_eq!(
        site.say("wrSale", "wmZhouVip", "回馈"),
        NOTHING,
        "attributes hold only for the owner's friend"
    );
    assert_eq!(site.say("", "wmZhouVip", "回馈"), ["wmZhouVip: 20000 in 杭州"]);
}

#[test]
fn a_phone_number_must_fit_exactly_one_customer() {
    let mut site = Site::seeded("");
    site.sandbox.seed(|| {
        site.sandbox.add_contact(
            "zhou",
            "wmVip",
            Contact { phones: &["13800000001", "13800000002"], ..Contact::named("阿禾") },
        );
        site.sandbox.add_contact(
            "zhou",
            "wmSpouse",
            Contact { phones: &["138 0000 0002"], ..Contact::named("家属") },
        );
    });
    site = site.started();
    let (_, report) = site.post(
        "/v1/attributes",
        json!([{"phone": 13_800_000_001_u64, "Tier": "a"}, {"phone": "13800000002", "tier": "b"}]),
    );
    assert_eq!(
        report["unmatched_rows"],
        json!([{"row": 2, "key": "138****0002", "reason": "it fits more than one customer"}])
    );
    assert_eq!(
        [attributes(&site, "wmVip"), attributes(&site, "wmSpouse")],
        [json!({"tier": "a"}), json!({})]
    );
}

#[test]
fn short_and_long_files_match_the_same_numbers_and_list_the_first_strangers_in_order() {
    let site = Site::seeded("");
    site.sandbox.seed(|| {
        let abroad = Contact { phones: &["+852 9123 4567"], ..Contact::named("阿港") };
        site.sandbox.add_contact("zhou", "wmAbroad", abroad);
        site.sandbox.add_contact("zhou", "wmNamesake", Contact::named("13800000001"));
    });
    let site = site.started();
    for strangers in [1500, 20_500] {
        let mut file =
            format!("external_userid,phone,n\n,00852 91234567,{strangers}\n,13800000001,1\n");
        file.extend((0..strangers).rev().map(|n| format!("wmNobody{n},,1\n")));
        let (_, report) = upload(&site, file);
        assert_eq!((&report["matched"], &report["unmatched"]), (&json!(2), &json!(strangers)));
        let listed = report["unmatched_rows"].as_array().unwrap().iter();
        assert!(listed.map(|row| row["row"].as_u64().unwrap()).eq(4..1004));
        assert_eq!(attributes(&site, "wmAbroad"), json!({"n": strangers}));
        assert_eq!(attributes(&site, "wmNamesake"), json!({}));
    }
}

#[test]
fn an_import_is_all_or_nothing_however_late_it_fails() {
    let site = Site::empty(BIG_SPENDERS);
    site.sandbox.seed_customers(Population {
        staff: 1,
        relations: 1000,
        groups: 0,
        memberships: 0,
    });
    let site = site.started();
    let mut ids: Vec<String> = (0..1000).map(Population::customer_id).collect();
    ids.sort();
    let file = |spend: u32, tail: &str| {
        ids.iter()
            .fold("external_userid,spend\n".to_owned(), |file, id| format!("{file}{id},{spend}\n"))
            + tail
    };
    assert_eq!(upload(&site, file(1, "")).0, 200);
    for (tail, cause) in [
        (format!("{},3\n", ids[999]), "row 1002, column \"spend\": row 1001"),
        ("wmX,lots\n".into(), "row 1002, column B"),
    ] {
        let (status, refusal) = upload(&site, file(2, &tail));
        assert!(
            status == 400 && refusal["error"]["message"].as_str().unwrap().starts_with(cause),
            "{refusal}"
        );
    }
    assert_eq!(
        site.request("POST", "/v1/attributes/file?preview=true", file(4, "")).1["matched"],
        1000
    );
    assert_eq!(site.count("attributes WHERE data ->> 'spend' = 1"), 1000);
    assert_eq!(upload(&site, format!("external_userid,city\n{},上海\n{0},上海\n", ids[0])).0, 200);
    assert_eq!(
        attributes(&site, &ids[0]),
        json!({"spend": 1, "city": "上海"}),
        "other columns are left alone"
    );
    assert_eq!(upload(&site, format!("external_userid,spend\n{},\n", ids[0])).0, 200);
    assert_eq!(attributes(&site, &ids[0]), json!({"city": "上海"}), "an empty cell clears");
}

#[test]
fn a_queued_reply_is_judged_again_after_an_import_lowers_the_spend() {
    let mut site = Site::ready(BIG_SPENDERS);
    upload(&site, "external_userid,spend,city\nwmVip,10000,杭州");
    site.sandbox.fail(BRIDGE, Fault::Status(503), When::next(1));
    site.send("wrSale", "wmVip", "回馈");
    site.work();
    upload(&site, "external_userid,spend\nwmVip,0");
    assert_eq!((site.sandbox.bridge_attempts().len(), site.settled()), (1, vec![]));
}

#[test]
fn exports_list_the_shadow_and_keep_names_as_text() {
    let mut site = Site::seeded("");
    site.sandbox.seed(|| site.sandbox.rename_customer("wmZhouVip", "=1+1"));
    site = site.started();
    site.announce(site.sandbox.customer_removes("Lin", "wmFriend"));
    upload(&site, "external_userid,name,会员号\nwmVip,张三,000731");
    let export = |what: &str| site.request_text("GET", &format!("/v1/export/{what}"), "").1;
    assert_eq!(
        export("customers?phones=true"),
        "\u{feff}external_userid,name,sales_userid,remark,tags,tag_names,vip_level,phone,unionid,attributes.name,会员号\r\n\
         wmVip,阿禾,Lin,,etGold,等级/金卡,0,13800000001\t,,张三,000731\t\r\nwmZhouVip,'=1+1,zhou,,etGold,等级/金卡,0,,,,\r\n"
    );
    let column = |what: &str, name: &str| -> Vec<Value> {
        export(&format!("{what}?format=jsonl"))
            .lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap()[name].take())
            .collect()
    };
    assert_eq!(column("strangers", "external_userid"), ["wmFriend", "wmNobody", "wmZhouVip"]);
    assert_eq!(column("members", "external_userid").len(), 5);
    assert_eq!(column("groups", "members"), [5]);
    assert_eq!(column("customers", "name"), ["阿禾", "=1+1"]);
}

#[test]
fn customers_and_groups_can_be_searched_and_paged() {
    let mut site = Site::ready("");
    let found = |site: &Site, what: &str, key: &str, query: &str| {
        let (mut ids, mut cursor) = (Vec::new(), String::new());
        loop {
            let query: String = form_urlencoded::byte_serialize(query.as_bytes()).collect();
            let page = site.get(&format!("/v1/{what}?limit=1&q={query}&cursor={cursor}"));
            ids.extend(
                page["items"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|item| item[key].as_str().unwrap().to_owned()),
            );
            let Some(next) = page["next_cursor"].as_str() else { break };
            cursor = next.into();
        }
        ids.sort();
        ids.join(" ")
    };
    for (query, ids) in [
        ("", "wmFriend wmVip wmZhouVip"),
        ("禾", "wmVip wmZhouVip"),
        ("阿禾", "wmVip"),
        ("禾阿", ""),
        ("1380", "wmVip"),
        ("+86 138 0000 0001", "wmVip"),
        ("wmFriend", "wmFriend"),
        ("\" OR * (", ""),
    ] {
        assert_eq!(found(&site, "customers", "external_userid", query), ids, "{query}");
    }
    for (query, ids) in [("秋", "wrSale"), ("LIN", "wrSale"), ("%", "")] {
        assert_eq!(found(&site, "groups", "chat_id", query), ids, "{query}");
    }
    site.sandbox.seed(|| site.sandbox.rename_customer("wmVip", "Amy"));
    site.sync();
    assert_eq!(
        ["阿禾", "am"].map(|query| found(&site, "customers", "external_userid", query)),
        ["", "wmVip"]
    );
}

#[test]
fn an_erased_customer_leaves_no_byte_in_the_folder_and_does_not_come_back() {
    let offer = "[[rule]]\nname = 'o'\nkeywords = ['券']\n[[rule.case]]\noffer = 'o'\nprivate = '{{ offer.code }}'\nreply = 'sent'\n[offer.o]";
    let mut site = Site::seeded(&format!("{VIP_RULE}{offer}"));
    site.sandbox.seed(|| site.sandbox.rename_customer("wmVip", "Zephyrine"));
    site = site.started();
    upload(&site, "external_userid,address\nwmVip,西湖路八号");
    site.announce(site.sandbox.leave_group("wrSale", &["wmVip"]));
    site.announce(site.sandbox.join_group("wrSale", &["wmVip"], 3));
    for (sender, text) in
        [("wmVip", "券"), ("wmFriend", "券"), ("wmVip", "金卡口令"), ("wmVip", "我的悄悄话")]
    {
        site.send("wrSale", sender, text);
    }
    site.settled();
    site.announce(site.sandbox.set_tags("Lin", "wmVip", &[]));
    assert_eq!(site.request("DELETE", "/v1/customers/wmVip", "").0, 204);
    assert_eq!(site.say("wrSale", "wmVip", "券，悄悄话").len(), 0);
    site.announce(site.sandbox.set_tags("Lin", "wmVip", &["etGold"]));
    site.announce(site.sandbox.leave_group("wrSale", &["wmVip"]));
    site.announce(site.sandbox.join_group("wrSale", &["wmVip"], 3));
    site.sync();
    for file in std::fs::read_dir(site.data_dir()).unwrap() {
        let bytes = std::fs::read(file.as_ref().unwrap().path()).unwrap();
        for trace in ["wmVip", "ephyrine", "13800000001", "西湖路", "悄悄话"] {
            assert!(!String::from_utf8_lossy(&bytes).contains(trace), "{trace} is in {file:?}");
        }
    }
    assert_eq!(site.request("GET", "/v1/customers/wmVip", "").0, 404);
    assert_eq!(site.get("/v1/groups/wrSale")["member_count"], 4);
    assert_eq!(site.get("/v1/offers")[0]["claimed"], 2);
    assert_eq!(
        site.count("outbox WHERE state = 'sent' AND mentions = '[\"wmFriend\"]'"),
        1,
        "a shared reply keeps the others"
    );
    site.assert_index_equals_a_fresh_load();
    assert_eq!(site.request("DELETE", "/v1/erasures/wmVip", "").0, 204);
    site.sync();
    assert_eq!(site.relation("wrSale", "wmVip"), "friend");
}

#[test]
fn erasing_one_person_leaves_a_shared_reply_under_the_others_guard() {
    let mut site = Site::ready(
        "[[rule]]\nname = 'r'\nkeywords = ['x']\ncase = [{ relation = 'friend', reply = 'y' }]",
    );
    site.sandbox.fail(BRIDGE, Fault::Status(503), When::always());
    for sender in ["wmFriend", "wmVip"] {
        site.send("wrSale", sender, "x");
    }
    site.work();
    assert_eq!(site.count("outbox WHERE json_array_length(mentions) = 2"), 1);
    assert_eq!(site.request("DELETE", "/v1/customers/wmVip", "").0, 204);
    assert_eq!(
        site.count(
            "outbox WHERE person = 'wmFriend' AND guard NOTNULL AND mentions = '[\"wmFriend\"]'"
        ),
        1
    );
}

#[test]
fn an_erasure_during_a_long_read_leaves_the_wal_once_that_has_ended() {
    let mut site = Site::ready(VIP_RULE);
    site.say("wrSale", "wmVip", "我的悄悄话");
    let wal = site.data_dir().join("wecom-edge.db-wal");
    let holds_it = || String::from_utf8_lossy(&std::fs::read(&wal).unwrap()).contains("悄悄话");
    let reader = rusqlite::Connection::open(site.data_dir().join("wecom-edge.db")).unwrap();
    reader.execute_batch("BEGIN; SELECT count(*) FROM inbox").unwrap();
    assert_eq!(site.request("DELETE", "/v1/customers/wmVip", "").0, 204);
    assert!(holds_it());
    drop(reader);
    wait_until("the WAL is emptied, with no further write", || !holds_it());
}

#[test]
fn pruning_goes_on_past_one_batch() {
    let mut site = Site::ready(
        "[retention]\nmax_messages = 10\n[[rule]]\nname = 'r'\nkeywords = ['x']\ncase = [{ reply = 'y' }]",
    );
    let said =
        |n| site.sandbox.bridge_message(&format!("m{n}"), Some("wrSale"), &format!("wm{n}"), "x");
    site.sandbox.deliver_all(&Vec::from_iter((0..400).map(said)), 8);
    site.work();
    assert_eq!(site.count("cooldown"), 400);
    site.clock.advance(31 * DAY);
    site.pass(2 * MINUTE);
    assert_eq!([site.count("inbox"), site.count("cooldown"), site.count("decision")], [1, 0, 0]);
}

#[test]
fn old_text_is_deleted_and_later_messages_are_still_answered() {
    let mut site = Site::ready(VIP_RULE);
    site.say("wrSale", "wmVip", "金卡口令");
    site.say("wrSale", "wmVip", "闲聊");
    let texts = |site: &Site| {
        site.count("inbox WHERE text != ''") + site.count("outbox") + site.count("decision")
    };
    for (days, left) in [(29, 4), (2, 0)] {
        site.clock.advance(days * DAY);
        site.pass(MINUTE);
        assert_eq!(texts(&site), left);
    }
    site.restart();
    assert_eq!(site.say("wrSale", "wmVip", "金卡口令").len(), 1);
    site.reload(&format!("[retention]\nmax_messages = 2\n{VIP_RULE}")).unwrap();
    (0..5).for_each(|_| site.send("wrSale", "wmVip", "闲聊"));
    site.pass(2 * MINUTE);
    assert_eq!(site.count("inbox"), 2);
}
