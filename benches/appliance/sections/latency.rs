//! Latency at a steady rate: beside Node + Redis, and during background work.

use std::time::Instant;

use anyhow::{Result, ensure};

use super::Bench;
use crate::appliance::{Appliance, SLOW_POLL, Settings};
use crate::load::{Steady, steady_during, steady_for};
use crate::peer::Peer;
use crate::report::{self, Table, Target::AtMost, figure, heading, median, millis, whole};
use crate::rounds::{Server, check_counts};
use crate::traffic::{Kind, Traffic};

const ROOT_DEPARTMENT: u32 = 1;
const STORM_CONNECTIONS: usize = 8;
const REPEATS: usize = 3;
const MESSAGES_KEPT: usize = 1000;

struct Pair {
    quiet: Steady,
    busy: Steady,
}

impl Pair {
    fn ratio(&self) -> f64 {
        self.busy.p99() / self.quiet.p99()
    }
}

/// The run with the median ratio. The others are printed too, since a stall can be rare.
fn typical(run: impl Fn() -> Result<Pair>) -> Result<Pair> {
    let mut pairs = (0..REPEATS).map(|_| run()).collect::<Result<Vec<_>>>()?;
    pairs.sort_by(|a, b| a.ratio().total_cmp(&b.ratio()));
    eprintln!("ratios: {:.1?}", Vec::from_iter(pairs.iter().map(Pair::ratio)));
    Ok(pairs.swap_remove(REPEATS / 2))
}

pub fn run(bench: &Bench) -> Result<()> {
    let extra = "[[org.grant]]\npermissions = ['report']\ndepartments = [2]".into();
    let appliance = bench.large_appliance(0, &Settings { extra, ..Settings::default() })?;
    beside_redis(bench, &appliance)?;
    heading(
        "Latency during background work",
        &format!(
            "p99 to the acknowledgement of bridge messages at the same rate, in a quiet run and then \
             during the work. A reconcile or pruning is watched for up to {:?}, and the rest to their end, as the median of {REPEATS} runs.",
            bench.size.watch
        ),
    );
    let table =
        Table::new(&["During", "Quiet ms", "Busy ms", "Messages", "Ratio", "Target", "Met"]);
    let row = |name, pair: Result<Pair>| match pair {
        Ok(ref pair @ Pair { ref quiet, ref busy }) => {
            let cells = [figure(quiet.p99()), figure(busy.p99()), whole(busy.latencies.len())];
            table.row(name, [cells, AtMost(3.0).cells(pair.ratio())].concat());
        }
        Err(error) => table.row(name, [report::could_not_run(&error)]),
    };
    row("An org storm", typical(|| org_storm(bench, &appliance)));
    row("`backup`", typical(|| backup(bench, &appliance)));
    row("`import` of a row for each customer", typical(|| import(bench, &appliance)));
    row(
        "A reconcile with the pace lifted",
        compare(bench, &appliance, || watch_reconcile(bench, &appliance)),
    );
    row("A reconcile at the default pace", paced_reconcile(bench, appliance));
    row("Pruning", pruning(bench));
    Ok(())
}

fn beside_redis(bench: &Bench, appliance: &Appliance) -> Result<()> {
    let size = &bench.size;
    heading(
        "Latency at a steady rate",
        &format!(
            "{} messages a second, open loop, timed from when each was due. Medians of {} interleaved \
             rounds of {:?}; replies are few, so their p99 is over all rounds.",
            whole(size.steady_rate as usize),
            size.rounds,
            size.round,
        ),
    );
    let redis = Peer::node_with_redis(&bench.machine, appliance.company)?;
    let servers: [(&str, &dyn Server, Kind); 3] = [
        ("wecom-edge, callbacks", appliance, Kind::Callback),
        ("wecom-edge, bridge messages", appliance, Kind::Bridge),
        ("Node + Redis, callbacks", &redis, Kind::Callback),
    ];
    let (mut runs, mut replies) = ([const { Vec::new() }; 3], Vec::new());
    for turn in 0..=size.rounds {
        for (&(_, server, kind), runs) in servers.iter().zip(&mut runs) {
            let run = quiet_run(bench, server, kind)?;
            let arrivals = appliance.receiver.take_arrivals().into_iter();
            // The first turn warms up.
            if turn > 0 {
                replies.extend(arrivals.map(|(number, at)| millis(at - run.due(number))));
                runs.push(run);
            }
        }
    }
    let p99s = runs.each_ref().map(|runs| median(runs.iter().map(Steady::p99)));
    let table = Table::new(&["To the acknowledgement", "Median ms", "p99 ms"]);
    for (((name, ..), runs), p99) in servers.iter().zip(runs).zip(p99s) {
        table.row(name, [median(runs.into_iter().flat_map(|run| run.latencies)), p99].map(figure));
    }
    let ([callbacks, _, redis], table) = (p99s, Table::of_targets());
    table.judge("Our p99 ÷ that of Node + Redis, callbacks", callbacks / redis, AtMost(0.5));
    table.judge(
        "Bridge message to its reply's arrival, p99 ms",
        report::p99(replies),
        AtMost(20.0),
    );
    Ok(())
}

