//! One spelling for each phone number, so that a file's and WeCom's can be compared.

use super::text::{all_digits, half_width, is_invisible};

/// Gives a mainland number as dialled at home (`13800000001`, `01012345678`) and any other with
/// its country code (`+85291234567`). Text that is not one whole number gives `None`.
pub fn phone(text: &str) -> Option<String> {
    let text = text.trim();
    // Tools that hold the column as floats append `.0`.
    let text = text.strip_suffix(".0").or_else(|| text.strip_suffix(".00")).unwrap_or(text);
    let compact: String = text
        .replace("(0)", "")
        .chars()
        .map(half_width)
        .filter(|&c| !matches!(c, ' ' | '-' | '(' | ')' | '.' | ',' | '\'') && !is_invisible(c))
        .collect();
    let international = compact.strip_prefix('+').or_else(|| compact.strip_prefix("00"));
    let digits = international.unwrap_or(&compact);
    if !all_digits(digits) || !(7..=15).contains(&digits.len()) {
        return None;
    }
    Some(match (digits.strip_prefix("86"), international) {
        (Some(national), _) if is_mobile(national) => national.to_owned(),
        (Some(national), Some(_)) if is_dialable(national) => national.to_owned(),
        (Some(landline), Some(_)) => format!("0{landline}"),
        (None, Some(_)) => format!("+{digits}"),
        (_, None) => digits.to_owned(),
    })
}

fn is_mobile(digits: &str) -> bool {
    digits.len() == 11 && digits.starts_with('1')
}

/// Service numbers take no trunk prefix, and some people write it after `+86` anyway.
fn is_dialable(digits: &str) -> bool {
    ["0", "400", "800"].iter().any(|prefix| digits.starts_with(prefix))
}
