//! Matching, intents, dialogues, calls, offers and handover.

use std::collections::HashSet;

use serde_json::{Value, json};
use wecom_edge::model::time::{DAY, HOUR, MINUTE, SECOND};
use wecom_edge::sandbox::{Contact, Fault, SHOP, When};

use crate::site::{NOTHING, Site, VIP_RULE};

pub const CANCEL: &str = r#"
[[rule]]
name = "cancel"
keywords = ["取消订单"]
cooldown_s = 0
  [[rule.case]]
  relation = "friend"
  dialogue = "cancel"
[dialogue.cancel]
ask = [{ slot = "order", prompt = "which order?", pattern = 'A\d{4}' }]
confirm = "cancel {{ slots.order }}?"
call = "@SHOP@"
done = "cancelled {{ slots.order }}"
failed = "sorry"
"#;

fn rule(name: &str, keys: &str) -> String {
    format!("[[rule]]\nname = '{name}'\ncooldown_s = 0\n{keys}\n[[rule.case]]\nreply = '{name}'\n")
}

/// Each line is what `wmVip` says in the group and the text of the answer, if any.
fn converse(site: &mut Site, script: &[(&str, &str)]) {
    for (said, answer) in script {
        let right: Vec<String> =
            (!answer.is_empty()).then(|| format!("wrSale @wmVip: {answer}")).into_iter().collect();
        assert_eq!(site.say("wrSale", "wmVip", said), right, "after {said:?}");
    }
}

fn shop_calls(site: &Site) -> Vec<Value> {
    site.sandbox
        .shop_requests()
        .iter()
        .map(|request| serde_json::from_str(&request.body).unwrap())
        .collect()
}

#[test]
fn the_first_matching_rule_answers_however_the_words_are_typed() {
    let rules = [
        rule("code", "pattern = '^VIP-\\d+$'"),
        rule("word", "keywords = ['VIP口令', 'gold card']"),
        rule("wide", "pattern = '多少钱？'"),
        rule("any", "keywords = ['vip']"),
    ];
    converse(
        &mut Site::ready(&rules.concat()),
        &[
            ("@小店\u{2005}ｖｉｐ－１２", "code"),
            ("vip 是啥，ＶＩＰ　口 令", "word"),
            ("GOLD \u{a0} Card", "word"),
            ("goldcard", ""),
            ("这个多少钱？", "wide"),
            ("vip", "any"),
            ("@vip口令 你好", ""),
            ("「阿禾：VIP口令」\n- - - - - - - - - -\n好", ""),
        ],
    );
}

#[test]
fn rules_are_limited_by_channel_group_and_local_time() {
    let rules = [
        rule("app", "keywords = ['x']\nchannels = ['app']"),
        rule("elsewhere", "keywords = ['x']\ngroups = ['wrOther']"),
        // The test starts at 16:00 on 15 January 2027 in Shanghai.
        rule("night", "keywords = ['x']\nhours = '22:00-06:00'"),
        rule("sale", "keywords = ['x']\nstarts = 2027-01-15T17:00:00\nends = 2027-01-16"),
        rule("rest", "keywords = ['x']\nchannels = ['bridge.main']"),
    ];
    let mut site = Site::ready(&rules.concat());
    for (later, answer) in
        [(0, "rest"), (HOUR, "sale"), (5 * HOUR, "night"), (8 * HOUR, "sale"), (DAY, "rest")]
    {
        site.clock.advance(later);
        converse(&mut site, &[("x", answer)]);
    }
    site.reload(&format!("timezone = 'Europe/London'\n{}", rules.concat())).unwrap();
    converse(&mut site, &[("x", "night")]);
    site.announce([site.sandbox.staff_says("zhou", "x")]);
    assert_eq!(site.settled(), ["zhou: app"]);
}

