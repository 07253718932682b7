//! Finds the lines of text in a picture. For each pixel, the network gives the probability that it
//! lies in the core of a line, which is the line without its edges. Connected pixels with a high
//! probability form one region.

use std::path::Path;

use anyhow::{Result, ensure};
use rten::Model;
use rten_tensor::prelude::*;

use super::super::runtime;
use super::picture::Picture;
use super::region::{Point, Region};

// The widths to which a picture is shrunk for detection. A phone screenshot has larger text than
// a desktop screenshot, so it can be shrunk further.
const PORTRAIT_WIDTH: f32 = 736.0;
const LANDSCAPE_WIDTH: f32 = 1600.0;
/// Bounds the time spent on a picture: about seven phone screens at full detail.
const MAX_SCANNED_PIXELS: f32 = 8e6;
const MAX_SCANNED_HEIGHT: f32 = 16_384.0;
/// Bounds memory. A tall picture is scanned in strips, because shrinking it would blur its text.
const STRIP_PIXELS: usize = 512 * 1024;
/// Rows scanned beyond each end of a strip, so that a line on the boundary is seen whole.
const STRIP_MARGIN: usize = 32;
/// The network halves its input five times, so each side must be a multiple of this.
const SIZE_MULTIPLE: usize = 32;

// PP-OCR's customary post-processing values.
const PIXEL_THRESHOLD: f32 = 0.3;
const REGION_THRESHOLD: f32 = 0.5;
const UNCLIP_RATIO: f32 = 1.6;
const MIN_CORE_PIXELS: f32 = 3.0;

pub struct Detector(Model);

impl Detector {
    pub fn load(path: &Path) -> Result<Self> {
        let detector = Self(Model::load_file(path)?);
        // The wrong kind of model should fail now, not on a customer's picture.
        detector.scan(&Picture::blank(), 1.0, [SIZE_MULTIPLE; 2])?;
        Ok(detector)
    }

    pub fn find_text(&self, picture: &Picture) -> Result<Vec<Region>> {
        let (width, height) = (picture.width as f32, picture.height as f32);
        let widest = if width > height { LANDSCAPE_WIDTH } else { PORTRAIT_WIDTH };
        let scale = (widest / width)
            .min((MAX_SCANNED_PIXELS / (width * height)).sqrt())
            .min(MAX_SCANNED_HEIGHT / height)
            .min(1.0);
        let scanned_side =
            |side: f32| ((side * scale) as usize).max(1).next_multiple_of(SIZE_MULTIPLE);
        let scanned_width = scanned_side(width);
        let probabilities = self.scan(picture, scale, [scanned_width, scanned_side(height)])?;
        let cores = find_cores(probabilities, scanned_width);
        Ok(cores.into_iter().map(|core| whole_line(core).scaled(scale.recip())).collect())
    }

    /// For each pixel of the scaled picture, the probability that it lies in the core of a line.
    fn scan(&self, picture: &Picture, scale: f32, [width, height]: [usize; 2]) -> Result<Vec<f32>> {
        let strip_height = (STRIP_PIXELS / width).next_multiple_of(SIZE_MULTIPLE);
        let mut probabilities = Vec::with_capacity(width * height);
        for start in (0..height).step_by(strip_height) {
            let end = (start + strip_height).min(height);
            let top = start.saturating_sub(STRIP_MARGIN);
            let bottom = (end + STRIP_MARGIN).min(height);
            let strip = Region {
                centre: [width as f32 / 2.0, (top + bottom) as f32 / 2.0],
                width: width as f32,
                height: (bottom - top) as f32,
                tilt: 0.0,
            };
            let input =
                picture.to_tensor(&strip.scaled(scale.recip()), [width, bottom - top], width);
            let output = runtime::run::<4>(&self.0, vec![input.into()])?;
            ensure!(output.shape() == [1, 1, bottom - top, width], "not a PP-OCR detection model");
            probabilities.extend(&output.into_data()[(start - top) * width..(end - top) * width]);
        }
        Ok(probabilities)
    }
}

/// Finds each group of connected pixels that are probably text.
fn find_cores(mut probabilities: Vec<f32>, width: usize) -> Vec<Region> {
    let mut cores = Vec::new();
    for start in 0..probabilities.len() {
        if probabilities[start] <= PIXEL_THRESHOLD {
            continue;
        }
        let (pixels, total_probability) = flood_fill(&mut probabilities, width, start);
        if total_probability > REGION_THRESHOLD * pixels.len() as f32 {
            cores.push(Region::bounding(&pixels));
        }
    }
    cores.retain(|core| core.width.min(core.height) >= MIN_CORE_PIXELS);
    cores
}

/// Returns the pixels above the threshold that are connected to `start`, and the sum of their
/// probabilities. It sets them to zero, so that no pixel is visited twice.
fn flood_fill(probabilities: &mut [f32], width: usize, start: usize) -> (Vec<Point>, f32) {
    let mut pixels = Vec::new();
    let mut total_probability = 0.0;
    let mut pending = vec![start];
    while let Some(index) = pending.pop() {
        let is_text = probabilities.get(index).is_some_and(|&value| value > PIXEL_THRESHOLD);
        if !is_text {
            continue;
        }
        total_probability += probabilities[index];
        probabilities[index] = 0.0;
        let (x, y) = (index % width, index / width);
        pixels.push([x as f32 + 0.5, y as f32 + 0.5]);

        pending.push(index + width);
        if y > 0 {
            pending.push(index - width);
        }
        if x > 0 {
            pending.push(index - 1);
        }
        if x + 1 < width {
            pending.push(index + 1);
        }
    }
    (pixels, total_probability)
}

/// Grows a core back to the size of its line. PP-OCR calls this step "unclip".
fn whole_line(core: Region) -> Region {
    let area = core.width * core.height;
    let perimeter = 2.0 * (core.width + core.height);
    core.with_margin(UNCLIP_RATIO * area / perimeter)
}
