//! Spreadsheet files: reading customer attributes as people save them, and writing exports.

mod cell;
mod decimal_marks;
mod delimited;
mod encoding;
mod error;
mod header;
pub mod limits;
mod number;
mod phone;
mod row;
mod table;
#[cfg(test)]
mod tests;
mod writer;
mod xlsx;

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::Context;

pub use error::SheetError;
pub use header::attribute_name;
pub use number::number;
pub use phone::phone;
pub use row::{Keys, Row};
pub use writer::{Format, Writer};

use decimal_marks::Survey;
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
/// `numeric` names the attributes that must hold numbers. A fault in the file is a [`SheetError`],
/// found with `downcast_ref`. It can come after some rows were passed, so apply them in a
/// transaction.
pub fn read(
    path: &Path,
    numeric: &HashSet<String>,
    mut on_row: impl FnMut(Row) -> anyhow::Result<()>,
) -> anyhow::Result<Summary> {
    let mut table = open(path, numeric)?;

    // The last row can decide what `1,500` means in the first, hence two passes.
    let mut survey = Survey::new(&table.header, table.delimiter);
    table.for_each_record(|header, record| {
        survey.observe(header, record);
        Ok(())
    })?;
    let styles = survey.conclude();

    let delimiter = table.delimiter;
    let rows = table.for_each_record(|header, record| {
        on_row(Row::from_record(record, header, &styles, delimiter)?)
    })?;
    Ok(Summary { rows, attributes: table.header.attribute_names(), format: table.description })
}

/// Tells the format from the content, since an upload has no file name.
fn open(path: &Path, numeric: &HashSet<String>) -> anyhow::Result<Table> {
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
        [b'P', b'K', 3, 4, ..] => xlsx::open(file, numeric),
        [0xD0, 0xCF, 0x11, 0xE0, ..] => Err(SheetError::file(
            "this is an old .xls or a password-protected workbook; \
             save it as .xlsx or CSV, without a password",
        )
        .into()),
        _ => {
            let encoding = encoding::detect(&file, &head)?;
            delimited::open(file, encoding, numeric)
        }
    }
}
