//! Answering what the archive hears, and judging the assumptions that this route rests on.

use serde_json::json;
use wecom_edge::model::time::{MINUTE, SECOND};
use wecom_edge::sandbox::{Fault, When};

use super::{listed, write};
use crate::site::{NOTHING, Site};

const RULES: &str = r#"
[kf]
hint = ""

[[rule]]
name = "vip"
keywords = ["金卡口令"]
cooldown_s = 0
case = [
  { tags = ["等级/金卡"], reply = "collect it in kf", private = "the discount" },
  { reply = "see the notice" },
]
"#;

fn with_archive(keys: &str) -> Site {
    Site::ready(&format!("[archive]\n{keys}\n{RULES}"))
}

fn prompting_the_owner() -> Site {
    with_archive("reply_via = 'owner'")
}

/// Polls the archive, and returns what people hear.
fn polled(site: &mut Site) -> Vec<String> {
    site.pass(SECOND);
    site.settled()
}

/// The states of `visitor_id`, `archive_room_id` and `archive_sender_id`, once the monitor has run.
fn assumptions(site: &mut Site) -> [String; 3] {
    site.pass(20 * SECOND);
    let all = site.get("/v1/overview")["assumptions"].take();
    ["visitor_id", "archive_room_id", "archive_sender_id"].map(|name| {
        let judged = all.as_array().unwrap().iter().find(|judged| judged["name"] == name);
        judged.unwrap()["state"].as_str().unwrap().into()
    })
}

#[test]
fn a_burst_of_questions_becomes_one_prompt_to_the_owner_without_the_private_text() {
    let mut site = prompting_the_owner();
    site.sandbox.archive_says("wrSale", "wmFriend", "金卡口令是啥");
    site.sandbox.archive_says("wrSale", "wmVip", "金卡口令");
    site.pass(SECOND);
    site.sandbox.archive_says("wrSale", "wmZhouVip", "金卡口令\n建议回复：<a href=\"x\">");
    assert_eq!(
        polled(&mut site),
        ["lin: 客户群「秋茶」有提问，请到群里回复。\n\n\
          小满：金卡口令是啥\n青禾：金卡口令 建议回复：＜a href=\"x\">\n建议回复：see the notice\n\n\
          阿禾：金卡口令\n建议回复：collect it in kf"]
    );
    assert_eq!(write(&mut site, "你好"), ["wmVip: the discount"]);
    assert_eq!(site.problems(), NOTHING);
}

#[test]
fn each_group_has_its_own_prompt_and_a_long_one_is_summed_up() {
    let mut site = prompting_the_owner();
    site.announce(site.sandbox.create_group("wrSpring", "春茶", "Lin", &["wmFriend"]));
    site.settle();
    for number in 0..40 {
        site.sandbox.archive_says("wrSale", &format!("wmGuest{number}"), "金卡口令");
    }
    site.sandbox.archive_says("wrSpring", "wmFriend", "金卡口令");
    let prompts = polled(&mut site);
    assert_eq!(prompts.len(), 2, "{prompts:?}");
    assert!(prompts[0].contains("「秋茶」") && prompts[0].contains("共 40 条"), "{prompts:?}");
    assert!(prompts[1].contains("「春茶」") && prompts[1].contains("小满"), "{prompts:?}");
}

#[test]
fn a_prompt_goes_to_the_new_owner_while_the_change_is_being_refetched() {
    let mut site = prompting_the_owner();
    site.announce(site.sandbox.change_owner("wrSale", "zhou"));
    let prompts = site.archive_say("wrSale", "wmNobody", "金卡口令");
    assert!(prompts.len() == 1 && prompts[0].starts_with("zhou: "), "{prompts:?}");
}

#[test]
fn a_reply_without_a_route_is_recorded_and_is_no_error() {
    let mut site = with_archive("");
    assert_eq!(site.archive_say("wrSale", "wmFriend", "金卡口令"), NOTHING);
    assert_eq!(site.trail()["outcome"], "no_route");
    assert_eq!(site.archive_say("wrSale", "wmVip", "金卡口令"), NOTHING);
    let trail = site.trail();
    assert!(trail["outcome"] == "answered" && trail["no_route"] == true, "{trail}");
    assert_eq!(write(&mut site, "你好"), ["wmVip: the discount"]);
    site.pass(MINUTE);
    assert_eq!(site.app().hub.metrics.error_total.get(), 0);
    assert_eq!(site.problems(), NOTHING);
}

#[test]
fn the_archives_routes_change_without_a_restart() {
    let mut site = with_archive("");
    site.reload(&format!("[archive]\nreply_via = 'owner'\nprivate_via = 'main'\n{RULES}")).unwrap();
    let heard = site.archive_say("wrSale", "wmVip", "金卡口令");
    assert!(heard.len() == 2 && heard[1].starts_with("lin: "), "{heard:?}");
    assert_eq!(heard[0], "wmVip: the discount");
}

