//! The outbox and the client under stale tokens, quotas, faults and pauses.

use std::collections::HashMap;

use serde_json::{Value, json};
use wecom_edge::model::time::{MINUTE, SECOND};
use wecom_edge::sandbox::{Address, BRIDGE, Channel, EVERYTHING, Fault, When};

use crate::site::{NOTHING, Site, VIP_RULE, wait_until};

const SEND: &str = "message/send";

pub fn enqueue(site: &Site, request: Value) -> String {
    let (status, body) = site.post("/v1/messages", request);
    assert_eq!(status, 202, "{body}");
    body["id"].as_str().unwrap().into()
}

pub fn state(site: &Site, id: &str) -> String {
    site.get(&format!("/v1/messages/{id}"))["state"].as_str().unwrap().into()
}

fn to_app(site: &Site, to: &str, text: &str) -> String {
    enqueue(site, json!({"channel": "app", "to": to, "text": text}))
}

fn hire(site: &Site, count: usize) -> Vec<String> {
    let staff: Vec<String> = (0..count).map(|number| format!("staff{number}")).collect();
    site.sandbox
        .seed(|| staff.iter().for_each(|userid| drop(site.sandbox.add_staff(userid, "员工", &[]))));
    staff
}

pub fn with_webhook(extra: &str) -> Site {
    let mut site = Site::seeded("");
    site.configure(&format!(
        "{extra}\n[webhook.ops]\nkey = '{}'\n",
        site.sandbox.credentials().webhook_key
    ));
    site.started()
}

#[test]
fn two_hundred_sends_that_meet_a_stale_token_cause_one_refresh() {
    for spoil in
        [wecom_edge::sandbox::Sandbox::expire_tokens, wecom_edge::sandbox::Sandbox::void_tokens]
    {
        let mut site = Site::ready("[wecom]\ncalls_per_minute = 100000");
        let id = enqueue(&site, json!({"channel": "app", "to": hire(&site, 200), "text": "到货"}));
        spoil(&site.sandbox);
        assert_eq!((site.settled().len(), site.sandbox.calls("gettoken")), (200, 1));
        assert_eq!(state(&site, &id), "sent");
    }
}

#[test]
fn a_wrong_secret_is_not_retried_into_a_ban() {
    let mut site = Site::seeded("[wecom.app]\nsecret = 'wrong'");
    site.start();
    to_app(&site, "zhou", "x");
    for _ in 0..10 {
        site.post("/v1/sync", json!({}));
        site.pass(5 * SECOND);
    }
    assert!(
        site.sandbox.calls("gettoken") <= 2,
        "one for each secret: {}",
        site.sandbox.calls("gettoken")
    );
    assert!(site.status().to_string().contains("40001"));
    let quotas = site.status()["quotas"].as_array().unwrap().clone();
    let used: u64 = quotas.iter().map(|quota| quota["used_last_minute"].as_u64().unwrap()).sum();
    assert_eq!(used, site.sandbox.total_calls(), "{quotas:?}");
}

#[test]
fn a_quota_block_leaves_that_endpoint_alone_and_the_others_flowing() {
    let mut site = with_webhook(VIP_RULE);
    site.sandbox.block(SEND, MINUTE);
    let first = to_app(&site, "zhou", "1");
    site.work();
    to_app(&site, "Lin", "2");
    enqueue(&site, json!({"channel": "ops", "text": "告警"}));
    site.announce(site.sandbox.set_tags("Lin", "wmFriend", &["etGold"]));
    site.send("wrSale", "wmFriend", "金卡口令");
    site.pass(59 * SECOND);
    assert_eq!((site.sandbox.calls(SEND), site.heard().len()), (1, 2));
    assert_eq!(site.settled().len(), 2);
    assert_eq!(
        site.get(&format!("/v1/messages/{first}"))["recipients"][0]["attempts"],
        1,
        "a block spends no attempt"
    );
}

#[test]
fn held_sends_count_towards_the_backlog() {
    let mut site = Site::ready("messages.max_backlog = 2");
    site.request("PUT", "/v1/pauses/all", "");
    enqueue(&site, json!({"channel": "app", "to": ["zhou", "Lin"], "text": "到货"}));
    site.pass(3 * SECOND);
    assert_eq!(site.count("outbox WHERE state = 'held'"), 2);
    assert_eq!(
        site.post("/v1/messages", json!({"channel": "app", "to": "zhou", "text": "x"})).0,
        503
    );
}

