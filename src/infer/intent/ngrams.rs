//! TF-IDF over single characters and pairs of them.

use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;

use super::super::MAX_TEXT_CHARS;
use super::sparse::SparseVector;

/// Pairs are rare, so IDF gives them a high weight. We lower it, because a paraphrase seldom
/// repeats the pairs of an example.
const PAIR_WEIGHT: f32 = 0.5;
/// Only the first letters of a Latin word count, so that `refund` matches `refunded`.
const STEM_LETTERS: usize = 5;

/// A character, a Latin word or a number. All numbers are the same token.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Token {
    Character(char),
    Word([u8; STEM_LETTERS]),
    Number,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Ngram {
    first: Token,
    /// `None` unless the n-gram is a pair.
    second: Option<Token>,
}

/// The start of `text`, in lower case and without full-width forms.
pub fn normalise(text: &str) -> String {
    let start = text.trim().chars().take(MAX_TEXT_CHARS);
    // Normalising can lengthen a text, so it is cut again.
    start.nfkc().flat_map(char::to_lowercase).take(MAX_TEXT_CHARS).collect()
}

/// The n-grams seen in training.
pub struct Vocabulary {
    columns: HashMap<Ngram, usize>,
    /// The inverse document frequency of each column.
    idfs: Vec<f32>,
    /// The same for an n-gram that no training text has.
    unseen_idf: f32,
}

impl Vocabulary {
    pub fn of<'a>(normalised_texts: impl Iterator<Item = &'a str>) -> Self {
        let mut columns = HashMap::new();
        let mut texts_with_ngram = Vec::new();
        let mut text_count = 0.0_f32;
        for text in normalised_texts {
            text_count += 1.0;
            for (ngram, _) in count_ngrams(text) {
                let next_column = columns.len();
                let column = *columns.entry(ngram).or_insert(next_column);
                if column == next_column {
                    texts_with_ngram.push(0.0);
                }
                texts_with_ngram[column] += 1.0;
            }
        }
        let idf = |count: f32| 1.0 + ((1.0 + text_count) / (1.0 + count)).ln();
        Self {
            columns,
            idfs: texts_with_ngram.into_iter().map(idf).collect(),
            unseen_idf: idf(0.0),
        }
    }

    pub fn len(&self) -> usize {
        self.idfs.len()
    }

    /// The text's TF-IDF vector. It is scaled to length 1 before unseen n-grams are dropped, so a
    /// text with only one familiar word gets a short vector, and with it a low score.
    pub fn features(&self, normalised_text: &str) -> SparseVector {
        let mut known = Vec::new();
        let mut squared_length = 0.0;
        for (ngram, count) in count_ngrams(normalised_text) {
            let column = self.columns.get(&ngram).copied();
            let idf = column.map_or(self.unseen_idf, |column| self.idfs[column]);
            let weight = if ngram.second.is_some() { PAIR_WEIGHT } else { 1.0 };
            let value = weight * idf * (1.0 + (count as f32).ln());
            squared_length += value * value;
            if let Some(column) = column {
                known.push((column, value));
            }
        }
        known.sort_unstable_by_key(|&(column, _)| column);
        SparseVector(SparseVector(known).scaled(squared_length.sqrt().recip()).collect())
    }
}

/// Each n-gram of the text, with how often it occurs. They are sorted, to keep training
/// deterministic.
fn count_ngrams(normalised_text: &str) -> Vec<(Ngram, usize)> {
    let tokens = tokenize(normalised_text);
    let singles = tokens.iter().map(|&first| Ngram { first, second: None });
    let pairs = tokens.windows(2).map(|pair| Ngram { first: pair[0], second: Some(pair[1]) });
    let mut ngrams: Vec<Ngram> = singles.chain(pairs).collect();
    ngrams.sort_unstable();
    ngrams.chunk_by(|a, b| a == b).map(|repeats| (repeats[0], repeats.len())).collect()
}

fn tokenize(normalised_text: &str) -> Vec<Token> {
    let mut tokens = Vec::new();
    let mut rest = normalised_text;
    while let Some(first) = rest.chars().next() {
        let mut length = first.len_utf8();
        if first.is_ascii_digit() {
            length = rest.bytes().take_while(u8::is_ascii_digit).count();
            tokens.push(Token::Number);
        } else if first.is_ascii_lowercase() {
            length = rest.bytes().take_while(u8::is_ascii_lowercase).count();
            let stem_length = length.min(STEM_LETTERS);
            let mut stem = [0; STEM_LETTERS];
            stem[..stem_length].copy_from_slice(&rest.as_bytes()[..stem_length]);
            tokens.push(Token::Word(stem));
        } else if carries_meaning(first) {
            tokens.push(Token::Character(first));
        }
        rest = &rest[length..];
    }
    tokens
}

/// True for letters, arithmetic signs and emoji. Spaces and punctuation say nothing about intent.
fn carries_meaning(c: char) -> bool {
    // Chinese characters are alphanumeric too, but this check is faster than Unicode's tables.
    let is_chinese = matches!(c, '\u{4E00}'..='\u{9FFF}');
    let is_arithmetic = matches!(c, '+' | '*' | '×' | '÷' | '=' | '%');
    let is_emoji = matches!(c, '\u{1F300}'..='\u{1FAFF}');
    is_chinese || is_arithmetic || is_emoji || c.is_alphanumeric()
}
