//! One sender, address or channel cannot use up another's share of a queue or a pool.

use serde_json::json;
use wecom_edge::model::time::{MINUTE, SECOND};
use wecom_edge::sandbox::{Address, SHOP, When};

use crate::conversations::CANCEL;
use crate::delivery::enqueue;
use crate::site::{Site, VIP_RULE, wait_until};

fn step(site: &mut Site, stage: &str) {
    let worker = site.workers().iter_mut().find(|worker| worker.name == stage).unwrap();
    worker.stage.step().unwrap();
}

#[test]
fn calls_that_hang_at_one_address_hold_up_no_other_address() {
    let rule = |name| {
        format!(
            "[[rule]]\nname = '{name}'\nkeywords = ['{name}']\ncase = [{{ call = '@SHOP@/{name}' }}]\n"
        )
    };
    let config = format!("messages.call_timeout_ms = 60000\n{}{}", rule("slow"), rule("quick"));
    let mut site = Site::ready(&config);
    let hanging = site.sandbox.hold(SHOP, When::next(128));
    for number in 0..300 {
        site.send("", &format!("wmCaller{number}"), "slow");
    }
    site.work_only(|stage| stage == "bot");
    wait_until("the slow address has its whole share", || {
        step(&mut site, "outbox");
        site.sandbox.calls(SHOP) == 128
    });
    site.clock.advance(SECOND);
    site.send("", "wmVip", "quick");
    site.work_only(|stage| stage == "bot");
    wait_until("the other address is called", || {
        step(&mut site, "outbox");
        site.sandbox.shop_requests().iter().any(|request| request.path.ends_with("/quick"))
    });
    assert_eq!(site.sandbox.calls(SHOP), 129);
    hanging.release();
    site.settle();
    assert_eq!(site.sandbox.calls(SHOP), 301);
}

#[test]
fn one_sender_in_a_groups_dialogue_gets_a_bounded_number_of_replies_and_takes_turns() {
    let mut site =
        Site::ready(&format!("{VIP_RULE}{}", CANCEL.replace("relation = \"friend\"", "")));
    site.send("wrSale", "wmNobody", "取消订单");
    for _ in 0..100 {
        site.send("wrSale", "wmNobody", "A1024");
        site.send("wrSale", "wmNobody", "取消");
    }
    site.send("wrSale", "wmFriend", "金卡口令");
    let heard = site.settled();
    let place = heard.iter().position(|line| line == "wrSale @wmFriend: see the notice");
    assert!(place.is_some_and(|place| place <= 1), "{heard:?}");
    assert!(heard.len() <= 12, "{heard:?}");
}

#[test]
fn a_flood_from_one_sender_is_decided_after_another_senders_message() {
    let mut site = Site::ready(VIP_RULE);
    let flood: Vec<_> = (0..1000)
        .map(|number| {
            site.sandbox.bridge_message(&format!("f{number}"), None, "wmNobody", "金卡口令")
        })
        .collect();
    site.announce(flood);
    site.send("wrSale", "wmVip", "金卡口令");
    while site.trail()["outcome"] != "answered" {
        step(&mut site, "bot");
    }
    assert!(site.count("outbox") < 100, "{} replies came first", site.count("outbox"));
    site.work_only(|stage| stage == "bot");
    assert_eq!(site.status()["pending"]["inbox"], 0);
}

#[test]
fn a_dead_channels_backlog_refuses_only_its_own_sends() {
    let dead = "messages.max_backlog = 3\n[bridge.dead]\ntoken = 't'\nsend_url = '@SHOP@'";
    let mut site = Site::ready(dead);
    site.sandbox.set_reachable(Address::Shop, false).unwrap();
    enqueue(&site, json!({"channel": "dead", "to": ["wm1", "wm2", "wm3"], "text": "x"}));
    site.pass(3 * SECOND);
    let one_more = json!({"channel": "dead", "to": "wm4", "text": "x"});
    assert_eq!(site.post("/v1/messages", one_more).0, 503);
    enqueue(&site, json!({"channel": "app", "to": "zhou", "text": "到货"}));
    site.pass(SECOND);
    assert_eq!(site.heard(), ["zhou: 到货"]);
}

#[test]
fn a_pause_or_resume_changes_few_sends_in_its_own_write_and_keeps_their_order() {
    let mut site = Site::ready("[bridge.main]\nsend_per_minute = 1000000");
    let people: Vec<String> = (0..600).map(|number| format!("wm{number}")).collect();
    for text in ["first", "second"] {
        enqueue(&site, json!({"channel": "main", "to": people, "text": text}));
    }
    let held = |site: &Site| site.count("outbox WHERE state = 'held'");
    assert_eq!(site.request("PUT", "/v1/pauses/channel/main", "{}").0, 204);
    assert!(held(&site) <= 500, "one write held {} sends", held(&site));
    site.pass(MINUTE);
    assert_eq!((held(&site), site.heard().len()), (1200, 0));

    assert_eq!(site.request("DELETE", "/v1/pauses/channel/main", "").0, 204);
    assert!(held(&site) >= 700, "one write left only {} sends held", held(&site));
    let heard = site.settled();
    for person in &people {
        let prefix = format!("{person}: ");
        let texts: Vec<_> = heard.iter().filter_map(|line| line.strip_prefix(&prefix)).collect();
        assert_eq!(texts, ["first", "second"]);
    }
}