#[test]
fn too_many_concurrent_calls_lower_the_concurrency() {
    let mut site = Site::ready("[wecom]\ncalls_per_minute = 100000");
    site.sandbox.set_concurrency(4);
    site.sandbox.delay(SEND, 5);
    enqueue(&site, json!({"channel": "app", "to": hire(&site, 200), "text": "到货"}));
    assert_eq!(site.settled().len(), 200);
    // At worst a full wave of 128 is refused, then half as many, and so on. Unlowered, it is thousands.
    assert!(site.sandbox.calls(SEND) < 500, "{} calls", site.sandbox.calls(SEND));
}

#[test]
fn the_default_pace_trips_no_quota_and_no_member_loses_a_message() {
    let mut site = Site::ready("");
    site.sandbox.set_quota(2000, 150_000);
    let staff = hire(&site, 700);
    (0..3).for_each(|round| {
        drop(enqueue(&site, json!({"channel": "app", "to": staff, "text": format!("{round}")})))
    });
    (0..40).for_each(|_| drop(to_app(&site, "zhou", "the same words")));
    assert!(site.settle() > MINUTE);
    assert_eq!((site.heard().len(), site.sandbox.quota_trips()), (2140, 0));
}

#[test]
fn with_calls_failing_and_stalling_everything_arrives_once_and_in_order_or_is_unknown() {
    let mut site = with_webhook("[wecom]\ntimeout_ms = 400");
    let faults = [
        (Fault::Status(500), 0.04),
        (Fault::EffectThen500, 0.04),
        (Fault::Errcode(-1), 0.02),
        (Fault::StallAfter(600), 0.02),
    ];
    for (seed, (fault, share)) in (0..).zip(faults) {
        site.sandbox.fail(EVERYTHING, fault, When::share(share, seed));
    }
    let lanes = [
        json!({"channel": "app", "to": "zhou"}),
        json!({"channel": "app", "to": "lin"}),
        json!({"channel": "main", "chat_id": "wrSale"}),
        json!({"channel": "main", "to": "wmVip"}),
        json!({"channel": "ops"}),
    ];
    let mut ids = HashMap::new();
    for (number, (lane, mut request)) in
        (0..40).flat_map(|number| lanes.iter().cloned().enumerate().map(move |lane| (number, lane)))
    {
        request["text"] = format!("{lane}/{number:02}").into();
        ids.insert(format!("{lane}/{number:02}"), enqueue(&site, request));
    }
    site.settle();
    let texts: Vec<String> = site.delivered().into_iter().map(|message| message.text).collect();
    for lane in 0..lanes.len() {
        let arrived: Vec<_> =
            texts.iter().filter(|text| text.starts_with(&format!("{lane}/"))).collect();
        assert!(arrived.is_sorted_by(|a, b| a < b), "lane {lane}: {arrived:?}");
    }
    let states: Vec<_> = ids.iter().map(|(text, id)| (text, state(&site, id))).collect();
    for (text, state) in &states {
        assert!(
            (state == "sent" && texts.contains(text))
                || (state == "unknown" && text.starts_with("4/")),
            "{text} is {state}"
        );
    }
    assert!(
        states.iter().any(|(_, state)| state == "unknown") && site.sandbox.calls(SEND) > 80,
        "the faults must have struck"
    );
}

#[test]
fn a_first_retry_comes_within_two_seconds_with_the_same_id_and_body() {
    let mut site = Site::ready(VIP_RULE);
    site.sandbox.fail(BRIDGE, Fault::EffectThen500, When::next(1));
    site.send("wrSale", "wmNobody", "金卡口令");
    site.work();
    site.send("wrSale", "wmZhouVip", "金卡口令");
    assert_eq!(
        site.settled(),
        ["wrSale @wmNobody: add the owner", "wrSale @wmZhouVip: add the owner"]
    );
    let attempts = site.sandbox.bridge_attempts();
    assert!(attempts[0].body == attempts[1].body && attempts[1].at - attempts[0].at < 2 * SECOND);
}

