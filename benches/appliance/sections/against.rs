//! Compares the throughput of two builds. They take turns, so that a noisy machine affects both alike.

use anyhow::{Context, Result};

use super::Bench;
use crate::appliance::{Appliance, Settings};
use crate::company::Company;
use crate::machine;
use crate::report::heading;
use crate::rounds::compare_throughput;
use crate::traffic::Kind::{Bridge, Callback};

pub fn run(bench: &Bench) -> Result<()> {
    let Bench { machine, size, .. } = bench;
    let other = machine.with_rival().context("name the other build with --rival")?;
    heading(
        "Throughput beside another build",
        "The method is that of the section `peers`, with the small company.",
    );
    let company = Company::create(size.small, size.employees)?.without_quotas();
    let start = |machine| {
        Appliance::launch(machine, &company, machine::scratch()?, &Settings::default())?.settled()
    };
    let (appliance, rival) = (start(machine)?, start(&other)?);
    let servers = [
        ("This build, callbacks", &appliance as _, Callback),
        ("The rival, callbacks", &rival as _, Callback),
        ("This build, bridge messages", &appliance as _, Bridge),
        ("The rival, bridge messages", &rival as _, Bridge),
    ];
    compare_throughput(size, &company, servers).map(drop)
}
