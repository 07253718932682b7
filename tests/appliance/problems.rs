//! The one list of problems. The endpoints of pulls are in `listings` and `org`, the smart bot's
//! socket is in `smartbot`, and the archive is in `archive`.

use serde_json::json;
use wecom_edge::model::time::{MINUTE, SECOND};
use wecom_edge::sandbox::{Address, BRIDGE, Contact, EVERYTHING, Fault, SHOP, When};

use crate::delivery::{enqueue, with_webhook};
use crate::metrics::{alerting, notices, sample};
use crate::operator::run;
use crate::site::{NOTHING, Site, VIP_RULE};

const NO_PERMISSION: Fault = Fault::Errcode(48002);
const EVERY_ROUTE: &str = r#"
[kf]
hint = ""
[[rule]]
name = "order"
keywords = ["查单"]
cooldown_s = 0
case = [{ call = "@SHOP@" }]
[[rule]]
name = "label"
keywords = ["加标签"]
cooldown_s = 0
case = [{ add_tags = ["etSilver"] }]
[[rule]]
name = "hello"
on = "new_contact"
case = [{ reply = "欢迎" }]
[[rule]]
name = "enter"
on = "kf_enter"
case = [{ reply = "您好" }]
"#;

/// Makes work for one endpoint. The number differs at each use.
type Provoke = fn(&mut Site, usize);

fn send(site: &Site, request: serde_json::Value) {
    enqueue(site, request);
}

/// Each endpoint that carries a send, and the subject under which its failure is listed.
const SENDERS: [(&str, &str, Provoke); 10] = [
    (BRIDGE, "main", |site, _| send(site, json!({"channel": "main", "to": "wmVip", "text": "x"}))),
    (SHOP, "order", |site, _| site.send("", "wmVip", "查单")),
    ("message/send", "app", |site, n| {
        send(site, json!({"channel": "app", "to": "zhou", "text": format!("{n}")}))
    }),
    ("webhook/send", "ops", |site, _| send(site, json!({"channel": "ops", "text": "x"}))),
    ("externalcontact/mark_tag", "tag", |site, _| site.send("", "wmVip", "加标签")),
    ("externalcontact/add_msg_template", "broadcast", |site, _| {
        send(site, json!({"channel": "broadcast", "sender": "Lin", "to": ["wmVip"], "text": "x"}))
    }),
    ("externalcontact/send_welcome_msg", "welcome", |site, n| {
        site.announce(site.sandbox.add_contact("Lin", &format!("wm{n}"), Contact::named("新客")))
    }),
    ("kf/send_msg", "kf", |site, n| {
        site.announce([site.sandbox.kf_says(&format!("wm{n}"), "金卡口令")])
    }),
    ("kf/send_msg_on_event", "kf", |site, n| {
        site.announce([site.sandbox.kf_enters(&format!("wm{n}"), "poster", "")])
    }),
    ("kf/service_state/trans", "@KF@", |site, n| {
        site.announce([site.sandbox.kf_says(&format!("wm{n}"), "转人工")])
    }),
];

#[test]
fn each_endpoint_that_carries_a_send_is_listed_while_it_fails() {
    for (endpoint, subject, provoke) in SENDERS {
        for fault in [NO_PERMISSION, Fault::Errcode(-1), Fault::Status(502)] {
            let mut site = with_webhook(&format!("{EVERY_ROUTE}{VIP_RULE}"));
            let subject = subject.replace("@KF@", &site.sandbox.credentials().kf_account);
            site.sandbox.fail(endpoint, fault, When::always());
            provoke(&mut site, 1);
            site.pass(20 * SECOND);
            let listed = site.problems();
            let is_named = listed.contains(&format!("sends_failing {subject}"));
            assert!(is_named, "{endpoint} {fault:?}: {listed:?}");

            site.sandbox.clear_faults();
            site.pass(MINUTE);
            provoke(&mut site, 2);
            site.pass(2 * MINUTE);
            assert_eq!(site.problems(), NOTHING, "{endpoint} {fault:?}");
        }
    }
}

