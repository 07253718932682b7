//! A made-up company in the sandbox.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::Result;
use wecom_edge::model::time::{Clock, Millis};
use wecom_edge::sandbox::{Organisation, Population, Sandbox};

/// Records carry their creation time. It is fixed, so that a cached database matches a new sandbox.
const CREATED_AT: Millis = 1_700_000_000_000;
const TICK: Duration = Duration::from_millis(20);

pub struct Company {
    pub sandbox: Sandbox,
    pub population: Population,
    pub employees: usize,
    _clock_runs: mpsc::Sender<()>,
}

impl Company {
    pub fn create(population: Population, employees: usize) -> Result<Self> {
        let clock = Clock::manual(CREATED_AT);
        let sandbox = Sandbox::start(clock.clone())?;
        sandbox.seed_organisation(Organisation {
            people: employees,
            departments: (employees / 10) as u32,
            depth: 8,
            departments_each: 3,
            seed: 1,
        });
        sandbox.seed_customers(population);
        Ok(Self { sandbox, population, employees, _clock_runs: follow_real_time(clock) })
    }

    pub fn without_quotas(self) -> Self {
        self.sandbox.lift_quotas();
        self
    }

    /// Writes a CSV with a row of attributes for each customer.
    pub fn write_attributes(&self, folder: &Path) -> Result<PathBuf> {
        let path = folder.join("attributes.csv");
        let mut file = BufWriter::new(File::create(&path)?);
        let mut rng = fastrand::Rng::with_seed(1);
        writeln!(file, "external_userid,spend,city")?;
        for n in 0..self.population.relations {
            let city = ["杭州", "成都", "深圳", "西安"][rng.usize(..4)];
            writeln!(file, "{},{},{city}", Population::customer_id(n), rng.u32(..50_000))?;
        }
        file.into_inner()?.sync_all()?;
        Ok(path)
    }
}

/// Keeps a manual clock at the present until the result is dropped.
fn follow_real_time(clock: Clock) -> mpsc::Sender<()> {
    let ((runs, stopped), real) = (mpsc::channel(), Clock::system());
    let catch_up = move || clock.advance(real.now() - clock.wall());
    catch_up();
    std::thread::spawn(move || {
        while stopped.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
            catch_up();
        }
    });
    runs
}
