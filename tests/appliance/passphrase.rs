//! The main job: who gets which answer, and that a lost right is lost at once.

use serde_json::json;
use wecom_edge::model::time::{MINUTE, SECOND};
use wecom_edge::sandbox::{BRIDGE, Contact, Fault, Receiver, When};

use crate::site::{NOTHING, Site, VIP_RULE};

const WORD: &str = "金卡口令";
const LINK: [&str; 1] = ["wmVip: link for 阿禾"];

#[test]
fn each_sender_gets_the_case_for_their_relation_with_the_owner() {
    let mut site = Site::ready(VIP_RULE);
    assert_eq!(site.say("wrSale", "wmVip", "请问金卡口令有效吗"), LINK);
    assert_eq!(
        site.say("wrSale", "wmFriend", WORD),
        ["wrSale @wmFriend: see the notice"],
        "a personal tag grants nothing"
    );
    assert_eq!(site.say("wrSale", "wmZhouVip", WORD), ["wrSale @wmZhouVip: add the owner"]);
    assert_eq!(site.say("wrSale", "wmNobody", WORD), ["wrSale @wmNobody: add the owner"]);
    assert_eq!(
        site.say("wrSale", "wmvip", WORD),
        ["wrSale @wmvip: add the owner"],
        "customer ids keep their case"
    );
    assert_eq!(site.say("wrSale", "LIN", WORD), NOTHING, "staff, in any case");
    assert_eq!(site.say("wrSale", "wmVip", "早上好"), NOTHING);
    assert_eq!(
        site.say("", "wmZhouVip", WORD),
        ["wmZhouVip: link for 青禾"],
        "one to one, any salesperson counts"
    );
    assert_eq!(site.sandbox.reads(), 0);
}

#[test]
fn the_admin_api_shows_the_shadow_and_the_join() {
    let site = Site::ready(VIP_RULE);
    let counts = &site.status()["counts"];
    assert_eq!([&counts["relations"], &counts["groups"], &counts["members"]], [3, 1, 5]);
    let group = site.get("/v1/groups/wrSale");
    assert_eq!([&group["name"], &group["owner"], &group["status"]], ["秋茶", "Lin", "active"]);
    assert_eq!([&group["members"][0]["id"], &group["members"][0]["kind"]], ["Lin", "staff"]);
    assert_eq!(site.get("/v1/groups/wrSale/members/wmVip")["tags"], json!(["etGold"]));
    assert_eq!(
        ["wmVip", "wmZhouVip", "lin"].map(|id| site.relation("wrSale", id)),
        ["friend", "stranger", "staff"]
    );
    let relation = &site.get("/v1/customers/wmVip")["relations"][0];
    assert_eq!(
        [&relation["sales_userid"], &relation["tags"][0], &relation["phones"][0]],
        ["Lin", "etGold", "138****0001"]
    );
    for path in [
        "/v1/groups/wrNone",
        "/v1/groups/wrNone/members/wmVip",
        "/v1/customers/wmNobody",
        "/v1/nothing",
    ] {
        let (status, body) = site.request("GET", path, "");
        assert_eq!((status, &body["error"]["code"]), (404, &json!("not_found")), "{path}");
    }
    for path in ["/v1/status", "/v1/customers/wmVip", "/metrics"] {
        assert_eq!(
            site.http.get(format!("http://{}{path}", site.app().admin)).call().unwrap().status(),
            401
        );
        assert_eq!(
            site.http.get(format!("http://{}{path}", site.app().public)).call().unwrap().status(),
            404
        );
    }
}

#[test]
fn a_new_owner_does_not_inherit_the_old_owners_vip_while_the_pull_lags() {
    let mut site = Site::ready(VIP_RULE);
    site.announce(site.sandbox.change_owner("wrSale", "zhou"));
    assert_eq!(site.relation("wrSale", "wmVip"), "pending");
    for sender in ["wmVip", "wmZhouVip", "wmNobody"] {
        site.send("wrSale", sender, WORD);
    }
    site.pass(2 * SECOND);
    assert_eq!(
        site.heard(),
        ["wrSale @wmNobody: add the owner"],
        "a stranger to everyone need not wait"
    );
    let mut later = site.settled();
    later.sort();
    assert_eq!(later, ["wmZhouVip: link for 青禾", "wrSale @wmVip: add the owner"]);
}

#[test]
fn a_second_owner_change_outlives_the_pull_for_the_first() {
    let mut site = Site::ready(VIP_RULE);
    site.announce(site.sandbox.change_owner("wrSale", "zhou"));
    site.pass(2900);
    site.announce(site.sandbox.change_owner("wrSale", "Lin"));
    assert_eq!(site.say("wrSale", "wmZhouVip", WORD), ["wrSale @wmZhouVip: add the owner"]);
}

