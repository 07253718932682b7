//! Several accounts, accounts that the config leaves out, and faults of set-up.

use serde_json::json;
use wecom_edge::model::time::{MINUTE, SECOND};
use wecom_edge::sandbox::{Fault, When};

use super::{HANDED_OVER, HOURS, QUEUED, desk, desk_config, listed, write};
use crate::delivery::{enqueue, state};
use crate::site::{NOTHING, Site};

const SECOND_ACCOUNT: &str = "wkSecond";
const ONLY_THE_FIRST: &str = "accounts = ['@KF@']";

fn write_to_second(site: &mut Site, text: &str) -> Vec<String> {
    site.announce([site.sandbox.kf_says_to(SECOND_ACCOUNT, "wmVip", text)]);
    site.settled()
}

fn with_two_accounts(config: &str) -> Site {
    let site = Site::seeded(config);
    site.sandbox.add_kf_account(SECOND_ACCOUNT, true);
    site.started()
}

#[test]
fn dialogues_cooldowns_and_handovers_are_separate_for_each_account() {
    let once = "[[rule]]\nname = 'once'\nkeywords = ['地址']\ncooldown_s = 600\n\
                case = [{ reply = 'the address' }]";
    let mut site = with_two_accounts(&desk_config(once));
    assert_eq!(write(&mut site, "地址"), ["wmVip: the address"]);
    assert_eq!(write(&mut site, "地址"), NOTHING);
    assert_eq!(write_to_second(&mut site, "地址"), ["wmVip: the address"]);

    assert_eq!(write(&mut site, "取消订单 A1024"), ["wmVip: cancel A1024?"]);
    write_to_second(&mut site, "确认");
    assert_eq!(site.sandbox.shop_requests().len(), 0);

    assert_eq!(write_to_second(&mut site, "转人工"), [HANDED_OVER]);
    assert_eq!(write_to_second(&mut site, "营业时间"), NOTHING);
    assert_eq!(write(&mut site, "确认"), ["wmVip: cancelled A1024"]);
}

#[test]
fn a_held_text_is_collected_at_any_account_where_the_bot_has_the_session() {
    let mut site = with_two_accounts(&desk_config(""));
    write(&mut site, "转人工");
    site.say("wrSale", "wmVip", "金卡口令");
    assert_eq!(write(&mut site, "你好"), NOTHING);
    assert_eq!(write_to_second(&mut site, "你好"), ["wmVip: the discount"]);
}

#[test]
fn a_new_account_is_served_from_its_first_notification() {
    let mut site = desk("");
    site.sandbox.add_kf_account(SECOND_ACCOUNT, true);
    assert_eq!(write_to_second(&mut site, "营业时间"), [HOURS]);
    site.pass(20 * SECOND);
    assert_eq!(site.problems(), NOTHING);
}

#[test]
fn an_account_that_the_config_leaves_out_is_listed_until_it_is_served() {
    let mut site = with_two_accounts(&desk_config(ONLY_THE_FIRST));
    assert_eq!(write_to_second(&mut site, "营业时间"), NOTHING);
    site.pass(MINUTE);
    assert_eq!(site.problems(), ["kf_account_unserved wkSecond"]);
    site.configure(&desk_config("accounts = ['@KF@', 'wkSecond']"));
    site.restart();
    assert_eq!(write_to_second(&mut site, "营业时间"), [HOURS]);
    assert_eq!(site.problems(), NOTHING);
}

#[test]
fn an_unserved_account_is_no_problem_once_the_app_no_longer_manages_it() {
    for config in [desk_config(ONLY_THE_FIRST), String::new()] {
        let mut site = with_two_accounts(&config);
        write_to_second(&mut site, "营业时间");
        site.sandbox.fail("kf/account/list", Fault::Errcode(-1), When::next(1));
        site.pass(MINUTE);
        assert_eq!(listed(&site, "kf_account_unserved"), [SECOND_ACCOUNT]);
        site.sandbox.add_kf_account(SECOND_ACCOUNT, false);
        site.pass(20 * SECOND);
        assert_eq!(site.problems(), NOTHING);
        site.sandbox.reset_counts();
        site.pass(MINUTE);
        assert_eq!(site.sandbox.calls("kf/account/list"), 0);
    }
}

