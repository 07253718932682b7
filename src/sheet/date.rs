//! Rewrites dates in ISO 8601, so that CSV and xlsx files give the same value.

use std::sync::LazyLock;

use jiff::civil::{DateTime, Time};
use regex::Regex;

use crate::model::text::half_width;

static YEAR_FIRST: LazyLock<Regex> = LazyLock::new(|| {
    let date = "((?:19|20)[0-9]{2}) ?[-/.年] ?([0-9]{1,2}) ?[-/.月] ?([0-9]{1,2})";
    let time = "([0-9]{1,2})[:时]([0-9]{2})(?:[:分]([0-9]{2})秒?|分)?";
    Regex::new(&format!("^{date}(?: ?[日号]|[ T日号]+{time})?$")).expect("a valid pattern")
});

/// Reads a date that starts with its year, such as `2026/11/3` or `2026年11月3日 9:05`.
/// `03/11/2026` gives `None`, since it has two meanings.
pub fn date(text: &str) -> Option<String> {
    if !text.starts_with(['1', '2', '１', '２']) {
        return None;
    }
    let text: String = text.chars().map(half_width).collect();
    let parts = YEAR_FIRST.captures(&text)?;
    // A part of the time that is left out is zero.
    let part = |index| parts.get(index).and_then(|part| part.as_str().parse().ok()).unwrap_or(0);
    let year = parts[1].parse().ok()?;
    DateTime::new(year, part(2), part(3), part(4), part(5), part(6), 0).ok().map(to_iso)
}

/// `2026-11-03`, or `2026-11-03T09:05:00` unless it is midnight.
fn to_iso(moment: DateTime) -> String {
    if moment.time() == Time::midnight() { moment.date().to_string() } else { moment.to_string() }
}