#[test]
fn only_a_stranger_who_joins_is_greeted_and_only_once() {
    let mut site = Site::ready(&rule("greet", "on = 'stranger_joined'"));
    site.announce(site.sandbox.add_contact("Lin", "wmInvited", Contact::named("熟客")));
    let joined = site.sandbox.join_group("wrSale", &["wmInvited", "wmNew", "zhou"], 1);
    site.announce([joined.clone(), joined].concat());
    assert_eq!(site.settled(), ["wrSale @wmNew: greet"]);
}

#[test]
fn intents_catch_paraphrases_behind_keywords_and_leave_chatter_alone() {
    let intents = "[[intent]]\nname = 'refund'\nexamples = ['我想退货', '这个能退钱吗', '怎么申请退款']\n\
                   [[intent]]\nname = 'shipping'\nexamples = ['什么时候发货', '快递几天能到', '怎么还没发货']\n";
    let rules = [
        rule("refund", "intent = 'refund'"),
        rule("shipping", "intent = 'shipping'"),
        rule("word", "keywords = ['投诉']"),
    ];
    let mut site = Site::ready(&(rules.concat() + intents));
    converse(
        &mut site,
        &[
            ("哈哈哈哈", ""),
            ("大家早上好", ""),
            ("我想退货，还要投诉", "word"),
            ("请问啥时候能发货呀", "shipping"),
            ("可以退货退款吗", "refund"),
        ],
    );
    assert!(site.trail()["matched"].as_str().unwrap().starts_with("intent refund 0."));
}

#[test]
fn a_dialogue_is_cancelled_back_to_its_question_and_confirmed_once() {
    let mut site = Site::ready(&format!("signing_key = 'k'\n{CANCEL}{VIP_RULE}"));
    converse(
        &mut site,
        &[
            ("确认", ""),
            ("取消订单", "which order?"),
            ("确认", ""),
            ("忘了", "which order?"),
            ("是ａ１０２４", "cancel a1024?"),
        ],
    );
    converse(&mut site, &[("取消", "which order?"), ("A2048", "cancel A2048?"), ("先不确认", "")]);
    assert_eq!(site.say("wrSale", "wmFriend", "确认"), NOTHING, "each sender has their own");
    assert_eq!(site.say("", "wmVip", "确认"), NOTHING, "and one in each chat");
    assert_eq!(
        site.say("wrSale", "wmVip", "金卡口令"),
        ["wmVip: link for 阿禾"],
        "rules still answer"
    );
    site.send("wrSale", "wmVip", "确认");
    converse(&mut site, &[("确认", "cancelled A2048"), ("确认", "")]);
    let [request] = &site.sandbox.shop_requests()[..] else { panic!("{:?}", shop_calls(&site)) };
    let call = &shop_calls(&site)[0];
    assert_eq!(
        [&call["dialogue"], &call["sender"], &call["chat_id"], &call["slots"]["order"]],
        ["cancel", "wmVip", "wrSale", "A2048"]
    );
    let (at, signature) = request.headers["x-wecom-edge-signature"]
        .strip_prefix("t=")
        .unwrap()
        .split_once(",v1=")
        .unwrap();
    assert_eq!(
        signature,
        wecom_edge::model::signature::hmac_hex("k", format!("{at}.{}", request.body).as_bytes())
    );
}

#[test]
fn a_dialogue_times_out_and_a_late_confirmation_does_nothing() {
    let mut site = Site::ready(CANCEL);
    converse(&mut site, &[("取消订单 A1024", "cancel A1024?")]);
    site.pass(5 * MINUTE + SECOND);
    converse(&mut site, &[("确认", "")]);
    assert_eq!(shop_calls(&site).len(), 0);
}

#[test]
fn a_dialogue_typed_all_at_once_keeps_its_order_behind_a_pending_change() {
    let mut site = Site::ready(CANCEL);
    site.announce(site.sandbox.add_contact("Lin", "wmNobody", Contact::named("新客")));
    for text in ["取消订单", "A1024", "确认"] {
        site.send("wrSale", "wmNobody", text);
        site.work();
    }
    site.restart();
    assert_eq!(
        site.settled(),
        ["which order?", "cancel A1024?", "cancelled A1024"]
            .map(|text| format!("wrSale @wmNobody: {text}"))
    );
}

