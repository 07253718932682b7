//! The records below a header, whichever format they come from.

use std::ops::ControlFlow;

use super::cell::Cell;
use super::error::{SheetError, excerpt};
use super::header::Header;
use super::limits;

/// One row of the file.
#[derive(Debug, Default, Clone)]
pub struct Record {
    /// The row's number as a spreadsheet shows it, counting from 1.
    pub line: u64,
    pub cells: Vec<Cell>,
    /// The columns in which a merged cell continues from an earlier row or column.
    pub continued: Vec<usize>,
    /// True for the last row of a CSV file if no line break follows it.
    pub lacks_line_end: bool,
}

impl Record {
    pub fn is_blank(&self) -> bool {
        self.cells.iter().all(Cell::is_empty)
    }

    /// Cells missing from the end of a row are empty, as a spreadsheet shows them.
    pub fn cell(&self, column: usize) -> &Cell {
        self.cells.get(column).unwrap_or(&Cell::Empty)
    }

    /// Lists the row's first values, for an error message about the header.
    pub fn describe(&self) -> String {
        let cells = self.cells.iter().filter(|cell| !cell.is_empty());
        let titles: Vec<_> = cells.take(20).map(|cell| excerpt(&cell.text())).collect();
        format!("row {} has {}", self.line, titles.join(", "))
    }

    /// An error that quotes the cell, followed by `problem`.
    pub fn cell_error(&self, column: usize, problem: &str) -> SheetError {
        let value = excerpt(&self.cell(column).text());
        SheetError::cell(self.line, column, format!("{value} {problem}"))
    }

    /// Fails if the cell is past the limit on columns or on length.
    pub fn set(&mut self, column: usize, cell: Cell) -> Result<(), SheetError> {
        if column >= limits::COLUMNS {
            return match cell {
                Cell::Empty => Ok(()),
                _ => Err(SheetError::too_wide(self.line, column)),
            };
        }
        // The length in bytes is checked first because it is faster to get.
        if let Some(text) = cell.as_str()
            && text.len() > limits::CELL_CHARS
            && text.chars().count() > limits::CELL_CHARS
        {
            return Err(SheetError::cell_too_long(self.line, column));
        }
        if self.cells.len() <= column {
            self.cells.resize(column + 1, Cell::Empty);
        }
        self.cells[column] = cell;
        Ok(())
    }
}

pub type Visitor<'a> = dyn FnMut(&Record) -> anyhow::Result<ControlFlow<()>> + 'a;

/// A CSV file or a worksheet. It can be read from the top any number of times.
pub trait Source {
    /// Visits every record that is not blank, until the visitor breaks.
    fn scan(&mut self, visit: &mut Visitor) -> anyhow::Result<()>;
}

pub struct Table {
    pub source: Box<dyn Source>,
    pub header: Header,
    /// `None` for a workbook.
    pub delimiter: Option<u8>,
    /// How the file was understood, such as `CSV (GBK, commas)`.
    pub description: String,
}

impl Table {
    /// Visits the records below the header and returns their count.
    pub fn for_each_record(
        &mut self,
        mut visit: impl FnMut(&Header, &Record) -> anyhow::Result<()>,
    ) -> anyhow::Result<u64> {
        let mut rows = 0;
        self.source.scan(&mut |record| {
            if record.line > self.header.line {
                rows += 1;
                if rows > limits::ROWS {
                    let problem = format!("the file has over {} rows", limits::ROWS);
                    return Err(SheetError::too_large(problem).into());
                }
                visit(&self.header, record)?;
            }
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(rows)
    }
}
