//! Bridges in other formats, by configuration alone. The shop endpoint plays the gateway.

use serde_json::{Value, json};
use wecom_edge::model::time::SECOND;
use wecom_edge::sandbox::{Fault, SHOP, When};

use crate::site::{START, Site, VIP_RULE};

fn gateway(config: &str, reply: Value) -> Site {
    let site = Site::ready(&format!(
        "{VIP_RULE}[bridge.gw]\ntoken = 's3cret'\nsend_url = '@SHOP@'\n{config}"
    ));
    site.sandbox.set_shop_reply(reply);
    site
}

fn post(site: &Site, path: &str, header: (&str, &str), body: impl ToString) -> (u16, String) {
    let request =
        site.http.post(format!("http://{}{path}", site.app().public)).header(header.0, header.1);
    let mut response = request.send(body.to_string()).unwrap();
    (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
}

const NO_HEADER: (&str, &str) = ("accept", "*/*");

fn sent(site: &mut Site) -> Vec<Value> {
    site.settle();
    site.sandbox
        .shop_requests()
        .iter()
        .map(|request| serde_json::from_str(&request.body).unwrap())
        .collect()
}

fn states(site: &Site) -> Vec<Value> {
    site.get("/v1/messages")["items"]
        .as_array()
        .unwrap()
        .iter()
        .rev()
        .map(|send| send["state"].clone())
        .collect()
}

#[test]
fn a_gateway_that_knows_only_names_never_earns_a_privilege() {
    let mut site = gateway(
        r#"auth = { token_in = "path" }
        [bridge.gw.inbound]
        only = { "/textType" = [1, 15] }
        group_when = { "/roomType" = [1] }
        id = "/messageId"
        sender_name = "/receivedName"
        mention = "/receivedName"
        chat_name = ["/groupRemark", "/groupName"]
        text = "/rawSpoken"
        ack_body = '{"code":0,"message":"ok"}'
        result = { when = { "/errorCode" = [0, 201101, 201102] }, id = "/messageId", success = { "/errorCode" = [0] } }
        [bridge.gw.outbound]
        query = { robotId = "r 1" }
        group_mention = '{"socketType":2,"list":[{"type":203,"titleList":[{{ chat_name }}],"receivedContent":{{ text }},"atList":{{ mentions }}}]}'
        success = { "/code" = [0, 200] }
        receipt = "/data""#,
        json!({"code": 200, "data": "job-9"}),
    );
    // Both names copy official ids, and the second tries to break out of the JSON.
    let said = |name: &str| json!({"rawSpoken": "@小店\u{2005}金卡口令", "receivedName": name, "groupName": "三群", "groupRemark": "wrSale", "roomType": "1", "textType": 1});
    assert_eq!(post(&site, "/bridge/gw/wrong", NO_HEADER, said("wmVip")).0, 401);
    for body in [said("wmVip"), said("wmVip"), said("\"],\"x\":[\""), json!({"probe": true})] {
        assert_eq!(
            post(&site, "/bridge/gw/s3cret", NO_HEADER, body),
            (200, r#"{"code":0,"message":"ok"}"#.into())
        );
    }
    assert_eq!(site.count("stray_callback"), 0, "the filter left the probe out");
    post(
        &site,
        "/bridge/gw/s3cret",
        NO_HEADER,
        json!({"textType": 1, "spoken": "你好", "key": "s3cret"}),
    );
    let kept = "stray_callback WHERE instr(body, '你好') AND NOT instr(body, 's3cret')";
    assert_eq!(site.count(kept), 1, "a wrong pointer loses nothing");
    let command = json!({"type": 203, "titleList": ["wrSale"], "receivedContent": "add the owner", "atList": ["wmVip", "\"],\"x\":[\""]});
    assert_eq!(sent(&mut site), [json!({"socketType": 2, "list": [command]})]);
    assert!(
        site.sandbox.shop_requests()[0].path.ends_with("?robotId=r+1"),
        "{:?}",
        site.sandbox.shop_requests()[0].path
    );
    post(&site, "/bridge/gw/s3cret", NO_HEADER, json!({"messageId": "job-9", "errorCode": 201101}));
    assert_eq!(states(&site), ["failed", "merged"]);

    post(&site, "/bridge/gw/s3cret", NO_HEADER, said("王姐13800000001"));
    site.settle();
    for listing in ["/v1/inbox", "/v1/messages"] {
        let shown = site.get(listing).to_string();
        assert!(shown.contains("王姐138****0001") && !shown.contains("13800000001"), "{shown}");
    }
    site.request("DELETE", "/v1/customers/wmVip", "");
    post(&site, "/bridge/gw/s3cret", NO_HEADER, json!({"textType": 1, "from": {"id": "wmVip"}}));
    assert_eq!(site.count("stray_callback WHERE instr(body, 'wmVip')"), 0);
}

#[test]
fn a_mapping_must_say_which_replies_mean_sent() {
    let mapping =
        "[bridge.gw]\ntoken = 's3cret'\nsend_url = '@SHOP@'\noutbound.private = '{{ text }}'";
    let error = Site::ready("").reload(mapping).unwrap_err();
    assert_eq!(error.key, "bridge.gw.outbound.success");
}

#[test]
fn a_gateway_with_its_own_large_numbers_is_privileged_only_through_the_map() {
    let mut site = gateway(
        r#"auth = { token_in = { query = "key" } }
        [bridge.gw.inbound]
        records = "/data"
        only = { "/cmd" = [15000], "/msgType" = [0, 2] }
        id = "/msgUniqueIdentifier"
        vendor_sender = "/senderId"
        vendor_chat = "/fromRoomId"
        official_ids = { 10900000000000077 = "wrSale", 9007199254740993 = "wmVip" }
        text = "/msgData/content"
        time = "/timestamp"
        keep = { guid = "/guid" }
        [bridge.gw.outbound]
        headers = { X-Token = "abc" }
        group = '{"params":{"guid":{{ guid }},"toId":{{ vendor_chat }},"content":{{ text }} } }'
        private = '{"params":{"guid":{{ guid }},"toId":{{ vendor_sender }},"content":{{ text }} } }'
        success = { "/code" = [0], "/data/isSendSuccess" = [1] }"#,
        json!({"code": 0, "data": {"isSendSuccess": 1}}),
    );
    let said = |id: &str, sender: u64, room: u64| json!({"guid": "dev-1", "cmd": 15000, "msgType": 2, "fromRoomId": room, "senderId": sender, "msgUniqueIdentifier": id, "timestamp": START / SECOND, "msgData": {"content": "金卡口令"}});
    let (room, vip) = (10_900_000_000_000_077, 9_007_199_254_740_993);
    for data in [
        json!([said("a", vip, room), {"cmd": 11016}]),
        json!([said("b", vip - 1, room)]).to_string().into(),
        said("c", vip, 0),
    ] {
        assert_eq!(post(&site, "/bridge/gw?key=s3cret", NO_HEADER, json!({"data": data})).0, 200);
        site.settle();
    }
    let to = |id: u64, text: &str| json!({"params": {"guid": "dev-1", "toId": id.to_string(), "content": text}});
    assert_eq!(
        sent(&mut site),
        [to(vip, "link for 阿禾"), to(room, "add the owner"), to(vip, "link for 阿禾")]
    );
    assert_eq!(site.sandbox.shop_requests()[0].headers["x-token"], "abc");
    site.sandbox.fail(SHOP, Fault::EffectThen500, When::next(1));
    post(&site, "/bridge/gw?key=s3cret", NO_HEADER, json!({"data": [said("d", vip, 0)]}));
    assert_eq!(
        (sent(&mut site).len(), states(&site).pop()),
        (4, Some(json!("unknown"))),
        "it cannot drop a repeat, so none is sent"
    );
}

#[test]
fn a_gateway_with_official_ids_and_a_request_id_is_resent_to_safely() {
    let mut site = gateway(
        r#"auth = { token_in = { body = "/token" } }
        [bridge.gw.inbound]
        only = { "/messageType" = [7] }
        skip = { "/isSelf" = [true] }
        id = "/messageId"
        official_sender = "/externalUserId"
        official_chat = "/roomWecomChatId"
        vendor_sender = "/imContactId"
        vendor_chat = "/imRoomId"
        mention = "/imContactId"
        text = ["/payload/pureText", "/payload/text"]
        time = "/timestamp"
        [bridge.gw.outbound]
        group_mention = '{"externalRequestId":{{ id }},"imRoomId":{{ vendor_chat }},"payload":{"text":{{ text }},"mention":{{ mentions }} } }'
        private = '{"externalRequestId":{{ id }},"imContactId":{{ vendor_sender }},"imRoomId":{{ vendor_chat }},"payload":{"text":{{ text }} } }'
        success = { "/errcode" = [0] }
        duplicate = { "/errcode" = [-7] }
        deduplicates = true"#,
        json!({"errcode": -7}),
    );
    let said = |id: &str, official: Value, is_self: &str| json!({"token": "s3cret", "messageId": id, "imContactId": "7881", "imRoomId": "R:109", "externalUserId": official, "roomWecomChatId": "wrSale", "isSelf": is_self, "messageType": 7, "payload": {"text": "金卡口令"}, "timestamp": START});
    assert_eq!(post(&site, "/bridge/gw", NO_HEADER, json!({"token": "wrong"})).0, 401);
    site.sandbox.fail(SHOP, Fault::EffectThen500, When::next(1));
    for body in [
        said("a", json!("wmVip"), "false"),
        said("b", json!("wmVip"), "true"),
        said("c", json!(null), "false"),
    ] {
        assert_eq!(post(&site, "/bridge/gw", NO_HEADER, body).0, 200);
        site.settle();
    }
    let requests = sent(&mut site);
    assert!(requests.len() == 3 && requests[0] == requests[1], "{requests:?}");
    assert_eq!(
        [&requests[0]["imContactId"], &requests[0]["imRoomId"]],
        [&json!("7881"), &Value::Null],
        "a private text never names the room"
    );
    assert_eq!(requests[2]["payload"], json!({"text": "add the owner", "mention": ["7881"]}));
    assert_eq!(states(&site), ["sent", "sent"]);
    post(&site, "/bridge/gw", NO_HEADER, json!({"token": "s3cret", "messageType": 6}));
    assert_eq!(site.dropped("gw"), ["only_filter 1", "skip_filter 1"]);
}

#[test]
fn archive_records_are_read_by_the_preset_and_answered_by_another_route() {
    let archive = "[bridge.archive]\ntoken = 'k'\npreset = 'archive'\nprivate_via = 'main'\nauth = { token_in = { hmac = 'x-signature' } }";
    let mut site = Site::ready(&format!("{VIP_RULE}{archive}"));
    let record = |id: &str, from: &str, text: &str| json!({"msgid": id, "action": "send", "from": from, "roomid": "wrSale", "msgtime": START, "msgtype": "text", "text": {"content": text}});
    let body = json!([
        record("1_external", "wmVip", "金卡口令"),
        record("2_external", "lin", "金卡口令"),
        record("5_external", "wbRobot", "金卡口令"),
        record("6", "hr.lead", "among staff"),
        record("3_external", "wmVip", "这是一条引用/回复消息：\n\"阿禾：金卡口令\"\n------\n收到了"),
        {"msgid": "4", "action": "switch"},
    ])
    .to_string();
    let signature = wecom_edge::model::signature::hmac_hex("k", body.as_bytes());
    assert_eq!(
        post(&site, "/bridge/archive", ("x-signature", &signature), body.clone() + " ").0,
        401
    );
    assert_eq!(post(&site, "/bridge/archive", ("x-signature", &signature), body).0, 200);
    assert_eq!(site.settled(), ["wmVip: link for 阿禾"]);
    assert_eq!(states(&site), ["sent"]);
    assert_eq!(site.count("inbox"), 3, "neither robots nor internal chats are kept");
    assert_eq!(site.dropped("archive"), ["not_external 2", "robot 1"]);
}

#[test]
fn the_preset_keeps_other_kinds_and_counts_what_it_drops() {
    let mut site = Site::ready(&format!(
        "{VIP_RULE}[bridge.archive]\ntoken = 'k'\npreset = 'archive'\nprivate_via = 'main'"
    ));
    let record = |id: &str, msgtype: &str, body: Value| json!({"msgid": id, "action": "send", "from": "wmVip", "roomid": "wrSale", "msgtime": START, "msgtype": msgtype, msgtype: body});
    let mut with_url = record("2_external", "image", json!({"sdkfileid": "f2"}));
    with_url["image_url"] = "https://files.example/2.jpg".into();
    let mut one_to_one = record("3_external", "text", json!({"content": "金卡口令"}));
    one_to_one["roomid"] = "".into();
    let body = json!([
        record("1_external", "image", json!({"sdkfileid": "f1"})),
        with_url,
        one_to_one,
        one_to_one,
        record("4_external", "redpacket", json!({})),
        record("5_external", "text", json!({})),
        record("6_updown_stream", "text", json!({"content": "金卡口令"})),
        record("7_external", "revoke", json!({"pre_msgid": "1_external"})),
    ]);
    let bearer = ("authorization", "Bearer k");
    assert_eq!(post(&site, "/bridge/archive", bearer, body).0, 200);
    assert_eq!(site.settled(), ["wmVip: link for 阿禾"]);
    for media in [r#"{"archive":"f1"}"#, r#"{"url":"https://files.example/2.jpg"}"#] {
        assert_eq!(
            site.count(&format!("inbox WHERE kind = 'image' AND instr(extras, '{media}')")),
            1
        );
    }
    assert_eq!([site.count("recalled"), site.count("stray_callback")], [1, 1]);
    assert_eq!(
        site.dropped("archive"),
        ["not_external 1", "repeat_or_erased 1", "unreadable 1", "unsupported_kind 1"]
    );
    let long_id = record(&"9".repeat(300), "text", json!({"content": "x"}));
    assert_eq!(post(&site, "/bridge/archive", bearer, long_id).0, 400);
}

#[test]
fn a_call_never_passes_a_nickname_off_as_an_id() {
    let mut site = gateway(
        "inbound = { sender_name = '/name', chat_name = '/room', text = '/text' }\n\
         [[rule]]\nname = 'order'\nkeywords = ['订单']\n[[rule.case]]\ncall = '@SHOP@'",
        json!({}),
    );
    let copied = json!({"name": "wmVip", "room": "wrSale", "text": "订单"});
    assert_eq!(post(&site, "/bridge/gw", ("authorization", "Bearer s3cret"), copied).0, 200);
    let call = &sent(&mut site)[0];
    assert_eq!(
        json!([call["sender"], call["chat_id"], call["unverified_sender"]]),
        json!([null, null, "wmVip"])
    );
}

#[test]
fn a_bridge_can_be_limited_to_its_gateways_address() {
    let site = Site::ready("[bridge.main]\nauth = { addresses = ['127.0.0.2'] }");
    assert_eq!(site.sandbox.bridge_say("1", None, "wmVip", "x"), 403);
}
