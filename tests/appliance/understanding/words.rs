//! Emoji, traditional characters, mentions and quotes.

use wecom_edge::sandbox::Channel;

use super::{last_call, shop, shop_with_smart_bot};
use crate::service_desk::write;
use crate::site::{NOTHING, Site};

/// Whether `text` confirms an open question in 微信客服.
fn confirms(site: &mut Site, text: &str) -> bool {
    let calls = site.sandbox.shop_requests().len();
    assert_eq!(write(site, "取消订单 A1024"), ["wmVip: cancel A1024?"]);
    write(site, text);
    site.sandbox.shop_requests().len() > calls
}

/// `zhou` writes to the smart bot. Returns the texts that follow, each with its channel.
fn tell_smart_bot(site: &mut Site, chat: Option<&str>, text: &str) -> Vec<(Channel, String)> {
    site.announce([site.sandbox.bot_message(chat, "zhou", text)]);
    site.settle();
    site.delivered().into_iter().map(|message| (message.channel, message.text)).collect()
}

#[test]
fn an_emoji_code_is_a_picture_and_not_its_word() {
    let mut site =
        shop("[[rule]]\nname = 'gift'\nkeywords = ['[礼物]']\ncase = [{ reply = 'gift' }]");
    for text in ["谢谢[玫瑰]", "[玫瑰][玫瑰]", "有礼物吗"] {
        assert_eq!(write(&mut site, text), NOTHING, "{text}");
    }
    for text in ["有玫瑰吗[玫瑰]", "[玫瑰花茶]"] {
        assert_eq!(write(&mut site, text), ["wmVip: rose tea"], "{text}");
    }
    assert_eq!(write(&mut site, "来了[礼物]"), ["wmVip: gift"]);
}

#[test]
fn a_confirmation_may_have_emoji_mentions_and_traditional_characters() {
    let mut site = shop("");
    for text in ["确认[微笑]", "确认👌", "確認", "确认 @小店", "@小店\u{2005}确认", " 确认。"]
    {
        assert!(confirms(&mut site, text), "{text}");
    }
}

#[test]
fn a_denial_or_a_question_is_no_confirmation() {
    let mut site = shop("");
    for text in [
        "不确认",
        "确认？",
        "确认[疑问]",
        "确认👎",
        "确认吗",
        "确认 @小店 之前先等等",
        "确认@小店 之前先等等",
        "确认 @小店？",
        "确认 @小店，先别急",
        "确认@小店？",
        "「阿禾：确认」\n- - - - - - - - - - - - - - -\n等等",
    ] {
        assert!(!confirms(&mut site, text), "{text}");
    }
}

#[test]
fn traditional_characters_match_in_messages_and_in_keywords() {
    let mut site =
        shop("[[rule]]\nname = 'bill'\nkeywords = ['發票']\ncase = [{ reply = 'bill' }]");
    assert_eq!(write(&mut site, "有龍井嗎"), ["wmVip: in stock"]);
    assert_eq!(write(&mut site, "开发票"), ["wmVip: bill"]);
    assert_eq!(write(&mut site, "轉人工"), ["wmVip: 已为您转接人工，请稍候"]);
}

#[test]
fn a_slot_keeps_what_was_typed() {
    let mut site = shop(
        "[[rule]]\nname = 'ship'\nkeywords = ['寄样']\ncase = [{ dialogue = 'ship' }]\n\
         [dialogue.ship]\nask = [{ slot = 'name', prompt = 'to whom?' }]\ncall = '@SHOP@'",
    );
    write(&mut site, "寄樣");
    write(&mut site, "陳國華[玫瑰]");
    assert_eq!(last_call(&site)["slots"]["name"], "陳國華[玫瑰]");
}

#[test]
fn a_mention_is_dropped_anywhere_and_the_words_around_it_are_kept() {
    let mut site = shop("");
    for text in ["@龙井\u{2005}早", "早啊 @玫瑰 小姐\u{2005}", "早 @龙井 你好"] {
        assert_eq!(site.say("wrSale", "wmVip", text), NOTHING, "{text}");
    }
    for text in ["龙井 @小店", "@小店，龙井 还有吗", "请问 @小店，龙井还有吗"]
    {
        assert_eq!(site.say("wrSale", "wmVip", text), ["wrSale @wmVip: in stock"], "{text}");
    }
}

#[test]
fn the_smart_bots_name_is_dropped_even_though_it_has_a_space() {
    let mut site = shop_with_smart_bot(
        "[[rule]]\nname = 'leave'\nkeywords = ['请假']\ncase = [{ dialogue = 'leave' }]\n\
         [dialogue.leave]\nconfirm = 'sure?'\ncall = '@SHOP@'\ndone = 'filed'",
    );
    tell_smart_bot(&mut site, None, "请假");
    let answers = tell_smart_bot(&mut site, None, "@Shop Helper 确认");
    assert_eq!(answers, [(Channel::SmartBot, "filed".into())]);
}

#[test]
fn a_quote_fires_no_rule_and_reaches_the_call() {
    let quoting =
        |text| format!("「阿禾：龙井 订单 A1024」\n- - - - - - - - - - - - - - -\n{text}");
    let mut site = shop_with_smart_bot("");
    assert_eq!(write(&mut site, &quoting("这个")), NOTHING);
    assert_eq!(write(&mut site, &quoting("查这单")), ["wmVip: looking", "wmVip: found"]);
    let call = last_call(&site);
    assert_eq!([&call["text"], &call["quote"]], ["查这单", "龙井 订单 A1024"]);

    site.announce([site.sandbox.bot_quoting(None, "zhou", "查这单", "龙井 订单 A2048")]);
    assert_eq!(site.settled(), ["zhou: looking", "zhou: found"]);
    assert_eq!(last_call(&site)["quote"], "龙井 订单 A2048");
}

#[test]
fn by_url_the_smart_bots_second_text_goes_through_the_app() {
    let mut site = shop_with_smart_bot("");
    for chat in [None, Some("wrStaff")] {
        assert_eq!(
            tell_smart_bot(&mut site, chat, "查这单"),
            [(Channel::SmartBot, "looking".into()), (Channel::App, "found".into())]
        );
    }
    assert_eq!(site.status()["sends"]["failed"], 0);
}
