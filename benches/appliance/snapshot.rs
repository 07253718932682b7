//! Large databases, built once by the appliance itself and copied for each use.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use tempfile::TempDir;

use crate::appliance::{Appliance, DATABASE, Settings};
use crate::company::Company;
use crate::machine::{self, Machine, WORK_DIR};
use crate::process::LONGEST_WAIT;
use crate::rounds;
use crate::traffic::{Kind, Traffic};

/// An older snapshot would soon begin its daily reconcile in the middle of a measurement.
const FRESH_FOR: Duration = Duration::from_secs(20 * 3600);
/// How many messages are sent at a time. It is under `messages.max_backlog`, so none is refused.
const FILL_STEP: usize = 100_000;

/// A new data folder that holds the company and this many decided messages.
pub fn folder_with(machine: &Machine, company: &Company, messages: usize) -> Result<TempDir> {
    let cached = cache_path(company, messages);
    if imported_ago(company).is_none_or(|age| age > FRESH_FOR) {
        discard_snapshots_of(company)?;
    }
    if !cached.exists() {
        eprintln!("building {}", cached.display());
        fs::rename(build(machine, company, messages)?.path().join(DATABASE), &cached)?;
    }
    let folder = machine::scratch()?;
    let copy = folder.path().join(DATABASE);
    fs::copy(cached, &copy)?;
    // Otherwise the kernel would write the copy out during the measurement, and slow it down.
    File::open(copy)?.sync_all()?;
    Ok(folder)
}

fn build(machine: &Machine, company: &Company, messages: usize) -> Result<TempDir> {
    let base = if messages == 0 { machine::scratch()? } else { folder_with(machine, company, 0)? };
    let appliance = Appliance::launch(machine, company, base, &Settings::default())?.settled()?;
    for done in (0..messages).step_by(FILL_STEP) {
        let requests =
            Traffic::new(company, Kind::Bridge)?.requests(FILL_STEP.min(messages - done));
        rounds::round(&appliance, &requests.into(), LONGEST_WAIT)?;
    }
    let folder = appliance.stop()?;
    // Moves whatever the WAL still holds into the one file that is kept.
    let database = rusqlite::Connection::open(folder.path().join(DATABASE))?;
    let is_busy: bool =
        database.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
    ensure!(!is_busy, "the stopped appliance's database is still in use");
    Ok(folder)
}

fn cache_folder(company: &Company) -> PathBuf {
    Path::new(WORK_DIR).join(format!("{}-customers", company.population.relations))
}

/// The name includes a hash of the schema and the company, so that changing either builds a new file.
fn cache_path(company: &Company, messages: usize) -> PathBuf {
    let schema = include_str!("../../schema.sql");
    let shape = format!("{schema}{:?}{}", company.population, company.employees);
    let hash = xxhash_rust::xxh3::xxh3_64(shape.as_bytes());
    cache_folder(company).join(format!("{messages}-messages-{hash:016x}.db"))
}

fn imported_ago(company: &Company) -> Option<Duration> {
    cache_path(company, 0).metadata().ok()?.modified().ok()?.elapsed().ok()
}

fn discard_snapshots_of(company: &Company) -> Result<()> {
    let folder = cache_folder(company);
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    Ok(fs::create_dir_all(folder)?)
}