#[test]
fn a_dialogue_survives_a_crash_at_every_step_and_calls_the_shop_under_one_id() {
    let mut site = Site::ready(CANCEL);
    for step in [("取消订单", "which order?"), ("A1024", "cancel A1024?")] {
        converse(&mut site, &[step]);
        site.restart();
    }
    site.sandbox.fail(SHOP, Fault::EffectThen500, When::next(1));
    site.send("wrSale", "wmVip", "确认");
    site.work();
    site.restart();
    assert_eq!(site.settled(), ["wrSale @wmVip: cancelled A1024"]);
    let calls = shop_calls(&site);
    assert!(calls.len() == 2 && calls[0] == calls[1] && calls[0]["id"].is_string(), "{calls:?}");
}

#[test]
fn a_call_that_fails_has_its_own_text_and_one_whose_caller_lost_the_right_is_not_made() {
    for fault in [Fault::Status(404), Fault::Status(500)] {
        let mut site = Site::ready(CANCEL);
        site.sandbox.fail(SHOP, fault, When::always());
        converse(
            &mut site,
            &[("取消订单A1024", "cancel A1024?"), ("确认", "sorry"), ("取消订单", "which order?")],
        );
        let sends = site.get("/v1/messages")["items"].take();
        let call = sends.as_array().unwrap().iter().find(|send| send["channel"] == "call").unwrap();
        let path = format!("/v1/messages/{}", call["id"].as_str().unwrap());
        assert!(site.request("DELETE", &path, "").0 < 300);
        assert_eq!(site.settled(), NOTHING, "tidying up tells the customer nothing new");
    }
    let mut site = Site::ready(&format!("{CANCEL}unknown = 'ask us later'"));
    site.sandbox.fail(SHOP, Fault::Status(504), When::always());
    converse(&mut site, &[("取消订单A1024", "cancel A1024?"), ("确认", "ask us later")]);
    let mut site = Site::ready(CANCEL);
    converse(&mut site, &[("取消订单A1024", "cancel A1024?")]);
    site.announce(site.sandbox.delete_contact("Lin", "wmVip"));
    converse(&mut site, &[("确认", "sorry")]);
    assert_eq!(shop_calls(&site).len(), 0);
}

#[test]
fn a_case_can_call_without_a_dialogue_and_tag_the_customer() {
    let look_up = "[[rule]]\nname = 'order'\nkeywords = ['订单']\n[[rule.case]]\ncall = '@SHOP@'\nprivately = true\n\
                   done = '{{ call.status }}{{ call.missing.deeply }}'\nadd_tags = ['等级/金卡']\n";
    let mut site = Site::ready(&format!("{look_up}{VIP_RULE}"));
    site.sandbox.set_shop_reply(json!({"status": "{{ 已发货 }}"}));
    assert_eq!(site.say("wrSale", "wmFriend", "@小店 我的订单呢"), ["wmFriend: {{ 已发货 }}"]);
    assert_eq!(shop_calls(&site)[0]["text"], "我的订单呢");
    assert_eq!(
        site.say("wrSale", "wmFriend", "金卡口令"),
        ["wmFriend: link for 小满"],
        "WeCom sends no event for our own tagging"
    );
}

pub const OFFER: &str = r#"
[bridge.main]
send_per_minute = 100000
[[rule]]
name = "offer"
keywords = ["券"]
cooldown_s = 0
  [[rule.case]]
  tags = ["etGold"]
  offer = "tea"
  private = "{{ offer.link }}"
  [[rule.case]]
  reply = "none left"
[offer.tea]
url = "https://shop.example/?code={{ code }}"
"#;

pub fn code_for(site: &mut Site, customer: &str) -> String {
    site.say("", customer, "券")[0].split_once("code=").unwrap().1.into()
}

