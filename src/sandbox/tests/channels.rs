//! The limits and deadlines of each channel.

use serde_json::{Value, json};
use tokio_tungstenite::tungstenite;

use super::{Fixture, count, element, text};
use crate::model::time::{DAY, MINUTE, SECOND};
use crate::sandbox::{Contact, Variations};

#[test]
fn the_app_drops_duplicates_and_excess_in_silence() {
    let fixture = Fixture::new();
    let send = |to, content: String| {
        let agent = fixture.credentials.agent_id;
        let body = json!({
            "touser": to,
            "agentid": agent,
            "msgtype": "text",
            "text": { "content": content },
            "enable_duplicate_check": 1,
        });
        fixture.post("message/send", body)
    };
    assert_eq!(send("Nobody", "a".into())["errcode"], 81013);
    for _ in 0..2 {
        assert_eq!(send("QiuYue|Nobody", "长".repeat(700))["invaliduser"], "nobody");
    }
    assert_eq!(fixture.texts(), ["长".repeat(682)]);
    for n in 0..30 {
        assert_eq!(send("qiuyue", n.to_string())["errcode"], 0);
    }
    assert_eq!(fixture.delivered_count(), 30);
}

#[test]
fn kf_replays_three_days_and_allows_five_replies() {
    let fixture = Fixture::new();
    fixture.set_variations(Variations { kf_empty_pages: true, ..Variations::default() });
    let account = &fixture.credentials.kf_account;
    let stale = fixture.kf_says("wmB", "很久以前").plaintext;
    fixture.clock.advance(3 * DAY);
    let fresh = fixture.kf_says("wmA", "在吗").plaintext;
    let sync = |notification, cursor: &Value| {
        fixture.post(
            "kf/sync_msg",
            json!({ "open_kfid": account, "token": element(notification, "Token"), "cursor": cursor }),
        )
    };
    assert_eq!(sync(&stale, &Value::Null)["errcode"], 95007);
    let first = sync(&fresh, &Value::Null);
    assert_eq!((count(&first["msg_list"]), &first["has_more"]), (0, &json!(1)));
    let second = sync(&fresh, &first["next_cursor"]);
    assert_eq!((count(&second["msg_list"]), &second["has_more"]), (1, &json!(0)));

    let send = |to, id: u8| {
        let body = json!({
            "open_kfid": account,
            "touser": to,
            "msgid": format!("ob_{id}"),
            "msgtype": "text",
            "text": { "content": "在" },
        });
        fixture.post("kf/send_msg", body)["errcode"].clone()
    };
    assert_eq!(send("wmB", 0), 95002);
    assert_eq!([0, 0, 1, 2, 3, 4, 5].map(|id| send("wmA", id)), [0, 95033, 0, 0, 0, 0, 95001]);
    assert!(fixture.kf_fail_send("ob_4", 10).is_some());
    assert_eq!(fixture.delivered_count(), 4);
}

#[test]
fn codes_and_response_urls_work_once_and_expire() {
    let fixture = Fixture::new();
    let code = |customer| {
        element(
            &fixture.add_contact("qiuyue", customer, Contact::default())[0].plaintext,
            "WelcomeCode",
        )
        .to_owned()
    };
    let welcome = |code| {
        fixture.post(
            "externalcontact/send_welcome_msg",
            json!({ "welcome_code": code, "text": { "content": "欢迎" } }),
        )["errcode"]
            .clone()
    };
    let (prompt, late) = (code("wmB"), code("wmC"));
    assert_eq!([welcome(&prompt), welcome(&prompt)], [0, 41051]);
    fixture.clock.advance(20 * SECOND);
    assert_eq!(welcome(&late), 41050);

    let message: Value =
        serde_json::from_str(&fixture.bot_message(Some("wrTeam"), "qiuyue", "查").plaintext)
            .unwrap();
    let respond = || {
        fixture.fetch(
            text(&message["response_url"]),
            Some(json!({ "msgtype": "markdown", "markdown": { "content": "好" } })),
        )["errcode"]
            == 0
    };
    assert_eq!([respond(), respond()], [true, false]);
    assert_eq!(fixture.texts(), ["欢迎", "好"]);
}

#[test]
fn a_broadcast_with_no_list_selects_everyone_and_is_a_violation() {
    let fixture = Fixture::new();
    fixture.post(
        "externalcontact/add_msg_template",
        json!({ "sender": "qiuyue", "text": { "content": "优惠" } }),
    );
    assert_eq!((fixture.violations().len(), fixture.delivered_count()), (1, 0));
    fixture.confirm_broadcasts();
    assert_eq!(fixture.delivered()[0].to.as_deref(), Some("wmA"));
}

