//! `restore`: puts a backup or a Litestream replica into `data_dir`, while the appliance is stopped.

use std::path::PathBuf;

use anyhow::Result;

use super::output::show;
use crate::config::Config;
use crate::store::restore::{self, Report};

#[derive(clap::Args)]
pub struct Args {
    /// A file from `backup` or from `litestream restore`
    #[arg(long, value_name = "FILE")]
    from: PathBuf,
}

pub fn run(config: &Config, args: Args, json: bool) -> Result<()> {
    let report = restore::restore(&args.from, &config.data_dir, &config.wecom.corp_id)?;
    show(&report, json, |report| describe(report, config))
}

fn describe(Report { as_of_ms, kept, carried }: &Report, config: &Config) -> Vec<String> {
    let as_of = jiff::Timestamp::from_millisecond(*as_of_ms).ok().filter(|_| *as_of_ms > 0);
    let as_of = as_of.map(|as_of| format!(" as of {as_of:.0}")).unwrap_or_default();
    let mut lines = vec![format!("Restored {}{as_of}.", config.data_dir.display())];
    if let Some(kept) = kept {
        lines.push(format!("What it replaced is in {}.", kept.display()));
    }
    let found = carried.carried_over.iter().filter(|(_, rows)| **rows > 0);
    lines.extend(found.map(|(what, rows)| format!("  carried over {what}: {rows}")));
    lines.extend(carried.unreadable.iter().map(|what| format!("  could not carry over {what}")));
    lines.push("At the next start, unfinished sends are held and WeCom is read afresh.".into());
    if !config.ruleset.offers.is_empty() {
        lines.push(
            "Offers stay paused until you have checked their codes: DELETE /v1/pauses/offers."
                .into(),
        );
    }
    lines
}
