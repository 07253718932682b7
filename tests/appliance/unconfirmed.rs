//! WeCom behaving in the less likely of two ways that its documentation allows.

use std::collections::HashSet;

use serde_json::json;
use wecom_edge::model::time::{MINUTE, SECOND};
use wecom_edge::sandbox::{Event, Fault, Population, Sandbox, Variations, When};

use crate::delivery::{enqueue, state};
use crate::front::front;
use crate::shadow_property::assert_shadow_equals_sandbox;
use crate::site::{NOTHING, Site, VIP_RULE};

const KF: &str = "[kf]\naccounts = ['@KF@']\n";

#[test]
fn a_pull_that_lags_by_half_a_minute_is_put_right_without_a_reconcile() {
    let changes: [fn(&Sandbox) -> Vec<Event>; 5] = [
        |sandbox| sandbox.set_tags("Lin", "wmVip", &[]),
        |sandbox| sandbox.delete_contact("Lin", "wmVip"),
        |sandbox| sandbox.change_owner("wrSale", "zhou"),
        |sandbox| sandbox.dismiss_group("wrSale"),
        |sandbox| sandbox.rename_tag("etGold", "旧卡"),
    ];
    for (at, change) in changes.into_iter().enumerate() {
        let mut site = Site::ready(VIP_RULE);
        site.sandbox.set_lag(30 * SECOND);
        site.announce(change(&site.sandbox));
        site.pass(2 * MINUTE);
        assert_shadow_equals_sandbox(&site, &format!("change {at}"));
        let heard = site.say("wrSale", "wmVip", "金卡口令");
        assert!(!heard.concat().contains("link"), "change {at}: {heard:?}");
        // A look that finds other members in a group is itself looked at again.
        assert_eq!(site.sandbox.reads(), if at == 2 { 4 } else { 3 }, "change {at}");
    }
}

#[test]
fn an_event_costs_one_refetch_and_two_second_pulls() {
    let mut site = Site::ready("");
    site.announce(site.sandbox.set_tags("Lin", "wmVip", &[]));
    site.announce(site.sandbox.delete_contact("Lin", "wmFriend"));
    site.pass(5 * MINUTE);
    assert_eq!(site.sandbox.calls("externalcontact/get"), 2 * 3);
}

#[test]
fn the_same_words_twice_arrive_twice_even_if_wecom_compares_only_the_words() {
    let mut site = Site::seeded("");
    let mut seen = HashSet::new();
    site.configure(&front(&site, move |endpoint, body| {
        let is_repeat = endpoint == "message/send" && !seen.insert(body["text"].to_string());
        (is_repeat && body["enable_duplicate_check"] == 1).then(|| json!({"errcode": 0}))
    }));
    site = site.started();
    let request = json!({"channel": "app", "to": "zhou", "text": "到货"});
    for (loses_reply, ending) in [(true, "sent"), (false, "sent"), (true, "unknown")] {
        site.sandbox.fail("message/send", Fault::EffectThen500, When::next(loses_reply.into()));
        let id = enqueue(&site, request.clone());
        site.work();
        site.restart();
        assert_eq!(site.settled(), ["zhou: 到货"]);
        assert_eq!(state(&site, &id), ending);
    }
}

#[test]
fn a_private_text_reaches_an_employee_whom_the_smart_bot_knows_by_an_encrypted_id() {
    let mut site = Site::seeded("");
    let api = front(&site, |endpoint, body| {
        let is_known = body["open_userid_list"] == json!(["woSealedId"]);
        let found = if is_known {
            json!([{"open_userid": "woSealedId", "userid": "zhou"}])
        } else {
            json!([])
        };
        (endpoint == "batch/openuserid_to_userid").then(|| json!({"userid_list": found}))
    });
    let keys = site.sandbox.credentials().bot.clone();
    site.configure(&format!(
        "{api}[smartbot]\ntoken = '{}'\nencoding_aes_key = '{}'\n\
         [[rule]]\nname = 'pay'\nkeywords = ['工资']\n[[rule.case]]\nprivate = '只给你看'",
        keys.token, keys.encoding_aes_key
    ));
    site = site.started();
    for sender in ["woSealedId", "woNobody"] {
        let mut asked = site.sandbox.bot_message(Some("wrStaff"), "zhou", "@小店 工资");
        asked.plaintext = asked.plaintext.replace("zhou", sender);
        site.announce([asked]);
    }
    assert_eq!(site.settled(), ["zhou: 只给你看"]);
    assert_eq!(site.count("outbox WHERE state = 'failed'"), 1);
}

