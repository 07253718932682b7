//! The scene in which WeCom's primary address stops answering.

use std::time::Instant;

use anyhow::{Result, ensure};

use super::shop::OWNER;
use super::{Demo, only};
use crate::sandbox::Address;

pub fn outage(demo: &Demo) -> Result<String> {
    const QUESTIONS: usize = 6;
    let (sandbox, began) = (demo.sandbox, Instant::now());
    let askers: Vec<String> = (0..QUESTIONS).map(|n| format!("support.{n}")).collect();
    sandbox.seed(|| {
        for userid in &askers {
            sandbox.add_staff(userid, "客服", &[]);
        }
    });
    sandbox.set_reachable(Address::Primary, false)?;
    let delivered = demo.after(|| {
        askers
            .iter()
            .try_for_each(|userid| sandbox.announce([sandbox.staff_says(userid, "什么时候发货")]))
    });
    let (level, took) = (demo.appliance.hub.client.level(), began.elapsed());
    sandbox.set_reachable(Address::Primary, true)?;
    let mut answered: Vec<String> =
        delivered?.into_iter().filter_map(|message| message.to).collect();
    answered.sort();
    ensure!(answered == askers, "the answers went to {answered:?}");
    // The appliance probes by itself every few seconds; the scene does not wait for that.
    while demo.appliance.hub.client.probe() {
        ensure!(began.elapsed() < super::TIMEOUT, "the circuit breaker did not recover");
    }
    // With the backup address down, an answer can only leave by the primary one.
    sandbox.set_reachable(Address::Backup, false)?;
    let afterwards = demo.after(|| sandbox.announce([sandbox.staff_says(OWNER, "什么时候发货")]));
    sandbox.set_reachable(Address::Backup, true)?;
    only(afterwards?)?;
    Ok(format!(
        "The circuit breaker went to level {level:?}, and each of {QUESTIONS} answers arrived once, within {} ms. When the primary address recovered, calls returned to it.",
        took.as_millis()
    ))
}
