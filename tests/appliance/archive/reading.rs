//! What is read, what is stored, and what is answered.

use serde_json::{Value, json};
use wecom_edge::model::time::{DAY, HOUR, MINUTE, SECOND};

use super::{LINK, RULE};
use crate::site::{NOTHING, Site};

fn from_vip(msgtype: &str, body: Value) -> Value {
    json!({"roomid": "wrSale", "from": "wmVip", "msgtype": msgtype, msgtype: body})
}

/// Each stored message as `kind text`.
fn stored(site: &Site) -> Vec<String> {
    let db = site.db();
    let mut query = db.prepare("SELECT trim(kind || ' ' || text) FROM inbox ORDER BY seq").unwrap();
    query.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

#[test]
fn a_vip_is_heard_in_the_group_and_collects_the_link_in_kf() {
    let rule = RULE.replace("\"main\"", "'kf'");
    let mut site = Site::ready(&format!("kf.accounts = ['@KF@']\n[archive]\n{rule}"));
    assert_eq!(site.archive_say("wrSale", "wmVip", "金卡口令"), NOTHING);
    site.announce([site.sandbox.kf_says("wmVip", "你好")]);
    assert_eq!(site.settled(), [LINK]);
    assert_eq!(site.archive_problems(), NOTHING);
}

#[test]
fn only_what_customers_say_in_customer_groups_reaches_the_disk() {
    let site = Site::seeded("").with_library("");
    site.sandbox.seed(|| site.sandbox.add_staff("wong", "王", &[]));
    let mut site = site.started();
    site.sandbox.archive_says("wrOtherCompany", "wmVip", "金卡口令");
    assert_eq!(site.polled(), NOTHING);

    let before = site.decryptions();
    for (chat, sender) in [
        ("", "wmVip"),
        ("", "Lin"),
        ("wrSale", "Lin"),
        ("wrSale", "wong"),
        ("wrSale", "wbRobot"),
        ("wrOtherCompany", "wmVip"),
    ] {
        site.sandbox.archive_says(chat, sender, "金卡口令 confidential");
    }
    let mut internal = from_vip("text", json!({"content": "金卡口令 confidential"}));
    (internal["msgid"], internal["from"]) = (json!("17_1603875609"), json!("wong"));
    site.sandbox.archive_record(internal);
    site.say_passphrase();
    assert_eq!(site.polled(), [LINK]);
    assert_eq!(
        site.dropped("archive"),
        ["not_customer_group 1", "not_external 1", "one_to_one 2", "robot 1", "staff 2"]
    );
    assert_eq!(site.decryptions() - before, 7, "the internal record is not decrypted");
    for file in std::fs::read_dir(site.data_dir()).unwrap() {
        let bytes = std::fs::read(file.unwrap().path()).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains("confidential"));
    }
}

#[test]
fn each_kind_of_record_keeps_its_kind_and_its_words() {
    let mut site = Site::reading("");
    let part = |kind: &str, content: Value| json!({"type": kind, "content": content.to_string()});
    let (words, image) = (json!({"content": "金卡口令\n"}), json!({"sdkfileid": "file-2"}));
    let merged =
        [part("ChatRecordText", json!({"content": "甲"})), part("ChatRecordImage", image.clone())];
    for (msgtype, body) in [
        ("image", json!({"sdkfileid": "file-1"})),
        ("voice", json!({"sdkfileid": "v"})),
        ("video", json!({})),
        ("file", json!({"filename": "金卡口令.docx"})),
        ("emotion", json!({})),
        (
            "link",
            json!({"title": "金卡口令", "description": "秋茶", "link_url": "https://a.example"}),
        ),
        ("weapp", json!({"title": "礼盒", "displayname": "小店", "username": "gh@app"})),
        ("location", json!({"title": "茶馆", "address": "西湖", "zoom": 15})),
        ("chatrecord", json!({"title": "群聊", "item": merged})),
        ("mixed", json!({"item": [part("text", words), part("image", image)]})),
        ("redpacket", json!({"wish": "金卡口令"})),
        ("text", json!(7)),
    ] {
        site.sandbox.archive_record(from_vip(msgtype, body));
    }
    assert_eq!(site.polled(), [LINK], "only the mixed record is the sender's own words");
    assert_eq!(
        stored(&site),
        [
            "image",
            "voice",
            "video",
            "file",
            "other",
            "card 金卡口令\n秋茶\nhttps://a.example",
            "card 小店\n礼盒",
            "card 茶馆\n西湖",
            "card 群聊\n甲",
            "image 金卡口令",
        ]
    );
    assert_eq!(site.count("inbox WHERE extras ->> '$.media.archive' LIKE 'file-_'"), 2);
    assert_eq!(site.dropped("archive"), ["unreadable 1", "unsupported_kind 1"]);
}

