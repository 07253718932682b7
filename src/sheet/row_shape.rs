//! Checks that a row's cells line up with the header, so that no value lands in the wrong column.

use super::cell::Cell;
use super::error::SheetError;
use super::header::{Column, Header};
use super::number::number;
use super::table::Record;
use crate::model::text::all_digits;

/// Refuses a last row that is short and has no line end, as an interrupted download leaves it.
pub fn check_not_cut_off(record: &Record, header: &Header) -> Result<(), SheetError> {
    if !record.lacks_line_end || record.cells.len() >= header.width() {
        return Ok(());
    }
    let problem = format!(
        "the file ends after {} of this row's {} cells, so it seems to be cut off; \
         export it again, or end the row with a line break if it is whole",
        record.cells.len(),
        header.width()
    );
    Err(SheetError::cell(record.line, record.cells.len(), problem))
}

/// Refuses a row that has a value in a column with no title.
pub fn check_width(
    record: &Record,
    header: &Header,
    delimiter: Option<u8>,
) -> Result<(), SheetError> {
    // An unquoted `12,000` shifts the later cells to the right. If the last column is empty, the
    // extra cell is empty too, so the search for stray values below would miss it.
    if delimiter == Some(b',')
        && record.cells.len() > header.columns.len()
        && let Some(index) = record.cells.windows(2).position(is_split_number)
    {
        let whole = format!("{},{}", record.cell(index).text(), record.cell(index + 1).text());
        let problem = format!(
            "the row has more cells than the header; if {whole} is one value, put it in double quotes"
        );
        return Err(SheetError::cell(record.line, index, problem));
    }
    let is_stray = |&index: &usize| {
        !record.cell(index).is_empty()
            && header.columns.get(index).is_none_or(|column| *column == Column::Unnamed)
    };
    let Some(index) = (0..record.cells.len()).find(is_stray) else {
        return Ok(());
    };
    let quoting = match delimiter {
        Some(_) => ", or put a value that contains the separator in double quotes",
        None => "",
    };
    let problem = format!(
        "is in a column that has no name in row {}; name the column or delete it{quoting}",
        header.line
    );
    Err(record.cell_error(index, &problem))
}

/// Whether two cells look like one number that was split at its thousands separator.
fn is_split_number(pair: &[Cell]) -> bool {
    let (Some(left), Some(right)) = (pair[0].as_str(), pair[1].as_str()) else {
        return false;
    };
    right.get(..3).is_some_and(all_digits) && number(&format!("{left},{right}")).is_some()
}
