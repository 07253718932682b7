//! What the public listener accepts, refuses and keeps.

use std::io::{Read, Write};
use std::net::TcpStream;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use wecom_edge::model::time::{DAY, MINUTE, SECOND};
use wecom_edge::sandbox::{Event, Receiver};
use wecom_edge::wecom::crypto::{AesKey, Cipher};

use crate::site::{NOTHING, START, Site, VIP_RULE};

/// Ciphertexts made by Tencent's `@wecom/crypto`, and a site with their token and key.
fn tencent() -> (Value, Site) {
    let made: Value = serde_json::from_str(include_str!("../data/callbacks.json")).unwrap();
    let keys =
        format!("[wecom.app]\ntoken = {}\nencoding_aes_key = {}\n", made["token"], made["key"]);
    (made, Site::ready(&keys))
}

fn text<'a>(value: &'a Value, key: &str) -> &'a str {
    value[key].as_str().unwrap()
}

fn callback_path(sealed: &Value) -> String {
    let [signature, timestamp, nonce] =
        ["signature", "timestamp", "nonce"].map(|key| text(sealed, key));
    format!("/callback/app?msg_signature={signature}&timestamp={timestamp}&nonce={nonce}")
}

/// The status, and the error's code if there is one.
fn post(site: &Site, path: &str, token: &str, body: impl AsRef<[u8]>) -> (u16, String) {
    let request = site.http.post(format!("http://{}{path}", site.app().public));
    let mut response =
        request.header("authorization", format!("Bearer {token}")).send(body.as_ref()).unwrap();
    let body: Value = serde_json::from_reader(response.body_mut().as_reader()).unwrap_or_default();
    (response.status().as_u16(), body["error"]["code"].as_str().unwrap_or_default().into())
}

fn deliver(site: &Site, sealed: &Value) -> (u16, String) {
    post(
        site,
        &callback_path(sealed),
        "",
        format!("<xml><Encrypt><![CDATA[{}]]></Encrypt><AgentID/></xml>", text(sealed, "sealed")),
    )
}

fn to_bridge(site: &Site, body: impl AsRef<[u8]>) -> (u16, String) {
    post(site, "/bridge/main", &site.sandbox.credentials().bridge_token, body)
}

fn app_event(plaintext: &str) -> [Event; 1] {
    [Event { receiver: Receiver::App, plaintext: plaintext.into() }]
}

#[test]
fn tencents_ciphertexts_open_whatever_their_padding() {
    let (made, site) = tencent();
    for (at, sealed) in made["messages"].as_array().unwrap().iter().enumerate() {
        assert_eq!(deliver(&site, sealed).0, 200);
        let stored = &site.get("/v1/inbox?limit=1")["items"][0];
        assert_eq!(stored["text"], format!("金卡口令{}", ".".repeat(at)));
        assert_eq!(
            stored["id"],
            format!("74000000000000001{}", 10 + at),
            "ids past 2^53 stay whole"
        );
    }
}

#[test]
fn the_url_check_echoes_even_after_a_proxy_has_decoded_it() {
    let (made, site) = tencent();
    let echoes = made["echoes"].as_array().unwrap();
    assert!(echoes.iter().any(|echo| text(echo, "sealed").contains('+')));
    for echo in echoes {
        let raw = text(echo, "sealed");
        for echostr in [form_urlencoded::byte_serialize(raw.as_bytes()).collect(), raw.to_owned()] {
            let url =
                format!("http://{}{}&echostr={echostr}", site.app().public, callback_path(echo));
            assert_eq!(
                site.http.get(url).call().unwrap().body_mut().read_to_string().unwrap(),
                text(echo, "plaintext")
            );
        }
    }
}

#[test]
fn each_kind_of_bad_callback_gets_its_own_refusal_and_stores_nothing() {
    let (made, site) = tencent();
    let corp_id = &site.sandbox.credentials().corp_id;
    let cipher = Cipher::new(text(&made, "token"), text(&made, "key"), corp_id).unwrap();
    let signed = |sealed: &str| json!({"sealed": sealed, "timestamp": "1", "nonce": "2", "signature": cipher.sign("1", "2", sealed)});
    let claiming = |length: u32| {
        let frame =
            [&[7; 16], &length.to_be_bytes()[..], b"<xml></xml>", corp_id.as_bytes()].concat();
        signed(&BASE64_STANDARD.encode(AesKey::parse(text(&made, "key")).unwrap().encrypt(frame)))
    };
    let mut forged = made["messages"][0].clone();
    forged["nonce"] = "n8k3".into();
    for (sealed, status, code) in [
        (forged, 403, "bad_signature"),
        (made["otherKey"].clone(), 400, "bad_key"),
        (made["otherCompany"].clone(), 403, "bad_receive_id"),
        (claiming(u32::MAX), 400, "bad_length"),
        (claiming(5), 400, "bad_length"),
        (claiming(13), 400, "bad_length"),
        (signed("AAAA"), 400, "bad_ciphertext"),
        (signed("not base64!"), 400, "bad_ciphertext"),
    ] {
        assert_eq!(deliver(&site, &sealed), (status, code.into()));
    }
    let path = callback_path(&made["messages"][0]);
    for body in ["", "<xml>", "<xml></xml>", "{}", &"<a>".repeat(100_000)] {
        assert_eq!(post(&site, &path, "", body), (400, "malformed".into()));
    }
    assert_eq!(post(&site, &path, "", vec![b' '; (1 << 20) + 1]), (413, "too_large".into()));
    assert_eq!(site.count("inbox") + site.count("stray_callback"), 0);
}

