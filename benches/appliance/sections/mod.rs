//! A file for each section of the report, and what they share.

mod against;
mod bursts;
mod console;
mod delivery;
mod fairness;
mod latency;
mod million;
mod peers;
mod scale;
mod soak;
mod wide;

use std::cell::OnceCell;

use anyhow::Result;
use clap::ValueEnum;

use crate::appliance::{Appliance, Settings};
use crate::company::Company;
use crate::machine::{self, Machine};
use crate::size::Size;
use crate::snapshot;

#[derive(Debug, Clone, Copy, PartialEq, ValueEnum)]
pub enum Section {
    /// Throughput beside Node, Node with Redis, and a bare server
    Peers,
    /// Throughput with ten million messages stored, and with 1,000 rules
    Scale,
    /// p99 at a steady rate, quiet and during background work
    Latency,
    /// The first import of a million relations, and a restart
    Million,
    /// Sends a second to a slow target, and the default pace against the quota
    Delivery,
    /// How long others wait during a pause with a full backlog, and during a flood
    Fairness,
    /// Memory and the WAL over ten minutes
    Soak,
    /// Each command and admin route, small and large
    Wide,
    /// Everyone writing at once, on each channel and by each kind of rule
    Bursts,
    /// Each console page and list route, with a million customers
    Console,
    /// Throughput beside the build that --rival names
    Against,
}

impl Section {
    pub fn usual() -> Vec<Self> {
        let all = Self::value_variants().iter().copied();
        all.filter(|section| !matches!(section, Self::Soak | Self::Against)).collect()
    }

    pub fn run(self, bench: &Bench) -> Result<()> {
        match self {
            Self::Peers => peers::run(bench),
            Self::Scale => scale::run(bench),
            Self::Latency => latency::run(bench),
            Self::Million => million::run(bench),
            Self::Delivery => delivery::run(bench),
            Self::Fairness => fairness::run(bench),
            Self::Soak => soak::run(bench),
            Self::Wide => wide::run(bench),
            Self::Bursts => bursts::run(bench),
            Self::Console => console::run(bench),
            Self::Against => against::run(bench),
        }
    }
}

pub struct Bench {
    machine: Machine,
    size: Size,
    large_company: OnceCell<Company>,
}

impl Bench {
    pub fn new(machine: Machine, size: Size) -> Self {
        Self { machine, size, large_company: OnceCell::new() }
    }

    fn large_company(&self) -> Result<&Company> {
        if let Some(company) = self.large_company.get() {
            return Ok(company);
        }
        let company = Company::create(self.size.large, self.size.employees)?.without_quotas();
        Ok(self.large_company.get_or_init(|| company))
    }

    /// An idle appliance that holds the large company and this many messages.
    fn large_appliance(&self, messages: usize, settings: &Settings) -> Result<Appliance<'_>> {
        let company = self.large_company()?;
        let folder = snapshot::folder_with(&self.machine, company, messages)?;
        Appliance::launch(&self.machine, company, folder, settings)?.settled()
    }

    /// An appliance that is beginning its first import.
    fn new_appliance<'a>(
        &'a self,
        company: &'a Company,
        settings: &Settings,
    ) -> Result<Appliance<'a>> {
        Appliance::launch(&self.machine, company, machine::scratch()?, settings)
    }
}
