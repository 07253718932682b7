//! Reads the text in a picture with PP-OCR: one network finds the lines, another reads each.

mod decode;
mod detect;
mod dictionary;
mod files;
mod layout;
mod picture;
mod recognise;
mod region;

use std::fmt;
use std::path::Path;

use anyhow::{Context, Result};

use detect::Detector;
use files::Files;
use recognise::Recogniser;

/// Limits the time spent on one picture. It is the total length of the lines that are read, as a
/// multiple of their height, and comes to about 3,000 Chinese characters. The rest stays unread.
const MAX_TOTAL_LINE_LENGTH: f32 = 2_500.0;

/// A PP-OCR detection and recognition model.
pub struct Ocr {
    detector: Detector,
    recogniser: Recogniser,
}

impl Ocr {
    /// Loads the two ONNX files in `folder`, which are told apart by `det` and `rec` in their paths.
    pub fn load(folder: &Path) -> Result<Self> {
        Self::from_files(folder)
            .with_context(|| format!("loading the OCR models in {}", folder.display()))
    }

    fn from_files(folder: &Path) -> Result<Self> {
        let files = Files::find(folder)?;
        Ok(Self {
            detector: Detector::load(&files.detection).context("detection model")?,
            recogniser: Recogniser::load(&files.recognition, &files.dictionaries)
                .context("recognition model")?,
        })
    }

    /// The text of a PNG or JPEG, top to bottom. Pieces on one row, such as a label and its value,
    /// are joined by a space. A picture without text gives an empty string.
    pub fn read(&self, image: &[u8]) -> Result<String> {
        let picture = decode::decode(image)?;
        let mut budget = MAX_TOTAL_LINE_LENGTH;
        let mut lines = Vec::new();
        for row in layout::rows(self.detector.find_text(&picture)?) {
            let mut pieces = Vec::new();
            for region in row {
                if budget > 0.0 {
                    budget -= recognise::length_in_heights(&region);
                    if let Some(text) = self.recogniser.read(&picture, &region)? {
                        pieces.push(text);
                    }
                }
            }
            if !pieces.is_empty() {
                lines.push(pieces.join(" "));
            }
        }
        Ok(lines.join("\n"))
    }
}

impl fmt::Debug for Ocr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ocr").finish_non_exhaustive()
    }
}
