//! Who has a visitor's session: the bot, the queue or a servicer.

use serde_json::json;
use wecom_edge::model::time::{HOUR, MINUTE, SECOND};
use wecom_edge::sandbox::{Fault, When};

use super::{HANDED_OVER, HOURS, QUEUED, UNTOUCHED, WITH_SERVICER, desk, listed, newest, write};
use crate::delivery::{enqueue, state};
use crate::site::{NOTHING, Site};

const QUESTION: &str = "wmVip: cancel A1024?";
const DISCOUNT: &str = "wmVip: the discount";

fn take(site: &mut Site) -> Vec<String> {
    site.announce([site.sandbox.kf_servicer_takes("wmVip", "zhou")]);
    site.settled()
}

fn end(site: &mut Site) -> Vec<String> {
    site.announce([site.sandbox.kf_servicer_ends("wmVip")]);
    site.settled()
}

#[test]
fn nothing_is_done_for_a_visitor_who_is_queued_or_with_a_servicer() {
    let offer = "[offer.tea]\nurl = 'https://shop.example/{{ code }}'\n[[rule]]\nname = 'offer'\n\
                 keywords = ['有券吗']\ncase = [{ offer = 'tea', private = '{{ offer.link }}' }]";
    let ways_to_a_person: [fn(&mut Site); 3] = [
        |site| assert_eq!(take(site), NOTHING),
        |site| site.announce([site.sandbox.kf_servicer_says("wmVip", "zhou", "您好")]),
        |site| assert_eq!(write(site, "转人工"), [HANDED_OVER]),
    ];
    for reach_a_person in ways_to_a_person {
        let mut site = desk(offer);
        assert_eq!(write(&mut site, "营业时间"), [HOURS]);
        reach_a_person(&mut site);
        site.sandbox.reset_counts();
        for text in ["想问下取消订单 A1024 要手续费吗", "确认", "有券吗", "转人工", "嗯"]
        {
            assert_eq!(write(&mut site, text), NOTHING, "{text}");
            assert_eq!(site.trail()["outcome"], "handed_over", "{text}");
        }
        site.pass(MINUTE);
        assert_eq!(site.sandbox.shop_requests().len(), 0);
        assert_eq!(site.sandbox.calls("kf/send_msg"), 0);
        assert_eq!(site.sandbox.calls("kf/service_state/trans"), 0);
        assert_eq!(site.get("/v1/offers")[0]["claimed"], 0);
    }
}

#[test]
fn a_dialogue_that_a_servicer_interrupts_is_over() {
    let mut site = desk("");
    assert_eq!(write(&mut site, "取消订单 A1024"), [QUESTION]);
    take(&mut site);
    assert_eq!(write(&mut site, "确认"), NOTHING);
    end(&mut site);
    write(&mut site, "确认");
    assert_eq!(site.sandbox.shop_requests().len(), 0);
}

#[test]
fn what_was_said_to_a_servicer_is_left_alone_even_if_it_is_pulled_after_the_end() {
    let mut site = desk("");
    assert_eq!(write(&mut site, "取消订单 A1024"), [QUESTION]);
    site.sandbox.kf_servicer_takes("wmVip", "zhou");
    site.sandbox.kf_says("wmVip", "确认");
    site.sandbox.kf_servicer_ends("wmVip");
    assert_eq!(write(&mut site, "营业时间"), [HOURS]);
    assert_eq!(site.sandbox.shop_requests().len(), 0);
}

#[test]
fn the_bot_is_back_as_soon_as_the_servicer_ends_the_session() {
    let mut site = desk("[handover]");
    assert_eq!(write(&mut site, "转人工"), [HANDED_OVER]);
    take(&mut site);
    assert_eq!(end(&mut site), NOTHING);
    assert_eq!(write(&mut site, "营业时间"), [HOURS]);
    assert_eq!(write(&mut site, "转人工"), [HANDED_OVER]);
    assert_eq!(site.sandbox.kf_service_state("wmVip"), QUEUED);
}

#[test]
fn a_restart_keeps_the_session_with_its_servicer() {
    let mut site = desk("");
    write(&mut site, "营业时间");
    take(&mut site);
    site.announce([site.sandbox.kf_says("wmVip", "取消订单 A1024")]);
    site.work_only(|name| name == "kf");
    site.restart();
    assert_eq!(write(&mut site, "确认"), NOTHING);
    assert_eq!(site.sandbox.calls("kf/send_msg"), 1);

    site.crash();
    site.sandbox.kf_servicer_ends("wmVip");
    site.sandbox.kf_says("wmVip", "营业时间");
    site.start();
    assert_eq!(site.settled(), [HOURS]);
    assert_eq!(site.sandbox.shop_requests().len(), 0);
}

