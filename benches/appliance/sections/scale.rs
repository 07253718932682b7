//! Whether throughput survives a long history and many rules.

use anyhow::Result;

use super::Bench;
use crate::appliance::Settings;
use crate::report::{Table, Target::AtLeast, heading, whole};
use crate::rounds::compare_throughput;
use crate::traffic::Kind::{Bridge, Callback};

const MANY_RULES: usize = 1000;

pub fn run(bench: &Bench) -> Result<()> {
    let size = &bench.size;
    heading(
        "Throughput at scale",
        &format!(
            "Medians of {} interleaved rounds of {:?}. \"Long history\" starts with {} messages stored. \
             \"Many rules\" has {} rules, a tenth of them patterns.",
            size.rounds,
            size.round,
            whole(size.stored_messages),
            whole(MANY_RULES),
        ),
    );
    let history = bench.large_appliance(size.stored_messages, &Settings::default())?;
    let plain = bench.large_appliance(0, &Settings::default())?;
    let rules = bench.large_appliance(0, &Settings { rules: MANY_RULES, ..Settings::default() })?;
    let servers = [
        ("Plain, callbacks", &plain as _, Callback),
        ("Long history, callbacks", &history as _, Callback),
        ("Many rules, callbacks", &rules as _, Callback),
        ("Plain, bridge messages", &plain as _, Bridge),
        ("Long history, bridge messages", &history as _, Bridge),
        ("Many rules, bridge messages", &rules as _, Bridge),
    ];
    let rates = compare_throughput(size, bench.large_company()?, servers)?;
    let table = Table::of_targets();
    for (case, plain) in [(1, 0), (2, 0), (4, 3), (5, 3)] {
        let label = format!("{} ÷ plain", servers[case].0);
        table.judge(&label, rates[case] / rates[plain], AtLeast(0.8));
    }
    Ok(())
}
