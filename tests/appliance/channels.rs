//! WeCom's own channels, in and out.

use std::io::{BufReader, Write};
use std::net::TcpStream;

use serde_json::json;
use wecom_edge::model::time::{HOUR, MINUTE, SECOND};
use wecom_edge::sandbox::{Channel, Contact, Fault, Receiver, Variations, When};

use crate::delivery::{enqueue, state, with_webhook};
use crate::front::{read_head, serve};
use crate::site::{NOTHING, Site, VIP_RULE, wait_until};

const KF: &str = "[kf]\naccounts = ['@KF@']\n";
const WORD: &str = "金卡口令";
const HELD_LINK: &str = r#"
[kf]
accounts = ['@KF@']
hint = ""
[[rule]]
name = "vip"
keywords = ["金卡口令"]
cooldown_s = 0
  [[rule.case]]
  tags = ["etGold"]
  reply = "tap {{ kf.link }}"
  private = "the discount"
  private_via = "kf"
"#;

fn kf_say(site: &mut Site, customer: &str, text: &str) -> Vec<String> {
    site.announce([site.sandbox.kf_says(customer, text)]);
    site.settled()
}

#[test]
fn kf_answers_new_messages_once_and_never_the_backlog() {
    let mut site = Site::seeded(&format!("{KF}{VIP_RULE}"));
    site.sandbox.set_variations(Variations { kf_empty_pages: true, ..Variations::default() });
    site.sandbox.kf_says("wmFriend", WORD);
    site.clock.advance(MINUTE);
    site = site.started();
    assert_eq!(site.heard(), NOTHING);
    let notification = [site.sandbox.kf_says("wmZhouVip", WORD)];
    site.announce(&notification);
    assert_eq!(site.status()["pending"]["inbox"], 1, "a pull that is due counts as pending");
    site.restart();
    site.sandbox.fail("kf/send_msg", Fault::EffectThen500, When::next(1));
    assert_eq!(site.settled(), ["wmZhouVip: link for 青禾"]);
    assert_eq!(
        site.get("/v1/messages")["items"][0]["state"],
        "sent",
        "a repeated msgid means that it arrived"
    );
    site.announce(&notification);
    site.announce([site.sandbox.kf_servicer_says("wmZhouVip", "zhou", WORD)]);
    assert_eq!(site.settled(), NOTHING);
    assert_eq!(kf_say(&mut site, "wmVisitor", WORD), ["wmVisitor: add the owner"]);
}

#[test]
fn a_lost_notification_is_made_up_for_by_the_poll() {
    let mut site = Site::ready(&format!("{KF}{VIP_RULE}"));
    site.sandbox.kf_says("wmVip", WORD);
    site.pass(MINUTE + SECOND);
    assert_eq!(site.heard(), ["wmVip: link for 阿禾"]);
}

#[test]
fn the_private_part_is_held_until_that_customer_writes() {
    let mut site = Site::ready(HELD_LINK);
    for _ in 0..2 {
        let heard = site.say("wrSale", "wmVip", WORD);
        assert!(heard.len() == 1 && heard[0].starts_with("wrSale @wmVip: tap http"), "{heard:?}");
    }
    assert_eq!(kf_say(&mut site, "wmFriend", "你好"), NOTHING);
    site.clock.advance(47 * HOUR);
    site.restart();
    assert_eq!(kf_say(&mut site, "wmVip", "你好"), ["wmVip: the discount"]);
    assert_eq!(kf_say(&mut site, "wmVip", "谢谢"), NOTHING);
}

#[test]
fn saying_the_passphrase_again_in_kf_does_not_bring_the_held_text_twice() {
    let mut site = Site::ready(
        &HELD_LINK.replace("reply = \"tap {{ kf.link }}\"", "remove_tags = ['etSilver']"),
    );
    site.say("wrSale", "wmVip", WORD);
    site.announce([site.sandbox.kf_says("wmVip", WORD)]);
    site.work_only(|name| name == "kf" || name == "outbox");
    assert_eq!(site.settled(), ["wmVip: the discount"]);
    site.pass(SECOND);
    assert_eq!(
        kf_say(&mut site, "wmVip", WORD),
        ["wmVip: the discount"],
        "asking later is asking again"
    );
}

