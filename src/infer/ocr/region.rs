//! A tilted rectangle in a picture.

/// A position in pixels: `[x, y]`, with y growing downwards.
pub type Point = [f32; 2];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Region {
    pub centre: Point,
    pub width: f32,
    pub height: f32,
    /// Clockwise, in radians.
    pub tilt: f32,
}

/// Turns a point clockwise about the origin.
pub fn rotation(angle: f32) -> impl Fn(Point) -> Point {
    let (sin, cos) = angle.sin_cos();
    move |[x, y]| [x * cos - y * sin, x * sin + y * cos]
}

impl Region {
    /// The smallest rectangle around some pixels, along their main axis if they clearly have one.
    pub fn around(pixels: &[Point]) -> Self {
        let tilted = Self::around_at(pixels, main_axis(pixels));
        let level = Self::around_at(pixels, 0.0);
        let is_a_line =
            tilted.width > 2.0 * tilted.height && tilted.tilt.abs() < std::f32::consts::FRAC_PI_4;
        if is_a_line && tilted.height < level.height { tilted } else { level }
    }

    fn around_at(pixels: &[Point], tilt: f32) -> Self {
        let (mut low, mut high) = ([f32::MAX; 2], [f32::MIN; 2]);
        for [x, y] in pixels.iter().copied().map(rotation(-tilt)) {
            low = [low[0].min(x), low[1].min(y)];
            high = [high[0].max(x), high[1].max(y)];
        }
        Self {
            centre: rotation(tilt)([low[0].midpoint(high[0]), low[1].midpoint(high[1])]),
            width: high[0] - low[0] + 1.0,
            height: high[1] - low[1] + 1.0,
            tilt,
        }
    }

    pub fn grown(self, margin: f32) -> Self {
        Self { width: self.width + 2.0 * margin, height: self.height + 2.0 * margin, ..self }
    }

    pub fn scaled(self, factor: f32) -> Self {
        Self {
            centre: self.centre.map(|value| value * factor),
            width: self.width * factor,
            height: self.height * factor,
            ..self
        }
    }
}

fn main_axis(pixels: &[Point]) -> f32 {
    let mean = |axis: usize| {
        (pixels.iter().map(|pixel| f64::from(pixel[axis])).sum::<f64>() / pixels.len() as f64)
            as f32
    };
    let (mean_x, mean_y) = (mean(0), mean(1));
    let (mut covariance, mut excess_width) = (0.0, 0.0);
    for [x, y] in pixels {
        let (dx, dy) = (x - mean_x, y - mean_y);
        covariance += dx * dy;
        excess_width += dx * dx - dy * dy;
    }
    (2.0 * covariance).atan2(excess_width) / 2.0
}
