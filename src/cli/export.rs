//! `export`: a table to stdout or a file.

use std::io::BufWriter;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::config::Config;
use crate::ops::export::{Table, export};
use crate::ops::phones::Phones;
use crate::sheet::Format;

#[derive(clap::Args)]
pub struct Args {
    what: Table,
    /// --json means jsonl
    #[arg(long, value_parser = ["csv", "jsonl"], default_value = "csv")]
    format: String,
    /// Write this file, readable only by you, instead of stdout
    #[arg(long, value_name = "FILE")]
    to: Option<PathBuf>,
}

pub fn run(config: &Config, args: Args, json: bool) -> Result<()> {
    let format = if json || args.format == "jsonl" { Format::Jsonl } else { Format::Csv };
    let Some(path) = args.to else {
        return export(
            config,
            args.what,
            format,
            Phones::Whole,
            BufWriter::new(std::io::stdout().lock()),
        );
    };
    let partial = tempfile::NamedTempFile::new_in(crate::disk::folder_of(&path))
        .with_context(|| format!("cannot write {}", path.display()))?;
    export(config, args.what, format, Phones::Whole, BufWriter::new(partial.as_file()))?;
    partial.as_file().sync_all()?;
    Ok(partial.persist(path).map(drop)?)
}