#[test]
fn a_case_that_spends_its_own_tag_still_delivers_and_any_text_may_show_the_entry_link() {
    let config = HELD_LINK.replace("reply = \"tap {{ kf.link }}\"", "remove_tags = ['etGold']");
    let mut site =
        Site::ready(&format!("[handover]\nreply = '{{{{ kf.link }}}}'\nnotice = ''\n{config}"));
    site.say("wrSale", "wmVip", WORD);
    assert_eq!(kf_say(&mut site, "wmVip", "你好"), ["wmVip: the discount"]);
    assert_eq!(site.say("wrSale", "wmVip", WORD), NOTHING);
    assert!(site.say("wrSale", "wmVip", "转人工")[0].contains(": http"));
}

#[test]
fn an_account_that_wecom_refuses_is_not_pending_for_ever() {
    assert!(Site::seeded("[kf]\naccounts = ['wkMisspelt']").started().is_settled());
}

#[test]
fn a_held_part_is_judged_again_on_release_and_does_not_last_for_ever() {
    let lapses: [fn(&mut Site); 3] = [
        |site| site.announce(site.sandbox.set_tags("Lin", "wmVip", &[])),
        |site| site.announce(site.sandbox.change_owner("wrSale", "zhou")),
        |site| site.clock.advance(49 * HOUR),
    ];
    for lapse in lapses {
        let mut site = Site::ready(HELD_LINK);
        site.say("wrSale", "wmVip", WORD);
        lapse(&mut site);
        assert_eq!(kf_say(&mut site, "wmVip", "你好"), NOTHING);
    }
}

#[test]
fn the_sixth_kf_message_waits_for_the_visitor_and_a_late_failure_is_recorded() {
    let mut site = Site::ready(KF);
    kf_say(&mut site, "wmVip", "在吗");
    let ids = [1, 2, 3, 4, 5, 6].map(|number| {
        enqueue(&site, json!({"channel": "kf", "to": "wmVip", "text": format!("{number}")}))
    });
    assert_eq!(
        (site.settled().len(), state(&site, &ids[5]), site.sandbox.calls("kf/send_msg")),
        (5, "queued".into(), 5)
    );
    assert_eq!(kf_say(&mut site, "wmVip", "还有吗"), ["wmVip: 6"]);
    site.announce([site.sandbox.kf_fail_send(&ids[5], 10).unwrap()]);
    site.settle();
    let failed = site.get(&format!("/v1/messages/{}", ids[5]));
    assert_eq!([&failed["state"], &failed["detail"]], ["failed", "the visitor refuses messages"]);
    assert_eq!(site.request("POST", &format!("/v1/messages/{}/resend", ids[5]), "{}").0, 200);
    site.settle();
    assert_eq!(
        site.sandbox.delivered().last().unwrap().text,
        "6",
        "WeCom would refuse the old msgid"
    );
}

#[test]
fn a_visitor_is_greeted_with_a_menu_and_a_tap_is_a_message() {
    let greet = "[[rule]]\nname = 'greet'\non = 'kf_enter'\n[[rule.case]]\nreply = '您好'\nmenu = ['金卡口令', '退货']\n";
    let mut site = Site::ready(&format!("{KF}{greet}{VIP_RULE}"));
    site.announce([site.sandbox.kf_enters("wmVip", "poster", "")]);
    site.settle();
    assert_eq!(
        site.delivered().iter().map(|message| &*message.kind).collect::<Vec<_>>(),
        ["msgmenu"]
    );
    site.announce([site.sandbox.kf_taps_menu("wmVip", "choice_0", WORD)]);
    assert_eq!(site.settled(), ["wmVip: link for 阿禾"]);
}