#[test]
fn every_kind_of_revocation_counts_from_its_acknowledgement() {
    let (stranger, friend) = ("wrSale @wmVip: add the owner", "wrSale @wmVip: see the notice");
    type Change = fn(&wecom_edge::sandbox::Sandbox) -> Vec<wecom_edge::sandbox::Event>;
    let revocations: [(Change, &[&str]); 8] = [
        (|sandbox| sandbox.delete_contact("Lin", "wmVip"), &[stranger]),
        (|sandbox| sandbox.customer_removes("Lin", "wmVip"), &[stranger]),
        (|sandbox| sandbox.hand_over("Lin", "wmVip", "zhou"), &[stranger]),
        (|sandbox| sandbox.set_tags("Lin", "wmVip", &["etSilver"]), &[friend]),
        (|sandbox| sandbox.delete_tag("etGold"), &[friend]),
        (|sandbox| sandbox.delete_tag("etLevels"), &[friend]),
        (|sandbox| sandbox.rename_tag("etGold", "旧金卡"), &[friend]),
        (|sandbox| sandbox.dismiss_group("wrSale"), &[]),
    ];
    for (at, (revoke, answer)) in revocations.into_iter().enumerate() {
        let mut site = Site::ready(VIP_RULE);
        site.announce(revoke(&site.sandbox));
        site.restart();
        assert_eq!(site.say("wrSale", "wmVip", WORD), answer, "revocation {at}, at once");
        site.sync();
        assert_eq!(site.say("wrSale", "wmVip", WORD), answer, "revocation {at}, after a reconcile");
        site.assert_index_equals_a_fresh_load();
    }
}

#[test]
fn only_a_change_that_could_alter_the_answer_makes_it_wait() {
    let hello = "[[rule]]\nname = 'hi'\nkeywords = ['你好']\n[[rule.case]]\nrelation = 'friend'\nreply = 'hi'";
    let mut site = Site::ready(&format!("{VIP_RULE}{hello}"));
    site.sandbox.fail("externalcontact/get", Fault::Status(500), When::always());
    site.announce(site.sandbox.add_contact("zhou", "wmVip", Contact::named("阿禾")));
    site.announce(site.sandbox.set_tags("Lin", "wmFriend", &["etGold"]));
    site.announce(site.sandbox.join_group("wrSale", &["wmNew"], 3));
    site.announce(site.sandbox.rename_group("wrSale", "冬茶"));
    for (sender, text) in
        [("wmFriend", "你好"), ("wmFriend", WORD), ("wmVip", WORD), ("wmNew", WORD)]
    {
        site.send("wrSale", sender, text);
    }
    site.work();
    let mut heard = site.heard();
    heard.sort();
    assert_eq!(heard, [LINK[0], "wrSale @wmFriend: hi", "wrSale @wmNew: add the owner"]);
    site.pass(11 * MINUTE);
    site.sandbox.clear_faults();
    assert_eq!(site.settled(), NOTHING, "it expires rather than get a wrong answer");
    assert_eq!(site.say("wrSale", "wmFriend", WORD), ["wmFriend: link for 小满"]);
}

#[test]
fn a_link_that_waits_in_the_outbox_is_not_sent_after_the_right_is_lost() {
    let mut site = Site::ready(VIP_RULE);
    site.sandbox.fail(BRIDGE, Fault::Status(503), When::always());
    site.send("wrSale", "wmVip", WORD);
    site.pass(5 * SECOND);
    site.announce(site.sandbox.set_tags("Lin", "wmVip", &[]));
    site.sandbox.clear_faults();
    assert_eq!(site.settled(), NOTHING);
    assert_eq!(site.get("/v1/messages")["items"][0]["state"], "expired");
}

#[test]
fn a_merged_reply_that_has_not_arrived_leaves_out_whoever_loses_the_right() {
    for (loser, keeper) in [("wmVip", "wmFriend"), ("wmFriend", "wmVip")] {
        let mut site = Site::ready(
            "[[rule]]\nname = 'r'\nkeywords = ['x']\n[[rule.case]]\nrelation = 'friend'\nreply = 'yes'",
        );
        site.sandbox.fail(BRIDGE, Fault::Status(503), When::next(1));
        site.send("wrSale", "wmVip", "x");
        site.send("wrSale", "wmFriend", "x");
        site.work();
        site.announce(site.sandbox.delete_contact("Lin", loser));
        assert_eq!(site.settled(), [format!("wrSale @{keeper}: yes")]);
    }
}

