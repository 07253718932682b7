//! One build beside another: on a noisy machine, the only way to see what a change is worth.

use anyhow::{Context, Result};

use super::Bench;
use crate::appliance::{Appliance, Settings};
use crate::company::Company;
use crate::machine;
use crate::report::heading;
use crate::rounds::race;
use crate::traffic::Kind::{Bridge, Callback};

pub fn run(bench: &Bench) -> Result<()> {
    let Bench { machine, size, .. } = bench;
    let other = machine.with_rival().context("name the other build with --rival")?;
    heading("Throughput beside another build", "As beside the peers, in the small company.");
    let company = Company::found(size.small, size.employees)?.without_quotas();
    let start = |machine| {
        Appliance::launch(machine, &company, machine::scratch()?, &Settings::default())?.settled()
    };
    let (ours, rival) = (start(machine)?, start(&other)?);
    let contenders = [
        ("This build, callbacks", &ours as _, Callback),
        ("The rival, callbacks", &rival as _, Callback),
        ("This build, bridge messages", &ours as _, Bridge),
        ("The rival, bridge messages", &rival as _, Bridge),
    ];
    race(size, &company, contenders).map(drop)
}