#[test]
fn a_new_contact_is_welcomed_once_within_twenty_seconds_or_not_at_all() {
    let mut site = Site::ready(
        "[[rule]]\nname = 'hi'\non = 'new_contact'\n[[rule.case]]\nrelation = 'friend'\nreply = '欢迎 {{ customer.name }}'",
    );
    let added = site.sandbox.add_contact("Lin", "wmNew", Contact::named("新客"));
    site.announce([added.clone(), added].concat());
    assert_eq!(site.settled(), ["wmNew: 欢迎 新客"]);
    let late = site.sandbox.add_contact("Lin", "wmLate", Contact::named("迟到"));
    site.pass(21 * SECOND);
    site.announce(late);
    assert_eq!(
        (site.settled().len(), site.sandbox.calls("externalcontact/send_welcome_msg")),
        (0, 1)
    );
}

#[test]
fn a_private_text_with_no_private_route_fails_visibly_and_never_reaches_the_group() {
    let mut site = Site::ready(&format!("[bridge.archive]\ntoken = 't'\n{VIP_RULE}"));
    let request = site
        .http
        .post(format!("http://{}/bridge/archive", site.app().public))
        .header("authorization", "Bearer t");
    request
        .send(json!({"id": "1", "chat_id": "wrSale", "sender": "wmVip", "text": WORD}).to_string())
        .unwrap();
    assert_eq!(site.settled(), NOTHING);
    let failed = &site.get("/v1/messages?state=failed")["items"][0];
    assert!(
        failed["to"] == "wmVip" && failed["detail"].as_str().unwrap().contains("no private route"),
        "{failed}"
    );
}

#[test]
fn a_broadcast_goes_to_the_named_customer_and_never_to_an_empty_list() {
    let mut site = Site::ready(&format!("[bridge.main]\nprivate_via = 'broadcast'\n{VIP_RULE}"));
    assert_eq!(site.say("wrSale", "wmVip", WORD), NOTHING, "until the employee confirms");
    site.sandbox.confirm_broadcasts();
    assert_eq!(site.heard(), ["wmVip: link for 阿禾"]);
    for to in [json!([]), json!([""]), json!(null)] {
        assert_eq!(
            site.post(
                "/v1/messages",
                json!({"channel": "broadcast", "sender": "Lin", "to": to, "text": "x"})
            )
            .0,
            400
        );
    }
    let id = enqueue(
        &site,
        json!({"channel": "broadcast", "sender": "Lin", "to": ["wmVip", "wmZhouVip"], "text": "上新"}),
    );
    site.settle();
    assert_eq!(
        site.get(&format!("/v1/messages/{id}"))["recipients"][0]["result"]["failed"],
        json!(["wmZhouVip"])
    );
}

#[test]
fn a_webhook_posts_text_with_mentions_and_markdown_and_takes_nothing_private() {
    let mut site = with_webhook("");
    enqueue(&site, json!({"channel": "ops", "text": "积压", "mentions": ["zhou"]}));
    enqueue(
        &site,
        json!({"channel": "webhook.ops", "text": "**积压**", "markdown": true, "mentions": ["zhou"]}),
    );
    site.settle();
    let delivered = site.delivered();
    assert_eq!(
        (&delivered[0].mentions[..], &*delivered[1].kind),
        (&["zhou".to_owned()][..], "markdown")
    );
    assert_eq!(delivered[1].text, "**积压**\n<@zhou>");
    assert_eq!(
        site.post("/v1/messages", json!({"channel": "ops", "to": "wmVip", "text": "x"})).0,
        400
    );
}

#[test]
fn what_staff_type_stays_text_in_the_apps_answer() {
    let rule = |name: &str, markdown| {
        format!(
            "[[rule]]\nname = '{name}'\nkeywords = ['{name}']\n[[rule.case]]\nreply = '**{{{{ text }}}}**'\nmarkdown = {markdown}\n"
        )
    };
    let mut site = Site::ready(&(rule("plain", false) + &rule("rich", true)));
    site.announce([
        site.sandbox.staff_says("zhou", "plain <a href=\"x\">1</a>"),
        site.sandbox.staff_says("zhou", "rich [a](b)"),
    ]);
    assert_eq!(
        site.settled(),
        ["zhou: **plain ＜a href=\"x\">1＜/a>**", "zhou: **rich ［a］(b)**"]
    );
}