#[test]
fn an_unknown_group_is_fetched_once_and_a_foreign_one_is_left_alone() {
    let mut site = Site::ready(VIP_RULE);
    drop(site.sandbox.create_group("wrNew", "新群", "Lin", &["wmVip"]));
    assert_eq!(
        site.say("wrNew", "wmVip", WORD),
        LINK,
        "although its event was lost and the first pull lagged"
    );
    assert_eq!(site.say("wrForeign", "wmVip", WORD), NOTHING);
    let calls = site.sandbox.reads();
    assert_eq!(site.say("wrForeign", "wmFriend", WORD), NOTHING);
    assert_eq!((calls, site.sandbox.reads()), (4, 4));
}

#[test]
fn callbacks_are_kept_while_every_call_is_refused_and_the_import_follows() {
    let mut site = Site::seeded(VIP_RULE);
    site.sandbox.set_trusted(false);
    site.start();
    site.sandbox.verify_url(Receiver::App).unwrap();
    site.announce(site.sandbox.customer_removes("Lin", "wmFriend"));
    site.send("wrSale", "wmVip", WORD);
    site.send("", "wmZhouVip", WORD);
    site.pass(2 * MINUTE);
    let status = site.status();
    assert_eq!(status["ready"], false);
    assert!(
        status["sync"]["current"]["last_error"].as_str().unwrap().contains("企业可信IP"),
        "{status}"
    );
    assert!(
        site.sandbox.total_calls() < 120,
        "probing must be slow: {}",
        site.sandbox.total_calls()
    );
    assert_eq!(site.heard(), NOTHING, "nobody is called a stranger before the import");
    site.sandbox.set_trusted(true);
    assert!(site.settle() < 12 * SECOND);
    let mut heard = site.heard();
    heard.sort();
    assert_eq!(heard, [LINK[0], "wmZhouVip: link for 青禾"]);
    assert_eq!(site.relation("wrSale", "wmFriend"), "stranger");
}

#[test]
fn three_hundred_strangers_cost_a_few_messages_at_the_default_pace() {
    let mut site = Site::ready(VIP_RULE);
    for number in 0..300 {
        site.send("wrSale", &format!("wmStranger{number}"), WORD);
        if number % 10 == 0 {
            site.pass(50);
        }
    }
    assert!(site.settle() < 15 * SECOND);
    let delivered = site.delivered();
    let mentioned: Vec<_> = delivered.iter().flat_map(|message| message.mentions.clone()).collect();
    assert_eq!(mentioned, (0..300).map(|number| format!("wmStranger{number}")).collect::<Vec<_>>());
    assert!(delivered.len() <= 9, "{} messages", delivered.len());
}

#[test]
fn a_cooldown_is_for_one_sender_in_one_chat_and_survives_a_restart() {
    let mut site = Site::ready(&VIP_RULE.replace("cooldown_s = 0", ""));
    assert_eq!(site.say("wrSale", "wmVip", WORD), LINK);
    site.restart();
    assert_eq!(site.say("wrSale", "wmVip", WORD), NOTHING);
    assert_eq!(site.trail()["outcome"], "cooldown");
    assert_eq!(site.say("", "wmVip", WORD), LINK);
    assert_eq!(site.say("wrSale", "wmNobody", WORD).len(), 1);
    site.pass(MINUTE);
    assert_eq!(site.say("wrSale", "wmVip", WORD), LINK);
}

#[test]
fn vip_levels_come_from_tags_and_follow_the_config() {
    let config = |gold: u32| {
        format!(
            "[[vip]]\nlevel = 1\ntags = ['etSilver']\n[[vip]]\nlevel = {gold}\ntags = ['等级/金卡']\n\
             [[rule]]\nname = 'vip'\npattern = '^vip\\d$'\ncooldown_s = 0\n\
             [[rule.case]]\nvip = 1\nprivate = 'level {{{{ customer.vip_level }}}}'"
        )
    };
    let mut site = Site::ready(&config(2));
    assert_eq!(site.say("wrSale", "wmVip", "VIP1"), ["wmVip: level 2"]);
    assert_eq!(site.say("wrSale", "wmFriend", "vip1"), NOTHING);
    assert_eq!(site.count("t_wecom_customer WHERE vip_level = 2"), 2);
    site.reload(&config(3)).unwrap();
    assert_eq!(site.say("wrSale", "wmVip", "vip1"), ["wmVip: level 3"]);
    assert_eq!(site.count("t_wecom_customer WHERE vip_level = 3"), 2);
}

#[test]
fn a_nickname_stays_text_in_a_template() {
    let mut site = Site::seeded(VIP_RULE);
    let name = "{{ 7*7 }} <b>\"&\\";
    site.sandbox.seed(|| site.sandbox.rename_customer("wmVip", name));
    site = site.started();
    assert_eq!(site.say("wrSale", "wmVip", WORD), [format!("wmVip: link for {name}")]);
}
