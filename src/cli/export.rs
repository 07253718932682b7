//! `export`: writes a table to stdout or a file.

use std::io::{BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::remote::Remote;
use crate::config::Config;
use crate::ops::export::{Table, export};
use crate::ops::phones::Phones;
use crate::sheet::Format;
use crate::store::audit::{self, AuditedAction};
use crate::store::file::{self, InUse, Lock};

#[derive(Clone, Copy, clap::ValueEnum)]
enum TableName {
    /// A row for each relation with a salesperson
    Customers,
    /// A row for each customer group
    Groups,
    /// A row for each member of each group
    Members,
    /// Group members who are not the owner's contacts
    Strangers,
}

impl From<TableName> for Table {
    fn from(name: TableName) -> Self {
        match name {
            TableName::Customers => Self::Customers,
            TableName::Groups => Self::Groups,
            TableName::Members => Self::Members,
            TableName::Strangers => Self::Strangers,
        }
    }
}

#[derive(clap::Args)]
pub struct Args {
    /// The table to export
    what: TableName,
    /// The output format; --json also selects jsonl
    #[arg(long, value_parser = ["csv", "jsonl"], default_value = "csv")]
    format: String,
    /// Write this file, readable only by you, instead of stdout
    #[arg(long, value_name = "FILE")]
    to: Option<PathBuf>,
}

pub fn run(config: &Config, args: Args, json: bool) -> Result<()> {
    let format = if json || args.format == "jsonl" { Format::Jsonl } else { Format::Csv };
    let Some(path) = args.to else {
        return audited_export(config, args.what.into(), format, std::io::stdout().lock());
    };
    let partial = tempfile::NamedTempFile::new_in(crate::disk::folder_of(&path))
        .with_context(|| format!("cannot write {}", path.display()))?;
    audited_export(config, args.what.into(), format, partial.as_file())?;
    partial.as_file().sync_all()?;
    Ok(partial.persist(path).map(drop)?)
}

/// Only one process may write the audit entry. If the appliance is running, it does the export.
fn audited_export(config: &Config, table: Table, format: Format, out: impl Write) -> Result<()> {
    let data_dir = &config.data_dir;
    let corp_id = &config.wecom.corp_id;
    let name: &str = table.into();
    // A missing or older database must be reported, not created or upgraded.
    file::open_for_reading(data_dir, corp_id)?;
    let mut out = BufWriter::new(out);
    match Lock::take(data_dir) {
        Ok(lock) => {
            let audited = AuditedAction { phones: true, ..AuditedAction::command("export", name) };
            audit::record_directly(&lock, data_dir, corp_id, &audited)
                .context("nothing was exported, because the audit log cannot be written")?;
            // A long export must not keep the appliance from starting.
            drop(lock);
            export(config, table, format, Phones::Whole, out)
        }
        Err(error) if error.is::<InUse>() => {
            let format = if format == Format::Jsonl { "jsonl" } else { "csv" };
            let path = format!("/v1/export/{name}?format={format}&phones=true");
            std::io::copy(&mut Remote::new(config).download(&path)?, &mut out)?;
            Ok(out.flush()?)
        }
        Err(error) => Err(error),
    }
}