const BOT_RULES: &str = "[[rule]]\nname = 'stock'\nkeywords = ['库存']\ncooldown_s = 0\n[[rule.case]]\nreply = '有货'\n\
                         [[rule]]\nname = 'pay'\nkeywords = ['工资']\n[[rule.case]]\nprivate = '只给你看'\n";

fn bot_answers(site: &mut Site) -> Vec<(Channel, Option<String>, String)> {
    site.settle();
    site.delivered()
        .into_iter()
        .map(|message| (message.channel, message.chat, message.text))
        .collect()
}

#[test]
fn the_smart_bot_by_url_answers_in_place_and_sends_private_texts_through_the_app() {
    let mut site = Site::seeded("");
    let keys = site.sandbox.credentials().bot.clone();
    site.configure(&format!(
        "[smartbot]\ntoken = '{}'\nencoding_aes_key = '{}'\n{BOT_RULES}",
        keys.token, keys.encoding_aes_key
    ));
    site = site.started();
    site.sandbox.verify_url(Receiver::SmartBot).unwrap();
    let question = site.sandbox.bot_message(Some("wrStaff"), "zhou", "@小店 库存");
    site.announce([question.clone(), question, site.sandbox.bot_enter_chat("zhou")]);
    assert_eq!(
        bot_answers(&mut site),
        [(Channel::SmartBot, Some("wrStaff".into()), "有货".into())]
    );
    let mut nameless = site.sandbox.bot_message(Some("wrStaff"), "zhou", "@小店 工资");
    nameless.plaintext = nameless.plaintext.replace("wrStaff", "");
    site.announce([nameless]);
    assert_eq!(bot_answers(&mut site), [], "a group without an id is no private chat");
    site.announce([site.sandbox.bot_message(Some("wrStaff"), "zhou", "@小店 工资")]);
    assert_eq!(bot_answers(&mut site), [(Channel::App, None, "只给你看".into())]);
    assert_eq!(
        site.post("/v1/messages", json!({"channel": "smartbot", "to": "zhou", "text": "x"})).0,
        400
    );
}

fn by_socket(site: &Site, extra: &str) -> String {
    let all = site.sandbox.credentials();
    format!(
        "{extra}\n[smartbot]\nbot_id = '{}'\nsecret = '{}'\nsocket_url = '{}'\n{BOT_RULES}",
        all.bot_id,
        all.bot_secret,
        site.sandbox.bot_socket_url()
    )
}

fn subscribed(extra: &str) -> Site {
    let mut site = Site::seeded("");
    site.configure(&by_socket(&site, extra));
    site = site.started();
    wait_until("it has subscribed", || site.status()["smartbot"] == "subscribed");
    site
}

#[test]
fn the_smart_bot_by_websocket_answers_reconnects_and_yields_when_evicted() {
    let mut site = Site::seeded("");
    site.configure(&by_socket(&site, ""));
    site = site.started();
    for connection in 1..=2 {
        wait_until("it has subscribed", || {
            site.sandbox.bot_subscriptions() == connection && site.sandbox.bot_is_subscribed()
        });
        assert!(site.sandbox.bot_push(&site.sandbox.bot_message(
            Some("wrStaff"),
            "zhou",
            "@小店 库存"
        )));
        wait_until("the frame is stored", || site.count("inbox") == connection as i64);
        assert_eq!(
            bot_answers(&mut site),
            [(Channel::SmartBot, Some("wrStaff".into()), "有货".into())]
        );
        enqueue(&site, json!({"channel": "smartbot", "chat_id": "wrStaff", "text": "到货"}));
        assert_eq!(bot_answers(&mut site).len(), 1);
        if connection == 1 {
            site.sandbox.bot_drop_connection();
        }
    }
    site.sandbox.bot_evict();
    wait_until("it has given way", || site.status()["smartbot"] == "evicted");
    assert_eq!(site.sandbox.bot_subscriptions(), 2);
}

