//! Throughput beside other ways to do the job.

use anyhow::Result;

use super::Bench;
use crate::appliance::Settings;
use crate::load::CONNECTIONS;
use crate::peer::Peer;
use crate::report::{Table, Target::AtLeast, heading, whole};
use crate::rounds::compare_throughput;
use crate::traffic::Kind::{Bridge, Callback};
use crate::traffic::{REPLY_EVERY, RULES};

pub fn run(bench: &Bench) -> Result<()> {
    let (Bench { machine, size, .. }, company) = (bench, bench.large_company()?);
    heading(
        "Throughput beside peers",
        &format!(
            "Medians of {} interleaved rounds of {:?} over {CONNECTIONS} connections, with {RULES} rules \
             and {} customers. One message in {REPLY_EVERY} triggers a reply, which wecom-edge sends and \
             Node + Redis only queues. In wecom-edge a message counts once it is acknowledged and decided. Stored messages and \
             replies are checked against the acknowledgements after each round.",
            size.rounds,
            size.round,
            whole(size.large.relations),
        ),
    );
    let appliance = bench.large_appliance(0, &Settings::default())?;
    let node = Peer::node_storing_nothing(machine, company)?;
    let redis = Peer::node_with_redis(machine, company)?;
    let bare = Peer::bare_server(machine, company)?;
    let [callbacks, bridge, node, redis, _, bare] = compare_throughput(
        size,
        company,
        [
            ("wecom-edge, encrypted callbacks", &appliance, Callback),
            ("wecom-edge, bridge messages", &appliance, Bridge),
            ("Node storing nothing, callbacks", &node, Callback),
            ("Node + Redis, callbacks", &redis, Callback),
            ("Node + Redis, bridge messages", &redis, Bridge),
            ("The bare server, callbacks", &bare, Callback),
        ],
    )?;
    let table = Table::of_targets();
    for (kind, rate) in [("callbacks", callbacks), ("bridge messages", bridge)] {
        for (peer, theirs, times) in [
            ("Node storing nothing", node, 2.5),
            ("Node + Redis", redis, 5.0),
            ("the bare server", bare, 0.75),
        ] {
            table.judge(
                &format!("Our {kind} ÷ callbacks of {peer}"),
                rate / theirs,
                AtLeast(times),
            );
        }
    }
    Ok(())
}
