//! Scenes of delivery: a dead address.

use std::time::Instant;

use anyhow::{Result, ensure};

use super::shop::OWNER;
use super::{Set, only};
use crate::sandbox::Address;

pub fn outage(set: &Set) -> Result<String> {
    const QUESTIONS: usize = 6;
    let (sandbox, began) = (set.sandbox, Instant::now());
    let askers: Vec<String> = (0..QUESTIONS).map(|n| format!("support.{n}")).collect();
    sandbox.seed(|| askers.iter().for_each(|userid| drop(sandbox.add_staff(userid, "客服", &[]))));
    sandbox.set_reachable(Address::Primary, false)?;
    let delivered = set.after(|| {
        askers
            .iter()
            .try_for_each(|userid| sandbox.announce([sandbox.staff_says(userid, "什么时候发货")]))
    });
    let (level, took) = (set.appliance.hub.client.level(), began.elapsed());
    sandbox.set_reachable(Address::Primary, true)?;
    let mut answered: Vec<String> =
        delivered?.into_iter().filter_map(|message| message.to).collect();
    answered.sort();
    ensure!(answered == askers, "the answers went to {answered:?}");
    // The appliance probes by itself every few seconds; the scene does not wait for that.
    while set.appliance.hub.client.probe() {
        ensure!(began.elapsed() < super::PATIENCE, "the breaker did not recover");
    }
    sandbox.set_reachable(Address::Backup, false)?;
    let afterwards = set.after(|| sandbox.announce([sandbox.staff_says(OWNER, "什么时候发货")]));
    sandbox.set_reachable(Address::Backup, true)?;
    only(afterwards?)?;
    Ok(format!(
        "With the primary address dead the breaker went to {level:?}, and all {QUESTIONS} answers arrived once, in {} ms. Probes then brought the primary back.",
        took.as_millis()
    ))
}
