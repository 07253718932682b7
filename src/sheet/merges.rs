//! Merged cells. A workbook stores their value once, in the top left cell.

use calamine::Dimensions;

use super::cell::Cell;
use super::error::SheetError;
use super::limits;
use super::table::Record;

/// Copies the values of merged cells into the rows that they span. Rows must come in order.
pub struct Merges<'a> {
    /// The merged ranges that no row has reached yet, in order of their first row.
    ahead: &'a [Dimensions],
    /// For each column, the last merged range that was reached in it.
    columns: Vec<MergedColumn>,
}

#[derive(Clone)]
struct MergedColumn {
    last_line: u64,
    value: Cell,
}

impl<'a> Merges<'a> {
    pub fn new(ranges: &'a [Dimensions]) -> Self {
        Self { ahead: ranges, columns: Vec::new() }
    }

    /// A range's value goes to its first column in each of its rows. Its other columns are empty.
    pub fn fill(&mut self, record: &mut Record) -> Result<(), SheetError> {
        let top_left_columns = self.enter_ranges(record);
        record.continued.clear();
        for (column, merged) in self.columns.iter().enumerate() {
            if record.line <= merged.last_line && !top_left_columns.contains(&column) {
                record.set(column, merged.value.clone())?;
                record.continued.push(column);
            }
        }
        Ok(())
    }

    /// Moves the ranges that start in or above this row from `ahead` to `columns`. Returns the
    /// columns in which this row has the top left cell of a range.
    fn enter_ranges(&mut self, record: &Record) -> Vec<usize> {
        let mut top_left_columns = Vec::new();
        while let Some((range, rest)) = self.ahead.split_first() {
            // calamine gives (row, column) and counts from 0, while lines count from 1.
            let first_line = u64::from(range.start.0) + 1;
            let last_line = u64::from(range.end.0) + 1;
            let first_column = range.start.1 as usize;
            let last_column = (range.end.1 as usize).min(limits::COLUMNS - 1);
            if first_line > record.line {
                break;
            }
            self.ahead = rest;
            for column in first_column..=last_column {
                let mut value = Cell::Empty;
                if first_line == record.line && column == first_column {
                    value = record.cell(column).clone();
                    top_left_columns.push(column);
                }
                if self.columns.len() <= column {
                    self.columns
                        .resize(column + 1, MergedColumn { last_line: 0, value: Cell::Empty });
                }
                self.columns[column] = MergedColumn { last_line, value };
            }
        }
        top_left_columns
    }
}
