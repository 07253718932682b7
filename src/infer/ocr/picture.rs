//! A decoded picture, and how a part of it becomes a network's input.

use rten_tensor::NdTensor;

use super::region::{Point, Region, rotation};

/// An opaque picture of at least one pixel.
pub struct Picture {
    pub width: usize,
    pub height: usize,
    /// Three bytes for each pixel, row by row.
    pub rgb: Vec<u8>,
}

impl Picture {
    /// One white pixel, to try a model on.
    pub fn blank() -> Self {
        Self { width: 1, height: 1, rgb: vec![u8::MAX; 3] }
    }

    /// Resamples `region` to `[width, height]`, in the form that PP-OCR takes: a blue, a green and
    /// a red plane with values from -1 to 1, padded with zeros on the right to `padded_width`.
    pub fn to_tensor(
        &self,
        region: &Region,
        [width, height]: [usize; 2],
        padded_width: usize,
    ) -> NdTensor<f32, 4> {
        let step_x = region.width / width as f32;
        let step_y = region.height / height as f32;
        // Each output pixel averages a square grid of samples, since shrinking with a single sample
        // would miss thin strokes.
        let grid_side = (step_y.round() as usize).clamp(1, 4);
        let sample_count = grid_side * grid_side;
        let offset_in_pixel = |index: usize| (index as f32 + 0.5) / grid_side as f32;
        let rotate = rotation(region.tilt);

        let plane_size = padded_width * height;
        let mut planes = vec![0.0; 3 * plane_size];
        for row in 0..height {
            for column in 0..width {
                let mut rgb_sum = [0.0; 3];
                for sample in 0..sample_count {
                    let across = column as f32 + offset_in_pixel(sample % grid_side);
                    let down = row as f32 + offset_in_pixel(sample / grid_side);
                    let [x, y] = rotate([
                        across * step_x - region.width / 2.0,
                        down * step_y - region.height / 2.0,
                    ]);
                    self.add_colour_at([region.centre[0] + x, region.centre[1] + y], &mut rgb_sum);
                }
                let [red, green, blue] = rgb_sum;
                for (plane, sum) in [blue, green, red].into_iter().enumerate() {
                    planes[plane * plane_size + row * padded_width + column] =
                        sum / sample_count as f32 / 127.5 - 1.0;
                }
            }
        }
        NdTensor::from_data([1, 3, height, padded_width], planes)
    }

    /// Adds the colour at a point to `rgb_sum`, by bilinear interpolation.
    fn add_colour_at(&self, [x, y]: Point, rgb_sum: &mut [f32; 3]) {
        let columns = nearest_two(x, self.width);
        for (row, row_weight) in nearest_two(y, self.height) {
            for (column, column_weight) in columns {
                let index = 3 * (row * self.width + column);
                let weight = column_weight * row_weight;
                rgb_sum[0] += weight * f32::from(self.rgb[index]);
                rgb_sum[1] += weight * f32::from(self.rgb[index + 1]);
                rgb_sum[2] += weight * f32::from(self.rgb[index + 2]);
            }
        }
    }
}

/// The two pixels nearest to `position` along an axis of `size` pixels, each with its weight.
/// A position outside the picture gets the pixel at the edge.
fn nearest_two(position: f32, size: usize) -> [(usize, f32); 2] {
    let last = size - 1;
    let position = (position - 0.5).clamp(0.0, last as f32);
    let before = (position as usize).min(last);
    let after = (before + 1).min(last);
    let weight_after = position - before as f32;
    [(before, 1.0 - weight_after), (after, weight_after)]
}
