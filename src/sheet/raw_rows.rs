//! Keeps the bytes of each CSV row as they stand in the file. `csv::Reader` drops the quotes, blank
//! lines and line ends, which we need to check a row and to number it as a spreadsheet does.

use std::io::{self, Read};
use std::ops::Range;

use super::limits;

/// The longest row that the limits on columns and cells allow, at four bytes for each character.
pub const ROW_BYTES: usize = limits::COLUMNS * 4 * (limits::CELL_CHARS + 1);

const BYTE_ORDER_MARK: &[u8] = "\u{FEFF}".as_bytes();

/// Sits between the file and `csv::Reader`, and keeps a copy of what passes through.
pub struct Recorder<R> {
    input: R,
    /// What was read after the last row that was taken.
    bytes: Vec<u8>,
    /// The position of `bytes` in the input.
    position: u64,
    last_row_ended_in_cr: bool,
}

impl<R> Recorder<R> {
    pub fn new(input: R) -> Self {
        Self { input, bytes: Vec::new(), position: 0, last_row_ended_in_cr: false }
    }

    /// Takes the row that `csv::Reader` has just read. `end` is the reader's position.
    pub fn take_row(&mut self, end: u64) -> RawRow {
        let is_first = self.position == 0;
        let bytes: Vec<u8> = self.bytes.drain(..(end - self.position) as usize).collect();
        self.position = end;

        // `csv::Reader` stops after the CR of a CRLF, so the LF arrives with the next row.
        let mut start = usize::from(self.last_row_ended_in_cr && bytes.starts_with(b"\n"));
        self.last_row_ended_in_cr = bytes.ends_with(b"\r");

        let mut blank_lines_before = 0;
        while matches!(bytes.get(start), Some(b'\r' | b'\n')) {
            start += if bytes[start..].starts_with(b"\r\n") { 2 } else { 1 };
            blank_lines_before += 1;
        }
        if bytes[start..].starts_with(BYTE_ORDER_MARK) {
            start += BYTE_ORDER_MARK.len();
        }
        let mut end = bytes.len();
        while end > start && matches!(bytes[end - 1], b'\r' | b'\n') {
            end -= 1;
        }
        RawRow { bytes, text: start..end, is_first, blank_lines_before }
    }
}

impl<R: Read> Read for Recorder<R> {
    /// Reports the end of the input once a row is too long, because `csv::Reader` would buffer a
    /// row of any length.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.bytes.len() >= ROW_BYTES {
            return Ok(0);
        }
        let length = self.input.read(buffer)?;
        self.bytes.extend_from_slice(&buffer[..length]);
        Ok(length)
    }
}

pub struct RawRow {
    /// Everything since the previous row.
    bytes: Vec<u8>,
    text: Range<usize>,
    is_first: bool,
    pub blank_lines_before: u64,
}

impl RawRow {
    /// The row without the blank lines before it and without its line end.
    pub fn text(&self) -> &[u8] {
        &self.bytes[self.text.clone()]
    }

    /// Whether this is a first line such as `sep=;`. Excel hides it and gives it no row number.
    pub fn is_separator_hint(&self) -> bool {
        let text = self.text();
        self.is_first && text.len() == 5 && text[..4].eq_ignore_ascii_case(b"sep=")
    }

    pub fn lacks_line_end(&self) -> bool {
        !matches!(self.bytes.last(), Some(b'\r' | b'\n'))
    }

    pub fn is_too_long(&self) -> bool {
        self.bytes.len() >= ROW_BYTES
    }
}
