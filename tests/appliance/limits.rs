//! Input just past the limits in `docs/limits.md`. Those of spreadsheets and images are tested beside their code.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use wecom_edge::model::time::SECOND;

use crate::delivery::{enqueue, state};
use crate::front::front;
use crate::process::run;
use crate::site::{NOTHING, Site, VIP_RULE};

fn post(site: &Site, path: &str, body: impl ToString) -> u16 {
    let request = site.http.post(format!("http://{}{path}", site.app().public));
    request.header("authorization", "Bearer k").send(body.to_string()).unwrap().status().as_u16()
}

#[test]
fn an_envelope_may_be_only_so_deep_and_so_wide() {
    let site = Site::ready("");
    let envelope = |inner: String| {
        post(&site, "/callback/app", format!("<xml><Encrypt>x</Encrypt>{inner}</xml>"))
    };
    let nested = |levels| "<a>".repeat(levels) + &"</a>".repeat(levels);
    // 403 is for the signature: the envelope itself was read.
    assert_eq!([envelope(nested(15)), envelope(nested(16))], [403, 400]);
    assert_eq!([4095, 4096].map(|count| envelope("<a></a>".repeat(count))), [403, 400]);
}

#[test]
fn a_long_name_over_many_children_costs_no_more_memory_than_its_body() {
    let site = Site::seeded_in_real_time("");
    let server = crate::process::Server::ready(&site);
    let name = "a".repeat(100_000);
    let body = format!("<xml><{name}>{}</{name}></xml>", "<b></b>".repeat(4000));
    let reply = site.http.post(format!("http://{}/callback/app", server.public)).send(body);
    assert_eq!(reply.unwrap().status(), 400);
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.id())).unwrap();
    let peak = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap();
    assert!(peak.parse::<u64>().unwrap() < 200 << 10, "{peak} KiB");
}

#[test]
fn a_request_head_may_be_only_so_long() {
    let site = Site::ready("");
    for headers in [format!("x: {}\r\n", "a".repeat(100 << 10)), "x: a\r\n".repeat(101)] {
        let mut stream = TcpStream::connect(site.app().public).unwrap();
        // The answer may come, and the connection close, before all of it is written.
        stream.write_all(format!("GET /health HTTP/1.1\r\n{headers}\r\n").as_bytes()).ok();
        let mut status = [0; 12];
        stream.read_exact(&mut status).unwrap();
        assert_eq!(&status, b"HTTP/1.1 431");
    }
}

#[test]
fn a_bridges_ids_records_and_nesting_are_bounded() {
    let site = Site::ready(
        "[bridge.own]\ntoken = 'k'\n[bridge.gw]\ntoken = 'k'\n\
         inbound = { id = '/id', official_sender = '/sender', official_chat = '/chat_id', text = '/text' }",
    );
    let message = |key: &str, value: Value| {
        let mut message = json!({"id": "1", "sender": "wmVip", "chat_id": "wrSale", "text": "x"});
        message[key] = value;
        message
    };
    let nested = |levels| (0..levels).fold(json!(1), |inner, _| json!([inner]));
    for path in ["/bridge/own", "/bridge/gw"] {
        for key in ["id", "sender", "chat_id"] {
            assert_eq!(
                post(&site, path, message(key, "a".repeat(257).into())),
                400,
                "{path} {key}"
            );
        }
        assert_eq!(post(&site, path, message("text", nested(128))), 400);
    }
    let records = |count| json!(vec![message("id", "a".repeat(256).into()); count]);
    assert_eq!((post(&site, "/bridge/gw", records(1001)), site.count("inbox")), (400, 0));
    assert_eq!((post(&site, "/bridge/gw", records(1000)), site.count("inbox")), (200, 1));
}

#[test]
fn a_reply_that_would_pass_the_longest_text_is_not_sent() {
    let mut site = Site::ready(
        "[[rule]]\nname = 'echo'\nkeywords = ['x']\ncooldown_s = 0\n[[rule.case]]\nreply = '{{ text }}'",
    );
    assert_eq!(site.say("", "wmVip", &"x".repeat((64 << 10) + 1)), NOTHING);
    assert!(site.trail()["error"].as_str().unwrap().contains("over 64 KiB"));
    assert_eq!(site.say("", "wmVip", &"x".repeat(64 << 10)).len(), 32);
}