#[test]
fn the_smart_bots_messages_outwait_a_full_queue_and_its_answers_a_closed_stream() {
    let mut site = subscribed("messages.max_backlog = 1");
    for _ in 0..3 {
        assert!(site.sandbox.bot_push(&site.sandbox.bot_message(Some("wrStaff"), "zhou", "库存")));
    }
    wait_until("all three have come", || site.app().hub.metrics.received.get() == 3);
    site.clock.advance(7 * MINUTE);
    let mut answers = 0;
    wait_until("all three are answered", || {
        answers += bot_answers(&mut site).len();
        answers == 3
    });
}

#[test]
fn a_frame_that_is_not_acknowledged_is_unknown_and_not_sent_again() {
    let mut site = subscribed("wecom.timeout_ms = 1000");
    site.sandbox.bot_mute(true);
    assert!(site.sandbox.bot_push(&site.sandbox.bot_message(Some("wrStaff"), "zhou", "库存")));
    wait_until("the frame is stored", || site.count("inbox") == 1);
    assert_eq!(bot_answers(&mut site).len(), 1);
    assert_eq!(site.count("outbox WHERE state = 'unknown'"), 1);
}

#[test]
fn the_smart_bots_socket_goes_through_the_proxy() {
    let mut site = Site::seeded("");
    let exit = site.sandbox.bot_socket_url().replace("ws://", "").replace("/bot", "");
    let (tell, heads) = std::sync::mpsc::channel();
    let to = exit.clone();
    let proxy = serve(move |mut client| {
        tell.send(read_head(&mut BufReader::new(&client))).unwrap();
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
        let server = TcpStream::connect(&to).unwrap();
        let back = (server.try_clone().unwrap(), client.try_clone().unwrap());
        for (mut from, mut to) in [back, (client, server)] {
            std::thread::spawn(move || std::io::copy(&mut from, &mut to));
        }
    });
    site.configure(&by_socket(&site, &format!("wecom.proxy = 'http://edge:p%40ss@{proxy}'")));
    site.start();
    wait_until("it has subscribed", || site.sandbox.bot_is_subscribed());
    let head = heads.try_recv().unwrap();
    assert_eq!(head[0], format!("CONNECT {exit} HTTP/1.1"));
    assert!(head.contains(&"proxy-authorization: Basic ZWRnZTpwQHNz".into()), "{head:?}");
}

#[test]
fn a_wss_address_begins_a_tls_handshake() {
    let (tell, first_bytes) = std::sync::mpsc::channel();
    let address = serve(move |stream| {
        let mut first = [0];
        tell.send(stream.peek(&mut first).map(|_| first[0]).ok()).ok();
    });
    let mut site = Site::empty(&format!(
        "smartbot = {{ bot_id = 'b', secret = 's', socket_url = 'wss://{address}' }}"
    ));
    site.start();
    assert_eq!(first_bytes.recv().unwrap(), Some(22));
}

#[test]
fn a_card_is_sent_once_however_long_the_text_that_stands_for_it() {
    let mut site = Site::ready("");
    let card = json!({"title": "到货", "description": "龙井", "url": "https://shop.example"});
    enqueue(
        &site,
        json!({"channel": "app", "to": "zhou", "card": card, "text": "长".repeat(2000)}),
    );
    assert_eq!(site.settled().len(), 1);
}

#[test]
fn a_send_whose_tls_handshake_fails_never_left_and_is_tried_again() {
    let address = serve(drop);
    let mut site =
        Site::empty(&format!("wecom.api_base = 'https://{address}'\nwebhook.ops.key = 'k'"));
    site.start();
    let id = enqueue(&site, json!({"channel": "ops", "text": "积压"}));
    site.pass(2 * SECOND);
    assert_eq!(state(&site, &id), "queued");
    assert_eq!(site.count("outbox WHERE attempts > 1 AND NOT maybe_sent"), 1);
}

#[test]
fn every_refusal_of_a_secret_is_followed_by_the_long_pause() {
    for errcode in [40001, 40013, 40091, 41002, 41004, 45031] {
        let mut site = Site::empty("");
        site.sandbox.fail("gettoken", Fault::Errcode(errcode), When::always());
        site.start();
        site.pass(5 * MINUTE);
        assert!(site.sandbox.calls("gettoken") <= 2, "{errcode}: one for each secret");
    }
}
