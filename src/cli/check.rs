//! `check`: validates the config, then tries it against WeCom and this machine.

use std::sync::Arc;

use anyhow::{Result, ensure};
use serde::Serialize;

use super::output::show;
use super::remote::Remote;
use crate::bot::{LoadedModels, Rulebook};
use crate::config::Config;
use crate::http::tls::Certificate;
use crate::ops::doctor::{self, Finding, Verdict};
use crate::ops::status::Status;
use crate::problems::Problem;
use crate::store::file::Lock;

#[derive(clap::Args)]
pub struct Args {
    /// Only validate the file; make no calls
    #[arg(long)]
    offline: bool,
}

#[derive(Serialize)]
struct Report {
    ok: bool,
    findings: Vec<Finding>,
}

pub fn run(config: Config, args: Args, json: bool) -> Result<()> {
    let config = Arc::new(config);
    Rulebook::compile(config.clone(), LoadedModels::default())?;
    Certificate::load_both(&config)?;
    let mut findings = Vec::new();
    if !args.offline {
        findings = doctor::examine(&config)?;
        findings.extend(running_problems(&config).into_iter().map(Finding::from));
    }
    let faults = findings.iter().filter(|finding| finding.verdict == Verdict::Fault).count();
    show(&Report { ok: faults == 0, findings }, json, |report| {
        let valid = format!("{} is valid", config.file.display());
        [valid].into_iter().chain(report.findings.iter().map(describe)).collect()
    })?;
    ensure!(faults == 0, "{faults} of the checks failed");
    Ok(())
}

/// What the appliance lists as wrong, if it is running.
fn running_problems(config: &Config) -> Vec<Problem> {
    if Lock::announced(&config.data_dir).is_none() {
        return Vec::new();
    }
    Remote::new(config).get::<Status>("/v1/status").map_or(Vec::new(), |status| status.problems)
}

fn describe(Finding { verdict, subject, code, cause, remedy }: &Finding) -> String {
    let label = match verdict {
        Verdict::Ok => "ok",
        Verdict::Skipped => "skip",
        Verdict::Warning => "warn",
        Verdict::Fault => "FAULT",
    };
    let code = code.map(|code| format!("WeCom error {code}: ")).unwrap_or_default();
    let remedy = remedy.as_ref().map(|remedy| format!("\n       remedy: {remedy}"));
    format!("{label:<6} {subject}: {code}{cause}{}", remedy.unwrap_or_default())
}