#[test]
fn a_send_cut_off_by_a_crash_is_repeated_only_where_the_receiver_drops_repeats() {
    let mut site = with_webhook("");
    let gates = [BRIDGE, "webhook/send"].map(|target| site.sandbox.hold(target, When::next(1)));
    let ids = [
        json!({"channel": "main", "to": "wmVip", "text": "a"}),
        json!({"channel": "ops", "text": "b"}),
    ]
    .map(|request| enqueue(&site, request));
    let outbox = site.workers().iter_mut().find(|worker| worker.name == "outbox").unwrap();
    outbox.stage.step().unwrap();
    assert!(gates.iter().all(|gate| gate.wait_for(1)));
    drop(gates);
    site.restart();
    assert_eq!(site.settled().len(), 2);
    assert_eq!(ids.map(|id| state(&site, &id)), ["sent", "unknown"]);
    assert_eq!((site.sandbox.bridge_attempts().len(), site.sandbox.calls("webhook/send")), (2, 1));
}

#[test]
fn a_stalled_chat_or_a_dead_channel_holds_up_no_other() {
    let mut site = Site::ready("[bridge.dead]\ntoken = 't'\nsend_url = '@SHOP@'");
    site.sandbox.set_reachable(Address::Shop, false).unwrap();
    let gate = site.sandbox.hold(BRIDGE, When::next(1));
    let step = |site: &mut Site| {
        drop(site.workers().iter_mut().find(|worker| worker.name == "outbox").unwrap().stage.step())
    };
    enqueue(&site, json!({"channel": "main", "chat_id": "wrStalled", "text": "1"}));
    step(&mut site);
    assert!(gate.wait_for(1));
    let behind = enqueue(&site, json!({"channel": "main", "chat_id": "wrStalled", "text": "2"}));
    enqueue(&site, json!({"channel": "dead", "to": "wmVip", "text": "x"}));
    let others = [
        enqueue(&site, json!({"channel": "main", "chat_id": "wrSale", "text": "y"})),
        to_app(&site, "zhou", "z"),
    ];
    wait_until("the others are sent", || {
        step(&mut site);
        others.iter().all(|id| state(&site, id) == "sent")
    });
    assert_eq!(state(&site, &behind), "queued");
    gate.release();
}

#[test]
fn recipients_who_keep_failing_do_not_starve_the_rest_of_their_channel() {
    let mut site = Site::ready("");
    site.sandbox.fail(BRIDGE, Fault::Status(500), When::always());
    enqueue(
        &site,
        json!({"channel": "main", "to": (0..100).map(|n| format!("wm{n}")).collect::<Vec<_>>(), "text": "x"}),
    );
    site.pass(30 * SECOND);
    enqueue(&site, json!({"channel": "main", "chat_id": "wrSale", "text": "y"}));
    site.pass(200);
    assert!(site.sandbox.bridge_attempts().iter().any(|attempt| attempt.body.contains("wrSale")));
}

#[test]
fn dropping_a_request_drops_it_for_everyone_and_spellings_share_a_pace() {
    let mut site = Site::ready("");
    let id = enqueue(&site, json!({"channel": "app", "to": ["zhou", "lin"], "text": "x"}));
    assert_eq!(site.request("DELETE", &format!("/v1/messages/{id}"), "").0, 200);
    assert_eq!(site.settled(), NOTHING);
    (0..40).for_each(|number| drop(to_app(&site, ["Lin", "lin"][number % 2], &number.to_string())));
    assert_eq!(site.settled(), (0..40).map(|number| format!("lin: {number}")).collect::<Vec<_>>());
}

#[test]
fn a_primary_that_passes_probes_and_fails_sends_is_tried_ever_less_often() {
    let mut site = Site::ready("[wecom]\nbackup_api_base = '@BACKUP@'");
    let mut times_on_backup = Vec::new();
    for text in ["a", "b", "c"] {
        site.sandbox.fail(SEND, Fault::Status(502), When::next(4));
        to_app(&site, "zhou", text);
        site.settle();
        times_on_backup.push(
            (1..)
                .find(|_| {
                    site.pass(SECOND);
                    site.status()["breaker"] == "healthy"
                })
                .unwrap(),
        );
    }
    assert!(times_on_backup[0] < 10 && times_on_backup[2] > 40, "{times_on_backup:?}");
}

#[test]
fn private_texts_leave_before_group_chatter() {
    let mut site = Site::ready("[bridge.main]\nsend_per_minute = 1");
    enqueue(&site, json!({"channel": "main", "chat_id": ["wrA", "wrB"], "text": "chatter"}));
    enqueue(&site, json!({"channel": "main", "to": "wmVip", "text": "offer"}));
    assert_eq!(site.settled(), ["wmVip: offer", "wrA: chatter", "wrB: chatter"]);
}

