//! Stand-ins for the model types in a build without the `models` feature. Loading one always
//! fails, so other modules need no `cfg` attributes.

use std::convert::Infallible;
use std::path::Path;

use anyhow::{Result, bail};

const REMEDY: &str = "use a release binary, or build with `--features models`";

/// A sentence model, which this build cannot run.
#[derive(Debug)]
pub struct SentenceModel(Infallible);

impl SentenceModel {
    /// Always fails.
    pub fn load(_folder: &Path) -> Result<Self> {
        bail!("this build cannot run a sentence model; {REMEDY}")
    }

    /// Unreachable, since no model can be loaded.
    pub fn embed(&self, _texts: &[&str]) -> Result<Vec<Vec<f32>>> {
        match self.0 {}
    }

    pub(super) fn embed_examples(&self, _texts: &[&str]) -> Result<Vec<Vec<f32>>> {
        match self.0 {}
    }
}

/// An OCR engine, which this build cannot run.
#[derive(Debug)]
pub struct Ocr(Infallible);

impl Ocr {
    /// Always fails.
    pub fn load(_folder: &Path) -> Result<Self> {
        bail!("this build cannot run OCR; {REMEDY}")
    }

    /// Unreachable, since no model can be loaded.
    pub fn read(&self, _image: &[u8]) -> Result<String> {
        match self.0 {}
    }
}
