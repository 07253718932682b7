//! Spreadsheet files: reading customer attributes as people save them, and writing exports.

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
mod options;
mod quotes;
mod row;
mod survey;
mod table;
#[cfg(test)]
mod tests;
mod total;
mod writer;
mod xlsx;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::Context;

pub use error::SheetError;
pub use key::Key;
pub use number::number;
pub use options::{KeyColumn, Options, Sum};
pub use row::{Row, RowKey};
pub use total::Total;
pub use writer::{Format, Writer};

use header::Column;
use header_search::Wanted;
use survey::Survey;
use table::Table;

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
/// A fault in the file is a [`SheetError`], found with `downcast_ref`. It can come after some rows
/// were passed, so apply them in a transaction.
pub fn read(
    path: &Path,
    options: &Options,
    mut on_row: impl FnMut(Row) -> anyhow::Result<()>,
) -> anyhow::Result<Summary> {
    let mut table = open(path, Wanted::Customers(options))?;

    // The last row can decide what `1,500` means in the first, hence two passes.
    let mut survey = Survey::new(&table.header, table.delimiter);
    table.for_each_record(|header, record| {
        if let RowKey::Given(..) = RowKey::of(record, header)? {
            survey.observe(header, record);
        }
        Ok(())
    })?;
    let styles = survey.conclude();

    let delimiter = table.delimiter;
    let rows = table.for_each_record(|header, record| {
        on_row(Row::from_record(record, header, &styles, delimiter)?)
    })?;
    Ok(Summary { rows, attributes: table.header.attribute_names(), format: table.description })
}

/// The text in the named columns of each row, with the row's number. None of it may be empty.
pub fn read_columns<const N: usize>(
    path: &Path,
    names: [&str; N],
) -> anyhow::Result<Vec<(u64, [String; N])>> {
    let mut table = open(path, Wanted::Columns(&names))?;
    let places = names.map(|wanted| {
        let is_it = |column: &Column| matches!(column, Column::Attribute(it) if it.name == wanted);
        table.header.columns.iter().position(is_it).unwrap_or_default()
    });
    let (mut rows, delimiter) = (Vec::new(), table.delimiter);
    table.for_each_record(|header, record| {
        row::check_width(record, header, delimiter)?;
        if let Some(&empty) = places.iter().find(|&&place| record.cell(place).is_empty()) {
            return Err(SheetError::cell(
                record.line,
                empty,
                "it is empty; fill it in or delete the row",
            )
            .into());
        }
        rows.push((record.line, places.map(|place| record.cell(place).text().to_string())));
        Ok(())
    })?;
    Ok(rows)
}

/// Tells the format from the content, since an upload has no file name.
fn open(path: &Path, wanted: Wanted) -> anyhow::Result<Table> {
    let file = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Err(SheetError::file("this is a folder or a pipe; give a saved file").into());
    }
    if metadata.len() > limits::FILE_BYTES {
        let problem = format!("the file is over {} MiB", limits::FILE_BYTES >> 20);
        return Err(SheetError::too_large(problem).into());
    }
    let mut head = Vec::new();
    (&file).take(4096).read_to_end(&mut head)?;
    match head.as_slice() {
        [b'P', b'K', 3, 4, ..] => xlsx::open(file, wanted),
        [0xD0, 0xCF, 0x11, 0xE0, ..] => Err(SheetError::file(
            "this is an old .xls or a password-protected workbook; \
             save it as .xlsx or CSV, without a password",
        )
        .into()),
        _ => {
            let table = encoding::detect(&file)
                .and_then(|encoding| delimited::open(file, encoding, wanted));
            let is_binary = head.contains(&0) && encoding_rs::Encoding::for_bom(&head).is_none();
            match table {
                Err(_) if is_binary => Err(SheetError::file(
                    "this is neither xlsx nor CSV, or is UTF-16 without a byte-order mark; \
                     save it as xlsx or CSV UTF-8",
                )
                .into()),
                table => table,
            }
        }
    }
}
