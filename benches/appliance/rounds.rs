//! Measures throughput in rounds, in which the servers take turns. After each round it checks that
//! the server stored and answered every message that it acknowledged.

use std::net::SocketAddr;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::company::Company;
use crate::load;
use crate::process::{Process, cpu_seconds};
use crate::report::{self, Table, figure, median};
use crate::size::Size;
use crate::traffic::{Kind, REPLY_EVERY, Traffic};

/// A server's totals so far. A field is `None` if the server does not store, or does not reply.
#[derive(Deserialize)]
pub struct Counts {
    pub stored: Option<usize>,
    pub replies: Option<usize>,
}

pub trait Server {
    fn address(&self) -> SocketAddr;
    fn processes(&self) -> Vec<&Process>;
    /// Waits until the acknowledged messages are decided and answered, and then counts.
    fn final_counts(&self) -> Result<Counts>;

    /// A peer decides before it acknowledges, so by default there is nothing to wait for.
    fn wait_until_decided(&self) -> Result<()> {
        Ok(())
    }
}

/// Fails unless the server has stored and answered exactly the messages acknowledged since `before`.
pub fn check_counts(server: &dyn Server, before: &Counts, acknowledged: usize) -> Result<()> {
    let after = server.final_counts()?;
    for (what, before, after, wanted) in [
        ("stored", before.stored, after.stored, acknowledged),
        ("replies", before.replies, after.replies, acknowledged.div_ceil(REPLY_EVERY)),
    ] {
        if let Some(found) = before.zip(after).map(|(before, after)| after - before) {
            ensure!(
                found == wanted,
                "{acknowledged} acknowledged, but {found} {what}, not {wanted}"
            );
        }
    }
    Ok(())
}

pub struct Round {
    rate: f64,
    cpu_micros: f64,
    p99_millis: f64,
    megabytes: f64,
    generator_percent: f64,
}

pub fn round(server: &dyn Server, requests: &Rc<[String]>, time: Duration) -> Result<Round> {
    let processes = server.processes();
    let server_cpu =
        || processes.iter().map(|process| cpu_seconds(process.id)).sum::<Result<f64>>();
    let own_cpu = || cpu_seconds(std::process::id());
    let before = server.final_counts()?;
    let (server_before, own_before, started) = (server_cpu()?, own_cpu()?, Instant::now());
    let latencies = load::flood(server.address(), requests, time)?;
    server.wait_until_decided()?;
    let (seconds, own_seconds) = (started.elapsed().as_secs_f64(), own_cpu()? - own_before);
    check_counts(server, &before, latencies.len())?;
    let count = latencies.len() as f64;
    Ok(Round {
        rate: count / seconds,
        cpu_micros: (server_cpu()? - server_before) / count * 1e6,
        p99_millis: report::p99(latencies),
        megabytes: processes.iter().map(|process| process.megabytes("VmRSS")).sum::<Result<_>>()?,
        generator_percent: own_seconds / seconds * 100.0,
    })
}

/// Prints a row for each server and gives their median rates. Within a round, all get the same
/// requests; a first round warms them up and is not counted.
pub fn compare_throughput<const N: usize>(
    size: &Size,
    company: &Company,
    servers: [(&str, &dyn Server, Kind); N],
) -> Result<[f64; N]> {
    let mut results: [Vec<Round>; N] = std::array::from_fn(|_| Vec::new());
    for turn in 0..=size.rounds {
        let share = if turn == 0 { 3 } else { 1 };
        let build = |kind| -> Result<Rc<[String]>> {
            Ok(Traffic::new(company, kind)?.requests(size.round_requests / share as usize).into())
        };
        let (callbacks, bridge_messages) = (build(Kind::Callback)?, build(Kind::Bridge)?);
        // The order rotates, so that nobody always goes first.
        for index in (0..N).map(|place| (place + turn) % N) {
            let (name, server, kind) = servers[index];
            let requests = if kind == Kind::Callback { &callbacks } else { &bridge_messages };
            let round = round(server, requests, size.round / share).context(name.to_owned())?;
            if turn > 0 {
                results[index].push(round);
            }
        }
    }
    let table = Table::new(&[
        "Server",
        "Messages a second",
        "Slowest and fastest round",
        "CPU µs a message",
        "p99 ms",
        "Resident MB",
        "Generator's core, % busy",
    ]);
    Ok(std::array::from_fn(|index| {
        let rounds = &results[index];
        let middle = |of: fn(&Round) -> f64| median(rounds.iter().map(of));
        let rates = || rounds.iter().map(|round| round.rate);
        let (slowest, fastest) = (rates().fold(f64::INFINITY, f64::min), report::highest(rates()));
        table.row(
            servers[index].0,
            [
                figure(median(rates())),
                format!("{} to {}", figure(slowest), figure(fastest)),
                figure(middle(|round| round.cpu_micros)),
                figure(middle(|round| round.p99_millis)),
                figure(middle(|round| round.megabytes)),
                figure(middle(|round| round.generator_percent)),
            ],
        );
        median(rates())
    }))
}