#[test]
fn an_upload_comes_back_until_it_expires() {
    let fixture = Fixture::new();
    let form = "--cut\r\nContent-Disposition: form-data; name=\"media\"; filename=\"a.txt\"\r\n\r\n[1, 2, 3]\r\n--cut--\r\n";
    let request = fixture
        .agent
        .post(fixture.app_url("media/upload?type=file"))
        .content_type("multipart/form-data; boundary=cut");
    let reply: Value =
        serde_json::from_reader(request.send(form).unwrap().body_mut().as_reader()).unwrap();
    let path = format!("media/get?media_id={}", text(&reply["media_id"]));
    assert_eq!(fixture.get(&path), json!([1, 2, 3]));
    fixture.clock.advance(3 * DAY);
    assert_eq!(fixture.get(&path)["errcode"], 40007);
}

#[test]
fn the_webhook_takes_twenty_a_minute_and_the_shop_records() {
    let fixture = Fixture::new();
    let send = || {
        fixture.fetch(
            &fixture.webhook_url(),
            Some(json!({ "msgtype": "text", "text": { "content": "<@qiuyue> 看" } })),
        )["errcode"]
            .clone()
    };
    for _ in 0..20 {
        assert_eq!(send(), 0);
    }
    assert_eq!(send(), 45009);
    fixture.clock.advance(MINUTE);
    assert_eq!((send(), fixture.delivered().remove(0).mentions), (json!(0), vec!["qiuyue".into()]));

    fixture.set_shop_reply(json!({ "ok": true }));
    assert_eq!(
        fixture.fetch(&format!("{}/cancel", fixture.shop_url()), Some(json!([1])))["ok"],
        true
    );
    assert_eq!(
        (&*fixture.shop_requests()[0].path, &*fixture.shop_requests()[0].body),
        ("/shop/cancel", "[1]")
    );
}

#[test]
fn a_second_subscriber_evicts_the_first() {
    type Socket = tungstenite::WebSocket<tungstenite::stream::MaybeTlsStream<std::net::TcpStream>>;
    fn read(socket: &mut Socket) -> Value {
        serde_json::from_str(socket.read().unwrap().to_text().unwrap()).unwrap()
    }
    fn ask(socket: &mut Socket, command: &str, id: &str, body: &Value) -> Value {
        let frame = json!({ "cmd": command, "headers": { "req_id": id }, "body": body });
        socket.send(frame.to_string().into()).unwrap();
        read(socket)["errcode"].clone()
    }
    let fixture = Fixture::new();
    let [mut first, mut second] =
        [(); 2].map(|()| tungstenite::connect(fixture.bot_socket_url()).unwrap().0);
    let login =
        json!({ "bot_id": fixture.credentials.bot_id, "secret": fixture.credentials.bot_secret });
    assert_eq!(ask(&mut first, "ping", "r1", &Value::Null), 846_609);
    assert_eq!(ask(&mut first, "aibot_subscribe", "r2", &login), 0);

    assert!(fixture.bot_push(&fixture.bot_message(None, "qiuyue", "查")));
    let callback = read(&mut first);
    let reply =
        json!({ "msgtype": "stream", "stream": { "id": "s1", "finish": true, "content": "好" } });
    assert_eq!(ask(&mut first, "aibot_respond_msg", "made-up", &reply), 846_605);
    assert_eq!(
        ask(&mut first, "aibot_respond_msg", text(&callback["headers"]["req_id"]), &reply),
        0
    );
    let answered = text(&callback["headers"]["req_id"]);
    assert_eq!(ask(&mut first, "aibot_respond_msg", answered, &reply), 846_606);
    assert_eq!(fixture.texts(), ["好"]);

    let unasked =
        json!({ "chatid": "silent", "msgtype": "markdown", "markdown": { "content": "好" } });
    assert_eq!(ask(&mut first, "aibot_send_msg", "r4", &unasked), 846_607);
    assert!(fixture.bot_push(&fixture.bot_message(None, "qiuyue", "再查")));
    let callback = read(&mut first);
    let unfinished = json!({ "msgtype": "stream", "stream": { "id": "s2", "content": "…" } });
    for (wait, errcode) in [(20 * MINUTE, 0), (9 * MINUTE, 0), (MINUTE, 846_608), (DAY, 846_604)] {
        fixture.clock.advance(wait);
        let id = text(&callback["headers"]["req_id"]);
        assert_eq!(ask(&mut first, "aibot_respond_msg", id, &unfinished), errcode);
    }

    assert_eq!(ask(&mut second, "aibot_subscribe", "r3", &login), 0);
    assert_eq!(read(&mut first)["body"]["event"]["eventtype"], "disconnected_event");
}