#[test]
fn with_the_primary_dead_everything_leaves_by_the_backup_and_recovery_is_automatic() {
    let mut site = Site::ready("[wecom]\nbackup_api_base = '@BACKUP@'");
    site.sandbox.set_reachable(Address::Primary, false).unwrap();
    enqueue(
        &site,
        json!({"channel": "app", "to": ["zhou", "lin"], "card": {"title": "到货", "description": "龙井", "url": "https://shop.example"}}),
    );
    site.settle();
    assert_eq!(
        site.delivered().iter().map(|message| &*message.kind).collect::<Vec<_>>(),
        ["textcard"; 2]
    );
    site.pass(5 * MINUTE);
    assert_eq!(site.status()["breaker"], "backup");
    site.sandbox.set_reachable(Address::Primary, true).unwrap();
    site.pass(10 * SECOND);
    assert_eq!(site.status()["breaker"], "healthy");
    site.sandbox.set_reachable(Address::Backup, false).unwrap();
    to_app(&site, "zhou", "back");
    assert_eq!((site.settle(), site.heard()), (0, vec!["zhou: back".to_owned()]));
}

#[test]
fn while_calls_fail_cards_and_images_go_as_plain_text_but_refusals_do_not_count() {
    let mut site = Site::ready("");
    let image = json!({"channel": "app", "to": "zhou", "image_base64": "iVBORw0KGgoAAAANSUhEUg==", "text": "新品图"});
    enqueue(
        &site,
        json!({"channel": "app", "to": (0..30).map(|n| format!("nobody{n}")).collect::<Vec<_>>(), "text": "x"}),
    );
    site.settle();
    enqueue(&site, image.clone());
    site.settle();
    assert_eq!(
        (&*site.delivered()[0].kind, &site.status()["breaker"]),
        ("image", &json!("healthy"))
    );
    site.sandbox.fail(EVERYTHING, Fault::Status(503), When::always());
    enqueue(&site, json!({"channel": "app", "to": "nobody", "text": "x"}));
    site.pass(30 * SECOND);
    enqueue(&site, image);
    enqueue(
        &site,
        json!({"channel": "app", "to": "lin", "markdown": true, "text": "**到货** [下单](https://shop.example)"}),
    );
    assert_eq!(site.status()["breaker"], "plain_text");
    site.sandbox.clear_faults();
    let mut heard = site.settled();
    heard.sort();
    assert_eq!(heard, ["lin: 到货 下单 https://shop.example", "zhou: 新品图"]);
}

#[test]
fn a_long_text_arrives_whole_and_in_order_through_failures() {
    let mut site = Site::ready("");
    let text: String =
        (0..700).map(|number| format!("第{number}号😀https://shop.example/{number}，")).collect();
    site.sandbox.fail(EVERYTHING, Fault::EffectThen500, When::share(0.3, 1));
    for request in [
        json!({"channel": "app", "to": "zhou", "text": text}),
        json!({"channel": "main", "chat_id": "wrSale", "text": text}),
    ] {
        let id = enqueue(&site, request);
        site.settle();
        let parts: Vec<String> = site.delivered().into_iter().map(|part| part.text).collect();
        assert!(parts.len() > 10 && parts.concat() == text && state(&site, &id) == "sent");
    }
}

#[test]
fn a_request_has_a_result_for_each_recipient_and_a_key_that_survives_a_restart() {
    let mut site = Site::ready("");
    let request = json!({"channel": "app", "to": "zhou|ghost|ZHOU", "text": "周会", "idempotency_key": "k-1"});
    let id = enqueue(&site, request.clone());
    site.restart();
    assert_eq!(enqueue(&site, request), id);
    assert_eq!(
        site.post(
            "/v1/messages",
            json!({"channel": "app", "to": "lin", "text": "周会", "idempotency_key": "k-1"})
        )
        .0,
        409
    );
    assert_eq!(site.settled(), ["zhou: 周会"]);
    let result = site.get(&format!("/v1/messages/{id}"));
    assert_eq!(
        [&result["state"], &result["recipients"][0]["state"], &result["recipients"][1]["state"]],
        ["failed", "sent", "failed"]
    );
    for bad in [
        json!({"channel": "fax", "to": "a", "text": "x"}),
        json!({"channel": "app", "to": "@all", "text": "x"}),
        json!({"channel": "app", "to": [], "text": "x"}),
        json!({"channel": "app", "to": "a", "text": " "}),
        json!({"channel": "call", "to": "a", "text": "x"}),
        json!([]),
    ] {
        assert_eq!(site.post("/v1/messages", bad.clone()).0, 400, "{bad}");
    }
}