fn quiet_run(bench: &Bench, server: &dyn Server, kind: Kind) -> Result<Steady> {
    let (traffic, before) = (Traffic::new(bench.large_company()?, kind)?, server.final_counts()?);
    let run = steady_for(server.address(), &traffic, bench.size.steady_rate, bench.size.round)?;
    check_counts(server, &before, run.latencies.len()).map(|()| run)
}

/// A quiet run after a warm-up. Without the warm-up it would be slower, and the ratio would look
/// better than it is.
fn baseline(bench: &Bench, appliance: &Appliance) -> Result<Steady> {
    let traffic = Traffic::new(appliance.company, Kind::Bridge)?;
    steady_for(appliance.address(), &traffic, bench.size.steady_rate, bench.size.round / 6)?;
    quiet_run(bench, appliance, Kind::Bridge)
}

fn busy_run(
    bench: &Bench,
    appliance: &Appliance,
    job: impl FnOnce() -> Result<()>,
) -> Result<Steady> {
    let (traffic, before) =
        (Traffic::new(appliance.company, Kind::Bridge)?, appliance.final_counts()?);
    let run = steady_during(appliance.address(), &traffic, bench.size.steady_rate, job)?;
    check_counts(appliance, &before, run.latencies.len()).map(|()| run)
}

fn compare(bench: &Bench, appliance: &Appliance, job: impl FnOnce() -> Result<()>) -> Result<Pair> {
    Ok(Pair { quiet: baseline(bench, appliance)?, busy: busy_run(bench, appliance, job)? })
}

/// Returns once the work is done, or enough of it has been seen.
fn watch(bench: &Bench, appliance: &Appliance, is_done: impl Fn() -> Result<bool>) -> Result<()> {
    let ends = Instant::now() + bench.size.watch;
    appliance
        .process
        .wait_until("background work", SLOW_POLL, || Ok(Instant::now() > ends || is_done()?))
}

fn watch_reconcile(bench: &Bench, appliance: &Appliance) -> Result<()> {
    let reads = appliance.company.sandbox.reads();
    appliance.ask("POST", "/v1/sync", "{}")?;
    watch(bench, appliance, || Ok(appliance.pending("sync")? == 0))?;
    ensure!(appliance.company.sandbox.reads() > reads, "the reconcile read nothing");
    Ok(())
}

/// A start begins a reconcile, which at this pace lasts minutes, so the quiet run comes before it.
fn paced_reconcile(bench: &Bench, appliance: Appliance) -> Result<Pair> {
    let appliance = appliance.settled()?;
    let quiet = baseline(bench, &appliance)?;
    let appliance =
        appliance.restart(&Settings { lifts_wecom_pace: false, ..Settings::default() })?;
    Ok(Pair { quiet, busy: busy_run(bench, &appliance, || watch_reconcile(bench, &appliance))? })
}

fn org_storm(bench: &Bench, appliance: &Appliance) -> Result<Pair> {
    let sandbox = &appliance.company.sandbox;
    sandbox.connect(&format!("http://{}", appliance.address()));
    let storm = sandbox.member_updates(ROOT_DEPARTMENT);
    compare(bench, appliance, || {
        let statuses = sandbox.deliver_all(&storm, STORM_CONNECTIONS);
        ensure!(statuses.iter().all(|&status| status == 200), "a directory event was refused");
        ensure!(appliance.pending("org")? > 0, "the storm caused no work");
        // Waits for the end, since the costly work begins only after the last event.
        appliance
            .process
            .wait_until("the storm to settle", SLOW_POLL, || Ok(appliance.pending("org")? == 0))
    })
}

fn backup(bench: &Bench, appliance: &Appliance) -> Result<Pair> {
    let pair = compare(bench, appliance, || appliance.command(&["backup", "--to", "backup.db"]))?;
    std::fs::remove_file(appliance.file("backup.db"))?;
    Ok(pair)
}

fn import(bench: &Bench, appliance: &Appliance) -> Result<Pair> {
    let file = appliance.company.write_attributes(&appliance.file(""))?;
    compare(bench, appliance, || appliance.command(&["import", &file.to_string_lossy()]))
}

fn pruning(bench: &Bench) -> Result<Pair> {
    let appliance = bench.large_appliance(bench.size.pruned_messages, &Settings::default())?;
    let quiet = baseline(bench, &appliance)?;
    let last_to_go = appliance.stored()? - MESSAGES_KEPT;
    appliance.reload_with(&format!("\n[retention]\nmax_messages = {MESSAGES_KEPT}"))?;
    let is_pruned = |seq| Ok(appliance.call("GET", &format!("/v1/inbox/{seq}"), "")?.0 == 404);
    appliance.process.wait_until("pruning to begin", SLOW_POLL / 10, || is_pruned(1))?;
    ensure!(!is_pruned(last_to_go)?, "pruning ended before the run began");
    let busy = busy_run(bench, &appliance, || watch(bench, &appliance, || is_pruned(last_to_go)))?;
    Ok(Pair { quiet, busy })
}
