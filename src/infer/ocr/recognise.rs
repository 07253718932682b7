//! Reads one line of text. The network scores every character at each step along the line (CTC).

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use rten::Model;
use rten_tensor::NdTensor;
use rten_tensor::prelude::*;

use super::super::runtime;
use super::dictionary;
use super::picture::Picture;
use super::region::Region;

/// The input height of PP-OCR since version 3.
const LINE_HEIGHT: usize = 48;
/// Shorter lines are padded, as they were in training.
const MIN_LINE_WIDTH: usize = 160;
/// Longer lines are squeezed, which bounds memory.
const MAX_LINE_WIDTH: usize = 3200;
/// A line with a lower mean confidence is dropped, as it is probably an icon or a photo.
const MIN_CONFIDENCE: f32 = 0.5;

pub struct Recogniser {
    model: Model,
    /// The text of each class. The first class is the blank that separates characters.
    classes: Vec<String>,
}

impl Recogniser {
    pub fn load(path: &Path, dictionaries: &[PathBuf]) -> Result<Self> {
        let model = Model::load_file(path)?;
        // Running the model once is the way to learn how many classes it has.
        let blank = NdTensor::<f32, 4>::zeros([1, 3, LINE_HEIGHT, MIN_LINE_WIDTH]);
        let class_count = runtime::run::<3>(&model, vec![blank.into()])?.size(2);
        let classes =
            dictionary::load(model.metadata().get("character"), dictionaries, class_count)?;
        Ok(Self { model, classes })
    }

    /// The text in `region`, if it is legible.
    pub fn read(&self, picture: &Picture, region: &Region) -> Result<Option<String>> {
        let width = input_width(region);
        let input = picture.to_tensor(
            region,
            [width, LINE_HEIGHT],
            width.max(MIN_LINE_WIDTH).next_multiple_of(8),
        );
        let scores = runtime::run::<3>(&self.model, vec![input.into()])?;
        ensure!(scores.size(2) == self.classes.len(), "not a PP-OCR recognition model");
        Ok(decode(&scores.into_data(), &self.classes))
    }
}

/// The length of the line as a multiple of its height. Reading time is proportional to it.
pub fn length_in_heights(region: &Region) -> f32 {
    input_width(region).max(MIN_LINE_WIDTH) as f32 / LINE_HEIGHT as f32
}

fn input_width(region: &Region) -> usize {
    ((LINE_HEIGHT as f32 * region.width / region.height).ceil() as usize).clamp(1, MAX_LINE_WIDTH)
}

/// Greedy CTC decoding: takes the best class at each step, then drops repeats and blanks.
fn decode(scores: &[f32], classes: &[String]) -> Option<String> {
    const BLANK: usize = 0;
    let mut text = String::new();
    let mut confidences = Vec::new();
    let mut previous = BLANK;
    for step in scores.chunks(classes.len()) {
        let (class, &confidence) = step.iter().enumerate().max_by(|a, b| a.1.total_cmp(b.1))?;
        if class != BLANK && class != previous {
            text.push_str(&classes[class]);
            confidences.push(confidence);
        }
        previous = class;
    }
    let confident = confidences.iter().sum::<f32>() >= MIN_CONFIDENCE * confidences.len() as f32;
    let text = text.trim();
    (confident && !text.is_empty()).then(|| text.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_blank_separates_doubled_characters() {
        let classes = ["", "0", "8"].map(String::from);
        let (blank, zero, eight) = ([0.9, 0.1, 0.0], [0.1, 0.9, 0.0], [0.1, 0.0, 0.9]);
        let steps = [eight, eight, blank, eight, zero, zero].concat();
        assert_eq!(decode(&steps, &classes).as_deref(), Some("880"));
        assert_eq!(decode(&[0.3, 0.4, 0.3], &classes), None);
    }
}
