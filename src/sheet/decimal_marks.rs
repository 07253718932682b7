//! Deciding from a whole file whether each column writes `1.5` or `1,5`.

use super::cell::Cell;
use super::header::{Column, Header};
use super::number::{DecimalMark, number_with};
use super::table::Record;

/// How to read the numbers in a column.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Style {
    /// `None` when nothing shows whether `1,500` is 1500 or 1.5.
    pub mark: Option<DecimalMark>,
    /// The column has free text, so `1,5` is a list rather than a doubtful number.
    pub prose: bool,
}

#[derive(Default, Clone, Copy)]
struct Evidence {
    point: bool,
    comma: bool,
    prose: bool,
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
            let (Column::Attribute { numeric, .. }, Cell::Text(text)) = (column, cell) else {
                continue;
            };
            if evidence.point && (evidence.prose || *numeric) {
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
                (false, _) => evidence.prose |= !numeric,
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
        };
        self.columns.iter().map(style).collect()
    }
}
