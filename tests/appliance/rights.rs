//! A right is spent or withdrawn in the transaction that decides so, and no work under way outlives it.

use serde_json::json;
use wecom_edge::model::time::{DAY, HOUR, MINUTE, SECOND};
use wecom_edge::sandbox::{BRIDGE, Fault, SHOP, When};

use crate::conversations::{CANCEL, OFFER, code_for, redeem};
use crate::site::{NOTHING, Site, VIP_RULE};

const MARK_TAG: &str = "externalcontact/mark_tag";
const TICKET: &str = r#"
[[rule]]
name = "ticket"
keywords = ["兑换"]
cooldown_s = 0
  [[rule.case]]
  tags = ["等级/金卡"]
  remove_tags = ["等级/金卡"]
  private = "reward"
  call = "@SHOP@"
  [[rule.case]]
  reply = "no ticket"
"#;

fn rewards(site: &mut Site) -> usize {
    site.heard().iter().filter(|line| *line == "wmVip: reward").count()
}

#[test]
fn a_ticket_used_in_five_groups_at_once_pays_once() {
    let site = Site::seeded(TICKET);
    let groups = ["wr1", "wr2", "wr3", "wr4", "wr5"];
    for group in groups {
        site.sandbox.seed(|| site.sandbox.create_group(group, "群", "Lin", &["wmVip"]));
    }
    let mut site = site.started();
    for group in groups {
        site.send(group, "wmVip", "兑换");
    }
    site.settle();
    assert_eq!((rewards(&mut site), site.sandbox.shop_requests().len()), (1, 1));
}

#[test]
fn no_pull_or_restart_revives_a_ticket_while_its_removal_fails() {
    let mut site = Site::ready(TICKET);
    site.sandbox.fail(MARK_TAG, Fault::Errcode(-1), When::always());
    let disturbances: [fn(&mut Site); 5] = [
        |_| {},
        |site| site.announce(site.sandbox.set_tags("Lin", "wmVip", &["etGold", "etSilver"])),
        |site| assert_eq!(site.post("/v1/sync", json!({})).0, 202),
        |site| site.restart(),
        |site| site.clock.advance(2 * HOUR),
    ];
    for disturb in disturbances {
        disturb(&mut site);
        site.pass(30 * SECOND);
        site.send("wrSale", "wmVip", "兑换");
        site.pass(5 * SECOND);
    }
    assert_eq!((rewards(&mut site), site.sandbox.shop_requests().len()), (1, 1));

    site.sandbox.clear_faults();
    site.settle();
    let relations = site.sandbox.relations();
    let relation = relations.iter().find(|relation| relation.customer == "wmVip").unwrap();
    assert_eq!(relation.tags, ["etSilver"], "the removal arrives in the end");
}

#[test]
fn a_lagging_pull_does_not_revive_a_ticket_and_a_new_ticket_pays() {
    let mut site = Site::ready(TICKET);
    site.sandbox.set_lag(30 * SECOND);
    for _ in 0..6 {
        site.send("wrSale", "wmVip", "兑换");
        assert_eq!(site.post("/v1/sync", json!({})).0, 202);
        site.pass(15 * SECOND);
    }
    assert_eq!(rewards(&mut site), 1);
    site.sandbox.set_lag(0);
    site.announce(site.sandbox.set_tags("Lin", "wmVip", &["etGold"]));
    assert_eq!(site.say("wrSale", "wmVip", "兑换"), ["wmVip: reward"]);
}

#[test]
fn a_ticket_whose_removal_is_misspelt_pays_nothing_and_is_a_problem() {
    let mut site =
        Site::ready(&TICKET.replace("remove_tags = [\"等级/金", "remove_tags = [\"等级/今"));
    assert_eq!(site.say("wrSale", "wmVip", "兑换"), ["wrSale @wmVip: no ticket"]);
    site.pass(20 * SECOND);
    assert_eq!(site.problems(), ["tag_unknown 等级/今卡"]);
}