#[test]
fn a_send_past_any_limit_is_refused_whole() {
    let site = Site::ready("");
    let ids = |count: usize| json!((0..count).map(|at| format!("id{at}")).collect::<Vec<_>>());
    let long = |bytes: usize| "a".repeat(bytes);
    let image = BASE64_STANDARD.encode([b"\x89PNG", &vec![0; 10 << 20][..]].concat());
    let card = json!({"title": "t", "url": "u", "description": long(20_000)});
    for (fields, why) in [
        (json!({"text": long((64 << 10) + 1)}), "64 KiB"),
        (json!({"to": ids(1001)}), "1,000 recipients"),
        (json!({"to": ids(1000), "text": long(20_000)}), "16 MiB"),
        (json!({"to": ids(1000), "card": card}), "16 MiB"),
        (json!({"to": long(257)}), "too long"),
        (json!({"idempotency_key": long(257)}), "256 bytes"),
        (json!({"account": long(257)}), "256 bytes"),
        (json!({"menu": ids(11)}), "10 choices"),
        (json!({"image_base64": image}), "10 MiB"),
        (json!({"channel": "main", "to": null, "chat_id": "wrSale", "mentions": ids(101)}), "100"),
        (
            json!({"channel": "main", "to": null, "chat_id": "wrSale", "mentions": [long(257)]}),
            "256 bytes",
        ),
        (json!({"channel": "broadcast", "sender": "Lin", "to": ids(10_001)}), "10,000"),
        (
            json!({"channel": "broadcast", "sender": "Lin", "to": null, "chat_id": ids(2001)}),
            "2,000",
        ),
        (json!({"channel": "broadcast", "sender": "Lin", "text": long(4001)}), "4,000"),
    ] {
        let mut request = json!({"channel": "app", "to": "zhou", "text": "x"});
        request.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        let (status, reply) = site.post("/v1/messages", request);
        assert!(status == 400 && reply.to_string().contains(why), "{why}: {reply}");
    }
    assert_eq!(site.count("outbox"), 0);
}

#[test]
fn a_rehearsal_and_a_json_row_keep_to_the_limits_of_what_they_stand_for() {
    let site = Site::ready("");
    let say = |bytes| site.post("/v1/say", json!({"sender": "a", "text": "a".repeat(bytes)})).0;
    assert_eq!([say(1 << 20), say((1 << 20) + 1)], [200, 400]);
    let set =
        |row: Value| site.request("PATCH", "/v1/customers/wmVip/attributes", row.to_string()).0;
    let wide = |columns| (0..columns).map(|at| (format!("a{at}"), 1)).collect();
    assert_eq!([set(wide(255)), set(wide(256))], [200, 400]);
    assert_eq!(
        [32_767, 32_768].map(|length| set(json!({"note": "长".repeat(length)}))),
        [200, 400]
    );
    assert_eq!(set(json!({"a".repeat(32_768): 1})), 400);
}

#[test]
fn a_json_body_may_hold_only_so_many_values() {
    let site = Site::ready("");
    let list = |item: &str, count| format!("[{}]", vec![item; count].join(","));
    let status = |body: String| site.request("POST", "/v1/attributes?preview=true", body).0;
    assert_eq!(status(list(r#"{"external_userid":"wmVip","a":1}"#, 3)), 200);
    assert_eq!(status(list("{}", 100_001)), 413);
    assert_eq!(status(list("1", 1_000_002)), 413);
}

#[test]
fn a_reply_from_wecom_that_is_too_large_or_never_ends_is_given_up() {
    let mut site = Site::seeded("");
    let (page, pages) = std::sync::mpsc::channel();
    let api = front(&site, move |endpoint, _| match endpoint {
        "externalcontact/get" => {
            page.send(()).unwrap();
            Some(
                json!({"external_contact": {"external_userid": "wmVip"}, "next_cursor": fastrand::u64(..).to_string()}),
            )
        }
        "webhook/send" => Some(json!({"errcode": 0, "errmsg": "a".repeat(32 << 20)})),
        _ => None,
    });
    site.configure(&format!("{api}wecom.timeout_ms = 60000\n[webhook.ops]\nkey = 'k'"));
    site = site.started();
    let id = enqueue(&site, json!({"channel": "ops", "text": "x"}));
    site.settle();
    assert_eq!(state(&site, &id), "unknown");
    site.announce(site.sandbox.set_tags("Lin", "wmVip", &[]));
    site.pass(3 * SECOND);
    assert_eq!(pages.try_iter().count(), 20);
}

#[test]
fn a_config_past_any_limit_is_refused() {
    let mut site = Site::empty("");
    let intents = |count: usize, examples: usize| -> String {
        let examples = json!(vec!["退".repeat(100); examples]);
        (0..count)
            .map(|at| format!("[[intent]]\nname = 'i{at}'\nexamples = {examples}\n"))
            .collect()
    };
    let accounts = json!((0..201).map(|at| format!("wk{at}")).collect::<Vec<_>>());
    let nested = format!("{{{{ {}1{} }}}}", "(".repeat(200), ")".repeat(200));
    for (config, why) in [
        ("admin.token = { file = '/dev/zero' }".into(), "over 4 KiB"),
        (format!("admin.token = '{}'", "a".repeat(4097)), "over 4 KiB"),
        ("server.tls = { cert = '/dev/zero', key = '/dev/zero' }".into(), "over 1024 KiB"),
        (format!("kf.accounts = {accounts}"), "up to 200"),
        ("kf.accounts = ['wk1', 'wk1']".into(), "each once"),
        (intents(501, 1), "500 intents"),
        (intents(1, 2001), "200000 characters"),
        (
            VIP_RULE.replace("keywords = [\"金卡口令\"]", r"pattern = '(\w{1000}){1000}'"),
            "size limit",
        ),
        (VIP_RULE.replace("see the notice", &nested), "recursion"),
    ] {
        site.configure(&config);
        let ran = run(&site.config_file(), &["check", "--offline"]);
        assert!(ran.status == 2 && ran.stderr.contains(why), "{why}: {ran:?}");
    }
    let ran = run(Path::new("/dev/zero"), &["check", "--offline"]);
    assert!(ran.status == 2 && ran.stderr.contains("over 16384 KiB"), "{ran:?}");
}
