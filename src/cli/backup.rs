//! `backup`: writes a verified copy of the database, with or without the appliance running.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;

use super::output::show;
use crate::config::Config;
use crate::model::time::Clock;
use crate::store::backup::{self, Destination};

#[derive(clap::Args)]
pub struct Args {
    /// The file to write, or a folder; in a folder, the file is named by the time
    #[arg(long, value_name = "FILE|DIR")]
    to: PathBuf,
    /// Treat --to as a folder, and keep only this many backups in it
    #[arg(long, value_name = "N")]
    keep: Option<NonZeroUsize>,
}

pub fn run(config: &Config, Args { to, keep }: Args, json: bool) -> Result<()> {
    let is_folder = keep.is_some() || to.is_dir() || to.to_string_lossy().ends_with('/');
    let to =
        if is_folder { Destination::Folder { path: &to, keep } } else { Destination::File(&to) };
    let made = backup::make(&config.data_dir, &config.wecom.corp_id, to, Clock::system().wall())?;
    show(&made, json, |made| vec![made.path.display().to_string()])
}