#[test]
fn a_refused_push_is_retried_in_order_and_is_a_problem_meanwhile() {
    let policy = "[org]\npush_url = '@SHOP@'\n\
                  [[org.grant]]\npermissions = ['till']\nusers = ['Lin', 'zhou']";
    for status in [404, 401, 410, 302] {
        let mut site = Site::ready(policy);
        let before = site.sandbox.shop_requests().len();
        site.sandbox.fail(SHOP, Fault::Status(status), When::always());
        site.announce(site.sandbox.staff_departs("zhou"));
        site.pass(20 * SECOND);
        assert!(site.problems().contains(&"sends_failing org.push_url".into()), "{status}");
        site.announce(site.sandbox.staff_departs("Lin"));
        site.pass(20 * SECOND);
        site.clock.advance(3 * DAY);
        site.restart();
        site.pass(20 * SECOND);

        site.sandbox.clear_faults();
        site.settle();
        let mut revoked = Vec::new();
        for push in &site.sandbox.shop_requests()[before..] {
            let body: serde_json::Value = push.body.parse().unwrap();
            for change in body["changes"].as_array().unwrap() {
                assert_eq!(change["permissions"], json!([]));
                revoked.push(change["userid"].as_str().unwrap().to_lowercase());
            }
        }
        assert_eq!(revoked, ["zhou", "lin"], "{status}");
        site.pass(20 * SECOND);
        assert!(!site.problems().contains(&"sends_failing org.push_url".into()));
    }
}

#[test]
fn a_reload_withdraws_a_waiting_text_only_if_its_recipient_no_longer_qualifies() {
    let other_case_first = "[[rule.case]]\ntags = ['etSilver']\nreply = 'silver'\n[[rule.case]]";
    let reloads = [
        (String::new(), false),
        (VIP_RULE.replace("等级/金卡", "等级/银卡"), false),
        (VIP_RULE.replace("cooldown_s", "groups = ['wrOther']\ncooldown_s"), false),
        (VIP_RULE.replace("link for", "a link for"), true),
        (VIP_RULE.replacen("[[rule.case]]", other_case_first, 1), true),
    ];
    for (rules, still_leaves) in reloads {
        let mut site = Site::ready(VIP_RULE);
        site.sandbox.fail(BRIDGE, Fault::Errcode(-1), When::always());
        site.send("wrSale", "wmVip", "金卡口令");
        site.pass(3 * SECOND);
        site.reload(&rules).unwrap();
        site.sandbox.clear_faults();
        assert_eq!(site.settled().len(), usize::from(still_leaves), "{rules}");
    }
}

#[test]
fn a_text_held_for_kf_does_not_outlive_its_rule() {
    let kf = "[kf]\nhint = ''\n[bridge.main]\nprivate_via = 'kf'\n";
    let mut site = Site::ready(&format!("{kf}{VIP_RULE}"));
    assert_eq!(site.say("wrSale", "wmVip", "金卡口令"), NOTHING);
    assert_eq!(site.count("outbox WHERE state = 'held'"), 1);
    site.reload(kf).unwrap();
    site.announce([site.sandbox.kf_says("wmVip", "你好")]);
    assert_eq!(site.settled(), NOTHING);
}

#[test]
fn an_open_dialogue_calls_the_shop_only_if_a_reload_left_it_as_it_was() {
    let reloads = [
        (String::new(), 0),
        (CANCEL.replace("relation = \"friend\"", "tags = ['etSilver']"), 0),
        (CANCEL.replace("slot = \"order\"", "slot = \"id\"").replace(".order", ".id"), 0),
        (CANCEL.replace("@SHOP@", "@SHOP@/v2"), 0),
        (CANCEL.replace("sorry", "so sorry"), 1),
    ];
    for (rules, calls) in reloads {
        let mut site = Site::ready(CANCEL);
        site.say("", "wmVip", "取消订单");
        assert_eq!(site.say("", "wmVip", "A1024"), ["wmVip: cancel A1024?"]);
        site.reload(&rules).unwrap();
        site.say("", "wmVip", "确认");
        assert_eq!(site.sandbox.shop_requests().len(), calls, "{rules}");
    }
}

