//! Errors in a file, worded for the person who can fix them.

use std::fmt::Display;

use super::limits;

/// A value with at least this many digits may be a phone number.
const PHONE_DIGITS: usize = 10;
const SHOWN_PHONE_DIGITS: usize = 4;
const EXCERPT_CHARS: usize = 40;

/// Something wrong with the file's content, as opposed to an I/O error or an error of the caller.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum SheetError {
    /// The file is past one of the [`limits`].
    #[error("{0}")]
    TooLarge(String),
    /// The file as a whole cannot be used.
    #[error("{0}")]
    File(String),
    /// One cell is wrong or ambiguous. `column` is its letter in a spreadsheet.
    #[error("row {line}, column {column}: {problem}")]
    Cell { line: u64, column: String, problem: String },
}

impl SheetError {
    pub(super) fn file(problem: impl Into<String>) -> Self {
        Self::File(problem.into())
    }

    pub(super) fn cell(line: u64, column: usize, problem: impl Into<String>) -> Self {
        Self::Cell { line, column: column_letters(column), problem: problem.into() }
    }

    pub(super) fn too_large(problem: impl Display) -> Self {
        Self::TooLarge(format!("{problem}; split it into smaller files"))
    }

    pub(super) fn too_wide(line: u64, column: usize) -> Self {
        Self::TooLarge(format!(
            "row {line}, column {}: a file may have at most {} columns; delete the rest",
            column_letters(column),
            limits::COLUMNS
        ))
    }

    pub(super) fn cell_too_long(line: u64, column: usize) -> Self {
        Self::TooLarge(format!(
            "row {line}, column {}: the cell is over {} characters; shorten it",
            column_letters(column),
            limits::CELL_CHARS
        ))
    }
}

/// Names a zero-based column as a spreadsheet does: A, B, …, AA.
pub fn column_letters(column: usize) -> String {
    let last = char::from(b'A' + (column % 26) as u8);
    match column / 26 {
        0 => last.to_string(),
        rest => format!("{}{last}", column_letters(rest - 1)),
    }
}

/// Quotes the start of a value, escaped so that it cannot garble a terminal or a log.
/// If it may be a phone number, only the last digits are shown.
pub fn excerpt(value: &str) -> String {
    let value = mask_phone_number(value);
    match value.char_indices().nth(EXCERPT_CHARS) {
        Some((end, _)) => format!("{:?}…", &value[..end]),
        None => format!("{value:?}"),
    }
}

fn mask_phone_number(value: &str) -> String {
    let digits = value.chars().filter(|c| c.is_numeric()).count();
    let mut left_to_hide = if digits >= PHONE_DIGITS { digits - SHOWN_PHONE_DIGITS } else { 0 };
    let mut masked = String::new();
    for c in value.chars() {
        if left_to_hide > 0 && c.is_numeric() {
            left_to_hide -= 1;
            masked.push('•');
        } else {
            masked.push(c);
        }
    }
    masked
}
