//! Records from CSV, with commas, semicolons or tabs.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};

use csv_core::ReadFieldResult;
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::cell::Cell;
use super::encoding::Detected;
use super::error::{SheetError, excerpt};
use super::header::{Search, Wanted};
use super::limits;
use super::table::{Record, Source, Table, Visitor};

const DELIMITERS: [(u8, &str); 4] =
    [(b',', "commas"), (b';', "semicolons"), (b'\t', "tabs"), (b'|', "bars")];

/// The delimiter is the one under which a header appears, so titles and data cannot mislead.
pub fn open(file: File, detected: Detected, wanted: Wanted) -> anyhow::Result<Table> {
    let mut text = Delimited { file, detected, delimiter: b',' };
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
        description: format!("CSV ({}, {name})", detected.encoding.name()),
    })
}

struct Delimited {
    file: File,
    detected: Detected,
    delimiter: u8,
}

impl Source for Delimited {
    fn scan(&mut self, visit: &mut Visitor) -> anyhow::Result<()> {
        self.file.rewind()?;
        let decoder = DecodeReaderBytesBuilder::new()
            .encoding(Some(self.detected.encoding))
            .strip_bom(true)
            .build(&self.file);
        // Asked for only a few bytes, the decoder may drop the end of the last character.
        let mut decoded = BufReader::new(decoder);
        let mut head = Vec::new();
        decoded.by_ref().take(6).read_to_end(&mut head)?;
        // Excel hides a leading `sep=;` line and gives it no row number.
        let hinted =
            matches!(head[..], [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', _, b'\r' | b'\n']);
        let mut parser = Parser {
            input: head[if hinted { 5 } else { 0 }..].chain(decoded),
            fields: csv_core::ReaderBuilder::new().delimiter(self.delimiter).build(),
            detected: self.detected,
            value: vec![0; 4 * limits::CELL_CHARS + 1],
            raw: Vec::new(),
        };
        if hinted {
            parser.skip_line_end()?;
        }
        let mut record = Record::default();
        while parser.read_record(&mut record)? {
            if !record.is_blank() && visit(&record)?.is_break() {
                break;
            }
        }
        Ok(())
    }
}

/// Drives `csv_core` by field, because the `csv` reader hides blank rows, accepts any quoting and
/// buffers records without bound.
struct Parser<R> {
    input: R,
    fields: csv_core::Reader,
    detected: Detected,
    value: Vec<u8>,
    /// The current field as written, with its quotes and the byte that ended it.
    raw: Vec<u8>,
}

impl<R: BufRead> Parser<R> {
    fn skip(&mut self, byte: u8) -> io::Result<bool> {
        let found = self.input.fill_buf()?.first() == Some(&byte);
        self.input.consume(usize::from(found));
        Ok(found)
    }

    fn skip_line_end(&mut self) -> io::Result<bool> {
        Ok(self.skip(b'\r')? | self.skip(b'\n')?)
    }

    fn read_record(&mut self, record: &mut Record) -> anyhow::Result<bool> {
        record.line += 1;
        record.cells.clear();
        for column in 0.. {
            // A quote opens a field only as its first byte.
            while self.skip(b' ')? {}
            if column == 0 {
                if self.input.fill_buf()?.is_empty() {
                    return Ok(false);
                }
                if self.skip_line_end()? {
                    break;
                }
            }
            let (cell, last) = self.read_cell(record.line, column)?;
            record.set(column, cell)?;
            if last {
                if self.raw.ends_with(b"\r") {
                    self.skip(b'\n')?;
                }
                break;
            }
        }
        Ok(true)
    }

    /// Also tells whether the cell ends its record.
    fn read_cell(&mut self, line: u64, column: usize) -> anyhow::Result<(Cell, bool)> {
        self.raw.clear();
        let mut length = 0;
        let (last, terminated) = loop {
            let input = self.input.fill_buf()?;
            let (result, read, written) = self.fields.read_field(input, &mut self.value[length..]);
            self.raw.extend_from_slice(&input[..read]);
            self.input.consume(read);
            length += written;
            match result {
                ReadFieldResult::InputEmpty => {}
                ReadFieldResult::Field { record_end } => break (record_end, read > 0),
                ReadFieldResult::End => break (true, false),
                ReadFieldResult::OutputFull
                    if self.raw.starts_with(b"\"") && self.raw.contains(&b'\n') =>
                {
                    return Err(self.unclosed_quote(line, column).into());
                }
                ReadFieldResult::OutputFull => {
                    return Err(SheetError::cell_too_long(line, column).into());
                }
            }
        };
        if !is_well_quoted(&self.raw[..self.raw.len() - usize::from(terminated)]) {
            return Err(self.unclosed_quote(line, column).into());
        }
        let text = str::from_utf8(&self.value[..length])?;
        if text.contains('\0') {
            let problem = format!("{} holds a NUL character; retype it", excerpt(text));
            return Err(SheetError::cell(line, column, problem).into());
        }
        if !self.detected.verified && text.contains(char::REPLACEMENT_CHARACTER) {
            let problem = format!(
                "{} is not valid {}; retype it and save the file as CSV UTF-8",
                excerpt(text),
                self.detected.encoding.name()
            );
            return Err(SheetError::cell(line, column, problem).into());
        }
        Ok((Cell::from_text(text), last))
    }

    fn unclosed_quote(&self, line: u64, column: usize) -> SheetError {
        let problem = format!(
            "the quote before {} is not closed at the end of the cell; \
             close it, and double any quote inside the value",
            excerpt(String::from_utf8_lossy(&self.raw).trim_start_matches('"'))
        );
        SheetError::cell(line, column, problem)
    }
}

fn is_well_quoted(field: &[u8]) -> bool {
    let Some(rest) = field.strip_prefix(b"\"") else {
        return true;
    };
    rest.trim_ascii_end()
        .strip_suffix(b"\"")
        .is_some_and(|inner| inner.split(|&byte| byte != b'"').all(|quotes| quotes.len() % 2 == 0))
}
