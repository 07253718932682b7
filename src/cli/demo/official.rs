//! Scenes of the official route: in through the conversation archive, out through 微信客服.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::passphrase::link_for;
use super::shop::{CROWD, FRIENDS, PASSPHRASE, SALE, VIPS, customer};
use super::{PATIENCE, Set};
use crate::sandbox::Channel;

pub fn burst(set: &Set) -> Result<String> {
    let (sandbox, began) = (set.sandbox, Instant::now());
    let early = set.after(|| {
        for number in 0..CROWD {
            sandbox.archive_says(SALE, &customer(number), PASSPHRASE);
        }
        while !sandbox.archive_is_read() {
            ensure!(began.elapsed() < PATIENCE, "the archive was not read");
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(())
    })?;
    let took = began.elapsed();
    ensure!(
        early.iter().all(|message| !message.text.contains("shop.example")),
        "a link left before anyone wrote to 微信客服"
    );

    // A plain contact, another salesperson's VIP and a stranger also try to collect.
    let visitors = (0..VIPS).chain([VIPS, FRIENDS, CROWD - 1]);
    let greetings: Vec<_> = visitors.map(|n| sandbox.kf_says(&customer(n), "你好")).collect();
    let mut links = set.after(|| sandbox.announce(&greetings))?;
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
