//! Opens a file as xlsx or as CSV. The content decides which, since an upload has no file name.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::Context;

use super::error::SheetError;
use super::header_search::Wanted;
use super::table::Table;
use super::{delimited, encoding, limits, xlsx};

/// An xlsx file is a zip archive.
const ZIP_SIGNATURE: &[u8] = b"PK\x03\x04";
/// The container of .xls files, which Excel also uses for encrypted workbooks.
const COMPOUND_FILE_SIGNATURE: &[u8] = &[0xD0, 0xCF, 0x11, 0xE0];

pub fn open(path: &Path, wanted: Wanted) -> anyhow::Result<Table> {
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
    if head.starts_with(ZIP_SIGNATURE) {
        return xlsx::open(file, wanted);
    }
    if head.starts_with(COMPOUND_FILE_SIGNATURE) {
        let problem = "this is an old .xls or a password-protected workbook; \
                       save it as .xlsx or CSV, without a password";
        return Err(SheetError::file(problem).into());
    }
    let table =
        encoding::detect(&file).and_then(|encoding| delimited::open(file, encoding, wanted));
    // For a binary file, the CSV reader's error would only confuse.
    let is_binary = head.contains(&0) && encoding_rs::Encoding::for_bom(&head).is_none();
    if table.is_err() && is_binary {
        let problem = "this is neither xlsx nor CSV, or is UTF-16 without a byte-order mark; \
                       save it as xlsx or CSV UTF-8";
        return Err(SheetError::file(problem).into());
    }
    table
}