#[test]
fn a_pause_on_a_renamed_rule_is_a_problem_until_it_is_lifted() {
    let mut site = Site::ready(VIP_RULE);
    assert_eq!(site.request("PUT", "/v1/pauses/rule/vip", "{}").0, 204);
    site.reload(&VIP_RULE.replace("\"vip\"", "\"gold\"")).unwrap();
    site.pass(20 * SECOND);
    assert_eq!(site.problems(), ["pause_unknown vip"]);
    assert_eq!(site.request("DELETE", "/v1/pauses/rule/vip", "").0, 204);
    site.pass(20 * SECOND);
    assert_eq!(site.problems(), NOTHING);
}

#[test]
fn codes_follow_the_end_of_their_offer_both_ways() {
    // The test starts at 16:00 on 15 January 2027 in Shanghai.
    for (new_end, status) in [("2027-01-20 00:00", 200), ("2027-01-15 16:30", 410)] {
        let first_end = if status == 200 { "2027-01-15 16:30" } else { "2027-01-20 00:00" };
        let mut site = Site::ready(&format!("{OFFER}ends = '{first_end}'"));
        let code = code_for(&mut site, "wmVip");
        site.reload(&format!("{OFFER}ends = '{new_end}'")).unwrap();
        site.clock.advance(HOUR);
        assert_eq!(redeem(&site, &code).0, status, "moved to {new_end}");
    }
}

#[test]
fn a_code_that_is_redeemed_or_expired_is_never_sent_again() {
    let mut site = Site::ready(&format!("{OFFER}valid_for_s = 600"));
    let code = code_for(&mut site, "wmVip");
    assert_eq!(code_for(&mut site, "wmVip"), code, "a good code is repeated");
    assert_eq!(redeem(&site, &code).0, 200);
    assert_eq!(site.say("", "wmVip", "券"), ["wmVip: none left"]);

    code_for(&mut site, "wmZhouVip");
    site.clock.advance(11 * MINUTE);
    assert_eq!(site.say("", "wmZhouVip", "券"), ["wmZhouVip: none left"]);
}

#[test]
fn a_waiting_text_is_withdrawn_once_its_code_is_redeemed() {
    let mut site = Site::ready(OFFER);
    let code = code_for(&mut site, "wmVip");
    site.send("", "wmVip", "券");
    site.work_only(|stage| stage == "bot");
    assert_eq!(redeem(&site, &code).0, 200);
    assert_eq!(site.settled(), NOTHING);
}

#[test]
fn what_a_customer_writes_to_one_salesperson_reaches_no_other() {
    let archive = "[bridge.chats]\ntoken = 'chats'\npreset = 'archive'\n";
    let mut site = Site::ready(&format!("{archive}[handover]\nnotify = ['zhou']\n"));
    for (number, text) in ["在吗", "上次的茶有点贵", "能便宜点吗", "转人工"].into_iter().enumerate()
    {
        let record = json!({
            "msgid": format!("r{number}"), "action": "send", "from": "wmVip", "tolist": ["zhou"],
            "roomid": "", "msgtime": site.clock.wall(), "msgtype": "text", "text": {"content": text},
        });
        let request = site.http.post(format!("http://{}/bridge/chats", site.app().public));
        let reply = request.header("authorization", "Bearer chats").send(record.to_string());
        assert_eq!(reply.unwrap().status(), 200);
        assert_eq!(site.settled(), NOTHING, "after {text}");
    }
    // What is said to the bot goes to `notify`, and not to the customer's own salesperson.
    let mut heard = site.say("", "wmVip", "转人工");
    heard.retain(|line| !line.starts_with("wmVip"));
    assert!(matches!(&heard[..], [notice] if notice.starts_with("zhou: ")), "{heard:?}");
}
