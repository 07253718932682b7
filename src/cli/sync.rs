//! `sync`: asks the running appliance for a reconcile, shows its progress and prints its report.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};

use super::output::show;
use super::remote::Remote;
use crate::config::Config;
use crate::ops::status::Status;

const POLL: Duration = Duration::from_millis(200);
/// How often to print the progress when there is no terminal for a bar.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(5);
/// How long to wait for a reconcile that keeps failing.
const GIVE_UP_AFTER: Duration = Duration::from_secs(90);

pub fn run(config: &Config, json: bool) -> Result<()> {
    let remote = Remote::new(config);
    remote.post::<serde_json::Value>("/v1/sync", "")?;
    let bar = ProgressBar::new(1).with_style(ProgressStyle::with_template(
        "{bar:30} {pos}/{len} calls, about {eta} left {msg}",
    )?);
    let mut last_without_error = Instant::now();
    let mut last_printed = Instant::now();
    let status = loop {
        let status: Status = remote.get("/v1/status")?;
        if status.pending.sync == 0 {
            break status;
        }
        let report = status.sync.current.map(|run| run.report).unwrap_or_default();
        bar.set_length(report.calls + status.sync.calls_left.max(1));
        bar.set_position(report.calls);
        bar.set_message(report.last_error.clone().unwrap_or_default());

        if bar.is_hidden() && last_printed.elapsed() > PROGRESS_INTERVAL {
            eprintln!(
                "{}/{} calls, about {} s left {}",
                bar.position(),
                bar.length().unwrap_or_default(),
                bar.eta().as_secs(),
                bar.message()
            );
            last_printed = Instant::now();
        }
        match report.last_error {
            Some(error) if last_without_error.elapsed() > GIVE_UP_AFTER => {
                bail!("the reconcile is backing off, and will go on by itself: {error}")
            }
            Some(_) => {}
            None => last_without_error = Instant::now(),
        }
        std::thread::sleep(POLL);
    };
    bar.finish_and_clear();
    let run = status.sync.last.context("the appliance has no report")?;
    show(&run, json, |run| super::status::describe_report(&run.report))?;
    ensure!(
        !run.report.interrupted,
        "the reconcile is incomplete; nothing that it could not read was removed"
    );
    Ok(())
}
