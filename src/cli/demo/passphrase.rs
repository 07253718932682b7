//! Scenes of the main job: a passphrase in a customer group.

use std::collections::HashMap;
use std::time::Instant;

use anyhow::{Result, ensure};

use super::shop::{CROWD, FRIENDS, OTHER_SALES, PASSPHRASE, SALE, TASTING, VIPS, customer, name};
use super::{Demo, only};

const TO_STRANGERS: &str = "请先添加群主的企业微信";
const TO_FRIENDS: &str = "活动详情见群公告";

pub fn link_for(number: usize) -> String {
    format!("{}，您的专属链接：https://shop.example/vip", name(number))
}

pub fn burst(demo: &Demo) -> Result<String> {
    let sandbox = demo.sandbox;
    let messages: Vec<_> = (0..CROWD)
        .map(|n| {
            sandbox.bridge_message(&format!("burst-{n}"), Some(SALE), &customer(n), PASSPHRASE)
        })
        .collect();
    let (reads, began) = (sandbox.reads(), Instant::now());
    let delivered = demo.after(|| {
        ensure!(
            sandbox.deliver_all(&messages, 64).iter().all(|status| *status == 200),
            "a message was refused"
        );
        Ok(())
    })?;
    let (took, reads) = (began.elapsed(), sandbox.reads() - reads);
    // For each person: whether the group saw it, and the text.
    let mut answers: HashMap<&str, Vec<(bool, &str)>> = HashMap::new();
    for message in &delivered {
        for person in message.to.iter().chain(&message.mentions) {
            answers.entry(person).or_default().push((message.chat.is_some(), &message.text));
        }
    }
    for number in 0..CROWD {
        let link = link_for(number);
        let expected = match number {
            ..VIPS => (false, &*link),
            VIPS..FRIENDS => (true, TO_FRIENDS),
            _ => (true, TO_STRANGERS),
        };
        let got = answers.remove(&*customer(number)).unwrap_or_default();
        ensure!(got == [expected], "{} got {got:?}", customer(number));
    }
    let in_group: Vec<_> = delivered.iter().filter(|message| message.chat.is_some()).collect();
    ensure!(
        in_group.iter().all(|message| !message.text.contains("https://")),
        "a link reached the group"
    );
    ensure!(reads == 0, "WeCom was read {reads} times");
    Ok(format!(
        "{VIPS} VIPs got their link privately; the other {} were answered in {} group messages. It took {} ms and {reads} reads of WeCom.",
        CROWD - VIPS,
        in_group.len(),
        took.as_millis()
    ))
}

pub fn stranger(demo: &Demo) -> Result<String> {
    let (newcomer, reads) = ("wmNewcomer", demo.sandbox.reads());
    demo.sandbox.announce(demo.sandbox.join_group(TASTING, &[newcomer], 3))?;
    let answer = demo.ask(TASTING, newcomer, PASSPHRASE)?;
    ensure!(
        answer.mentions == [newcomer] && answer.text == TO_STRANGERS,
        "the answer was {answer:?}"
    );
    ensure!(demo.sandbox.reads() == reads, "WeCom was read");
    Ok(format!(
        "They join the group and speak. With no read of WeCom, they are told: {}",
        answer.text
    ))
}

pub fn owner_change(demo: &Demo) -> Result<String> {
    let (old_vip, new_vip) = (customer(0), customer(FRIENDS));
    let delivered = demo.after(|| {
        demo.sandbox.announce(demo.sandbox.change_owner(TASTING, OTHER_SALES))?;
        demo.post(TASTING, &old_vip, PASSPHRASE)?;
        demo.post(TASTING, &new_vip, PASSPHRASE)
    })?;
    let (private, public): (Vec<_>, Vec<_>) =
        delivered.into_iter().partition(|message| message.chat.is_none());
    let (private, public) = (only(private)?, only(public)?);
    ensure!(
        private.to == Some(new_vip) && private.text == link_for(FRIENDS),
        "the private answer was {private:?}"
    );
    ensure!(
        public.mentions == [old_vip] && public.text == TO_STRANGERS,
        "the group's answer was {public:?}"
    );
    Ok("Both spoke while WeCom still showed the old owner. The old owner's VIP is now a stranger; the new owner's got the link.".into())
}

pub fn redelivery(demo: &Demo) -> Result<String> {
    let message = demo.sandbox.bridge_message("twice", Some(SALE), &customer(1), PASSPHRASE);
    let answer = only(demo.after(|| demo.sandbox.announce([message.clone(), message]))?)?;
    ensure!(answer.text == link_for(1), "the answer was {answer:?}");
    Ok("Both deliveries were acknowledged, and one answer was sent.".into())
}