pub fn redeem(site: &Site, code: &str) -> (u16, Value) {
    site.post("/v1/offers/redeem", json!({"code": code}))
}

#[test]
fn two_hundred_vips_racing_for_fifty_get_exactly_fifty_codes() {
    let site = Site::seeded(&format!("{OFFER}stock = 50"));
    let vips: Vec<String> = (0..200).map(|number| format!("wmRacer{number}")).collect();
    site.sandbox.seed(|| {
        vips.iter().for_each(|id| {
            drop(site.sandbox.add_contact(
                "Lin",
                id,
                Contact { tags: &["etGold"], ..Contact::named(id) },
            ))
        })
    });
    let mut site = site.started();
    let race: Vec<_> =
        vips.iter().map(|id| site.sandbox.bridge_message(id, Some("wrSale"), id, "券")).collect();
    assert_eq!(site.sandbox.deliver_all(&race, 32), [200; 200]);
    site.settle();
    let (winners, told): (Vec<_>, Vec<_>) =
        site.delivered().into_iter().partition(|message| message.to.is_some());
    assert_eq!(winners.iter().map(|message| &message.text).collect::<HashSet<_>>().len(), 50);
    assert_eq!(
        (winners.len(), told.iter().map(|message| message.mentions.len()).sum::<usize>()),
        (50, 150)
    );
    site.restart();
    let again = code_for(&mut site, winners[0].to.as_ref().unwrap());
    assert!(
        winners[0].text.ends_with(&again) && again.len() == 16,
        "asking again gives the same code"
    );
}

#[test]
fn sixteen_simultaneous_redemptions_give_one_success() {
    let mut site = Site::ready(OFFER);
    let code = code_for(&mut site, "wmVip");
    let (http, url) = (&site.http, format!("http://{}/v1/offers/redeem", site.app().admin));
    let bearer = format!("Bearer {}", site.sandbox.credentials().admin_token);
    let try_it = || {
        http.post(&url)
            .header("authorization", &bearer)
            .send(json!({"code": code}).to_string())
            .unwrap()
            .status()
            .as_u16()
    };
    let mut statuses = std::thread::scope(|scope| {
        [(); 16].map(|()| scope.spawn(try_it)).map(|thread| thread.join().unwrap())
    });
    statuses.sort();
    assert_eq!(statuses[..], [&[200][..], &[409; 15]].concat());
    assert_eq!(site.get("/v1/offers")[0]["redeemed"], 1);
    assert!(
        !site.get("/v1/messages").to_string().contains(&code),
        "whoever reads the outbox must not see codes"
    );
}

#[test]
fn an_offer_keeps_to_its_campaign_and_a_code_to_its_validity() {
    let mut site = Site::ready(&format!(
        "{OFFER}starts = '2027-01-15 17:00'\nends = 2027-01-16\nvalid_for_s = 600"
    ));
    assert_eq!(site.say("", "wmVip", "券"), ["wmVip: none left"]);
    site.clock.advance(HOUR);
    let codes = ["wmVip", "wmZhouVip"].map(|customer| code_for(&mut site, customer));
    let (status, claim) = redeem(&site, &codes[0].to_lowercase());
    assert_eq!(
        (status, &claim["customer"], &claim["offer"]),
        (200, &json!("wmVip"), &json!("tea"))
    );
    site.clock.advance(10 * MINUTE);
    assert_eq!(
        [&*codes[0], &codes[1], "NOSUCHCODE"].map(|code| redeem(&site, code).0),
        [409, 410, 404]
    );
    site.clock.advance(2 * DAY);
    assert_eq!(site.say("", "wmVip", "券"), ["wmVip: none left"]);
}

