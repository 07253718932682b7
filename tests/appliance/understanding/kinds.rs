//! Messages that are not plain text.

use serde_json::{Value, json};
use wecom_edge::model::time::{MINUTE, SECOND};

use super::shop;
use crate::service_desk::{newest, write};
use crate::site::{NOTHING, Site};

const PLEASE_TYPE: &str = "wmVip: please type";
const IN_STOCK: &str = "wmVip: in stock";

fn send(site: &mut Site, kind: &str, body: Value) -> Vec<String> {
    site.announce([site.sandbox.kf_sends("wmVip", kind, body)]);
    site.settled()
}

fn send_media(site: &mut Site, kind: &str) -> Vec<String> {
    send(site, kind, json!({"media_id": "media-1"}))
}

fn forwarded_chat(said: &str) -> Value {
    let message = json!({"msgtype": "text", "text": {"content": said}});
    json!({"title": "聊天记录", "item": [{"msg_content": message.to_string()}]})
}

#[test]
fn a_message_without_words_gets_one_request_to_type_and_keeps_its_kind() {
    let mut site = shop("");
    for kind in ["voice", "video", "file", "image"] {
        assert_eq!(send_media(&mut site, kind), [PLEASE_TYPE], "{kind}");
        assert_eq!(newest(&site)["kind"], kind);
        assert_eq!(send_media(&mut site, "voice"), NOTHING);
        site.clock.advance(11 * MINUTE);
    }
}

#[test]
fn each_message_without_words_is_a_miss() {
    let mut site = shop("[handover]\nreply = 'a person is coming'");
    assert_eq!(send_media(&mut site, "voice"), [PLEASE_TYPE]);
    assert_eq!(send_media(&mut site, "file"), NOTHING);
    assert_eq!(send_media(&mut site, "video"), ["wmVip: a person is coming"]);
}

#[test]
fn a_dialogue_asks_for_typing_and_stays_open() {
    let mut site = shop("");
    assert_eq!(write(&mut site, "取消订单"), ["wmVip: which order?"]);
    assert_eq!(send_media(&mut site, "voice"), [PLEASE_TYPE]);
    assert_eq!(write(&mut site, "A1024"), ["wmVip: cancel A1024?"]);
}

#[test]
fn the_words_of_every_card_are_kept_and_go_to_the_rules() {
    let mut site = shop("");
    for (kind, body) in [
        ("link", json!({"title": "新茶", "desc": "明前龙井", "url": "https://shop.example"})),
        ("miniprogram", json!({"title": "龙井", "appid": "wx1", "pagepath": "index"})),
        ("channels_shop_product", json!({"product_id": "7", "title": "龙井"})),
        ("channels_shop_order", json!({"order_id": "A1024", "product_titles": "龙井"})),
        ("location", json!({"latitude": 30.2, "name": "茶园", "address": "龙井路 1 号"})),
        ("merged_msg", forwarded_chat("还有龙井吗")),
    ] {
        assert_eq!(send(&mut site, kind, body), [IN_STOCK], "{kind}");
        let stored = newest(&site);
        assert_eq!(stored["kind"], "card");
        assert!(stored["text"].as_str().unwrap().contains("龙井"), "{stored}");
    }
}

#[test]
fn a_card_fills_a_slot_but_neither_confirms_nor_asks_for_a_person() {
    let mut site = shop("");
    write(&mut site, "取消订单");
    let order = json!({"order_id": "A1024", "product_titles": "普洱"});
    assert_eq!(send(&mut site, "channels_shop_order", order), ["wmVip: cancel A1024?"]);
    assert_eq!(send(&mut site, "miniprogram", json!({"title": "确认"})), NOTHING);
    assert_eq!(send(&mut site, "merged_msg", forwarded_chat("转人工")), NOTHING);
    assert_eq!(site.sandbox.shop_requests().len(), 0);
    assert_eq!(site.sandbox.calls("kf/service_state/trans"), 0);
}

#[test]
fn in_a_group_a_card_or_a_voice_message_fires_nothing() {
    let mut site = shop("[archive]\nreply_via = 'owner'\n[handover]\nmisses = 1");
    for (kind, body) in [("voice", json!({})), ("link", json!({"title": "龙井"}))] {
        site.sandbox.archive_record(
            json!({"roomid": "wrSale", "from": "wmVip", "msgtype": kind, kind: body}),
        );
    }
    site.pass(SECOND);
    assert_eq!(site.settled(), NOTHING);
    let card = newest(&site);
    assert_eq!([&card["text"], &card["trail"]["outcome"]], ["龙井", "no_rule"]);
    assert_eq!(site.archive_say("wrSale", "wmVip", "龙井").len(), 1);
}

#[test]
fn a_message_of_an_unknown_kind_or_shape_blocks_nothing() {
    let mut site = shop("");
    assert_eq!(send(&mut site, "hologram", json!({"depth": 3})), [PLEASE_TYPE]);
    assert_eq!(send(&mut site, "link", json!("龙井")), NOTHING);
    assert_eq!(send(&mut site, "merged_msg", json!({"item": [{"msg_content": "{"}]})), NOTHING);
    assert_eq!(write(&mut site, "龙井"), [IN_STOCK]);
}

#[test]
fn markdown_reaches_a_visitor_as_readable_text() {
    let prices =
        "~~199~~\n\n| 茶 | 价格 |\n| - | - |\n| 普洱 | 99 |\n\n1. 烧水\n2. 泡茶\n   - 三分钟";
    let mut site = shop(&format!(
        "[[rule]]\nname = 'prices'\nkeywords = ['价目']\n\
         [[rule.case]]\nmarkdown = true\nreply = '''{prices}'''"
    ));
    assert_eq!(
        write(&mut site, "价目"),
        ["wmVip: 199\n茶: 普洱; 价格: 99\n1. 烧水\n2. 泡茶\n  - 三分钟"]
    );
}
