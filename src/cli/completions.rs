//! `completions`: a script that teaches a shell the commands.

use std::io::Write;

use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    shell: clap_complete::Shell,
}

pub fn run(mut command: clap::Command, args: Args) -> Result<()> {
    // Into memory first: the generator panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "wecom-edge", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}
