//! `completions`: prints a tab-completion script for a shell.

use std::io::Write;

use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    /// The shell to write the script for
    shell: clap_complete::Shell,
}

pub fn run(mut command: clap::Command, args: Args) -> Result<()> {
    // Into memory first: the generator panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "wecom-edge", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}
