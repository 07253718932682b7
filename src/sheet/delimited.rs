//! Records from CSV, with commas, semicolons, tabs or bars.

use std::fs::File;
use std::io::{self, Read, Seek};

use csv::ByteRecord;
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::cell::Cell;
use super::error::{SheetError, excerpt};
use super::header_search::{Search, Wanted};
use super::limits;
use super::quotes::Quotes;
use super::table::{Record, Source, Table, Visitor};

const DELIMITERS: [(u8, &str); 4] =
    [(b',', "commas"), (b';', "semicolons"), (b'\t', "tabs"), (b'|', "bars")];

/// No row within the limits is longer. `csv::Reader` would buffer a row of any length.
const ROW_BYTES: usize = limits::COLUMNS * 4 * (limits::CELL_CHARS + 1);

/// The delimiter is the one under which a header appears, so titles and data cannot mislead.
pub fn open(file: File, encoding: &'static Encoding, wanted: Wanted) -> anyhow::Result<Table> {
    let mut text = Delimited { file, encoding, delimiter: b',' };
    let mut best = (Search::default(), DELIMITERS[0]);
    let mut faults = Vec::new();
    for candidate in DELIMITERS {
        text.delimiter = candidate.0;
        match Search::run(&mut text, wanted) {
            Ok(search) if search.rank() > best.0.rank() => best = (search, candidate),
            Ok(_) => {}
            Err(error) => faults.push(error.downcast::<SheetError>()?),
        }
    }
    let (search, (delimiter, name)) = best;
    // Quotes look misplaced under a wrong delimiter, so a fault counts only if none gave columns.
    if search.header.is_none()
        && search.rank().1 < 2
        && let Some(fault) = faults.into_iter().next()
    {
        return Err(fault.into());
    }
    text.delimiter = delimiter;
    Ok(Table {
        header: search.into_header(wanted)?,
        source: Box::new(text),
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
        // UTF-8 passes undecoded, so that damage can be told from a U+FFFD in a nickname.
        let decoded = DecodeReaderBytesBuilder::new()
            .encoding(Some(self.encoding).filter(|&encoding| encoding != UTF_8))
            .utf8_passthru(true)
            .strip_bom(true)
            .build(&self.file);
        let mut reader = self.csv_reader(Recorder { input: decoded, bytes: Vec::new() });
        let quotes = Quotes::new(self.delimiter)?;
        let (mut fields, mut record) = (ByteRecord::new(), Record::default());
        let mut ended_in_return = false;
        let mut start = 0;
        while reader.read_byte_record(&mut fields)? {
            let end = reader.position().byte();
            let raw = reader.get_mut().take_recorded((end - start) as usize);
            let (blank_lines, written) = split_blank_lines(&raw, ended_in_return);
            // Excel hides a leading `sep=;` line and gives it no row number.
            let is_hint =
                start == 0 && written.len() == 5 && written[..4].eq_ignore_ascii_case(b"sep=");
            start = end;
            ended_in_return = raw.ends_with(b"\r");
            if is_hint {
                continue;
            }
            record.line += blank_lines + 1;
            record.lacks_line_end = !matches!(raw.last(), Some(b'\r' | b'\n'));
            if written.contains(&b'"') {
                let tidy = quotes.without_leading_spaces(written);
                if *tidy != *written {
                    self.csv_reader(&*tidy).read_byte_record(&mut fields)?;
                }
                quotes.check(&tidy, &fields, record.line)?;
            }
            if raw.len() >= ROW_BYTES {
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

    fn cell(&self, field: &[u8], line: u64, column: usize) -> Result<Cell, SheetError> {
        let is_sound =
            |text: &&str| self.encoding == UTF_8 || !text.contains(char::REPLACEMENT_CHARACTER);
        let problem = match str::from_utf8(field).ok().filter(is_sound) {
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

/// Counts the empty lines that `csv::Reader` skipped before a record, since a spreadsheet numbers
/// them. Also returns the record without its line end.
fn split_blank_lines(raw: &[u8], follows_return: bool) -> (u64, &[u8]) {
    let mut rest = if follows_return { raw.strip_prefix(b"\n").unwrap_or(raw) } else { raw };
    let mut blank_lines = 0;
    while let [b'\r', b'\n', after @ ..] | [b'\r' | b'\n', after @ ..] = rest {
        blank_lines += 1;
        rest = after;
    }
    while let [before @ .., b'\r' | b'\n'] = rest {
        rest = before;
    }
    (blank_lines, rest.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(rest))
}

/// Keeps the bytes of each record as they were written. It ends the input once one is too long.
struct Recorder<R> {
    input: R,
    bytes: Vec<u8>,
}

impl<R> Recorder<R> {
    fn take_recorded(&mut self, length: usize) -> Vec<u8> {
        self.bytes.drain(..length).collect()
    }
}

impl<R: Read> Read for Recorder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.bytes.len() >= ROW_BYTES {
            return Ok(0);
        }
        let length = self.input.read(buffer)?;
        self.bytes.extend_from_slice(&buffer[..length]);
        Ok(length)
    }
}
