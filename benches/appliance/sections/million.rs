//! The first import of a large company, and restarts on it.

use std::time::Instant;

use anyhow::Result;
use wecom_edge::sandbox::Population;

use super::Bench;
use crate::appliance::{Appliance, DATABASE, SLOW_POLL, Settings};
use crate::load::steady_during;
use crate::machine::megabytes;
use crate::process::FAST_POLL;
use crate::report::{Table, Target::AtMost, figure, heading, median, whole};
use crate::rounds::{Server, check_counts};
use crate::traffic::{Kind, Traffic};

const RESTARTS: usize = 3;
/// Low enough that messages held until the import ends stay under the backlog's bound.
const CALLBACKS_A_SECOND: u32 = 200;
const CUSTOMER_ENDPOINTS: [&str; 8] = [
    "get_follow_user_list",
    "get_unassigned_list",
    "get_corp_tag_list",
    "list",
    "get",
    "batch/get_by_user",
    "groupchat/list",
    "groupchat/get",
];

pub fn run(bench: &Bench) -> Result<()> {
    let (company, settings) = (bench.large_company()?, Settings::default());
    let population = company.population;
    heading(
        "A large company",
        &format!(
            "{} relations, and {} memberships in {} groups, imported with the pace lifted while \
             {CALLBACKS_A_SECOND} callbacks arrive a second. Then medians of {RESTARTS} restarts, with the \
             file in the page cache.",
            whole(population.relations),
            whole(population.memberships),
            whole(population.groups),
        ),
    );
    company.sandbox.reset_counts();
    let started = Instant::now();
    let appliance = bench.new_appliance(company, &settings)?;
    let (traffic, before) = (Traffic::new(company, Kind::Callback)?, appliance.final_counts()?);
    let meanwhile = steady_during(appliance.address(), &traffic, CALLBACKS_A_SECOND, || {
        appliance.wait_until_ready(SLOW_POLL)
    })?;
    let import_seconds = started.elapsed().as_secs_f64();
    let mut appliance = appliance.settled()?;
    check_counts(&appliance, &before, meanwhile.latencies.len())?;
    let calls_to =
        |endpoint| company.sandbox.calls(&format!("externalcontact/{endpoint}")) as usize;
    let calls: usize = CUSTOMER_ENDPOINTS.map(calls_to).iter().sum();
    let fewest = fewest_calls(&population);

    let table = Table::of_targets();
    let label = format!("Calls ÷ the fewest possible ({} ÷ {})", whole(calls), whole(fewest));
    table.judge(&label, calls as f64 / fewest as f64, AtMost(1.05));
    table.row("First import, s", [figure(import_seconds)]);
    table.row("Acknowledgement p99 meanwhile, ms", [figure(meanwhile.p99())]);
    table.row("Peak resident MB meanwhile", [figure(appliance.process.megabytes("VmHWM")?)]);
    table.row("Database, MB", [figure(megabytes(&appliance.file(DATABASE)))]);

    let (mut seconds, mut resident, mut peak) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..RESTARTS {
        let (folder, started) = (appliance.stop()?, Instant::now());
        appliance = Appliance::launch(&bench.machine, company, folder, &settings)?;
        appliance.wait_until_ready(FAST_POLL)?;
        seconds.push(started.elapsed().as_secs_f64());
        appliance = appliance.settled()?;
        resident.push(appliance.process.megabytes("VmRSS")?);
        peak.push(appliance.process.megabytes("VmHWM")?);
    }
    table.judge("Restart to ready, s", median(seconds), AtMost(4.0));
    table.judge("Resident MB once the reconcile has ended", median(resident), AtMost(150.0));
    table.row("Peak resident MB until then", [figure(median(peak))]);
    Ok(())
}

/// The staff list, the tag list, full pages of relations and of groups, and a read of each group.
fn fewest_calls(population: &Population) -> usize {
    2 + population.relations.div_ceil(100) + population.groups.div_ceil(1000) + population.groups
}