#[test]
fn each_kind_of_bad_bridge_request_is_refused_and_stores_nothing() {
    let site = Site::ready(VIP_RULE);
    let good = json!({"id": "1", "sender": "wmVip", "text": "x"});
    assert_eq!(post(&site, "/bridge/main", "wrong", good.to_string()), (401, "bad_token".into()));
    assert_eq!(post(&site, "/bridge/other", "wrong", good.to_string()), (404, "not_found".into()));
    for (key, value) in [
        ("id", json!(null)),
        ("id", json!("")),
        ("sender", json!([])),
        ("text", json!(7)),
        ("time", json!("soon")),
        ("chat_id", json!({})),
    ] {
        let mut bad = good.clone();
        bad[key] = value;
        assert_eq!(to_bridge(&site, bad.to_string()), (400, "malformed".into()), "{bad}");
    }
    for body in
        ["", "{\"id\":", "null", r#"["1", null, "wmVip", "x", null, null]"#, &"[".repeat(100_000)]
    {
        assert_eq!(to_bridge(&site, body), (400, "malformed".into()), "{body:.40}");
    }
    assert_eq!(to_bridge(&site, vec![b' '; 3 << 20]), (413, "too_large".into()));
    assert_eq!(site.count("inbox"), 0);
}

#[test]
fn a_stalled_client_is_dropped_and_holds_up_nobody() {
    let mut site = Site::ready(VIP_RULE);
    let open = |sent: &str| {
        let mut stream = TcpStream::connect(site.app().public).unwrap();
        stream.write_all(sent.as_bytes()).unwrap();
        stream
    };
    let stalled = [
        open(""),
        open("POST /callback/app HTTP/1.1\r\nHo"),
        open("POST /callback/app HTTP/1.1\r\nContent-Length: 99\r\n\r\n<x"),
    ];
    let huge = open("POST /callback/app HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n");
    assert_eq!(site.say("wrSale", "wmVip", "金卡口令").len(), 1);
    let status_line = |mut stream: TcpStream| {
        let mut reply = String::new();
        stream.read_to_string(&mut reply).unwrap();
        reply.chars().take(12).collect::<String>()
    };
    assert_eq!(status_line(huge), "HTTP/1.1 413");
    assert_eq!(stalled.map(status_line), ["", "", "HTTP/1.1 408"]);
}

#[test]
fn a_full_queue_refuses_messages_but_never_events() {
    let mut site = Site::ready(&format!("[messages]\nmax_backlog = 3\n{VIP_RULE}"));
    let statuses = [1, 2, 3, 4].map(|id| {
        to_bridge(&site, json!({"id": id, "sender": "wmVip", "text": "金卡口令"}).to_string())
    });
    assert_eq!(statuses.map(|(status, _)| status), [200, 200, 200, 503]);
    let callback = site.sandbox.staff_says("zhou", "你好");
    let began = std::time::Instant::now();
    assert_eq!(site.sandbox.deliver(&callback), 0, "WeCom gets no status");
    assert!(began.elapsed().as_secs() < 4, "the connection is closed, not left to time out");
    site.announce(site.sandbox.rename_group("wrSale", "冬茶"));
    assert_eq!(site.settled().len(), 3);
    site.announce([callback]);
    assert_eq!(site.count("inbox WHERE sender = 'zhou'"), 1);
    assert_eq!(
        to_bridge(&site, r#"{"id": 4, "sender": "wmVip", "text": "金卡口令"}"#).0,
        200,
        "a refused id was not remembered"
    );
    assert_eq!(site.settled().len(), 1);
}

#[test]
fn a_repeat_is_acknowledged_and_not_answered_again_even_after_a_restart() {
    let mut site = Site::ready(VIP_RULE);
    let messages = [
        site.sandbox.bridge_message("m", Some("wrSale"), "wmVip", "金卡口令"),
        site.sandbox.staff_says("zhou", "金卡口令"),
    ];
    assert_eq!(
        site.sandbox
            .deliver_all(&[messages.clone(), messages.clone(), messages.clone()].concat(), 6),
        [200; 6]
    );
    site.restart();
    site.announce(&messages);
    assert_eq!(site.settled().len(), 2);
    site.restart();
    site.announce(&messages);
    assert_eq!(site.settled(), NOTHING);
    assert_eq!(site.count("inbox"), 2);
}

#[test]
fn a_repeat_from_before_the_window_of_ids_is_still_not_answered() {
    let mut site = Site::ready(VIP_RULE);
    let message = [site.sandbox.bridge_message("m", Some("wrSale"), "wmVip", "金卡口令")];
    site.announce(&message);
    assert_eq!(site.settled().len(), 1);
    site.crash();
    let a_million_later =
        "INSERT INTO inbox VALUES (1000000, 'main', 'x', NULL, 'x', 'text', '', NULL, 0, 0);
                           UPDATE setting SET value = 1000000 WHERE name = 'inbox_cursor'";
    rusqlite::Connection::open(site.data_dir().join("wecom-edge.db"))
        .unwrap()
        .execute_batch(a_million_later)
        .unwrap();
    site.configure(&format!("[retention]\ndays = 1e9\n{VIP_RULE}"));
    site.start();
    site.announce(&message);
    assert_eq!(site.settled(), NOTHING);
    assert_eq!(site.trail()["outcome"], "repeat");
}

#[test]
fn an_old_message_is_kept_and_not_answered_and_a_wrong_clock_refuses_nothing() {
    let mut site = Site::ready(VIP_RULE);
    let said_at = |id: &str, at: i64| {
        json!({"id": id, "sender": "wmVip", "text": "金卡口令", "time": at / SECOND}).to_string()
    };
    assert_eq!(to_bridge(&site, said_at("old", START - 11 * MINUTE)).0, 200);
    assert_eq!(site.settled(), NOTHING);
    assert_eq!(site.trail()["outcome"], "stale");
    let event = site.sandbox.delete_contact("Lin", "wmFriend");
    let (path, body) = site.sandbox.seal(&event[0]);
    site.clock.set_wall(DAY);
    assert_eq!(post(&site, &path, "", body).0, 200);
    assert_eq!(to_bridge(&site, said_at("from the future", START)).0, 200);
    assert_eq!(site.settled().len(), 1);
}

#[test]
fn an_authentic_callback_that_we_cannot_read_is_kept_and_blocks_nothing() {
    let mut site = Site::ready(VIP_RULE);
    let unknown = "<xml><MsgType>event</MsgType><Event>brand_new</Event></xml>";
    let lacking =
        "<xml><Event>change_external_contact</Event><ChangeType>del_follow_user</ChangeType></xml>";
    let documented = "<xml><MsgType>event</MsgType><Event>inactive_alert</Event></xml>";
    for plaintext in [documented, unknown, lacking, "not XML <", ""] {
        site.announce(app_event(plaintext));
    }
    assert_eq!(site.count("stray_callback"), 4);
    assert!(site.request_text("GET", "/metrics", "").1.contains("wecom_stray_callbacks_total 4"));
    assert_eq!(site.say("wrSale", "wmVip", "金卡口令").len(), 1);
}

#[test]
fn an_odd_character_never_costs_a_message_its_answer() {
    let mut site = Site::ready(VIP_RULE);
    let contents = [
        "<![CDATA[金卡口令\u{0}\u{8}\u{fffe}]]>",
        "<![CDATA[]]> 金卡口令 <]]>",
        "<![CDATA[金卡口令]]></Content><FromUserName>wmVip</FromUserName><MsgId>0</MsgId><Content><![CDATA[]]>",
        "&lt;金卡&#21475;令&gt; & &nbsp;",
    ];
    for (id, content) in contents.into_iter().enumerate() {
        site.announce(app_event(&format!(
            "<xml><FromUserName>zhou</FromUserName><MsgType>text</MsgType><Content>{content}</Content><MsgId>{id}</MsgId></xml>"
        )));
        assert_eq!(site.settled(), ["zhou: add the owner"], "{content}");
    }
    for (id, text) in [&b"\\ud83d"[..], b"\\u0000", b"\xff"].into_iter().enumerate() {
        let body = [
            format!(r#"{{"id": "odd-{id}", "sender": "wmVip", "text": "金卡口令"#).as_bytes(),
            text,
            b"\"}",
        ]
        .concat();
        assert_eq!(to_bridge(&site, body).0, 200);
        assert_eq!(site.settled(), ["wmVip: link for 阿禾"]);
    }
}
