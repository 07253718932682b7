//! Merged cells. A workbook stores their value once, in the top left cell.

use calamine::Dimensions;

use super::cell::Cell;
use super::error::SheetError;
use super::limits;
use super::table::Record;

/// Gives each row of one pass over a sheet the values that its author sees in it.
pub struct Merges<'a> {
    /// The ranges that start below the last row, in order of their first row.
    ahead: &'a [Dimensions],
    /// For each column, the last line of its latest range and what that range shows there.
    columns: Vec<(u64, Cell)>,
}

impl<'a> Merges<'a> {
    pub fn new(ranges: &'a [Dimensions]) -> Self {
        Self { ahead: ranges, columns: Vec::new() }
    }

    /// A range's value goes to each of its rows, but only to its first column.
    pub fn fill(&mut self, record: &mut Record) -> Result<(), SheetError> {
        let mut starts_here = Vec::new();
        while let [range, rest @ ..] = self.ahead
            && u64::from(range.start.0) < record.line
        {
            self.ahead = rest;
            let first = range.start.1 as usize;
            let is_top_row = u64::from(range.start.0) + 1 == record.line;
            for column in first..=(range.end.1 as usize).min(limits::COLUMNS - 1) {
                let mut shown = Cell::Empty;
                if is_top_row && column == first {
                    shown = record.cell(column).clone();
                    starts_here.push(column);
                }
                if self.columns.len() <= column {
                    self.columns.resize(column + 1, (0, Cell::Empty));
                }
                self.columns[column] = (u64::from(range.end.0) + 1, shown);
            }
        }
        record.continued.clear();
        for (column, (last_line, shown)) in self.columns.iter().enumerate() {
            if record.line <= *last_line && !starts_here.contains(&column) {
                record.set(column, shown.clone())?;
                record.continued.push(column);
            }
        }
        Ok(())
    }
}
