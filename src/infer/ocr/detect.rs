//! Finds lines of text. The network marks the core of each line; connected marks become regions.

use std::path::Path;

use anyhow::{Result, ensure};
use rten::Model;
use rten_tensor::prelude::*;

use super::super::runtime;
use super::picture::Picture;
use super::region::Region;

/// Phone screenshots have large text and can be shrunk further than those of a desktop.
const PORTRAIT_WIDTH: f32 = 736.0;
const LANDSCAPE_WIDTH: f32 = 1600.0;
/// Bounds the time spent on a picture: about seven phone screens at full detail.
const MAX_SCANNED_PIXELS: f32 = 8e6;
const MAX_SCANNED_HEIGHT: f32 = 16_384.0;
/// Bounds memory. A tall picture is scanned in strips, because shrinking it would blur its text.
const STRIP_PIXELS: usize = 512 * 1024;
/// Rows scanned beyond each end of a strip, so that a line on the seam is seen whole.
const STRIP_MARGIN: usize = 32;
/// The network halves its input five times.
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
        let size = [width, height]
            .map(|side| ((side * scale) as usize).max(1).next_multiple_of(SIZE_MULTIPLE));
        let cores = cores(self.scan(picture, scale, size)?, size[0]);
        Ok(cores.into_iter().map(|core| whole_line(core).scaled(scale.recip())).collect())
    }

    /// For each pixel of the scaled picture, the likelihood that it lies in the core of a line.
    fn scan(&self, picture: &Picture, scale: f32, [width, height]: [usize; 2]) -> Result<Vec<f32>> {
        let strip_height = (STRIP_PIXELS / width).next_multiple_of(SIZE_MULTIPLE);
        let mut likelihoods = Vec::with_capacity(width * height);
        for start in (0..height).step_by(strip_height) {
            let end = (start + strip_height).min(height);
            let (top, bottom) =
                (start.saturating_sub(STRIP_MARGIN), (end + STRIP_MARGIN).min(height));
            let strip = Region {
                centre: [width as f32 / 2.0, (top + bottom) as f32 / 2.0],
                width: width as f32,
                height: (bottom - top) as f32,
                tilt: 0.0,
            };
            let input = picture.cut(&strip.scaled(scale.recip()), [width, bottom - top], width);
            let output = runtime::run::<4>(&self.0, vec![input.into()])?;
            ensure!(output.shape() == [1, 1, bottom - top, width], "not a PP-OCR detection model");
            likelihoods.extend(&output.into_data()[(start - top) * width..(end - top) * width]);
        }
        Ok(likelihoods)
    }
}

/// Flood-fills each patch of likely pixels, erasing it on the way.
fn cores(mut likelihoods: Vec<f32>, width: usize) -> Vec<Region> {
    let mut cores = Vec::new();
    for seed in 0..likelihoods.len() {
        if likelihoods[seed] <= PIXEL_THRESHOLD {
            continue;
        }
        let (mut pending, mut pixels, mut total) = (vec![seed], Vec::new(), 0.0);
        while let Some(at) = pending.pop() {
            let Some(likelihood) =
                likelihoods.get_mut(at).filter(|value| **value > PIXEL_THRESHOLD)
            else {
                continue;
            };
            total += std::mem::take(likelihood);
            let (x, y) = (at % width, at / width);
            pixels.push([x as f32 + 0.5, y as f32 + 0.5]);
            pending.push(at + width);
            pending.extend(at.checked_sub(width));
            pending.extend((x > 0).then(|| at - 1));
            pending.extend((x + 1 < width).then_some(at + 1));
        }
        if total > REGION_THRESHOLD * pixels.len() as f32 {
            cores.push(Region::around(&pixels));
        }
    }
    cores.retain(|core| core.width.min(core.height) >= MIN_CORE_PIXELS);
    cores
}

/// Undoes the shrinking that the network was trained to apply.
fn whole_line(core: Region) -> Region {
    let (area, perimeter) = (core.width * core.height, 2.0 * (core.width + core.height));
    core.grown(UNCLIP_RATIO * area / perimeter)
}
