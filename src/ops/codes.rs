//! Finding offer codes in text, however they were typed.

use std::ops::Range;

use anyhow::Result;

use crate::model::text::half_width;
use crate::store::offers::CODE_LENGTH;
use crate::store::{Store, offers};

const BLANK: &str = "••••";

/// The character as a code would have it, if a code can. Codes have no `I`, `O`, `0` or `1`.
pub fn code_char(c: char) -> Option<char> {
    Some(half_width(c).to_ascii_uppercase())
        .filter(|c| matches!(c, 'A'..='H' | 'J'..='N' | 'P'..='Z' | '2'..='9'))
}

fn is_separator(c: char) -> bool {
    matches!(half_width(c), ' ' | '-' | '_' | '.' | '\u{200B}')
}

/// Each part of the text that could be a code, with its place.
fn candidates(text: &str) -> Vec<(Range<usize>, String)> {
    let mut found = Vec::new();
    let mut run: Vec<(usize, char)> = Vec::new();
    for (at, c) in text.char_indices() {
        match code_char(c) {
            Some(letter) => run.push((at, letter)),
            None if is_separator(c) => continue,
            None => run.clear(),
        }
        if let Some(window) = run.last_chunk::<CODE_LENGTH>() {
            let code = window.iter().map(|(_, letter)| letter).collect();
            found.push((window[0].0..at + c.len_utf8(), code));
        }
    }
    found
}

/// Blanks each code that was given out, in any case or width, and with or without separators.
/// Each candidate is looked up, because ids, links and English words can have a code's shape too.
pub fn blank(store: &Store, text: &mut String) -> Result<()> {
    let candidates = candidates(text);
    if candidates.is_empty() {
        return Ok(());
    }
    store.read(|db| {
        let mut blanked_from = text.len();
        for (place, code) in candidates.into_iter().rev() {
            if place.end <= blanked_from && offers::is_code(db, &code)? {
                blanked_from = place.start;
                text.replace_range(place, BLANK);
            }
        }
        Ok(())
    })
}