#[test]
fn failed_and_expired_sends_can_be_listed_resent_or_dropped() {
    let mut site = Site::ready("");
    let ids = ["newcomer", "ghost"].map(|to| to_app(&site, to, "欢迎"));
    site.sandbox.set_reachable(Address::Bridge, false).unwrap();
    let late =
        enqueue(&site, json!({"channel": "main", "to": "wmVip", "text": "限时", "ttl_s": 30}));
    site.settle();
    assert_eq!(site.get("/v1/messages?state=failed")["items"].as_array().unwrap().len(), 2);
    assert_eq!(state(&site, &late), "expired");
    site.sandbox.seed(|| site.sandbox.add_staff("newcomer", "新人", &[]));
    let resend =
        |site: &Site| site.request("POST", &format!("/v1/messages/{}/resend", ids[0]), "{}").0;
    assert_eq!(resend(&site), 200);
    assert_eq!(
        site.request("DELETE", &format!("/v1/messages/{}", ids[1]), "").1["recipients"][0]["state"],
        "dropped"
    );
    assert_eq!(site.settled(), ["newcomer: 欢迎"]);
    assert_eq!(resend(&site), 409);
}

#[test]
fn each_pause_switch_holds_what_is_queued_and_stops_new_answers() {
    for switch in ["all", "rule/vip", "group/wrSale", "channel/main"] {
        let mut site = Site::ready(VIP_RULE);
        site.send("wrSale", "wmVip", "金卡口令");
        site.work_only(|name| name == "bot");
        assert_eq!(site.request("PUT", &format!("/v1/pauses/{switch}"), "{}").0, 204);
        site.restart();
        assert_eq!(site.say("wrSale", "wmNobody", "金卡口令"), NOTHING, "{switch}");
        to_app(&site, "zhou", "unrelated");
        assert_eq!(site.settled().len(), usize::from(switch != "all"));
        assert_eq!(site.request("DELETE", &format!("/v1/pauses/{switch}"), "").0, 204);
        site.settle();
        let by_bridge: Vec<_> = site
            .delivered()
            .into_iter()
            .filter(|message| message.channel == Channel::Bridge)
            .map(|message| message.text)
            .collect();
        assert_eq!(by_bridge, ["link for 阿禾"], "{switch}");
        assert_eq!(site.request("PUT", "/v1/pauses/rule/misspelt", "{}").0, 404);
    }
}

#[test]
fn a_dry_run_decides_and_records_and_sends_nothing_then_or_later() {
    let mut site = Site::ready(&format!("dry_run = true\n{VIP_RULE}"));
    to_app(&site, "zhou", "x");
    assert_eq!(site.say("wrSale", "wmVip", "金卡口令"), NOTHING);
    let send = &site.get("/v1/inbox")["items"][0]["sends"][0];
    assert_eq!([&send["state"], &send["text"]], ["dry_run", "link for 阿禾"]);
    site.reload(VIP_RULE).unwrap();
    assert_eq!(site.settled(), NOTHING);
}

#[test]
fn calls_to_wecom_go_through_the_egress_proxy() {
    use std::net::{TcpListener, TcpStream};
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut site =
        Site::seeded(&format!("[wecom]\nproxy = 'http://{}'", proxy.local_addr().unwrap()));
    // It relays to the sandbox's second address, so only calls that take it can work.
    let exit = site.sandbox.backup_api_base().replace("http://", "");
    site.sandbox.set_reachable(Address::Primary, false).unwrap();
    std::thread::spawn(move || {
        for client in proxy.incoming().map(Result::unwrap) {
            let server = TcpStream::connect(&exit).unwrap();
            for (mut from, mut to) in
                [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)]
            {
                to.set_nodelay(true).unwrap();
                std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            }
        }
    });
    site = site.started();
    assert_eq!(site.status()["counts"]["relations"], 3);
}
