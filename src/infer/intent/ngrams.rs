//! TF-IDF over single characters and pairs of them.

use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;

use super::super::MAX_TEXT_CHARS;
use super::sparse::Sparse;

/// Pairs are rare, so IDF favours them, yet a paraphrase seldom repeats one.
const PAIR_WEIGHT: f32 = 0.5;
/// A Latin word counts as one character, known by its start: `refund` matches `refunded`.
const STEM_LETTERS: usize = 5;

/// A character, a Latin word, or any number.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Unit {
    Character(char),
    Word([u8; STEM_LETTERS]),
    Number,
}

type Ngram = (Unit, Option<Unit>);

/// The start of `text`, in lower case and without full-width forms.
pub fn fold(text: &str) -> String {
    let start = text.trim().chars().take(MAX_TEXT_CHARS);
    // Normalising can lengthen a text, so it is cut again.
    start.nfkc().flat_map(char::to_lowercase).take(MAX_TEXT_CHARS).collect()
}

/// The n-grams seen in training.
pub struct Vocabulary {
    columns: HashMap<Ngram, usize>,
    rarities: Vec<f32>,
    unseen_rarity: f32,
}

impl Vocabulary {
    pub fn of<'a>(folded_texts: impl Iterator<Item = &'a str>) -> Self {
        let (mut columns, mut counts, mut texts) = (HashMap::new(), Vec::new(), 0.0_f32);
        for text in folded_texts {
            texts += 1.0;
            for repeats in sorted_ngrams(text).chunk_by(PartialEq::eq) {
                let column = *columns.entry(repeats[0]).or_insert_with(|| {
                    counts.push(0.0);
                    counts.len() - 1
                });
                counts[column] += 1.0;
            }
        }
        let rarity = |count: f32| 1.0 + ((1.0 + texts) / (1.0 + count)).ln();
        Self {
            columns,
            rarities: counts.into_iter().map(rarity).collect(),
            unseen_rarity: rarity(0.0),
        }
    }

    pub fn len(&self) -> usize {
        self.rarities.len()
    }

    /// Unseen n-grams count towards the unit length, so one familiar word in a strange sentence
    /// makes a short vector and a low score.
    pub fn features(&self, folded_text: &str) -> Sparse {
        let (mut known, mut squares) = (Vec::new(), 0.0);
        for repeats in sorted_ngrams(folded_text).chunk_by(PartialEq::eq) {
            let column = self.columns.get(&repeats[0]).copied();
            let rarity = column.map_or(self.unseen_rarity, |column| self.rarities[column]);
            let weight = if repeats[0].1.is_some() { PAIR_WEIGHT } else { 1.0 };
            let value = weight * rarity * (1.0 + (repeats.len() as f32).ln());
            squares += value * value;
            known.extend(column.map(|column| (column, value)));
        }
        known.sort_unstable_by_key(|&(column, _)| column);
        Sparse(Sparse(known).scaled(squares.sqrt().recip()).collect())
    }
}

fn sorted_ngrams(folded_text: &str) -> Vec<Ngram> {
    let units = units(folded_text);
    let singles = units.iter().map(|&unit| (unit, None));
    let pairs = units.windows(2).map(|pair| (pair[0], Some(pair[1])));
    let mut ngrams: Vec<Ngram> = singles.chain(pairs).collect();
    ngrams.sort_unstable();
    ngrams
}

fn units(folded_text: &str) -> Vec<Unit> {
    let mut units = Vec::new();
    let mut rest = folded_text;
    while let Some(first) = rest.chars().next() {
        let run_of = |belongs: fn(&u8) -> bool| rest.bytes().take_while(belongs).count();
        let (unit, bytes) = match first {
            '0'..='9' => (Some(Unit::Number), run_of(u8::is_ascii_digit)),
            'a'..='z' => {
                let letters = run_of(u8::is_ascii_lowercase);
                let stem =
                    std::array::from_fn(|at| if at < letters { rest.as_bytes()[at] } else { 0 });
                (Some(Unit::Word(stem)), letters)
            }
            _ => (carries_meaning(first).then_some(Unit::Character(first)), first.len_utf8()),
        };
        units.extend(unit);
        rest = &rest[bytes..];
    }
    units
}

/// Letters, arithmetic and emoji do; spaces and punctuation are a matter of habit.
fn carries_meaning(c: char) -> bool {
    // The first range saves the common case a search of Unicode's tables.
    matches!(c, '\u{4E00}'..='\u{9FFF}' | '+' | '*' | '×' | '÷' | '=' | '%' | '\u{1F300}'..='\u{1FAFF}')
        || c.is_alphanumeric()
}