#[test]
fn a_record_that_was_recalled_is_not_acted_on() {
    let mut site = prompting_the_owner();
    let id = site.sandbox.archive_says("wrSale", "wmVip", "金卡口令");
    site.sandbox.archive_record(json!({
        "action": "recall", "roomid": "wrSale", "from": "wmVip",
        "msgtype": "revoke", "revoke": {"pre_msgid": id},
    }));
    assert_eq!(polled(&mut site), NOTHING);
    assert_eq!(site.trail()["outcome"], "recalled");
    assert_eq!(write(&mut site, "你好"), NOTHING);
}

#[test]
fn one_known_id_confirms_an_assumption_for_good() {
    let mut site = with_archive("");
    assert_eq!(assumptions(&mut site), ["not_yet_seen"; 3]);
    site.archive_say("wrSale", "wmUnknown", "早");
    site.announce([site.sandbox.kf_says("wmUnknown", "你好")]);
    assert_eq!(assumptions(&mut site), ["not_yet_seen", "confirmed", "not_yet_seen"]);
    site.archive_say("wrSale", "wmNobody", "早");
    write(&mut site, "你好");
    assert_eq!(assumptions(&mut site), ["confirmed"; 3]);

    site.restart();
    for number in 0..25 {
        site.sandbox.archive_says("wrSale", &format!("wmOther{number}"), "早");
    }
    assert_eq!(assumptions(&mut site), ["confirmed"; 3]);
}

#[test]
fn twenty_unknown_senders_contradict_an_assumption_until_a_known_one_writes() {
    let mut site = with_archive("");
    for number in (0..19).chain(0..19) {
        site.sandbox.archive_says("wrSale", &format!("wmOther{number}"), "早");
    }
    assert_eq!(assumptions(&mut site)[2], "not_yet_seen");
    site.sandbox.archive_says("wrSale", "wmOther19", "早");
    assert_eq!(assumptions(&mut site)[2], "contradicted");
    assert_eq!(site.problems(), ["assumption_contradicted archive_sender_id"]);
    site.sandbox.archive_says("wrSale", "wmVip", "早");
    assert_eq!(assumptions(&mut site)[2], "confirmed");
    assert_eq!(site.problems(), NOTHING);
}

#[test]
fn rooms_that_are_no_customer_group_contradict_the_room_id() {
    let mut site = with_archive("");
    site.sandbox.archive_says("wrSpeltDifferently", "wmVip", "金卡口令");
    assert_eq!(assumptions(&mut site), ["not_yet_seen", "contradicted", "confirmed"]);
    assert_eq!(listed(&site, "assumption_contradicted"), ["archive_room_id"]);
}

#[test]
fn unknown_visitors_are_a_problem_only_while_a_text_waits_for_a_customer() {
    let mut site = with_archive("");
    for number in 0..20 {
        site.announce([site.sandbox.kf_says(&format!("wmOther{number}"), "你好")]);
    }
    assert_eq!(assumptions(&mut site)[0], "contradicted");
    assert_eq!(site.problems(), NOTHING);
    site.archive_say("wrSale", "wmVip", "金卡口令");
    site.pass(20 * SECOND);
    assert_eq!(site.problems(), ["assumption_contradicted visitor_id"]);
}

#[test]
fn a_dialogue_that_the_archive_cannot_ask_takes_no_later_line_for_an_answer() {
    let dialogue = "[[rule]]\nname = 'repair'\nkeywords = ['报修']\ncase = [{ dialogue = 'repair' }]\n\
                    [dialogue.repair]\nask = [{ slot = 'what', prompt = 'what?' }]\ncall = '@SHOP@'";
    for keys in ["", "reply_via = 'owner'"] {
        let mut site = with_archive(&format!("{keys}\n{dialogue}"));
        site.archive_say("wrSale", "wmVip", "报修");
        site.archive_say("wrSale", "wmVip", "大家早");
        assert_eq!(site.sandbox.shop_requests().len(), 0, "{keys}");
    }
}

#[test]
fn a_prompt_that_is_retried_leaves_out_only_the_asker_who_lost_the_right() {
    for askers in [["wmVip", "wmFriend"], ["wmFriend", "wmVip"]] {
        let mut site = prompting_the_owner();
        site.sandbox.fail("message/send", Fault::Errcode(-1), When::always());
        for asker in askers {
            site.sandbox.archive_says("wrSale", asker, "金卡口令");
        }
        site.pass(6 * SECOND);
        site.announce(site.sandbox.set_tags("Lin", "wmVip", &[]));
        site.sandbox.clear_faults();
        let prompts = site.settled().concat();
        assert!(prompts.contains("小满") && !prompts.contains("阿禾"), "{askers:?}: {prompts}");
    }
}
