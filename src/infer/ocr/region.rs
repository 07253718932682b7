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

/// Returns a function that rotates a point clockwise about the origin.
pub fn rotation(angle: f32) -> impl Fn(Point) -> Point {
    let (sin, cos) = angle.sin_cos();
    move |[x, y]| [x * cos - y * sin, x * sin + y * cos]
}

impl Region {
    /// The bounding box of some pixels. It is tilted only if they clearly form a slanted line.
    pub fn bounding(pixels: &[Point]) -> Self {
        let tilted = Self::bounding_with_tilt(pixels, principal_angle(pixels));
        let level = Self::bounding_with_tilt(pixels, 0.0);
        let is_a_line =
            tilted.width > 2.0 * tilted.height && tilted.tilt.abs() < std::f32::consts::FRAC_PI_4;
        if is_a_line && tilted.height < level.height { tilted } else { level }
    }

    fn bounding_with_tilt(pixels: &[Point], tilt: f32) -> Self {
        let mut low = [f32::MAX; 2];
        let mut high = [f32::MIN; 2];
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

    pub fn with_margin(self, margin: f32) -> Self {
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

/// The angle of the direction in which the pixels spread most: their first principal component.
fn principal_angle(pixels: &[Point]) -> f32 {
    let mean = |axis: usize| {
        (pixels.iter().map(|pixel| f64::from(pixel[axis])).sum::<f64>() / pixels.len() as f64)
            as f32
    };
    let (mean_x, mean_y) = (mean(0), mean(1));
    let mut covariance = 0.0;
    let mut variance_difference = 0.0;
    for [x, y] in pixels {
        let (dx, dy) = (x - mean_x, y - mean_y);
        covariance += dx * dy;
        variance_difference += dx * dx - dy * dy;
    }
    (2.0 * covariance).atan2(variance_difference) / 2.0
}
