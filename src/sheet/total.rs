//! Adding up money exactly. In floating point, 0.1 + 0.2 is not 0.3.

use serde_json::Number;

use super::number::from_float;

const DECIMALS: usize = 15;

/// A fixed-point number with [`DECIMALS`] decimal places.
#[derive(Debug, Clone, Copy, Default)]
pub struct Total(i128);

impl Total {
    /// `None` if the total would be out of range.
    pub fn plus(self, amount: &Number) -> Option<Self> {
        // Rust prints a float as the shortest decimal that parses back to it, which is the decimal
        // that the cell held.
        let text = amount.as_f64()?.to_string();
        let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
        // Pads or cuts the fraction to `DECIMALS` digits.
        let units: i128 = format!("{whole}{fraction:0<DECIMALS$.DECIMALS$}").parse().ok()?;
        self.0.checked_add(units).map(Self)
    }

    pub fn to_number(self) -> Option<Number> {
        from_float(format!("{}e-{DECIMALS}", self.0).parse().ok()?)
    }
}
