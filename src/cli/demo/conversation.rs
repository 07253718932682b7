//! Scenes of conversation: intents, dialogues and offers.

use std::collections::HashSet;

use anyhow::{Result, ensure};

use super::Demo;
use super::shop::{SALE, customer};

pub fn paraphrase(demo: &Demo) -> Result<String> {
    let (question, chatter) = ("这盒茶不想要了，能退款吗", "今天天气真不错");
    let answer = demo.ask(SALE, &customer(3), question)?;
    ensure!(answer.text.contains("申请售后"), "the answer was {answer:?}");
    let unasked = demo.after(|| demo.post(SALE, &customer(4), chatter))?;
    ensure!(unasked.is_empty(), "chatter was answered: {unasked:?}");
    Ok(format!("“{question}” → {}; “{chatter}” got no answer.", answer.text))
}

pub fn dialogue(demo: &Demo) -> Result<String> {
    let sender = customer(5);
    let script = [
        ("取消订单", "请提供订单号"),
        ("A1024", "确认取消 A1024？"),
        ("取消", "请提供订单号"),
        ("是Ａ２０４８", "确认取消 A2048？"),
        ("确认", "已取消 A2048"),
    ];
    for (said, expected) in script {
        let answer = demo.ask(SALE, &sender, said)?;
        ensure!(answer.text == expected, "“{said}” got {answer:?}");
    }
    let after_second_confirmation = demo.after(|| demo.post(SALE, &sender, "确认"))?;
    let calls = demo.sandbox.shop_requests();
    ensure!(
        after_second_confirmation.is_empty() && calls.len() == 1 && calls[0].body.contains("A2048"),
        "the shop got {calls:?}"
    );
    Ok("The customer took A1024 back and confirmed A2048 twice. The shop was called once.".into())
}

pub fn sold_out(demo: &Demo) -> Result<String> {
    const RACERS: usize = 20;
    const STOCK: usize = 5;
    let race: Vec<_> = (0..RACERS)
        .map(|n| {
            demo.sandbox.bridge_message(&format!("race-{n}"), Some(SALE), &customer(n), "头采")
        })
        .collect();
    let delivered = demo.after(|| {
        demo.sandbox.deliver_all(&race, RACERS);
        Ok(())
    })?;
    let codes: HashSet<_> = delivered
        .iter()
        .filter(|message| message.to.is_some())
        .map(|message| &message.text)
        .collect();
    let told: usize = delivered
        .iter()
        .filter(|message| message.text == "头采名额已抢完")
        .map(|message| message.mentions.len())
        .sum();
    ensure!(
        codes.len() == STOCK && told == RACERS - STOCK,
        "{} codes were given and {told} people told",
        codes.len()
    );
    Ok(format!(
        "{RACERS} VIPs asked at once for a stock of {STOCK}. {} got different codes, and {told} were told that it is sold out.",
        codes.len()
    ))
}