#[test]
fn a_handover_silences_the_bot_for_that_person_and_tells_the_owner() {
    let mut site = Site::ready(&format!("[handover]\nreply = 'one moment'\n{VIP_RULE}"));
    let mut heard = site.say("wrSale", "wmVip", "转人工");
    heard.sort();
    assert_eq!(heard, ["lin: 客户 阿禾 需要人工协助（秋茶）：转人工", "wrSale @wmVip: one moment"]);
    site.restart();
    assert_eq!(site.say("wrSale", "wmVip", "金卡口令"), NOTHING);
    assert_eq!(site.say("wrSale", "wmNobody", "金卡口令").len(), 1);
    for chatter in ["一", "二", "三", "四"] {
        assert_eq!(site.say("wrSale", "wmFriend", chatter), NOTHING, "group chatter is no miss");
    }
    site.clock.advance(31 * MINUTE);
    assert_eq!(site.say("wrSale", "wmVip", "金卡口令").len(), 1);
}

#[test]
fn repeated_misses_in_kf_move_the_conversation_to_a_person() {
    let mut site =
        Site::ready(&format!("[kf]\naccounts = ['@KF@']\n[handover]\nmisses = 2\n{VIP_RULE}"));
    for (text, answers, transfers) in
        [("嗯", 0, 0), ("金卡口令", 1, 0), ("嗯", 0, 0), ("啊", 1, 1), ("金卡口令", 0, 1)]
    {
        site.announce([site.sandbox.kf_says("wmVip", text)]);
        assert_eq!(
            (site.settled().len(), site.sandbox.calls("kf/service_state/trans")),
            (answers, transfers),
            "{text}"
        );
    }
    assert_eq!(site.status()["sends"]["failed"], 0);
}

#[test]
fn say_explains_a_decision_and_changes_nothing() {
    let mut site = Site::ready(&format!("{OFFER}stock = 1"));
    let say = |site: &Site, sender: &str| {
        site.post("/v1/say", json!({"sender": sender, "chat_id": "wrSale", "text": "有券吗"})).1
    };
    let (vip, other) = (say(&site, "wmVip"), say(&site, "wmZhouVip"));
    assert_eq!(
        [&vip["rule"], &vip["matched"], &vip["sends"][0]["text"]],
        ["offer", "keyword 券", "https://shop.example/?code=CODE"]
    );
    assert_eq!(
        [&other["relation"], &other["passed_over"][0], &other["sends"][0]["chat_id"]],
        ["stranger", "tags", "wrSale"]
    );
    assert_eq!(site.settled(), NOTHING);
    assert_eq!(site.count("decision") + site.count("offer_claim") + site.count("outbox"), 0);
    site.say("wrSale", "wmZhouVip", "有券吗");
    assert!(
        ["rule", "matched", "relation", "passed_over", "case"]
            .iter()
            .all(|key| site.trail()[key] == other[key])
    );
}

#[test]
fn a_text_that_cannot_be_rendered_costs_only_its_own_answer() {
    let mut site = Site::ready(&format!(
        "[[rule]]\nname = 'bad'\nkeywords = ['坏']\n[[rule.case]]\nreply = '{{{{ text + 1 }}}}'\n{VIP_RULE}"
    ));
    assert_eq!(site.say("wrSale", "wmVip", "坏"), NOTHING);
    assert_eq!(site.trail()["outcome"], "error");
    assert_eq!(site.say("wrSale", "wmVip", "金卡口令").len(), 1);
}

#[test]
fn a_reload_swaps_the_rules_and_a_bad_one_changes_nothing() {
    let mut site = Site::ready(&rule("old", "keywords = ['x']"));
    site.reload(&rule("new", "keywords = ['x']")).unwrap();
    assert!(
        site.reload(&rule("broken", "pattern = '('"))
            .unwrap_err()
            .to_string()
            .contains("rule[0].pattern")
    );
    assert!(
        site.reload("[wecom]\ntimeout_ms = 1").unwrap_err().to_string().contains("needs a restart")
    );
    converse(&mut site, &[("x", "new")]);
    site.reload("wecom.timeout_ms = 1\nadmin.token = 'in-place-of-a-leaked-one'").unwrap_err();
    assert_eq!(site.request("GET", "/v1/status", "").0, 401, "a revocation waits for no restart");
}
