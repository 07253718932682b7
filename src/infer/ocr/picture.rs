//! Decodes an untrusted image within limits, and cuts network inputs out of it.

use std::io::Cursor;

use anyhow::{Context, Result, ensure};
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader};
use rten_tensor::NdTensor;

use super::super::{MAX_IMAGE_BYTES, MAX_IMAGE_PIXELS};
use super::region::{Point, Region, rotation};

/// What shows through transparency: both black and white text can be read on it.
const BACKDROP: u16 = 160;

pub struct Picture {
    pub width: usize,
    pub height: usize,
    rgb: Vec<u8>,
}

impl Picture {
    /// One white pixel, to try a model on.
    pub fn blank() -> Self {
        Self { width: 1, height: 1, rgb: vec![u8::MAX; 3] }
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        ensure!(
            bytes.len() <= MAX_IMAGE_BYTES,
            "the image has {} bytes; the limit is {MAX_IMAGE_BYTES}",
            bytes.len()
        );
        let format = image::guess_format(bytes)
            .ok()
            .filter(|format| matches!(format, ImageFormat::Png | ImageFormat::Jpeg))
            .context("the image is neither PNG nor JPEG")?;
        let mut decoder = ImageReader::with_format(Cursor::new(bytes), format)
            .into_decoder()
            .context("the image is damaged")?;
        let (width, height) = decoder.dimensions();
        ensure!(
            (1..=MAX_IMAGE_PIXELS).contains(&(u64::from(width) * u64::from(height))),
            "the image has {width} x {height} pixels; the limit is {MAX_IMAGE_PIXELS}"
        );

        let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
        let mut image = DynamicImage::from_decoder(decoder).context("the image is damaged")?;
        image.apply_orientation(orientation);
        Ok(Self {
            width: image.width() as usize,
            height: image.height() as usize,
            rgb: opaque_rgb(image),
        })
    }

    /// `region` resampled to `[width, height]`, as PP-OCR wants it: blue, green and red planes in
    /// -1..=1, with zeros on the right up to `padded_width`.
    pub fn cut(
        &self,
        region: &Region,
        [width, height]: [usize; 2],
        padded_width: usize,
    ) -> NdTensor<f32, 4> {
        let step = [region.width / width as f32, region.height / height as f32];
        // Shrinking with one sample a pixel would skip thin strokes.
        let samples = (step[1].round() as usize).clamp(1, 4);
        let turn = rotation(region.tilt);
        let plane = padded_width * height;
        let mut planes = vec![0.0; 3 * plane];
        for row in 0..height {
            for column in 0..width {
                let mut sum = [0.0; 3];
                for sample in 0..samples * samples {
                    let across = column as f32 + ((sample % samples) as f32 + 0.5) / samples as f32;
                    let down = row as f32 + ((sample / samples) as f32 + 0.5) / samples as f32;
                    let [x, y] = turn([
                        across * step[0] - region.width / 2.0,
                        down * step[1] - region.height / 2.0,
                    ]);
                    self.add_colour_at([region.centre[0] + x, region.centre[1] + y], &mut sum);
                }
                for (channel, total) in sum.iter().rev().enumerate() {
                    planes[channel * plane + row * padded_width + column] =
                        total / (samples * samples) as f32 / 127.5 - 1.0;
                }
            }
        }
        NdTensor::from_data([1, 3, height, padded_width], planes)
    }

    /// Interpolates between the four nearest pixels; beyond an edge, the edge continues.
    fn add_colour_at(&self, [x, y]: Point, sum: &mut [f32; 3]) {
        let neighbours = |at: f32, size: usize| {
            let at = (at - 0.5).clamp(0.0, (size - 1) as f32);
            let before = (at as usize).min(size - 1);
            let share = at - before as f32;
            [(before, 1.0 - share), ((before + 1).min(size - 1), share)]
        };
        let ([left, right], [top, bottom]) =
            (neighbours(x, self.width), neighbours(y, self.height));
        for &((column, across), (row, down)) in
            &[(left, top), (right, top), (left, bottom), (right, bottom)]
        {
            let (at, share) = (3 * (row * self.width + column), across * down);
            sum[0] += share * f32::from(self.rgb[at]);
            sum[1] += share * f32::from(self.rgb[at + 1]);
            sum[2] += share * f32::from(self.rgb[at + 2]);
        }
    }
}

fn opaque_rgb(image: DynamicImage) -> Vec<u8> {
    if !image.color().has_alpha() {
        return image.into_rgb8().into_raw();
    }
    let rgba = image.into_rgba8().into_raw();
    let mut rgb = Vec::with_capacity(rgba.len() / 4 * 3);
    for &[red, green, blue, alpha] in rgba.as_chunks().0 {
        let alpha = u16::from(alpha);
        rgb.extend(
            [red, green, blue]
                .map(|value| ((u16::from(value) * alpha + BACKDROP * (255 - alpha)) / 255) as u8),
        );
    }
    rgb
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encoded(format: ImageFormat) -> Vec<u8> {
        let mut bytes = Cursor::new(Vec::new());
        DynamicImage::new_rgb8(40, 20).write_to(&mut bytes, format).unwrap();
        bytes.into_inner()
    }

    fn refusal(bytes: &[u8]) -> String {
        Picture::decode(bytes).err().unwrap().to_string()
    }

    #[test]
    fn too_many_pixels_are_refused_from_the_header_alone() {
        let mut jpeg = encoded(ImageFormat::Jpeg);
        let frame = jpeg.windows(2).position(|marker| marker == [0xFF, 0xC0]).unwrap();
        jpeg[frame + 5..frame + 9].copy_from_slice(&[6000_u16.to_be_bytes(); 2].concat());
        assert_eq!(refusal(&jpeg), "the image has 6000 x 6000 pixels; the limit is 25000000");
    }

    #[test]
    fn oversized_foreign_and_damaged_files_are_refused() {
        assert_eq!(
            refusal(&vec![0; MAX_IMAGE_BYTES + 1]),
            "the image has 10485761 bytes; the limit is 10485760"
        );
        assert_eq!(refusal(b"GIF89a"), "the image is neither PNG nor JPEG");
        assert_eq!(refusal(b""), "the image is neither PNG nor JPEG");
        assert_eq!(refusal(&encoded(ImageFormat::Png)[..45]), "the image is damaged");
    }
}
