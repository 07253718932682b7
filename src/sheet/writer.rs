//! Writes exports as CSV or JSON Lines, one row at a time.

use std::borrow::Cow;
use std::io::{self, BufWriter, Write};

use serde_json::Value;

use super::cell::needs_formula_guard;
use super::number::EXACT_DIGITS;
use crate::model::text::half_width;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// Made for Excel: UTF-8 with a BOM, CRLF line ends, and text protected from being run as a
    /// formula or converted to a number.
    Csv,
    /// One JSON object on each line, with the values unchanged.
    Jsonl,
}

/// Buffers its output; call [`Writer::finish`] to learn whether the last of it was written.
pub struct Writer<W: Write> {
    sink: Sink<W>,
    columns: Vec<String>,
}

enum Sink<W: Write> {
    Csv(Box<csv::Writer<W>>),
    Jsonl(BufWriter<W>),
}

impl<W: Write> Writer<W> {
    pub fn new(mut out: W, format: Format, columns: &[impl AsRef<str>]) -> io::Result<Self> {
        let columns: Vec<String> = columns.iter().map(|name| name.as_ref().to_owned()).collect();
        let sink = match format {
            Format::Csv => {
                out.write_all("\u{FEFF}".as_bytes())?;
                let mut csv =
                    csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(out);
                write_csv(&mut csv, columns.iter().map(|name| protect_text(name.into())))?;
                Sink::Csv(Box::new(csv))
            }
            Format::Jsonl => Sink::Jsonl(BufWriter::new(out)),
        };
        Ok(Self { sink, columns })
    }

    /// Writes one value for each column.
    pub fn write_row(&mut self, values: &[Value]) -> io::Result<()> {
        if values.len() != self.columns.len() {
            let problem = format!("{} values for {} columns", values.len(), self.columns.len());
            return Err(io::Error::new(io::ErrorKind::InvalidInput, problem));
        }
        match &mut self.sink {
            Sink::Csv(csv) => write_csv(csv, values.iter().map(csv_cell)),
            Sink::Jsonl(out) => write_object(out, &self.columns, values),
        }
    }

    /// Flushes and returns the destination.
    pub fn finish(self) -> io::Result<W> {
        let mut out = match self.sink {
            Sink::Csv(csv) => csv.into_inner().map_err(|error| error.into_error())?,
            Sink::Jsonl(out) => out.into_inner()?,
        };
        out.flush()?;
        Ok(out)
    }
}

/// Writes one member at a time, because a `serde_json::Map` would sort the columns.
fn write_object(out: &mut impl Write, columns: &[String], values: &[Value]) -> io::Result<()> {
    out.write_all(b"{")?;
    for (index, (name, value)) in columns.iter().zip(values).enumerate() {
        if index > 0 {
            out.write_all(b",")?;
        }
        serde_json::to_writer(&mut *out, name)?;
        out.write_all(b":")?;
        serde_json::to_writer(&mut *out, value)?;
    }
    out.write_all(b"}\n")
}

fn write_csv<'a>(
    csv: &mut csv::Writer<impl Write>,
    cells: impl Iterator<Item = Cow<'a, str>>,
) -> io::Result<()> {
    for cell in cells {
        csv.write_field(cell.as_bytes()).map_err(to_io_error)?;
    }
    // An empty record ends the row that `write_field` began.
    csv.write_record(None::<&[u8]>).map_err(to_io_error)
}

/// Keeps the kind of an I/O error, by which callers recognise a closed pipe.
fn to_io_error(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => io::Error::other(error),
    }
}

fn csv_cell(value: &Value) -> Cow<'_, str> {
    let text = to_text(value);
    match value {
        // Excel would round an integer this long.
        Value::Number(number)
            if !number.is_f64() && text.trim_start_matches('-').len() > EXACT_DIGITS =>
        {
            protect_text(text)
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => text,
        _ => protect_text(text),
    }
}

fn to_text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::Null => "".into(),
        Value::String(text) => text.into(),
        Value::Array(items) => items.iter().map(to_text).collect::<Vec<_>>().join("; ").into(),
        _ => value.to_string().into(),
    }
}

/// Makes Excel show the text as it is, which quotes alone do not achieve. A leading apostrophe
/// keeps it from running as a formula. A trailing tab keeps it from being converted, is invisible,
/// and is removed by any reader that trims.
fn protect_text(text: Cow<'_, str>) -> Cow<'_, str> {
    if needs_formula_guard(&text) {
        format!("'{text}").into()
    } else if would_be_converted(&text) {
        format!("{text}\t").into()
    } else {
        text
    }
}

/// Whether Excel may take the text for a number, a date, a time or a truth value.
fn would_be_converted(text: &str) -> bool {
    const NUMERIC_SYMBOLS: &str = " .,:/+-%()eE¥$€£年月日时分秒";
    let chars = || text.chars().map(half_width);
    let looks_numeric = !text.starts_with(['e', 'E'])
        && chars().all(|c| c.is_ascii_digit() || NUMERIC_SYMBOLS.contains(c))
        && chars().any(|c| c.is_ascii_digit());
    looks_numeric || text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false")
}