#[test]
fn each_endpoint_that_kf_reads_is_listed_while_it_fails() {
    let with_link = VIP_RULE.replace("add the owner", "{{ kf.link }}");
    for endpoint in ["kf/account/list", "kf/sync_msg", "kf/add_contact_way", "kf/service_state/get"]
    {
        for fault in [NO_PERMISSION, Fault::Status(502)] {
            let mut site = Site::seeded(&format!("[kf]\nhint = ''\n{with_link}"));
            site.sandbox.fail(endpoint, fault, When::always());
            site.start();
            site.pass(2 * SECOND);
            site.announce([site.sandbox.kf_servicer_takes("wmVip", "zhou")]);
            site.pass(2 * SECOND);
            site.announce([site.sandbox.kf_says("wmVip", "金卡口令")]);
            site.pass(18 * SECOND);
            let listed = site.status()["problems"].take();
            assert!(listed.to_string().contains(endpoint), "{endpoint} {fault:?}: {listed}");

            site.sandbox.clear_faults();
            site.pass(3 * MINUTE);
            assert_eq!(site.problems(), NOTHING, "{endpoint} {fault:?}");
        }
    }
}

#[test]
fn a_healthy_appliance_lists_nothing_and_nor_does_one_recipient_who_refuses() {
    let mut site = with_webhook(&format!("{EVERY_ROUTE}{VIP_RULE}"));
    for (number, (_, _, provoke)) in SENDERS.into_iter().enumerate() {
        provoke(&mut site, number);
    }
    for _ in 0..5 {
        send(&site, json!({"channel": "app", "to": "nobody", "text": "x"}));
        site.pass(10 * SECOND);
        assert_eq!(site.problems(), NOTHING);
    }
    assert_eq!(site.count("outbox WHERE state = 'failed'"), 5);
}

