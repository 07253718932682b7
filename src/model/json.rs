//! JSON that carries people's text.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::de::DeserializeOwned;

/// An escaped backslash or a whole surrogate pair (kept), half a pair, or a raw control character.
static ODD: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?i)(\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|(\\ud[89a-f][0-9a-f]{2})|[\x00-\x1f\x{feff}]";
    Regex::new(pattern).expect("a valid pattern")
});

/// Parses JSON in which a nickname may hold half an emoji, a control character or a bad byte.
/// A strict parser would lose the whole page of customers, or the message, for it.
pub fn parse<T: DeserializeOwned>(bytes: &[u8]) -> serde_json::Result<T> {
    serde_json::from_slice(bytes).or_else(|_| {
        let text = String::from_utf8_lossy(bytes);
        serde_json::from_str(&ODD.replace_all(&text, |found: &Captures| {
            match (found.get(1), found.get(2)) {
                (Some(sound), _) => sound.as_str().to_owned(),
                (_, Some(_)) => char::REPLACEMENT_CHARACTER.to_string(),
                _ => " ".to_owned(),
            }
        }))
    })
}

/// A scalar as text, so that `7` and `"7"` are the same id.
pub fn scalar_text(value: &serde_json::Value) -> Option<String> {
    match value {
        serde_json::Value::String(text) => Some(text.clone()),
        serde_json::Value::Number(_) | serde_json::Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn odd_characters_cost_only_themselves() {
        let parsed: Vec<String> =
            super::parse(b"[\"a\\ud83d\", \"\\ud83d\\ude00\", \"b\x07\xff\", \"\\\\ud83d\"]")
                .unwrap();
        assert_eq!(parsed, ["a\u{fffd}", "😀", "b \u{fffd}", "\\ud83d"]);
        assert!(super::parse::<Vec<String>>(b"[\"a\"").is_err());
    }
}
