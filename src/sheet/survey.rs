//! Deciding from a whole file how to read the numbers in each column: whether it writes `1.5` or
//! `1,5`, and whether `2026.10` is a number at all.

use crate::model::text::all_digits;
use serde_json::Value;

use super::cell::Cell;
use super::header::{Attribute, Column, Header};
use super::number::{DecimalMark, number, number_with};
use super::table::Record;

/// How to read the numbers in a column.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Style {
    /// `None` when nothing shows whether `1,500` is 1500 or 1.5.
    pub mark: Option<DecimalMark>,
    /// The column has free text, so `1,5` is a list rather than a doubtful number.
    pub prose: bool,
    /// Its text is kept as typed, because numbers would respell it.
    pub as_typed: bool,
}

#[derive(Default, Clone, Copy)]
struct Evidence {
    point: bool,
    comma: bool,
    prose: bool,
    /// A value that is meant as text would change as a number.
    respelt_text: bool,
    /// A year and month, such as `2026.10`, would change as a number.
    respelt_month: bool,
    other_than_months: bool,
}

impl Evidence {
    fn observe_spelling(&mut self, attribute: &Attribute, cell: &Cell, text: &str) {
        if attribute.numeric || attribute.compared.iter().any(Value::is_number) {
            return;
        }
        let is_month = is_year_and_month(text);
        self.other_than_months |= !is_month;
        // A currency or a thousands separator shows a number, even in a text cell.
        let is_bare = text.chars().all(|c| c.is_ascii_digit() || ".+-()eE".contains(c));
        let is_meant_as_text = attribute.compared.iter().any(Value::is_string)
            || (is_bare && matches!(cell, Cell::MarkedText(_)));
        if (is_meant_as_text || is_month) && number(text).is_some_and(|n| n.to_string() != text) {
            self.respelt_text |= is_meant_as_text;
            self.respelt_month |= is_month;
        }
    }
}

fn is_year_and_month(text: &str) -> bool {
    text.split_once('.').is_some_and(|(year, month)| {
        all_digits(year)
            && matches!(year.parse(), Ok(1900..=2099_u16))
            && matches!(month.parse(), Ok(1..=12_u8))
    })
}

pub struct Survey {
    columns: Vec<Evidence>,
    /// Excel saves with semicolons where the comma is the decimal mark.
    semicolons: bool,
}

impl Survey {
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
            if evidence.point && (evidence.prose || attribute.numeric) {
                continue;
            }
            let point = number_with(text, DecimalMark::Point).is_some();
            let comma = number_with(text, DecimalMark::Comma).is_some();
            match (point, comma) {
                (true, false) => evidence.point = true,
                // `12.000,50` proves it; `1,5` could be a list or a slip.
                (false, true) if text.contains(',') => {
                    evidence.comma |= self.semicolons || text.contains('.');
                }
                (false, _) => evidence.prose |= !attribute.numeric,
                (true, true) => {}
            }
        }
    }

    pub fn conclude(self) -> Vec<Style> {
        let any_point = self.columns.iter().any(|c| c.point);
        let any_comma = self.columns.iter().any(|c| c.comma && !c.prose);
        let of_file = match (any_point, any_comma) {
            (false, true) => Some(DecimalMark::Comma),
            (true, true) => None,
            (false, false) if self.semicolons => None,
            _ => Some(DecimalMark::Point),
        };
        let style = |column: &Evidence| Style {
            mark: match column {
                Evidence { point: true, .. } => Some(DecimalMark::Point),
                Evidence { comma: true, prose: false, .. } => Some(DecimalMark::Comma),
                _ => of_file,
            },
            prose: column.prose,
            as_typed: column.respelt_text || (column.respelt_month && !column.other_than_months),
        };
        self.columns.iter().map(style).collect()
    }
}