#[test]
fn a_session_that_lapsed_without_an_event_is_the_bots_again() {
    for is_picked_up in [false, true] {
        let mut site = desk("");
        write(&mut site, "转人工");
        if is_picked_up {
            take(&mut site);
        }
        site.clock.advance(49 * HOUR);
        assert_eq!(write(&mut site, "营业时间"), [HOURS]);
        assert_eq!(write(&mut site, "营业时间"), [HOURS]);
        assert_eq!(site.sandbox.calls("kf/service_state/get"), 1);
    }
}

#[test]
fn a_visitor_who_returns_after_their_session_lapsed_is_greeted() {
    let greeting = "[[rule]]\nname = 'greet'\non = 'kf_enter'\ncase = [{ reply = 'welcome' }]";
    let mut site = desk(greeting);
    write(&mut site, "转人工");
    take(&mut site);
    site.announce([site.sandbox.kf_enters("wmVip", "poster", "")]);
    assert_eq!(site.settled(), NOTHING);
    site.clock.advance(49 * HOUR);
    site.announce([site.sandbox.kf_enters("wmVip", "poster", "")]);
    assert_eq!(site.settled(), ["wmVip: welcome"]);
}

#[test]
fn a_message_waits_while_wecom_cannot_say_who_has_the_session() {
    let mut site = desk("");
    write(&mut site, "转人工");
    site.clock.advance(49 * HOUR);
    site.sandbox.fail("kf/service_state/get", Fault::Errcode(-1), When::always());
    site.announce([site.sandbox.kf_says("wmVip", "营业时间")]);
    site.pass(20 * SECOND);
    assert_eq!(site.heard(), NOTHING);
    assert_eq!(listed(&site, "kf_failing"), ["wkSandbox01"]);
    site.sandbox.clear_faults();
    assert_eq!(site.settled(), [HOURS]);
    assert_eq!(listed(&site, "kf_failing"), NOTHING);
}

#[test]
fn a_long_wait_in_the_queue_is_a_problem_until_someone_picks_up() {
    let mut site = desk("");
    write(&mut site, "转人工");
    site.pass(9 * MINUTE);
    write(&mut site, "有人吗");
    assert_eq!(site.problems(), NOTHING);
    site.pass(MINUTE + 20 * SECOND);
    assert_eq!(site.problems(), ["visitors_queued wkSandbox01"]);
    take(&mut site);
    site.pass(20 * SECOND);
    assert_eq!(site.problems(), NOTHING);
}

#[test]
fn a_held_text_leaves_before_the_transfer() {
    let mut site = desk("");
    assert_eq!(site.say("wrSale", "wmVip", "金卡口令"), NOTHING);
    site.sandbox.fail("kf/send_msg", Fault::Status(502), When::next(2));
    assert_eq!(write(&mut site, "转人工"), [DISCOUNT, HANDED_OVER]);
    assert_eq!(site.sandbox.kf_service_state("wmVip"), QUEUED);
}

#[test]
fn a_send_refused_for_the_sessions_state_waits_until_the_bot_is_back() {
    let mut site = desk("");
    site.say("wrSale", "wmVip", "金卡口令");
    site.sandbox.kf_assigns_silently("wmVip", "zhou");
    assert_eq!(write(&mut site, "你好"), NOTHING);
    assert_eq!(write(&mut site, "营业时间"), NOTHING);
    assert_eq!(site.trail()["outcome"], "handed_over");
    let id = enqueue(&site, json!({"channel": "kf", "to": "wmVip", "text": "shipped"}));
    site.pass(MINUTE);
    assert_eq!(site.sandbox.calls("kf/send_msg"), 1, "one refusal corrects the state");
    assert_eq!((state(&site, &id), site.problems()), ("queued".into(), vec![]));

    assert_eq!(end(&mut site), NOTHING);
    assert_eq!(write(&mut site, "你好"), [DISCOUNT, "wmVip: shipped"]);
}

#[test]
fn refusals_that_the_sessions_state_does_not_explain_are_retried_slowly() {
    let mut site = desk("");
    site.sandbox.fail("kf/send_msg", Fault::Errcode(95018), When::always());
    site.announce([site.sandbox.kf_says("wmVip", "营业时间")]);
    site.pass(MINUTE);
    let attempts = site.sandbox.calls("kf/send_msg");
    assert!((2..30).contains(&attempts), "{attempts} attempts");
    site.sandbox.clear_faults();
    assert_eq!(site.settled(), [HOURS]);
}

