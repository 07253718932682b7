//! Scenes of the official route: in through the conversation archive, out through 微信客服.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::passphrase::link_for;
use super::shop::{CROWD, FRIENDS, PASSPHRASE, SALE, SERVICER, VIPS, customer};
use super::{Demo, TIMEOUT, only};
use crate::sandbox::Channel;

/// Values of WeCom's `service_state`.
const QUEUED: u8 = 2;
const WITH_SERVICER: u8 = 3;

pub fn burst(demo: &Demo) -> Result<String> {
    let (sandbox, began) = (demo.sandbox, Instant::now());
    let early = demo.after(|| {
        for number in 0..CROWD {
            sandbox.archive_says(SALE, &customer(number), PASSPHRASE);
        }
        while !sandbox.archive_is_read() {
            ensure!(began.elapsed() < TIMEOUT, "the archive was not read");
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(())
    })?;
    let took = began.elapsed();
    ensure!(
        early.iter().all(|message| !message.text.contains("shop.example")),
        "a link left before anyone wrote to 微信客服"
    );

    let mut messages: Vec<_> = (0..VIPS).map(|n| sandbox.kf_says(&customer(n), "你好")).collect();
    // A friend without the tag, another salesperson's VIP and a stranger write too. They ask
    // something that a rule answers, or the hint would reach them during a later scene.
    for number in [VIPS, FRIENDS, CROWD - 1] {
        messages.push(sandbox.kf_says(&customer(number), "什么时候发货"));
    }
    let mut links = demo.after(|| sandbox.announce(&messages))?;
    links.retain(|message| message.text.contains("shop.example"));
    links.sort_by(|a, b| a.to.cmp(&b.to));
    ensure!(links.len() == VIPS, "{} links were sent to {VIPS} VIPs", links.len());
    for (number, link) in links.iter().enumerate() {
        ensure!(
            link.channel == Channel::Kf
                && link.to == Some(customer(number))
                && link.text == link_for(number),
            "{} should have got their link, not {link:?}",
            customer(number)
        );
    }
    Ok(format!(
        "All {CROWD} records were decrypted and decided in {} ms. Each of the {VIPS} VIPs then wrote to 微信客服 and got one link; three others who wrote got none.",
        took.as_millis()
    ))
}

/// The visitor leaves the bot's question open, and then says 确认 to the servicer. The bot must not
/// take that as the answer to its own question.
pub fn handover(demo: &Demo) -> Result<String> {
    let sandbox = demo.sandbox;
    let visitor = customer(11);
    let write = |text: &str| demo.after(|| sandbox.announce([sandbox.kf_says(&visitor, text)]));
    let shop_calls = sandbox.shop_requests().len();

    write("取消订单")?;
    let question = only(write("A4096")?)?;
    ensure!(question.text.contains("确认取消 A4096"), "the bot asked {question:?}");
    write("转人工")?;
    let state = sandbox.kf_service_state(&visitor);
    ensure!(state == QUEUED, "after 转人工 the session's state is {state}");

    // WeCom refuses the bot's sends while a servicer has the session, so attempts count as well.
    let attempts = sandbox.calls("kf/send_msg");
    let mut from_bot = demo.after(|| {
        sandbox.announce([sandbox.kf_servicer_takes(&visitor, SERVICER)])?;
        let offer = "不用取消，给您换一盒新茶可以吗？";
        sandbox.announce([sandbox.kf_servicer_says(&visitor, SERVICER, offer)])
    })?;
    from_bot.extend(write("确认")?);
    from_bot.extend(write(PASSPHRASE)?);
    ensure!(
        from_bot.is_empty() && sandbox.calls("kf/send_msg") == attempts,
        "the bot tried to send while the servicer had the chat: {from_bot:?}"
    );
    let state = sandbox.kf_service_state(&visitor);
    ensure!(state == WITH_SERVICER, "the servicer lost the session, whose state is {state}");

    let late = demo.after(|| sandbox.announce([sandbox.kf_servicer_ends(&visitor)]))?;
    ensure!(late.is_empty(), "the bot answered what was said to the servicer: {late:?}");
    let answer = only(write("什么时候发货")?)?;
    ensure!(answer.text.contains("48 小时内发货"), "afterwards the answer was {answer:?}");
    ensure!(sandbox.shop_requests().len() == shop_calls, "the bot cancelled the order");
    Ok("转人工 put the visitor in the queue. While the servicer had the chat, 确认 and the passphrase got no answer, and no order was cancelled. When it ended, the bot answered again.".into())
}
