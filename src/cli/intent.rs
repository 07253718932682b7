//! `intent eval`: how well the configured intents do on labelled sentences.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::output::show;
use crate::bot::{LoadedModels, NewText, Rulebook};
use crate::config::Config;
use crate::infer::{Report, evaluate};

const CONFUSIONS_SHOWN: usize = 20;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print the accuracy, the share below the threshold, and which intents are confused
    Eval {
        /// A CSV or xlsx file with the columns text and intent
        file: PathBuf,
    },
}

pub fn run(config: Config, Command::Eval { file }: Command, json: bool) -> Result<()> {
    ensure!(
        !config.ruleset.intents.is_empty(),
        config.error("intent", "add an [[intent]] with examples")
    );
    let mut rows = crate::sheet::read_columns(&file, ["text", "intent"])
        .with_context(|| file.display().to_string())?;
    ensure!(!rows.is_empty(), "{} has no sentences under its header", file.display());
    for (line, [_, intent]) in &mut rows {
        *intent = intent_named(&config, intent).with_context(|| format!(
            "{}: row {line}: no [[intent]] is called {intent:?}; correct it or delete the row",
            file.display()
        ))?.to_owned();
    }
    let models = LoadedModels::load(&config)?;
    let book = Rulebook::compile(Arc::new(config), models)?;
    let labelled =
        rows.into_iter().map(|(_, [text, intent])| (NewText::of(&text, None).spaced, intent));
    let report =
        evaluate(book.classifier.as_ref().context("no intents")?, labelled, book.threshold());
    show(&report, json, describe)
}

/// The intent that a label names. A spreadsheet may have changed the label's case or width, so
/// those are ignored if only one intent then fits.
fn intent_named<'a>(config: &'a Config, label: &str) -> Option<&'a str> {
    let names = || config.ruleset.intents.iter().map(|intent| intent.name.as_str());
    names().find(|name| *name == label).or_else(|| {
        let wanted = NewText::verbatim(label);
        let mut alike = names().filter(|name| NewText::verbatim(name).folded() == wanted.folded());
        alike.next().filter(|_| alike.next().is_none())
    })
}

fn describe(report: &Report) -> Vec<String> {
    let mut lines = vec![
        format!("{} sentences", report.total),
        format!("accuracy of the best guess: {:.1}%", report.accuracy * 100.0),
        format!("rejected by the threshold:  {:.1}%", report.rejected * 100.0),
    ];
    let confusions = report.confusions.iter().take(CONFUSIONS_SHOWN);
    lines.extend(confusions.map(|confusion| {
        format!(
            "{} × {} taken for {}, as in: {}",
            confusion.count, confusion.expected, confusion.guessed, confusion.example
        )
    }));
    lines
}
