//! A set of small numbers.

use smallvec::{SmallVec, smallvec};

#[derive(Debug, Clone)]
pub struct Bits(SmallVec<[u64; 8]>);

impl Bits {
    pub fn empty(capacity: usize) -> Self {
        Self(smallvec![0; capacity.div_ceil(64)])
    }

    pub fn insert(&mut self, bit: usize) {
        self.0[bit / 64] |= 1 << (bit % 64);
    }

    pub fn remove(&mut self, bit: usize) {
        self.0[bit / 64] &= !(1 << (bit % 64));
    }

    pub fn contains(&self, bit: usize) -> bool {
        self.0[bit / 64] >> (bit % 64) & 1 == 1
    }

    /// Adds those of `other` that are also in `mask`.
    pub fn absorb(&mut self, other: &Self, mask: &Self) {
        for ((word, other), mask) in self.0.iter_mut().zip(&other.0).zip(&mask.0) {
            *word |= other & mask;
        }
    }

    /// In rising order.
    pub fn iter(&self) -> impl Iterator<Item = usize> {
        self.0.iter().enumerate().flat_map(|(at, &word)| {
            let rest = |word: &u64| Some(word & word.wrapping_sub(1));
            let words = std::iter::successors(Some(word), rest).take_while(|&word| word != 0);
            words.map(move |word| at * 64 + word.trailing_zeros() as usize)
        })
    }
}
