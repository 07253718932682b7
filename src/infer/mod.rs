//! Intents and OCR, computed on this machine. Every call blocks, so call from a worker
//! thread. Without the `models` feature only n-gram intents and downloads work.

mod fetch;
mod intent;

#[cfg(feature = "models")]
mod bert;
#[cfg(feature = "models")]
mod ocr;
#[cfg(feature = "models")]
mod runtime;
#[cfg(not(feature = "models"))]
mod without_models;

pub use fetch::{DEFAULT_SENTENCE_REPOSITORY, Download, ModelHub};
pub use intent::{Classifier, Confusion, DEFAULT_THRESHOLD, Guess, Report, evaluate};
#[cfg(not(feature = "models"))]
pub use without_models::{Ocr, SentenceModel};
#[cfg(feature = "models")]
pub use {bert::SentenceModel, ocr::Ocr};

/// Only the start of a message decides its intent. People state a request early, and a long text
/// would keep the model busy.
pub const MAX_TEXT_CHARS: usize = 128;

/// The largest image file that OCR opens. WeCom's own limit for an image is 10 MB.
pub const MAX_IMAGE_BYTES: usize = 10 * 1024 * 1024;

/// The most pixels that OCR decodes: a 24-megapixel photo, or a screenshot seven screens long.
pub const MAX_IMAGE_PIXELS: u64 = 25_000_000;
