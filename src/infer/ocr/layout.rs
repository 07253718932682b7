//! Puts pieces of text in reading order.

use super::region::{Region, rotation};

/// Rows from top to bottom, each from left to right, allowing for a page photographed askew.
pub fn rows(mut regions: Vec<Region>) -> Vec<Vec<Region>> {
    let widest = regions.iter().max_by(|a, b| a.width.total_cmp(&b.width));
    // The widest line shows best how far the whole page is tilted.
    let straighten = rotation(-widest.map_or(0.0, |region| region.tilt));
    let x = |region: &Region| straighten(region.centre)[0];
    let y = |region: &Region| straighten(region.centre)[1];

    let is_same_row =
        |above: &Region, below: &Region| y(below) - y(above) < below.height.min(above.height) / 2.0;

    regions.sort_by(|a, b| y(a).total_cmp(&y(b)));
    let mut rows: Vec<Vec<Region>> = Vec::new();
    for region in regions {
        match rows.last_mut() {
            Some(row) if is_same_row(&row[0], &region) => row.push(region),
            _ => rows.push(vec![region]),
        }
    }
    for row in &mut rows {
        row.sort_by(|a, b| x(a).total_cmp(&x(b)));
    }
    rows
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_follows_its_label_on_a_tilted_page() {
        let tilt = -0.1;
        let at = |x, y| Region { centre: rotation(tilt)([x, y]), width: 100.0, height: 30.0, tilt };
        let (label, value, below) = (at(60.0, 103.0), at(700.0, 100.0), at(60.0, 140.0));
        assert_eq!(rows(vec![below, value, label]), [vec![label, value], vec![below]]);
    }
}
