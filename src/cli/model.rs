//! `model fetch`: downloads a model for intents or OCR.

use std::path::PathBuf;

use anyhow::Result;

use crate::infer::{DEFAULT_SENTENCE_REPOSITORY, Download, ModelHub};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Kind {
    Sentence,
    Ocr,
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Download from Hugging Face, or from the mirror in HF_ENDPOINT
    Fetch {
        /// Which model: sentence for intents, or ocr for text in images
        kind: Kind,
        /// The folder; by default models/sentence or models/ocr
        #[arg(long, value_name = "DIR")]
        to: Option<PathBuf>,
        /// Another BERT model, as owner/name
        #[arg(long, default_value = DEFAULT_SENTENCE_REPOSITORY)]
        repository: String,
    },
}

pub fn run(Command::Fetch { kind, to, repository }: Command) -> Result<()> {
    let (key, download) = match kind {
        Kind::Sentence => ("sentence", Download::Sentence { repository: &repository }),
        Kind::Ocr => ("ocr", Download::Ocr),
    };
    let folder = std::path::absolute(to.unwrap_or_else(|| ["models", key].iter().collect()))?;
    ModelHub::from_env().fetch(download, &folder)?;
    println!(
        "Add this to the config:\n\n[models]\n{key} = {}",
        toml::Value::from(folder.display().to_string())
    );
    Ok(())
}
