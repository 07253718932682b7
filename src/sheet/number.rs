//! Parses numbers in the many ways that people write amounts of money.

use std::borrow::Cow;

use serde_json::Number;

use crate::model::text::{all_digits, half_width, trim};

/// An `f64`, and so a spreadsheet, keeps this many decimal digits.
pub const EXACT_DIGITS: usize = 15;
const CURRENCIES: [&str; 10] = ["¥", "CN¥", "$", "€", "£", "RMB", "rmb", "CNY", "人民币", "元"];
const SCALES: [(char, i32); 2] = [('万', 4), ('亿', 8)];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DecimalMark {
    Point,
    Comma,
}

/// Reads text such as `¥12,000.00`, `(5)` or `1.2万`, taking `.` as the decimal mark.
///
/// Gives `None` for a code that would lose something as a number, such as `000731`,
/// `+8613800000001` or anything with 16 digits or more.
pub fn number(text: &str) -> Option<Number> {
    number_with(text, DecimalMark::Point)
}

pub fn number_with(text: &str, mark: DecimalMark) -> Option<Number> {
    if !text.chars().any(|c| half_width(c).is_ascii_digit()) {
        return None;
    }
    let text = if text.is_ascii() {
        Cow::Borrowed(text.trim())
    } else {
        Cow::Owned(trim(text).chars().map(half_width).collect())
    };
    // A plus sign with eight digits or more is an international phone number.
    if text.len() > 8 && text.strip_prefix('+').is_some_and(all_digits) {
        return None;
    }
    let (negative, unsigned) = split_sign(without_currency(&text));
    let unsigned = without_currency(unsigned);
    if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
        return None;
    }
    let (mantissa, exponent) = split_exponent(unsigned)?;
    let mut plain = plain_decimal(mantissa, mark)?;
    if exponent != 0 {
        // Multiplying instead would make 1.13万 11299.999999999998.
        plain = format!("{plain}e{exponent}");
    }
    let magnitude: f64 = plain.parse().ok()?;
    from_float(if negative { -magnitude } else { magnitude })
}

/// Rounds to the digits that a spreadsheet shows, so that xlsx and CSV give the same value.
pub fn from_float(value: f64) -> Option<Number> {
    let whole = |value: f64| (value.fract() == 0.0 && value.abs() < 1e15).then_some(value as i64);
    if let Some(integer) = whole(value) {
        return Some(integer.into());
    }
    // A value with at most two decimals needs no rounding, so it skips the slow formatting below.
    if value.abs() < 1e13 && (value * 100.0).round() / 100.0 == value {
        return Number::from_f64(value);
    }
    let shown: f64 = format!("{value:.*e}", EXACT_DIGITS - 1).parse().ok()?;
    match whole(shown) {
        Some(integer) => Some(integer.into()),
        None => Number::from_f64(shown),
    }
}

fn without_currency(text: &str) -> &str {
    let text = CURRENCIES.iter().find_map(|c| text.strip_prefix(c)).unwrap_or(text);
    let text = CURRENCIES.iter().find_map(|c| text.strip_suffix(c)).unwrap_or(text);
    text.trim()
}

/// Whether the number is negative, and the text without its sign. Accountants write -5 as `(5)`.
fn split_sign(text: &str) -> (bool, &str) {
    let in_brackets = text.strip_prefix('(').and_then(|t| t.strip_suffix(')'));
    match in_brackets.or_else(|| text.strip_prefix('-')) {
        Some(rest) => (true, rest.trim()),
        None => (false, text.strip_prefix('+').unwrap_or(text)),
    }
}

/// Splits off a power of ten, written as `e3`, `万` or `亿`.
fn split_exponent(text: &str) -> Option<(&str, i32)> {
    for (suffix, exponent) in SCALES {
        if let Some(mantissa) = text.strip_suffix(suffix) {
            return Some((mantissa.trim_end(), exponent));
        }
    }
    match text.split_once(['e', 'E']) {
        // `12E3` is more likely a product code.
        Some((mantissa, exponent)) if all_digits(mantissa) && all_digits(exponent) => None,
        Some((mantissa, exponent)) => Some((mantissa, exponent.parse().ok()?)),
        None => Some((text, 0)),
    }
}

/// Checks the thousands groups and rewrites the digits as `1234.5`.
fn plain_decimal(text: &str, mark: DecimalMark) -> Option<String> {
    let (decimal, thousands) = match mark {
        DecimalMark::Point => ('.', ','),
        DecimalMark::Comma => (',', '.'),
    };
    let (whole, fraction) = text.split_once(decimal).unwrap_or((text, "0"));
    let mut groups = whole.split([thousands, ' ', '\'', '’']);
    let first = groups.next()?;
    let mut plain = first.to_owned();
    for group in groups {
        if group.len() != 3 || !(1..=3).contains(&first.len()) {
            return None;
        }
        plain.push_str(group);
    }
    let is_code = plain.len() > EXACT_DIGITS || (plain.len() > 1 && plain.starts_with('0'));
    if is_code || !(plain.is_empty() || all_digits(&plain)) || !all_digits(fraction) {
        return None;
    }
    plain.push('.');
    plain.push_str(fraction);
    Some(plain)
}
