//! BERT's tokenizer: split at spaces, punctuation and ideographs, then take the longest pieces.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use unicode_general_category::{GeneralCategory as Category, get_general_category};
use unicode_normalization::UnicodeNormalization;

use super::read_json;

/// BERT treats a longer word as unknown.
const MAX_WORD_CHARS: usize = 100;

pub struct WordPiece {
    ids: HashMap<String, i32>,
    lowercase: bool,
    strip_accents: bool,
    start: i32,
    end: i32,
    unknown: i32,
}

impl WordPiece {
    pub fn load(folder: &Path) -> Result<Self> {
        if folder.join("tokenizer.json").exists() {
            let mut file: Value = read_json(folder, "tokenizer.json")?;
            let vocabulary = file.pointer_mut("/model/vocab").map(Value::take).unwrap_or_default();
            ensure!(
                vocabulary.is_object() && file["model"]["continuing_subword_prefix"] == "##",
                "tokenizer.json is not a WordPiece tokenizer, the only kind supported"
            );
            let settings = &file["normalizer"];
            return Self::new(
                serde_json::from_value(vocabulary)?,
                &settings["lowercase"],
                &settings["strip_accents"],
            );
        }
        let vocabulary = std::fs::read_to_string(folder.join("vocab.txt"))
            .context("reading vocab.txt, as there is no tokenizer.json")?;
        let settings = if folder.join("tokenizer_config.json").exists() {
            read_json(folder, "tokenizer_config.json")?
        } else {
            Value::Null
        };
        let ids = vocabulary.lines().map(str::to_owned).zip(0..).collect();
        Self::new(ids, &settings["do_lower_case"], &settings["strip_accents"])
    }

    fn new(ids: HashMap<String, i32>, lowercase: &Value, strip_accents: &Value) -> Result<Self> {
        let id = |token| {
            ids.get(token).copied().with_context(|| format!("the vocabulary lacks {token}"))
        };
        let lowercase = lowercase.as_bool().unwrap_or(true);
        Ok(Self {
            lowercase,
            strip_accents: strip_accents.as_bool().unwrap_or(lowercase),
            start: id("[CLS]")?,
            end: id("[SEP]")?,
            unknown: id("[UNK]")?,
            ids,
        })
    }

    /// How many rows the embedding table needs.
    pub fn id_count(&self) -> usize {
        self.ids.values().max().map_or(0, |&id| id.unsigned_abs() as usize + 1)
    }

    /// The ids of `[CLS]`, as much of the text as fits, and `[SEP]`.
    pub fn encode(&self, text: &str, max_tokens: usize) -> Vec<i32> {
        let mut tokens = vec![self.start];
        for word in self.space_out(text).split_whitespace().take(max_tokens) {
            tokens.extend(self.pieces(word).unwrap_or_else(|| vec![self.unknown]));
        }
        tokens.truncate(max_tokens.saturating_sub(1));
        tokens.push(self.end);
        tokens
    }

    fn space_out(&self, text: &str) -> String {
        let mut text: String = text.chars().filter(|&c| !is_invisible(c)).collect();
        if self.strip_accents {
            text = text
                .nfd()
                .filter(|&c| get_general_category(c) != Category::NonspacingMark)
                .collect();
        }
        let mut spaced = String::new();
        for c in text.chars() {
            if is_ideograph(c) || is_punctuation(c) {
                spaced.extend([' ', c, ' ']);
            } else if self.lowercase {
                spaced.extend(c.to_lowercase());
            } else {
                spaced.push(c);
            }
        }
        spaced
    }

    fn pieces(&self, word: &str) -> Option<Vec<i32>> {
        if word.chars().count() > MAX_WORD_CHARS {
            return None;
        }
        let mut pieces = Vec::new();
        let mut rest = word;
        while !rest.is_empty() {
            let prefix = if pieces.is_empty() { "" } else { "##" };
            let (id, length) = rest.char_indices().rev().find_map(|(at, c)| {
                let length = at + c.len_utf8();
                Some((*self.ids.get(&format!("{prefix}{}", &rest[..length]))?, length))
            })?;
            pieces.push(id);
            rest = &rest[length..];
        }
        Some(pieces)
    }
}

fn is_invisible(c: char) -> bool {
    let other = matches!(
        get_general_category(c),
        Category::Control | Category::Format | Category::PrivateUse
    );
    c == char::REPLACEMENT_CHARACTER || (other && !matches!(c, '\t' | '\n' | '\r'))
}

fn is_ideograph(c: char) -> bool {
    matches!(
        u32::from(c),
        0x3400..=0x4DBF | 0x4E00..=0x9FFF | 0xF900..=0xFAFF | 0x20000..=0x2A6DF | 0x2A700..=0x2CEAF | 0x2F800..=0x2FA1F
    )
}

fn is_punctuation(c: char) -> bool {
    c.is_ascii_punctuation() || get_general_category(c).abbreviation().starts_with('P')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tokenizer() -> WordPiece {
        let tokens = ["[UNK]", "[CLS]", "[SEP]", "退", "货", "，", "cafe", "##s", "ca"];
        let ids = tokens.map(str::to_owned).into_iter().zip(0..).collect();
        WordPiece::new(ids, &Value::Null, &Value::Null).unwrap()
    }

    #[test]
    fn takes_the_longest_pieces_and_gives_up_on_whole_words() {
        assert_eq!(tokenizer().encode("退\u{200b}货，Cafés cafex", 16), [1, 3, 4, 5, 6, 7, 0, 2]);
    }

    #[test]
    fn a_cut_text_keeps_its_end_marker() {
        assert_eq!(tokenizer().encode("退货退货", 4), [1, 3, 4, 2]);
    }
}
