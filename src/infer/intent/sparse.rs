//! A sparse vector, which holds the features of one text.

use std::cmp::Ordering;

/// `(column, value)` pairs in order of column. Other columns are zero.
#[derive(Clone, Debug, PartialEq)]
pub struct SparseVector(pub Vec<(usize, f32)>);

impl SparseVector {
    pub fn dot(&self, other: &Self) -> f32 {
        let mut sum = 0.0;
        let (mut left, mut right) = (0, 0);
        while left < self.0.len() && right < other.0.len() {
            let (left_column, left_value) = self.0[left];
            let (right_column, right_value) = other.0[right];
            match left_column.cmp(&right_column) {
                Ordering::Less => left += 1,
                Ordering::Greater => right += 1,
                Ordering::Equal => {
                    sum += left_value * right_value;
                    left += 1;
                    right += 1;
                }
            }
        }
        sum
    }

    pub fn scaled(&self, factor: f32) -> impl Iterator<Item = (usize, f32)> {
        self.0.iter().map(move |&(column, value)| (column, value * factor))
    }
}
