//! `import`: sets customer attributes from a file.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::output::show;
use super::remote::Access;
use crate::config::Config;
use crate::http::admin::status_of;
use crate::hub::Hub;
use crate::ops::import::{self, FileOptions, Imported};
use crate::ops::masking;
use crate::sheet::limits::FILE_BYTES;
use crate::sheet::{KeyColumn, Sum};
use crate::store::audit::{self, AuditedAction};

const ROWS_SHOWN: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    /// A CSV or xlsx file with a column external_userid, unionid or phone; every other column is an attribute
    file: PathBuf,
    /// The key's kind and column, such as phone=买家手机号
    #[arg(long, value_name = "KIND=COLUMN")]
    key: Option<KeyColumn>,
    /// Add a column up for each customer, such as spend=实付金额; then no other column is imported
    #[arg(long, value_name = "NAME=COLUMN")]
    sum: Vec<Sum>,
    /// Report what would be set, and change nothing
    #[arg(long)]
    preview: bool,
}

pub fn run(config: Config, args: Args, json: bool) -> Result<()> {
    let options = FileOptions { preview: args.preview, key: args.key, sums: args.sum };
    let import = || -> Result<Imported> {
        let file = File::open(&args.file)?;
        let metadata = file.metadata()?;
        ensure!(metadata.is_file(), "this is a folder or a pipe; give a saved file");
        ensure!(
            metadata.len() <= FILE_BYTES,
            "the file is over {} MiB; split it into smaller files",
            FILE_BYTES >> 20
        );
        match Access::to(config)? {
            Access::Running(remote) => {
                remote.post(&format!("/v1/attributes/file?{}", query(&options)), file)
            }
            Access::Stopped(hub) => import_directly(&hub, &args.file, options),
        }
    };
    show(
        &import().with_context(|| format!("nothing was imported from {}", args.file.display()))?,
        json,
        describe,
    )
}

fn query(options: &FileOptions) -> String {
    let mut query = form_urlencoded::Serializer::new(String::new());
    query.append_pair("preview", &options.preview.to_string());
    query.extend_pairs(options.key.iter().map(|key| ("key", key.to_string())));
    query.extend_pairs(options.sums.iter().map(|sum| ("sum", sum.to_string())));
    query.finish()
}

/// Audited and masked, as it is through the API.
fn import_directly(hub: &Hub, file: &Path, options: FileOptions) -> Result<Imported> {
    let audited =
        AuditedAction::command("import_file", if options.preview { "preview" } else { "" });
    let entry = hub.store.write(move |tx| audit::begin(tx, &audited, None))?;
    let report = import::from_file(hub, file, options);
    let status = match &report {
        Ok(_) => 200,
        Err(error) => status_of(error).as_u16(),
    };
    // If the status cannot be added to the entry, the import's result is still the one to report.
    hub.store.write(move |tx| audit::end(tx, entry, status)).ok();
    masking::masked(hub, report?)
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
        let shown = report.unmatched_rows.iter().take(ROWS_SHOWN);
        lines.extend(shown.map(|row| format!("  row {} {}: {}", row.row, row.key, row.reason)));
        if report.unmatched_rows.len() > ROWS_SHOWN {
            lines.push("  … --json lists the first thousand".into());
        }
    }
    if report.repeated > 0 {
        lines.push(format!("{} repeated:", report.repeated));
        let shown = report.repeated_rows.iter().take(ROWS_SHOWN);
        lines.extend(shown.map(|row| format!("  row {}: {}", row.row, row.reason)));
    }
    lines
}