#[test]
fn a_question_that_was_never_shown_cannot_be_confirmed() {
    let mut site = desk("");
    site.sandbox.kf_assigns_silently("wmVip", "zhou");
    site.sandbox.kf_says("wmVip", "想问下取消订单 A1024 要手续费吗");
    assert_eq!(write(&mut site, "确认"), NOTHING);
    end(&mut site);
    assert_eq!(write(&mut site, "确认"), NOTHING, "nor is it asked once its dialogue is over");

    site.sandbox.fail("kf/send_msg", Fault::Errcode(95002), When::next(1));
    assert_eq!(write(&mut site, "取消订单 A1024"), NOTHING);
    assert_eq!(write(&mut site, "确认"), NOTHING);
    assert_eq!(site.trail()["error"], "the question to confirm was never shown");
    assert_eq!(site.sandbox.shop_requests().len(), 0);
}

#[test]
fn a_named_servicer_takes_over_and_the_queue_stands_in_for_one_who_cannot() {
    for (servicer, is_on_duty, state) in
        [("zhou", true, WITH_SERVICER), ("zhou", false, QUEUED), ("departed", true, QUEUED)]
    {
        let mut site = desk(&format!("[handover]\nservicers = {{ '@KF@' = '{servicer}' }}"));
        site.sandbox.kf_set_on_duty(servicer, is_on_duty);
        assert_eq!(write(&mut site, "转人工"), [HANDED_OVER]);
        assert_eq!(site.sandbox.kf_service_state("wmVip"), state, "{servicer} {is_on_duty}");
        assert_eq!(site.status()["sends"]["failed"], 0);
    }
}

#[test]
fn asking_for_a_person_twice_or_losing_wecoms_answer_makes_one_transfer() {
    let mut site = desk("");
    site.sandbox.fail("kf/service_state/trans", Fault::EffectThen500, When::next(1));
    site.sandbox.kf_says("wmVip", "转人工");
    site.sandbox.kf_says("wmVip", "营业时间");
    assert_eq!(write(&mut site, "转人工"), [HANDED_OVER]);
    assert_eq!(site.sandbox.kf_service_state("wmVip"), QUEUED);
    assert_eq!(site.status()["sends"]["failed"], 0);
}

#[test]
fn a_handover_that_a_servicer_overtook_is_neither_made_nor_announced_later() {
    let mut site = desk("");
    site.announce([site.sandbox.kf_says("wmVip", "转人工")]);
    site.work_only(|name| name != "outbox");
    site.sandbox.kf_assigns_silently("wmVip", "zhou");
    assert_eq!(site.settled(), NOTHING);
    end(&mut site);
    assert_eq!(write(&mut site, "营业时间"), [HOURS]);
    assert_eq!(site.sandbox.kf_service_state("wmVip"), UNTOUCHED);
}

#[test]
fn a_recalled_message_is_not_acted_on() {
    let mut site = desk("");
    assert_eq!(write(&mut site, "取消订单 A1024"), [QUESTION]);
    for text in ["确认", "转人工"] {
        site.sandbox.kf_says("wmVip", text);
        site.announce([site.sandbox.kf_recalls("wmVip").unwrap()]);
        assert_eq!(site.settled(), NOTHING);
        assert_eq!(site.trail()["outcome"], "recalled");
    }
    assert_eq!(site.sandbox.shop_requests().len(), 0);
    assert_eq!(write(&mut site, "确认"), ["wmVip: cancelled A1024"]);
}

#[test]
fn the_trail_shows_what_the_servicer_said() {
    let mut site = desk("");
    write(&mut site, "转人工");
    site.announce([site.sandbox.kf_servicer_says("wmVip", "zhou", "营业时间是九点")]);
    assert_eq!(site.settled(), NOTHING);
    let reply = newest(&site);
    assert_eq!(
        [&reply["kind"], &reply["sender"], &reply["text"], &reply["trail"]["servicer"]],
        ["servicer_reply", "wmVip", "营业时间是九点", "zhou"]
    );
}

#[test]
fn words_to_a_servicer_that_grow_too_old_unchecked_cause_no_handover() {
    let mut site = desk("[handover]\nnotify = ['Lin']");
    take(&mut site);
    site.sandbox.fail("kf/service_state/get", Fault::Status(502), When::always());
    site.announce([site.sandbox.kf_says("wmVip", "我的地址是西湖区")]);
    site.pass(11 * MINUTE);
    assert_eq!(site.trail()["outcome"], "expired");
    assert_eq!((site.heard().len(), site.sandbox.calls("kf/service_state/trans")), (0, 0));
}

#[test]
fn a_held_text_whose_rule_was_renamed_does_not_cost_a_vip_who_asks_again() {
    for stages_first in [["kf", "bot"], ["kf", "outbox"]] {
        let mut site = desk("");
        site.say("wrSale", "wmVip", "金卡口令");
        site.reload(&super::desk_config("").replace("name = \"vip\"", "name = \"gold\"")).unwrap();
        site.announce([site.sandbox.kf_says("wmVip", "金卡口令")]);
        site.work_only(|stage| stages_first.contains(&stage));
        assert_eq!(site.settled(), [DISCOUNT], "{stages_first:?}");
    }
}
