//! Whether memory and the WAL level off under a long steady load.

use std::time::Instant;

use anyhow::Result;

use super::Bench;
use crate::appliance::{DATABASE, Settings};
use crate::load::steady_during;
use crate::machine::megabytes;
use crate::report::Target::{AtLeast, AtMost};
use crate::report::{Table, figure, heading, highest, whole};
use crate::rounds::{Server, check_counts};
use crate::traffic::{Kind, Traffic};

const PERIODS: u32 = 10;
const SAMPLES_A_PERIOD: u32 = 60;

pub fn run(bench: &Bench) -> Result<()> {
    let size = &bench.size;
    heading(
        "Soak",
        &format!(
            "{} bridge messages a second for {:?}. A row has the highest values since the row above.",
            whole(size.soak_rate as usize),
            size.soak,
        ),
    );
    let appliance = bench.large_appliance(0, &Settings::default())?;
    let (traffic, before) =
        (Traffic::new(appliance.company, Kind::Bridge)?, appliance.final_counts()?);
    let (database, wal) = (appliance.file(DATABASE), appliance.file(&format!("{DATABASE}-wal")));
    let table = Table::new(&["Seconds", "Resident MB", "WAL MB", "Database MB"]);
    let (mut memory_peaks, mut wal_peaks) = (Vec::new(), Vec::new());
    let started = Instant::now();
    let run = steady_during(appliance.address(), &traffic, size.soak_rate, || {
        for _ in 0..PERIODS {
            let (mut memory_peak, mut wal_peak) = (0.0_f64, 0.0_f64);
            for _ in 0..SAMPLES_A_PERIOD {
                std::thread::sleep(size.soak / PERIODS / SAMPLES_A_PERIOD);
                memory_peak = memory_peak.max(appliance.process.megabytes("VmRSS")?);
                wal_peak = wal_peak.max(megabytes(&wal));
            }
            let seconds = started.elapsed().as_secs_f64();
            table.row(&figure(seconds), [memory_peak, wal_peak, megabytes(&database)].map(figure));
            memory_peaks.push(memory_peak);
            wal_peaks.push(wal_peak);
        }
        Ok(())
    })?;
    let achieved = run.latencies.len() as f64 / started.elapsed().as_secs_f64();
    check_counts(&appliance, &before, run.latencies.len())?;
    let table = Table::of_targets();
    table.judge("Messages taken ÷ offered", achieved / f64::from(size.soak_rate), AtLeast(0.99));
    table.row("Acknowledgement p99, ms", [figure(run.p99())]);
    for (what, peaks) in [("Memory", memory_peaks), ("WAL", wal_peaks)] {
        let (early, late) = peaks.split_at(peaks.len() / 2);
        let growth = highest(late.to_vec()) / highest(early.to_vec());
        table.judge(&format!("{what}: peak of the second half ÷ the first"), growth, AtMost(1.1));
    }
    Ok(())
}
