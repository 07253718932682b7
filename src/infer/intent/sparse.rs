//! The features of one text.

/// `(column, value)` pairs in order of column. Other columns are zero.
#[derive(Clone, Debug, PartialEq)]
pub struct Sparse(pub Vec<(usize, f32)>);

impl Sparse {
    pub fn dot(&self, other: &Self) -> f32 {
        let (mut left, mut right, mut sum) = (self.0.as_slice(), other.0.as_slice(), 0.0);
        while let (
            [(column, value), left_rest @ ..],
            [(other_column, other_value), right_rest @ ..],
        ) = (left, right)
        {
            if column == other_column {
                sum += value * other_value;
            }
            if column <= other_column {
                left = left_rest;
            } else {
                right = right_rest;
            }
        }
        sum
    }

    pub fn scaled(&self, factor: f32) -> impl Iterator<Item = (usize, f32)> {
        self.0.iter().map(move |&(column, value)| (column, value * factor))
    }
}
