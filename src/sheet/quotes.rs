//! Checks the quotes of a CSV record. `csv::Reader` accepts any quoting, so after an unclosed
//! quote it would read the following rows as part of one cell.

use std::borrow::Cow;

use csv::ByteRecord;
use regex::bytes::Regex;

use super::error::{SheetError, excerpt};

const QUOTED: &str = r#""(?:[^"]|"")*""#;

pub struct Quotes {
    /// A quoted field at the start of the text, with the delimiter after it.
    whole_field: Regex,
    /// A quoted field anywhere, with the spaces before it.
    spaced_field: Regex,
}

impl Quotes {
    pub fn new(delimiter: u8) -> Result<Self, regex::Error> {
        let delimiter = format!(r"\x{delimiter:02X}");
        Ok(Self {
            whole_field: Regex::new(&format!(r"(?-u)^{QUOTED}[ \t]*?(?:{delimiter}|$)"))?,
            spaced_field: Regex::new(&format!(r"(?-u)(^|{delimiter}) *({QUOTED})"))?,
        })
    }

    /// Removes the spaces before quoted fields. People type `a, "b,c"`, but CSV treats a field as
    /// quoted only if the quote is its first byte.
    pub fn without_leading_spaces<'a>(&self, written: &'a [u8]) -> Cow<'a, [u8]> {
        if !written.windows(2).any(|pair| pair == b" \"") {
            return written.into();
        }
        self.spaced_field.replace_all(written, b"$1$2")
    }

    /// Fails if a field opens a quote and does not close it at its end. `written` is the record as
    /// it stands in the file, and `fields` is the result of parsing it.
    pub fn check(&self, written: &[u8], fields: &ByteRecord, line: u64) -> Result<(), SheetError> {
        let mut rest = written;
        for (column, field) in fields.iter().enumerate() {
            let is_quoted = rest.iter().find(|&&byte| byte != b' ') == Some(&b'"');
            // The length of the field as written, with the delimiter after it.
            let length = if is_quoted {
                self.whole_field.find(rest).ok_or_else(|| unclosed(field, line, column))?.end()
            } else {
                field.len() + 1
            };
            rest = rest.get(length..).unwrap_or_default();
        }
        Ok(())
    }
}

fn unclosed(field: &[u8], line: u64, column: usize) -> SheetError {
    let problem = format!(
        "the quote before {} is not closed at the end of the cell; \
         close it, and double any quote inside the value",
        excerpt(&String::from_utf8_lossy(field))
    );
    SheetError::cell(line, column, problem)
}
