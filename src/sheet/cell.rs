//! Cells, and the conventions that spreadsheets apply to their text.

use std::borrow::Cow;

use crate::model::text::trim;

#[derive(Debug, Clone, PartialEq)]
pub enum Cell {
    Empty,
    /// Text from a CSV file, which may be meant as a number.
    Text(String),
    /// Text that the file marks as text. That is a text cell in xlsx or, in CSV, a value written as
    /// `="007"`, after a backtick, or next to a tab.
    MarkedText(String),
    Number(f64),
    /// A formula's failure, such as `#N/A`.
    Error(String),
    /// A formula saved without its result, as scripts write them.
    Uncalculated,
}

impl Cell {
    /// Trims the text, and removes what exports add to keep Excel from converting or running it.
    pub fn from_text(raw: &str) -> Self {
        let mut text = trim(raw);
        let mut is_marked = raw.starts_with('\t') || raw.ends_with('\t');
        if let Some(inner) = text.strip_prefix("=\"").and_then(|t| t.strip_suffix('"'))
            && !inner.contains('"')
        {
            text = trim(inner);
            is_marked = true;
        } else if let Some(rest) = text.strip_prefix('`')
            && !rest.contains('`')
        {
            text = trim(rest);
            is_marked = true;
        } else if let Some(guarded) = text.strip_prefix('\'')
            && needs_formula_guard(guarded)
        {
            text = trim(guarded);
        }
        match text {
            "" => Self::Empty,
            "#N/A" | "#DIV/0!" | "#VALUE!" | "#REF!" | "#NAME?" | "#NUM!" | "#NULL!" => {
                Self::Error(text.to_owned())
            }
            _ if is_marked => Self::MarkedText(text.to_owned()),
            _ => Self::Text(text.to_owned()),
        }
    }

    /// A workbook's text cell.
    pub fn from_marked_text(raw: &str) -> Self {
        match Self::from_text(raw) {
            Self::Text(text) => Self::MarkedText(text),
            other => other,
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::Text(text) | Self::MarkedText(text) => Some(text),
            _ => None,
        }
    }

    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Empty)
    }

    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Empty => Cow::Borrowed(""),
            Self::Text(text) | Self::MarkedText(text) | Self::Error(text) => Cow::Borrowed(text),
            Self::Uncalculated => Cow::Borrowed("=…"),
            Self::Number(value) => Cow::Owned(value.to_string()),
        }
    }
}

/// Whether a spreadsheet could run the text as a formula, so that an export must put an apostrophe
/// before it. `'=1` gets one too, so that an import can always remove exactly one.
pub fn needs_formula_guard(text: &str) -> bool {
    text.chars()
        .find(|&c| !matches!(c, '\'' | ' '))
        .is_some_and(|c| "=+-@\t\r\n＝＋－＠".contains(c))
}
