//! Reads customer attributes from xlsx and CSV files as people save them, and writes exports.
//!
//! Reading has four steps. `open` detects the format, `header_search` finds the header row,
//! `number_style` works out how each column writes numbers, and `row` turns each record into a
//! customer's key and attributes.

mod cell;
mod date;
mod delimited;
mod encoding;
mod error;
mod header;
mod header_search;
mod key;
pub mod limits;
mod merges;
mod number;
mod number_style;
mod open;
mod options;
mod quotes;
mod raw_rows;
mod row;
mod row_shape;
mod table;
#[cfg(test)]
mod tests;
mod total;
mod value;
mod writer;
mod xlsx;

use std::path::Path;

pub use error::SheetError;
pub use key::Key;
pub use number::number;
pub use options::{KeyColumn, Options, Sum};
pub use row::{Row, RowKey};
pub use total::Total;
pub use writer::{Format, Writer};

use header::Column;
use header_search::Wanted;
use number_style::StyleDetector;
use open::open;

/// What a file turned out to hold.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Summary {
    /// How the file was understood, such as `CSV (GBK, commas)`.
    pub format: String,
    /// Rows passed to the callback.
    pub rows: u64,
    /// Attribute names, in the order of their columns.
    pub attributes: Vec<String>,
}

/// Passes each non-empty row of an xlsx or CSV file to `on_row`.
///
/// If the content is wrong, the error downcasts to [`SheetError`]. That can happen after some rows
/// were passed, so apply the rows in a transaction.
pub fn read(
    path: &Path,
    options: &Options,
    mut on_row: impl FnMut(Row) -> anyhow::Result<()>,
) -> anyhow::Result<Summary> {
    let mut table = open(path, Wanted::Customers(options))?;

    // The file is read twice, because its last row may decide how to read `1,500` in the first.
    let mut detector = StyleDetector::new(&table.header, table.delimiter);
    table.for_each_record(|header, record| {
        if let RowKey::Given(..) = RowKey::of(record, header)? {
            detector.observe(header, record);
        }
        Ok(())
    })?;
    let styles = detector.conclude();

    let delimiter = table.delimiter;
    let rows = table.for_each_record(|header, record| {
        on_row(Row::from_record(record, header, &styles, delimiter)?)
    })?;
    Ok(Summary { rows, attributes: table.header.attribute_names(), format: table.description })
}

/// The text in the named columns of each row, with the row's number. An empty cell is an error.
pub fn read_columns<const N: usize>(
    path: &Path,
    names: [&str; N],
) -> anyhow::Result<Vec<(u64, [String; N])>> {
    let mut table = open(path, Wanted::Columns(&names))?;
    // `open` succeeds only if the header has all the names.
    let indexes = names.map(|wanted| {
        let is_wanted = |column: &Column| matches!(column, Column::Attribute(attribute) if attribute.name == wanted);
        table.header.columns.iter().position(is_wanted).unwrap_or_default()
    });
    let delimiter = table.delimiter;
    let mut rows = Vec::new();
    table.for_each_record(|header, record| {
        row_shape::check_width(record, header, delimiter)?;
        if let Some(&empty) = indexes.iter().find(|&&index| record.cell(index).is_empty()) {
            return Err(SheetError::cell(
                record.line,
                empty,
                "it is empty; fill it in or delete the row",
            )
            .into());
        }
        rows.push((record.line, indexes.map(|index| record.cell(index).text().to_string())));
        Ok(())
    })?;
    Ok(rows)
}