#[test]
fn a_recall_marks_its_message_under_either_spelling_of_the_id() {
    let mut site = Site::reading("");
    for suffix_to_cut in ["", "_external"] {
        let id = site.sandbox.archive_says("wrSale", "wmVip", "oops");
        let mut recall = from_vip("revoke", json!({"pre_msgid": id.strip_suffix(suffix_to_cut)}));
        recall["action"] = "recall".into();
        site.sandbox.archive_record(recall);
    }
    site.polled();
    let db = site.db();
    let messages = wecom_edge::store::inbox::after(&db, 0, 10).unwrap();
    let is_recalled = |stored: &wecom_edge::store::inbox::Stored| {
        wecom_edge::store::inbox::is_recalled(&db, &stored.message).unwrap()
    };
    assert_eq!(Vec::from_iter(messages.iter().map(is_recalled)), [true, true]);
}

#[test]
fn a_first_start_answers_nothing_old_and_hardly_decrypts_it() {
    let mut site = Site::seeded("").with_library("");
    site.sandbox.archive_use_key(2);
    (0..10).for_each(|_| drop(site.say_passphrase()));
    site.sandbox.archive_use_key(1);
    (0..1100).for_each(|_| drop(site.say_passphrase()));
    site.clock.advance(SECOND);
    site.start();
    site.say_passphrase();
    assert_eq!(site.polled(), [LINK], "what is said while the backlog is passed is answered");
    assert_eq!(site.dropped("archive"), ["backlog 1110"]);
    assert_eq!((site.count("inbox"), site.archive_problems()), (1, vec![]));
    assert!(site.decryptions() < 120, "{}", site.decryptions());
}

#[test]
fn a_restart_answers_what_was_said_meanwhile_and_a_restore_answers_nothing_again() {
    let mut site = Site::reading("");
    site.back_up();
    site.crash();
    site.say_passphrase();
    site.clock.advance(MINUTE);
    site.start();
    assert_eq!(site.polled(), [LINK]);
    site.lose_the_disk();
    site.restore_and_start();
    assert_eq!((site.polled(), site.count("inbox")), (vec![], 1));
    site.say_passphrase();
    assert_eq!(site.polled(), [LINK]);
}

#[test]
fn a_gap_of_over_five_days_is_listed_for_a_day() {
    let mut site = Site::reading("");
    site.say_passphrase();
    site.polled();
    for _ in 0..3 {
        site.clock.advance(4 * DAY);
        site.work();
    }
    assert_eq!(site.archive_problems(), NOTHING, "a quiet archive has no gap");

    site.crash();
    site.say_passphrase();
    site.clock.advance(6 * DAY);
    site.say_passphrase();
    site.put("fault", "GetChatData expired");
    site.publish();
    site.start();
    site.work();
    site.put("fault", "");
    assert_eq!(site.polled(), [LINK]);
    site.restart();
    site.work();
    assert_eq!(site.archive_problems(), ["archive_gap archive"]);
    assert!(
        site.problem_text().contains("from 2027-01-27 16:00 to 2027-01-28 16:00"),
        "{}",
        site.problem_text()
    );
    site.clock.advance(DAY + HOUR);
    site.work();
    assert_eq!(site.archive_problems(), NOTHING);
}

#[test]
fn a_long_stop_that_lost_nothing_is_no_gap() {
    let mut site = Site::reading("");
    site.crash();
    site.clock.advance(6 * DAY);
    site.say_passphrase();
    site.start();
    assert_eq!((site.polled(), site.archive_problems()), (vec![LINK.into()], vec![]));
}

#[test]
fn records_stay_with_wecom_while_the_inbox_is_full() {
    let mut site = Site::reading("messages.max_backlog = 10");
    (0..35).for_each(|n| drop(site.sandbox.archive_says("wrSale", "wmFriend", &n.to_string())));
    site.publish();
    site.clock.advance(SECOND);
    site.work_only(|name| name == "archive");
    assert_eq!(site.count("inbox"), 10);
    site.polled();
    assert_eq!(stored(&site), Vec::from_iter((0..35).map(|n| format!("text {n}"))));
}

#[test]
fn pages_shrink_when_wecom_asks_or_when_they_are_too_large() {
    let mut site = Site::reading("");
    let long = "x".repeat(50_000);
    (0..90).for_each(|_| drop(site.sandbox.archive_says("", "wmFriend", &long)));
    site.say_passphrase();
    site.publish();
    site.clock.advance(SECOND);
    let reader = site.workers().iter_mut().find(|worker| worker.name == "archive").unwrap();
    reader.stage.step().unwrap();
    assert_eq!(site.decryptions(), 0, "the first page, of 9 MB, is refused");
    assert_eq!((site.polled(), site.archive_problems()), (vec![LINK.into()], vec![]));

    site.put("fault", "GetChatData limit 7");
    (0..30).for_each(|_| drop(site.sandbox.archive_says("wrSale", "wmFriend", "hello")));
    site.polled();
    assert_eq!((site.count("inbox"), site.archive_problems()), (31, vec![]));
}
