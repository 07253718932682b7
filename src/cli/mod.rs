//! The commands. Results go to stdout; logs and progress go to stderr.

mod backup;
mod check;
mod completions;
#[cfg(feature = "sandbox")]
mod demo;
mod export;
mod import;
mod init;
mod intent;
mod logging;
mod model;
mod output;
mod remote;
mod restore;
mod say;
mod serve;
mod status;
mod sync;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use tracing::level_filters::LevelFilter;

use crate::config::{Config, ConfigError};

/// One binary and one SQLite file behind WeCom.
#[derive(Parser)]
#[command(name = "wecom-edge", version)]
struct Cli {
    /// The config file
    #[arg(
        long,
        global = true,
        value_name = "FILE",
        env = "WECOM_EDGE_CONFIG",
        default_value = "wecom-edge.toml"
    )]
    config: PathBuf,
    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
    /// How much to log: error, warn, info, debug or trace
    #[arg(long, global = true, value_name = "LEVEL", env = "WECOM_EDGE_LOG")]
    log_level: Option<LevelFilter>,
    /// Write each log entry as a line of JSON
    #[arg(long, global = true, env = "WECOM_EDGE_LOG_JSON")]
    log_json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the appliance against a built-in stand-in for WeCom, with no config
    #[cfg(feature = "sandbox")]
    Demo(demo::Args),
    /// Write an annotated config with fresh secrets
    Init,
    /// Run the appliance until SIGTERM or SIGINT; SIGHUP reloads the config and certificates
    Serve,
    /// Validate the config and try the credentials
    Check(check::Args),
    /// Show the running appliance's state
    Status,
    /// Reconcile with WeCom now, and wait for it
    Sync,
    /// Set customer attributes from a CSV or xlsx file
    Import(import::Args),
    /// Write a table as CSV or JSON Lines
    Export(export::Args),
    /// Show what a message would be answered with, and why; nothing is sent
    Say(say::Args),
    /// Measure how well the configured intents classify sentences
    #[command(subcommand)]
    Intent(intent::Command),
    /// Download models for intents and OCR
    #[command(subcommand)]
    Model(model::Command),
    /// Write a verified copy of the database; works while the appliance runs
    Backup(backup::Args),
    /// Replace the database with a backup; the appliance must be stopped
    Restore(restore::Args),
    /// Print a completion script for a shell
    Completions(completions::Args),
}

pub fn run() -> ExitCode {
    let cli = Cli::parse();
    let default_level =
        if matches!(cli.command, Command::Serve) { LevelFilter::INFO } else { LevelFilter::ERROR };
    logging::start(cli.log_level.unwrap_or(default_level), cli.log_json);
    let Err(error) = dispatch(cli) else { return ExitCode::SUCCESS };
    // The reader closed the pipe, as `| head` does. That is not a failure.
    if error
        .downcast_ref::<std::io::Error>()
        .is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe)
    {
        return ExitCode::SUCCESS;
    }
    writeln!(std::io::stderr(), "error: {error:#}").ok();
    ExitCode::from(if error.is::<ConfigError>() { 2 } else { 1 })
}

fn dispatch(Cli { config: file, json, command, .. }: Cli) -> Result<()> {
    let config = || Config::load(&file);
    // These are heavy, and may share a core with the running appliance.
    if matches!(command, Command::Backup(_) | Command::Export(_) | Command::Import(_)) {
        crate::tuning::lower_priority();
    }
    match command {
        #[cfg(feature = "sandbox")]
        Command::Demo(args) => demo::run(args),
        Command::Init => init::run(&file),
        Command::Serve => serve::run(config()?),
        Command::Check(args) => check::run(config()?, args, json),
        Command::Status => status::run(&config()?, json),
        Command::Sync => sync::run(&config()?, json),
        Command::Import(args) => import::run(config()?, args, json),
        Command::Export(args) => export::run(&config()?, args, json),
        Command::Say(args) => say::run(config()?, args, json),
        Command::Intent(command) => intent::run(config()?, command, json),
        Command::Model(command) => model::run(command),
        Command::Backup(args) => backup::run(&config()?, args, json),
        Command::Restore(args) => restore::run(&config()?, args, json),
        Command::Completions(args) => completions::run(Cli::command(), args),
    }
}
