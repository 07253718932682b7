//! `import`: customer attributes from a file.

use std::fs::File;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::remote::Access;
use crate::config::Config;
use crate::ops::import::{self, Imported};
use crate::sheet::limits::FILE_BYTES;

const UNMATCHED_SHOWN: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    /// With a column external_userid, unionid or phone; every other column is an attribute
    file: PathBuf,
    /// Report what would be set, and change nothing
    #[arg(long)]
    preview: bool,
}

pub fn run(config: Config, args: Args, json: bool) -> Result<()> {
    let import = || -> Result<Imported> {
        let file = File::open(&args.file)?;
        let about = file.metadata()?;
        ensure!(about.is_file(), "this is a folder or a pipe; give a saved file");
        ensure!(
            about.len() <= FILE_BYTES,
            "the file is over {} MiB; split it into smaller files",
            FILE_BYTES >> 20
        );
        match Access::to(config)? {
            Access::Running(remote) => {
                remote.post(&format!("/v1/attributes/file?preview={}", args.preview), file)
            }
            Access::Stopped(hub) => import::from_file(&hub, &args.file, !args.preview),
        }
    };
    super::show(
        &import().with_context(|| format!("nothing was imported from {}", args.file.display()))?,
        json,
        describe,
    )
}

fn describe(report: &Imported) -> Vec<String> {
    let Imported { format, rows, matched, unmatched, .. } = report;
    let verb = if report.applied { "Set" } else { "Would set" };
    let mut lines = vec![format!(
        "{verb} {} for {matched} of {rows} rows, read as {format}.",
        report.attributes.join(", ")
    )];
    lines.extend(report.sample.iter().map(|row| format!("  {}", serde_json::json!(row))));
    if *unmatched > 0 {
        lines.push(format!("{unmatched} unmatched, and left out:"));
        let shown = report.unmatched_rows.iter().take(UNMATCHED_SHOWN);
        lines.extend(shown.map(|row| format!("  row {} {}: {}", row.row, row.key, row.reason)));
        lines.extend(
            (report.unmatched_rows.len() > UNMATCHED_SHOWN)
                .then(|| "  … --json lists the first thousand".into()),
        );
    }
    lines
}
