//! Reads records from a CSV file whose delimiter is a comma, a semicolon, a tab or a bar.

use std::fs::File;
use std::io::{Read, Seek};

use csv::ByteRecord;
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::cell::Cell;
use super::error::{SheetError, excerpt};
use super::header_search::{HeaderSearch, Wanted};
use super::quotes::Quotes;
use super::raw_rows::{ROW_BYTES, RawRow, Recorder};
use super::table::{Record, Source, Table, Visitor};

const DELIMITERS: [(u8, &str); 4] =
    [(b',', "commas"), (b';', "semicolons"), (b'\t', "tabs"), (b'|', "bars")];

/// Tries each delimiter, and takes the one that gives the best header. Counting delimiters instead
/// could be misled by a title line or by the data.
pub fn open(file: File, encoding: &'static Encoding, wanted: Wanted) -> anyhow::Result<Table> {
    let mut source = Delimited { file, encoding, delimiter: b',' };
    let mut best = HeaderSearch::default();
    let mut best_delimiter = DELIMITERS[0];
    let mut errors = Vec::new();
    for (delimiter, name) in DELIMITERS {
        source.delimiter = delimiter;
        match HeaderSearch::run(&mut source, wanted) {
            Ok(search) if search.rank() > best.rank() => {
                best = search;
                best_delimiter = (delimiter, name);
            }
            Ok(_) => {}
            Err(error) => errors.push(error.downcast::<SheetError>()?),
        }
    }
    // A wrong delimiter makes good quotes look misplaced. So we report an error only if no
    // delimiter gave a header or split a row into columns.
    let rank = best.rank();
    if !rank.has_header
        && rank.filled_cells < 2
        && let Some(error) = errors.into_iter().next()
    {
        return Err(error.into());
    }
    let (delimiter, name) = best_delimiter;
    source.delimiter = delimiter;
    Ok(Table {
        header: best.into_header(wanted)?,
        source: Box::new(source),
        delimiter: Some(delimiter),
        description: format!("CSV ({}, {name})", encoding.name()),
    })
}

struct Delimited {
    file: File,
    encoding: &'static Encoding,
    delimiter: u8,
}

impl Source for Delimited {
    fn scan(&mut self, visit: &mut Visitor) -> anyhow::Result<()> {
        self.file.rewind()?;
        // The decoder turns invalid bytes into U+FFFD, which a nickname may also contain. UTF-8
        // needs no decoding, so it is passed through and validated later, cell by cell.
        let decoded = DecodeReaderBytesBuilder::new()
            .encoding(Some(self.encoding).filter(|&encoding| encoding != UTF_8))
            .utf8_passthru(true)
            .strip_bom(true)
            .build(&self.file);
        let mut reader = self.csv_reader(Recorder::new(decoded));
        let quotes = Quotes::new(self.delimiter)?;
        let mut fields = ByteRecord::new();
        let mut record = Record::default();
        while reader.read_byte_record(&mut fields)? {
            let end = reader.position().byte();
            let raw = reader.get_mut().take_row(end);
            if raw.is_separator_hint() {
                continue;
            }
            record.line += raw.blank_lines_before + 1;
            record.lacks_line_end = raw.lacks_line_end();
            self.check_quotes(&quotes, &raw, &mut fields, record.line)?;
            if raw.is_too_long() {
                let problem = format!("row {} is over {} MiB", record.line, ROW_BYTES >> 20);
                return Err(SheetError::too_large(problem).into());
            }
            record.cells.clear();
            for (column, field) in fields.iter().enumerate() {
                record.set(column, self.cell(field, record.line, column)?)?;
            }
            if !record.is_blank() && visit(&record)?.is_break() {
                break;
            }
        }
        Ok(())
    }
}

impl Delimited {
    fn csv_reader<R: Read>(&self, input: R) -> csv::Reader<R> {
        csv::ReaderBuilder::new()
            .delimiter(self.delimiter)
            .has_headers(false)
            .flexible(true)
            .from_reader(input)
    }

    /// If the row has spaces before a quoted field, this also parses `fields` again without them.
    fn check_quotes(
        &self,
        quotes: &Quotes,
        raw: &RawRow,
        fields: &mut ByteRecord,
        line: u64,
    ) -> anyhow::Result<()> {
        let written = raw.text();
        if !written.contains(&b'"') {
            return Ok(());
        }
        let without_spaces = quotes.without_leading_spaces(written);
        if *without_spaces != *written {
            self.csv_reader(&*without_spaces).read_byte_record(fields)?;
        }
        Ok(quotes.check(&without_spaces, fields, line)?)
    }

    fn cell(&self, field: &[u8], line: u64, column: usize) -> Result<Cell, SheetError> {
        let was_decoded_cleanly =
            |text: &&str| self.encoding == UTF_8 || !text.contains(char::REPLACEMENT_CHARACTER);
        let problem = match str::from_utf8(field).ok().filter(was_decoded_cleanly) {
            Some(text) if !text.contains('\0') => return Ok(Cell::from_text(text)),
            Some(_) => "holds a NUL character; retype it".to_owned(),
            None => format!(
                "is not valid {}; retype it and save the file as CSV UTF-8",
                self.encoding.name()
            ),
        };
        let value = excerpt(&String::from_utf8_lossy(field));
        Err(SheetError::cell(line, column, format!("{value} {problem}")))
    }
}
