//! Whether one heavy job, a pause or a flood, makes everyone else wait.

use std::rc::Rc;

use anyhow::{Result, ensure};
use serde_json::json;
use wecom_edge::sandbox::Population;

use super::Bench;
use crate::appliance::{Appliance, SLOW_POLL, Settings};
use crate::company::Company;
use crate::load::{self, steady_during};
use crate::machine::{self, Machine};
use crate::process::LONGEST_WAIT;
use crate::report::{self, Table, Target, figure, heading, highest, millis, whole};
use crate::rounds::Server;
use crate::size::Size;
use crate::traffic::{Kind, REPLY_EVERY, Traffic};

/// The ordinary traffic that goes on during the heavy job.
const MESSAGES_A_SECOND: u32 = 200;
const SEND_CHARACTERS: usize = 600;
/// The most that one `POST /v1/messages` takes.
const RECIPIENTS_A_REQUEST: usize = 1000;
const FLOODED_GROUP: usize = 0;
const PAUSE: &str = "/v1/pauses/channel/slow";

/// Gives milliseconds, for the build that the machine names.
type Measure = fn(&Machine, &Company, &Size) -> Result<f64>;

pub fn run(bench: &Bench) -> Result<()> {
    let Bench { machine, size, .. } = bench;
    heading(
        "Fairness",
        &format!(
            "{MESSAGES_A_SECOND} bridge messages arrive a second, and one in {REPLY_EVERY} gets a reply. \
             First, an operator pauses and then resumes a channel on which {} sends of {SEND_CHARACTERS} \
             characters are waiting. Second, one sender writes {} messages that match a rule, as fast as \
             they are accepted, while the ordinary messages come from other groups. One run each.",
            whole(size.waiting_sends),
            whole(size.flood_messages),
        ),
    );
    let company = Company::create(size.small, size.employees)?.without_quotas();
    let rival = machine.with_rival();
    let table = Table::new(&["Measure", "The rival", "This build", "Target", "Met"]);
    // The rival may fail under this load. That is a result, and does not fail the section.
    let rival_cell = |measure: Measure| match &rival {
        Some(rival) => measure(rival, &company, size)
            .map_or_else(|error| report::could_not_run(&error), figure),
        None => "-".into(),
    };

    let slowest = slowest_acknowledgement_during_pause(machine, &company, size)?;
    let mut cells = vec![rival_cell(slowest_acknowledgement_during_pause)];
    cells.extend(Target::AtMost(250.0).cells(slowest));
    table.row("Slowest acknowledgement during the pause and the resume, ms", cells);

    let longest = longest_wait_during_flood(machine, &company, size)?;
    table.row(
        "Longest wait for another group's reply during the flood, ms",
        [rival_cell(longest_wait_during_flood), figure(longest)],
    );
    Ok(())
}

fn slowest_acknowledgement_during_pause(
    machine: &Machine,
    company: &Company,
    size: &Size,
) -> Result<f64> {
    // This bridge sends once a minute, so its backlog stays.
    let extra = format!(
        "[bridge.slow]
         token = 'slow-bridge-token-0123456789'
         send_url = '{}'
         send_per_minute = 1",
        company.sandbox.shop_url()
    );
    let settings = Settings { extra, ..Settings::default() };
    let appliance =
        Appliance::launch(machine, company, machine::scratch()?, &settings)?.settled()?;
    queue_backlog(&appliance, size.waiting_sends)?;

    let traffic = Traffic::new(company, Kind::Bridge)?;
    let has_sends_in = |state: &str| -> Result<bool> {
        let page = appliance.get(&format!("/v1/messages?state={state}&limit=1"))?;
        Ok(!page["items"][0].is_null())
    };
    // The sends may be held and released after the call has returned, so each step waits for that.
    let run = steady_during(appliance.address(), &traffic, MESSAGES_A_SECOND, || {
        appliance.ask("PUT", PAUSE, "{}")?;
        appliance.process.wait_until("the sends to be held", SLOW_POLL, || {
            Ok(has_sends_in("held")? && !has_sends_in("queued")?)
        })?;
        appliance.ask("DELETE", PAUSE, "")?;
        appliance.process.wait_until("the sends' release", SLOW_POLL, || Ok(!has_sends_in("held")?))
    })?;

    let (acknowledged, stored) = (run.latencies.len(), appliance.stored()?);
    ensure!(stored == acknowledged, "{acknowledged} acknowledged, but {stored} stored");
    let waiting = appliance.pending("outbox")? as usize + company.sandbox.shop_requests().len();
    ensure!(waiting >= size.waiting_sends, "only {waiting} sends were left after the resume");
    Ok(highest(run.latencies))
}

fn queue_backlog(appliance: &Appliance, sends: usize) -> Result<()> {
    let text = "茶".repeat(SEND_CHARACTERS);
    for first in (0..sends).step_by(RECIPIENTS_A_REQUEST) {
        let to: Vec<_> =
            (first..sends).take(RECIPIENTS_A_REQUEST).map(Population::customer_id).collect();
        let request = json!({"channel": "slow", "to": to, "text": text, "ttl_s": 3600});
        appliance.ask("POST", "/v1/messages", &request.to_string())?;
    }
    Ok(())
}

fn longest_wait_during_flood(machine: &Machine, company: &Company, size: &Size) -> Result<f64> {
    let appliance = Appliance::launch(machine, company, machine::scratch()?, &Settings::default())?
        .settled()?;
    let flood: Rc<[String]> = Traffic::new(company, Kind::Bridge)?
        .flood_requests(FLOODED_GROUP, size.flood_messages)
        .into();
    let other_groups = FLOODED_GROUP + 1..company.population.groups;
    let traffic = Traffic::new(company, Kind::Bridge)?.in_groups(other_groups);

    let run = steady_during(appliance.address(), &traffic, MESSAGES_A_SECOND, || {
        let accepted = load::flood(appliance.address(), &flood, LONGEST_WAIT)?.len();
        ensure!(accepted == flood.len(), "only {accepted} messages of the flood were accepted");
        // The ordinary traffic goes on, so the inbox may never be seen quite empty.
        appliance.process.wait_until("the flood to be decided", SLOW_POLL, || {
            Ok(appliance.pending("inbox")? < u64::from(MESSAGES_A_SECOND))
        })
    })?;

    appliance.wait_for_empty("inbox")?;
    appliance.wait_for_empty("outbox")?;
    let arrivals = appliance.receiver.take_arrivals();
    let wanted = run.latencies.len().div_ceil(REPLY_EVERY);
    ensure!(arrivals.len() == wanted, "other groups got {} replies, not {wanted}", arrivals.len());
    Ok(highest(arrivals.into_iter().map(|(number, arrived)| millis(arrived - run.due(number)))))
}
