//! Misses, hints and outages: nobody who writes is met with lasting silence.

use wecom_edge::model::time::{DAY, HOUR, MINUTE, SECOND};

use super::{HANDED_OVER, HINT, HOURS, QUEUED, UNTOUCHED, desk, desk_config, listed, write};
use crate::site::{NOTHING, Site};

/// What people hear in the next minute, which is long enough for a delayed hint.
fn a_minute_later(site: &mut Site) -> Vec<String> {
    site.pass(MINUTE);
    site.heard()
}

/// `wmVip` writes while the appliance is down, and it stays down for longer than `messages.ttl_s`.
fn write_during_an_outage(site: &mut Site, texts: &[&str]) -> Vec<String> {
    site.crash();
    for text in texts {
        site.sandbox.kf_says("wmVip", text);
    }
    site.clock.advance(HOUR);
    site.start();
    site.settled()
}

#[test]
fn without_handover_a_visitor_is_told_once_a_day_how_to_reach_the_queue() {
    let mut site = desk("");
    assert_eq!(write(&mut site, "能开发票吗"), [HINT]);
    for _ in 0..4 {
        assert_eq!(write(&mut site, "发票呢"), NOTHING);
    }
    assert_eq!(a_minute_later(&mut site), NOTHING);
    assert_eq!(site.sandbox.kf_service_state("wmVip"), UNTOUCHED);
    site.clock.advance(DAY);
    assert_eq!(write(&mut site, "发票呢"), [HINT]);
    assert_eq!(write(&mut site, "请帮我转人工"), [HANDED_OVER]);
    assert_eq!(site.sandbox.kf_service_state("wmVip"), QUEUED);
}

#[test]
fn a_person_can_be_asked_for_whatever_keywords_the_handover_has() {
    let mut site = desk("[handover]\nkeywords = ['找店长']");
    assert_eq!(write(&mut site, "转人工"), [HANDED_OVER]);
}

#[test]
fn greetings_thanks_and_collecting_a_held_text_are_no_misses() {
    let mut site = desk("[handover]\nmisses = 1");
    for text in ["你好", "您好，在吗？", "谢谢[玫瑰]", "👍"] {
        assert_eq!(write(&mut site, text), NOTHING, "{text}");
    }
    site.say("wrSale", "wmVip", "金卡口令");
    assert_eq!(write(&mut site, "来领一下"), ["wmVip: the discount"]);
    assert_eq!(a_minute_later(&mut site), NOTHING);
    assert_eq!(write(&mut site, "来领一下"), [HANDED_OVER]);
}

#[test]
fn a_greeting_gets_the_hint_unless_an_answer_or_a_servicer_comes_first() {
    let mut site = desk("");
    assert_eq!(write(&mut site, "你好"), NOTHING);
    assert_eq!(write(&mut site, "营业时间"), [HOURS]);
    assert_eq!(write(&mut site, "谢谢"), NOTHING);
    assert_eq!(a_minute_later(&mut site), NOTHING);

    write(&mut site, "在吗");
    site.announce([site.sandbox.kf_servicer_takes("wmVip", "zhou")]);
    assert_eq!(a_minute_later(&mut site), NOTHING);
    site.announce([site.sandbox.kf_servicer_ends("wmVip")]);

    assert_eq!(write(&mut site, "在吗"), NOTHING);
    site.restart();
    assert_eq!(a_minute_later(&mut site), [HINT]);
}

#[test]
fn a_rule_that_matches_and_says_nothing_is_followed_by_the_hint() {
    for (outcome, keys) in [
        ("no_case", "case = [{ relation = 'stranger', reply = 'a' }]"),
        ("cooldown", "cooldown_s = 3600\ncase = [{ reply = 'a' }]"),
        ("error", "case = [{ reply = '{{ text + 1 }}' }]"),
    ] {
        let mut site = desk(&format!("[[rule]]\nname = 'invoice'\nkeywords = ['发票']\n{keys}"));
        write(&mut site, "发票");
        assert_eq!(write(&mut site, "发票"), NOTHING);
        assert_eq!(site.trail()["outcome"], outcome);
        assert_eq!(a_minute_later(&mut site), [HINT], "{outcome}");
    }
}

#[test]
fn an_empty_hint_is_never_sent() {
    let mut site = Site::ready(&desk_config("").replace("'hint'", "''"));
    assert_eq!(write(&mut site, "能开发票吗"), NOTHING);
    assert_eq!(a_minute_later(&mut site), NOTHING);
}

#[test]
fn after_a_long_outage_a_waiting_visitor_goes_to_a_person() {
    for (config, texts) in [("[handover]", ["营业时间", "在吗"]), ("", ["在吗", "转人工"])]
    {
        let mut site = desk(config);
        assert_eq!(write_during_an_outage(&mut site, &texts), [HANDED_OVER]);
        assert_eq!(site.sandbox.kf_service_state("wmVip"), QUEUED);
        assert_eq!(a_minute_later(&mut site), NOTHING);
        assert_eq!(listed(&site, "visitors_unanswered"), NOTHING);
    }
}

#[test]
fn without_handover_a_visitor_left_waiting_is_listed_and_counted() {
    let mut site = desk("");
    assert_eq!(write_during_an_outage(&mut site, &["营业时间"]), NOTHING);
    let trail = site.trail();
    assert!(trail["outcome"] == "stale" && trail["left_waiting"] == true, "{trail}");
    assert_eq!(a_minute_later(&mut site), [HINT]);
    assert_eq!(site.problems(), ["visitors_unanswered wkSandbox01"]);
    let metrics = site.request_text("GET", "/metrics", "").1;
    assert!(metrics.contains("wecom_message_error_reasons_total{reason=\"stale\"} 1"));

    assert_eq!(write(&mut site, "营业时间"), [HOURS]);
    site.pass(20 * SECOND);
    assert_eq!(site.problems(), NOTHING);
}

#[test]
fn nobody_is_left_waiting_who_said_thanks_or_was_served_during_the_outage() {
    let mut site = desk("[handover]");
    site.sandbox.kf_says("wmFriend", "营业时间");
    site.sandbox.kf_servicer_says("wmFriend", "zhou", "九点");
    site.sandbox.kf_servicer_ends("wmFriend");
    assert_eq!(write_during_an_outage(&mut site, &["谢谢"]), NOTHING);
    assert_eq!(a_minute_later(&mut site), NOTHING);
    assert_eq!(site.problems(), NOTHING);
}

#[test]
fn the_history_before_the_first_start_hands_nobody_over() {
    let site = Site::seeded(&desk_config("[handover]"));
    site.sandbox.kf_says("wmVip", "转人工");
    site.clock.advance(MINUTE);
    let mut site = site.started();
    assert_eq!(a_minute_later(&mut site), NOTHING);
    assert_eq!(site.sandbox.kf_service_state("wmVip"), UNTOUCHED);
    assert_eq!(site.problems(), NOTHING);
}
