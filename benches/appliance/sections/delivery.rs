//! How fast the outbox drains into a slow target, and whether the default pace keeps to the quota.

use std::collections::HashSet;
use std::thread;
use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::json;
use wecom_edge::model::time::Millis;
use wecom_edge::sandbox::{BRIDGE, Organisation, Population};

use super::Bench;
use crate::appliance::{Appliance, Settings};
use crate::company::Company;
use crate::process::FAST_POLL;
use crate::report::Target::{AtLeast, AtMost};
use crate::report::{Table, heading, median, whole};

const CHATS: usize = 200;
const CALL_TIME: Millis = 50;
const ROUNDS: usize = 3;
const QUEUEING_THREADS: usize = 8;

struct Channel {
    label: &'static str,
    name: &'static str,
    endpoint: &'static str,
    recipient_field: &'static str,
    recipient: fn(usize) -> String,
}

const BY_BRIDGE: Channel = Channel {
    label: "by bridge",
    name: "main",
    endpoint: BRIDGE,
    recipient_field: "chat_id",
    recipient: Population::chat_id,
};

const BY_APP: Channel = Channel {
    label: "by the app",
    name: "app",
    endpoint: "message/send",
    recipient_field: "to",
    recipient: Organisation::person_id,
};

pub fn run(bench: &Bench) -> Result<()> {
    let size = &bench.size;
    heading(
        "Delivery",
        &format!(
            "{} distinct texts for {CHATS} chats are queued behind a pause, which is then lifted. Pacing \
             is off and each call takes {CALL_TIME} ms; medians of {ROUNDS} rounds. Then {} texts meet the \
             app's default pace and WeCom's quotas for {:?}.",
            whole(CHATS * size.sends_per_chat),
            whole(CHATS * size.paced_sends_per_chat),
            size.paced_watch,
        ),
    );
    let table = Table::of_targets();
    for channel in [BY_BRIDGE, BY_APP] {
        let rates: Result<Vec<_>> = (0..ROUNDS).map(|_| unpaced_rate(bench, &channel)).collect();
        table.judge(&format!("Sends a second {}", channel.label), median(rates?), AtLeast(1000.0));
    }
    at_default_pace(bench, &table)
}

fn company() -> Result<Company> {
    let population =
        Population { staff: 10, relations: 100, groups: CHATS, memberships: CHATS * 3 };
    Company::create(population, CHATS)
}

fn unpaced_rate(bench: &Bench, channel: &Channel) -> Result<f64> {
    let company = company()?.without_quotas();
    let (sandbox, sends) = (&company.sandbox, CHATS * bench.size.sends_per_chat);
    sandbox.delay(channel.endpoint, CALL_TIME);
    let settings = Settings { sends_to_sandbox_bridge: true, ..Settings::default() };
    let appliance = bench.new_appliance(&company, &settings)?.settled()?;
    let released = queue_and_release(&appliance, channel, sends)?;
    appliance
        .process
        .wait_until("the outbox", FAST_POLL * 4, || Ok(appliance.pending("outbox")? == 0))?;
    let seconds = released.elapsed().as_secs_f64();
    let texts = Vec::from_iter(sandbox.delivered().into_iter().map(|sent| sent.text));
    let distinct = HashSet::<&String>::from_iter(&texts).len();
    ensure!(
        texts.len() == sends && distinct == sends,
        "of {sends} sends, {} arrived and {distinct} were distinct",
        texts.len()
    );
    Ok(sends as f64 / seconds)
}

fn at_default_pace(bench: &Bench, table: &Table) -> Result<()> {
    let company = company()?;
    let settings = Settings { lifts_wecom_pace: false, ..Settings::default() };
    let appliance = bench.new_appliance(&company, &settings)?.settled()?;
    queue_and_release(&appliance, &BY_APP, CHATS * bench.size.paced_sends_per_chat)?;
    thread::sleep(bench.size.paced_watch);
    let sandbox = &company.sandbox;
    ensure!(sandbox.delivered_count() > 0, "nothing was sent at the default pace");
    table.row("Sends at the default pace", [whole(sandbox.delivered_count())]);
    table.judge("Quota trips meanwhile", sandbox.quota_trips() as f64, AtMost(0.0));
    table.judge(
        "Dropped or improper calls meanwhile",
        sandbox.violations().len() as f64,
        AtMost(0.0),
    );
    Ok(())
}

/// Queues behind a pause, so that the admin API's own speed is not what gets measured.
fn queue_and_release(appliance: &Appliance, channel: &Channel, sends: usize) -> Result<Instant> {
    let pause = format!("/v1/pauses/channel/{}", channel.name);
    appliance.ask("PUT", &pause, "{}")?;
    let queue = |n: usize| {
        let request = json!({
            "channel": channel.name,
            channel.recipient_field: (channel.recipient)(n % CHATS),
            "text": format!("您的订单 {n} 已发货"),
        });
        appliance.ask("POST", "/v1/messages", &request.to_string()).map(drop)
    };
    thread::scope(|scope| {
        let spawn = |first| {
            scope.spawn(move || (first..sends).step_by(QUEUEING_THREADS).try_for_each(queue))
        };
        let threads = Vec::from_iter((0..QUEUEING_THREADS).map(spawn));
        threads.into_iter().try_for_each(|thread| thread.join().expect("a sender panicked"))
    })?;
    ensure!(appliance.company.sandbox.delivered_count() == 0, "the pause did not hold the sends");
    let released = Instant::now();
    appliance.ask("DELETE", &pause, "").map(|_| released)
}