#[test]
fn a_blocked_poll_does_not_hold_up_a_notification() {
    let mut site = Site::ready(&format!("{KF}{VIP_RULE}"));
    site.sandbox.set_variations(Variations { kf_tokenless_per_minute: 0, ..Variations::default() });
    site.pass(30 * MINUTE);
    site.announce([site.sandbox.kf_says("wmVip", "金卡口令")]);
    site.pass(SECOND);
    assert_eq!(site.heard(), ["wmVip: link for 阿禾"]);
}

#[test]
fn a_kf_cursor_that_wecom_has_forgotten_is_dropped_and_nothing_is_answered_twice() {
    let mut site = Site::seeded("");
    let (forget, forgotten) = std::sync::mpsc::channel();
    let mut refuses_cursors = false;
    let api = front(&site, move |endpoint, body| {
        refuses_cursors |= forgotten.try_recv().is_ok();
        refuses_cursors &= endpoint != "kf/sync_msg" || body.get("cursor").is_some();
        (endpoint == "kf/sync_msg" && refuses_cursors).then(|| json!({"errcode": 50100}))
    });
    site.configure(&format!("{api}{KF}{VIP_RULE}"));
    site = site.started();
    site.announce([site.sandbox.kf_says("wmVip", "金卡口令")]);
    assert_eq!(site.settled().len(), 1);
    forget.send(()).unwrap();
    site.announce([site.sandbox.kf_says("wmZhouVip", "金卡口令")]);
    assert_eq!(site.settled(), ["wmZhouVip: link for 青禾"]);
}

#[test]
fn a_removal_from_before_the_relation_was_made_again_is_void() {
    let mut site = Site::ready("");
    let late = site.sandbox.customer_removes("Lin", "wmVip");
    site.pass(MINUTE);
    drop(site.sandbox.seed(|| site.sandbox.re_add_contact("Lin", "wmVip")));
    site.crash();
    std::fs::remove_dir_all(site.data_dir()).unwrap();
    site = site.started();
    site.announce(late);
    assert_eq!(site.relation("wrSale", "wmVip"), "friend");
    site.announce(site.sandbox.customer_removes("Lin", "wmVip"));
    assert_eq!(site.relation("wrSale", "wmVip"), "stranger");
}

#[test]
fn a_deleted_group_of_rule_group_tags_is_followed_by_a_reconcile() {
    let mut site = Site::ready("");
    let plaintext = "<xml><Event>change_external_tag</Event><ChangeType>delete</ChangeType>\
                     <Id>stGroup</Id><TagType>tag_group</TagType><StrategyId>7</StrategyId></xml>";
    drop(site.sandbox.seed(|| site.sandbox.set_tags("Lin", "wmVip", &[])));
    site.announce([Event {
        receiver: wecom_edge::sandbox::Receiver::App,
        plaintext: plaintext.into(),
    }]);
    assert_eq!(site.settled(), NOTHING);
    assert_eq!(site.get("/v1/groups/wrSale/members/wmVip")["tags"], json!([]));
}

#[test]
fn a_hundred_employees_without_customers_cost_little_over_a_call_each() {
    let mut site = Site::empty("");
    site.sandbox.seed_customers(Population { staff: 100, relations: 0, groups: 0, memberships: 0 });
    site.sandbox.set_variations(Variations { empty_batch_is_84061: true, ..Variations::default() });
    site.start();
    site.settle();
    assert_eq!(site.sandbox.calls("externalcontact/batch/get_by_user"), 111);
}
