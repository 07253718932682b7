//! Measures the appliance from outside, beside its peers, and prints Markdown. `scripts/bench` runs it.
//!
//! The server under test gets one core. This process, which runs the load generator and the sandbox,
//! gets another. A missed target is only reported, but a refused or lost message fails the section.

mod appliance;
mod bare_server;
mod company;
mod load;
mod machine;
mod peer;
mod process;
mod receiver;
mod report;
mod rounds;
mod sections;
mod size;
mod snapshot;
mod traffic;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::Result;
use clap::Parser;

use machine::Machine;
use sections::{Bench, Section};
use size::Size;

/// The appliance's allocator, so that the bare server is compared on equal terms.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
#[command(bin_name = "scripts/bench")]
struct Args {
    /// The appliance to measure
    #[arg(long, value_name = "PATH", required_unless_present = "serve_bare")]
    binary: Option<PathBuf>,
    /// Another build, for the sections `against` and `fairness`
    #[arg(long, value_name = "PATH")]
    rival: Option<PathBuf>,
    /// Small sizes and short rounds, to try the harness
    #[arg(long)]
    quick: bool,
    /// By default all but soak and against
    #[arg(value_name = "SECTION")]
    sections: Vec<Section>,
    #[arg(long, hide = true)]
    serve_bare: bool,
}

fn main() -> Result<ExitCode> {
    let args = Args::parse();
    if args.serve_bare {
        bare_server::serve()?;
    }
    let machine = Machine::claim(args.binary.unwrap_or_default(), args.rival)?;
    println!("## Hardware\n\n{}", machine.describe()?);
    if args.quick || cfg!(debug_assertions) {
        println!(
            "\n**A trial at a small size or without optimisation: the verdicts mean nothing.**"
        );
    }
    let bench = Bench::new(machine, if args.quick { Size::QUICK } else { Size::FULL });
    let mut status = ExitCode::SUCCESS;
    for section in if args.sections.is_empty() { Section::usual() } else { args.sections } {
        let started = Instant::now();
        if let Err(error) = section.run(&bench) {
            println!("\n**{section:?} failed:** {error:#}");
            status = ExitCode::FAILURE;
        }
        eprintln!("{section:?} took {:.0?}", started.elapsed());
    }
    Ok(status)
}
