//! WeChat sends its own emoji as codes such as `[玫瑰]`. They are pictures, not words.

use std::borrow::Cow;
use std::sync::LazyLock;

use indexmap::IndexSet;
use regex::{Captures, Regex};

use super::simplified::simplify;

/// The first of Unicode's supplementary private-use characters. Each code gets one.
const FIRST_SYMBOL: u32 = 0xf0000;

static NAMES: LazyLock<IndexSet<&str>> = LazyLock::new(|| {
    include_str!("emoji.txt").split([',', '\n']).filter(|name| !name.is_empty()).collect()
});

static BRACKETED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\[([^\[\]]{1,16})\]").expect("a valid pattern"));

/// Replaces each code by one character, so that only a keyword with the same code matches it.
pub fn to_symbols(text: &str) -> Cow<'_, str> {
    if !text.contains('[') {
        return text.into();
    }
    BRACKETED.replace_all(text, |found: &Captures| {
        let place = NAMES.get_index_of(&*simplify(&found[1]));
        let symbol = place.and_then(|place| char::from_u32(FIRST_SYMBOL + place as u32));
        symbol.map_or_else(|| found[0].to_owned(), String::from)
    })
}

fn name_of(symbol: char) -> Option<&'static str> {
    NAMES.get_index((symbol as u32).checked_sub(FIRST_SYMBOL)? as usize).copied()
}

/// The reverse of [`to_symbols`].
pub fn to_codes(text: &str) -> String {
    text.chars().map(|c| name_of(c).map_or(c.to_string(), |name| format!("[{name}]"))).collect()
}

/// Whether it is an emoji that does not change the meaning of the words beside it. A question
/// mark or a thumbs-down does change it.
pub fn is_decoration(c: char) -> bool {
    match name_of(c) {
        Some(name) => !["疑问", "弱", "NO", "Shocked", "ThumbsDown", "Nuh-uh"].contains(&name),
        None if "❓❔❌❎✖👎🙅🚫⛔🤔".contains(c) => false,
        None => matches!(c, '\u{2600}'..='\u{27bf}' | '\u{2b50}' | '\u{1f000}'..='\u{1faff}'),
    }
}