#[test]
fn an_unserved_account_is_no_problem_once_the_app_may_not_use_kf_at_all() {
    let mut site = Site::ready("");
    write(&mut site, "营业时间");
    assert_eq!(site.problems(), ["kf_account_unserved wkSandbox01"]);
    site.sandbox.fail("kf/account/list", Fault::Errcode(48002), When::always());
    site.pass(MINUTE);
    assert_eq!(site.problems(), NOTHING);
}

#[test]
fn an_account_that_wecom_refuses_is_listed_and_holds_up_no_other() {
    let mut site = with_two_accounts(&desk_config("accounts = ['@KF@', 'wkSecond']"));
    site.sandbox.add_kf_account(SECOND_ACCOUNT, false);
    site.announce([site.sandbox.kf_says_to(SECOND_ACCOUNT, "wmFriend", "营业时间")]);
    site.pass(20 * SECOND);
    assert_eq!(site.problems(), ["kf_failing wkSecond"]);
    assert_eq!(write(&mut site, "营业时间"), [HOURS]);
    site.sandbox.add_kf_account(SECOND_ACCOUNT, true);
    site.pass(20 * SECOND);
    assert_eq!(site.heard(), ["wmFriend: nine to five"]);
    assert_eq!(site.problems(), NOTHING);
}

#[test]
fn a_fault_of_set_up_makes_a_send_wait_and_is_listed() {
    let mut site = desk("");
    for errcode in [48007, 95003, 95011, 95012, 95017, 95023] {
        write(&mut site, "营业时间");
        site.sandbox.fail("kf/send_msg", Fault::Errcode(errcode), When::always());
        let id = enqueue(&site, json!({"channel": "kf", "to": "wmVip", "text": "shipped"}));
        site.pass(20 * SECOND);
        assert_eq!(state(&site, &id), "queued", "{errcode}");
        let problems = site.status()["problems"].to_string();
        assert!(problems.contains(&errcode.to_string()), "{errcode}: {problems}");
        site.sandbox.clear_faults();
        assert_eq!(site.settled(), ["wmVip: shipped"], "{errcode}");
        site.pass(20 * SECOND);
        assert_eq!(site.problems(), NOTHING, "{errcode}");
    }
}

#[test]
fn a_servicer_outside_the_visible_range_is_replaced_by_the_queue() {
    let mut site = desk("[handover]\nservicers = { '@KF@' = 'zhou' }");
    site.sandbox.fail("kf/service_state/trans", Fault::Errcode(60030), When::next(1));
    assert_eq!(write(&mut site, "转人工"), [HANDED_OVER]);
    assert_eq!(site.sandbox.kf_service_state("wmVip"), QUEUED);
}

#[test]
fn a_menus_choice_has_1_to_128_bytes() {
    let with_choice = |choice: &str| {
        desk_config(&format!(
            "[[rule]]\nname = 'menu'\nkeywords = ['菜单']\n\
             case = [{{ reply = 'choose', menu = ['{choice}'] }}]"
        ))
    };
    let longest = "茶".repeat(42) + "ab";
    let mut site = Site::ready(&with_choice(&longest));
    for choice in [String::new(), format!("{longest}c")] {
        let error = site.reload(&with_choice(&choice)).unwrap_err().to_string();
        assert!(error.contains("1 to 128 bytes"), "{error}");
        let send = json!({"channel": "kf", "to": "wmVip", "text": "choose", "menu": [choice]});
        let (status, refusal) = site.post("/v1/messages", send);
        assert!(status == 400 && refusal.to_string().contains("1 to 128 bytes"), "{refusal}");
    }
    assert_eq!(write(&mut site, "菜单"), [format!("wmVip: choose\n{longest}")]);
}
