//! Decides how to read the numbers in each column, from the evidence of the whole file: whether
//! it writes `1.5` or `1,5`, and whether `2026.10` is a number at all.

use serde_json::Value;

use super::cell::Cell;
use super::header::{Attribute, Column, Header};
use super::number::{DecimalMark, number, number_with};
use super::table::Record;
use crate::model::text::all_digits;

/// How to read the numbers in a column.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct NumberStyle {
    /// `None` when nothing shows whether `1,500` is 1500 or 1.5.
    pub mark: Option<DecimalMark>,
    /// The column also holds free text, so an ambiguous value such as `1,5` is text, not an error.
    pub has_free_text: bool,
    /// The values stay text, because reading them as numbers would change how they are written.
    pub keep_as_text: bool,
}

/// What the cells of one column have shown so far.
#[derive(Default, Clone, Copy)]
struct Evidence {
    has_decimal_point: bool,
    has_decimal_comma: bool,
    has_free_text: bool,
    /// A value that is meant as text, such as the version `1.10`, would change as a number.
    text_would_change: bool,
    /// A year and month, such as `2026.10`, would change as a number.
    month_would_change: bool,
    has_other_than_months: bool,
}

impl Evidence {
    /// Notes whether reading the cell as a number would lose something.
    fn observe_spelling(&mut self, attribute: &Attribute, cell: &Cell, text: &str) {
        if attribute.numeric || attribute.compared.iter().any(Value::is_number) {
            return;
        }
        let is_month = is_year_and_month(text);
        self.has_other_than_months |= !is_month;
        // With a currency sign or a thousands separator, even a text cell is meant as a number.
        let is_bare = text.chars().all(|c| c.is_ascii_digit() || ".+-()eE".contains(c));
        let is_meant_as_text = attribute.compared.iter().any(Value::is_string)
            || (is_bare && matches!(cell, Cell::MarkedText(_)));
        if (is_meant_as_text || is_month) && number(text).is_some_and(|n| n.to_string() != text) {
            self.text_would_change |= is_meant_as_text;
            self.month_would_change |= is_month;
        }
    }

    /// The decimal mark that this column shows by itself.
    fn decimal_mark(&self) -> Option<DecimalMark> {
        if self.has_decimal_point {
            Some(DecimalMark::Point)
        } else if self.shows_decimal_comma() {
            Some(DecimalMark::Comma)
        } else {
            None
        }
    }

    /// Among free text, a comma between digits proves nothing.
    fn shows_decimal_comma(&self) -> bool {
        self.has_decimal_comma && !self.has_free_text
    }
}

fn is_year_and_month(text: &str) -> bool {
    text.split_once('.').is_some_and(|(year, month)| {
        all_digits(year)
            && matches!(year.parse(), Ok(1900..=2099_u16))
            && matches!(month.parse(), Ok(1..=12_u8))
    })
}

/// Give it every row with `observe`, then ask it for the styles.
pub struct StyleDetector {
    columns: Vec<Evidence>,
    /// Excel separates cells with semicolons in countries that write a decimal comma.
    semicolons: bool,
}

impl StyleDetector {
    pub fn new(header: &Header, delimiter: Option<u8>) -> Self {
        Self {
            columns: vec![Evidence::default(); header.columns.len()],
            semicolons: delimiter == Some(b';'),
        }
    }

    pub fn observe(&mut self, header: &Header, record: &Record) {
        let columns = header.columns.iter().zip(&mut self.columns);
        for ((column, evidence), cell) in columns.zip(&record.cells) {
            let (Column::Attribute(attribute), Some(text)) = (column, cell.as_str()) else {
                continue;
            };
            evidence.observe_spelling(attribute, cell, text);
            // Parsing is slow, and no further cell can change the result for this column.
            if evidence.has_decimal_point && (evidence.has_free_text || attribute.numeric) {
                continue;
            }
            let parses_with_point = number_with(text, DecimalMark::Point).is_some();
            let parses_with_comma = number_with(text, DecimalMark::Comma).is_some();
            if parses_with_point {
                // A value that parses both ways, such as `1,500`, is no evidence.
                evidence.has_decimal_point |= !parses_with_comma;
            } else if parses_with_comma && text.contains(',') {
                // `12.000,50` proves a decimal comma. `1,5` could also be a list or a typo, unless
                // the file's delimiter points to a decimal comma too.
                evidence.has_decimal_comma |= self.semicolons || text.contains('.');
            } else if !attribute.numeric {
                evidence.has_free_text = true;
            }
        }
    }

    /// One style for each column of the header.
    pub fn conclude(self) -> Vec<NumberStyle> {
        let file_mark = self.decimal_mark_of_file();
        let style = |column: &Evidence| NumberStyle {
            mark: column.decimal_mark().or(file_mark),
            has_free_text: column.has_free_text,
            keep_as_text: column.text_would_change
                || (column.month_would_change && !column.has_other_than_months),
        };
        self.columns.iter().map(style).collect()
    }

    /// The mark for columns that show none themselves.
    fn decimal_mark_of_file(&self) -> Option<DecimalMark> {
        let any_point = self.columns.iter().any(|column| column.has_decimal_point);
        let any_comma = self.columns.iter().any(Evidence::shows_decimal_comma);
        match (any_point, any_comma) {
            (true, false) => Some(DecimalMark::Point),
            (false, true) => Some(DecimalMark::Comma),
            (true, true) => None,
            (false, false) if self.semicolons => None,
            (false, false) => Some(DecimalMark::Point),
        }
    }
}