#[test]
fn a_bridge_that_is_down_is_named_everywhere_even_after_its_replies_expired() {
    let dead = "messages.ttl_s = 60\n[bridge.dead]\ntoken = 't'\nsend_url = '@SHOP@'";
    let mut site = alerting(dead);
    site.sandbox.set_reachable(Address::Shop, false).unwrap();
    send(&site, json!({"channel": "dead", "to": ["wm1", "wm2"], "text": "x", "ttl_s": 60}));
    site.pass(3 * MINUTE);
    assert_eq!(site.count("outbox WHERE state = 'expired'"), 2);

    assert_eq!(site.problems(), ["sends_failing dead"]);
    assert_eq!(sample(&site, "wecom_problems"), 1.0);
    assert_eq!(sample(&site, r#"wecom_problem{code="sends_failing",subject="dead"}"#), 1.0);
    let told = notices(&mut site);
    assert!(matches!(&told[..], [one] if one.starts_with("FIRING SendsFailing: dead")), "{told:?}");
    let check = run(&site, &["check"]);
    assert!(check.status == 1 && check.stdout.contains("2 have expired"), "{check:?}");
    assert!(run(&site, &["status"]).stdout.contains("sends_failing"));
}

#[test]
fn a_secret_that_is_reset_while_it_runs_is_listed() {
    let mut site = Site::ready("");
    site.sandbox.fail("gettoken", Fault::Errcode(40001), When::always());
    site.sandbox.expire_tokens();
    send(&site, json!({"channel": "app", "to": "zhou", "text": "x"}));
    site.pass(20 * SECOND);
    let listed = site.problems();
    assert!(listed.contains(&"secret_refused wecom.app.secret".into()), "{listed:?}");
    site.sandbox.clear_faults();
    site.pass(70 * MINUTE);
    send(&site, json!({"channel": "app", "to": "zhou", "text": "y"}));
    site.pass(2 * MINUTE);
    assert_eq!(site.problems(), NOTHING);
}

#[test]
fn sends_that_wecom_accepts_and_then_reports_as_failed_are_counted_and_listed() {
    let mut site = Site::ready(&format!("[kf]\n{VIP_RULE}"));
    for number in 0..20 {
        site.announce([site.sandbox.kf_says(&format!("wm{number}"), "金卡口令")]);
        site.settle();
        let sent = site.sandbox.delivered().pop().unwrap();
        site.announce([site.sandbox.kf_fail_send(&sent.id, 1).unwrap()]);
        site.pass(SECOND);
    }
    assert_eq!(site.problems(), ["sends_failing kf"]);
    assert_eq!(sample(&site, r#"wecom_sends_total{channel="kf",state="failed"}"#), 20.0);
    assert_eq!(sample(&site, "wecom_message_errors_total"), 20.0);
    site.announce([site.sandbox.kf_says("wmVip", "金卡口令")]);
    site.pass(20 * SECOND);
    assert_eq!(site.problems(), NOTHING);
}

#[test]
fn each_name_in_the_rules_that_matches_nothing_is_listed_until_it_does() {
    let rule = r#"
        [[rule]]
        name = "names"
        keywords = ["x"]
        groups = ["wrLater"]
        case = [{ tags = ['等级/"钻"\卡'], attributes = { spend = { min = 1 } }, private = "y" }]
    "#;
    let mut site = Site::ready(rule);
    site.pass(20 * SECOND);
    let names = [r#"tag_unknown 等级/"钻"\卡"#, "attribute_unknown spend", "group_unknown wrLater"];
    assert_eq!(site.problems(), names);
    let escaped = r#"wecom_problem{code="tag_unknown",subject="等级/\"钻\"\\卡"}"#;
    assert_eq!(sample(&site, escaped), 1.0);

    site.announce(site.sandbox.create_tag("etLevels", "etDiamond", r#""钻"\卡"#));
    site.announce(site.sandbox.create_group("wrLater", "后来", "Lin", &[]));
    std::fs::write(site.folder.path().join("spend.csv"), "external_userid,spend\nwmVip,5\n")
        .unwrap();
    run(&site, &["import", "spend.csv"]).succeeded();
    site.pass(20 * SECOND);
    assert_eq!(site.problems(), NOTHING);

    site.announce(site.sandbox.rename_tag("etDiamond", "旧卡"));
    site.pass(20 * SECOND);
    assert_eq!(site.problems(), names[..1]);
}

#[test]
fn a_reload_that_is_not_in_force_is_listed_until_one_is() {
    let mut site = Site::ready(VIP_RULE);
    site.reload(&format!("[kf]\n{VIP_RULE}")).unwrap_err();
    assert_eq!(site.problems(), ["restart_needed kf"]);
    site.reload(VIP_RULE).unwrap();
    assert_eq!(site.problems(), NOTHING);
    site.reload(&VIP_RULE.replace("{{ customer.name }}", "{{ customer.name")).unwrap_err();
    assert!(matches!(&site.problems()[..], [one] if one.starts_with("reload_failed ")));
    site.reload(VIP_RULE).unwrap();
    assert_eq!(site.problems(), NOTHING);
}

#[test]
fn an_alert_that_begins_during_an_outage_arrives_before_its_end_is_told() {
    let timeout = Fault::Silence { lasts: SECOND, has_effect: false };
    for fault in [timeout, Fault::Status(502), Fault::Errcode(-1)] {
        let mut site = alerting("");
        site.sandbox.fail(EVERYTHING, fault, When::always());
        send(&site, json!({"channel": "app", "to": "zhou", "text": "x", "ttl_s": 3600}));
        site.pass(5 * MINUTE);
        site.sandbox.clear_faults();
        site.pass(5 * MINUTE);
        send(&site, json!({"channel": "app", "to": "zhou", "text": "y"}));
        site.pass(MINUTE);
        let told = notices(&mut site);
        let place = |start| told.iter().position(|line| line.starts_with(start));
        let (firing, resolved) =
            (place("FIRING SendsFailing: app"), place("RESOLVED SendsFailing: app"));
        assert!(firing.is_some() && firing < resolved, "{fault:?}: {told:?}");
    }
}
