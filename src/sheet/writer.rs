//! Streaming exports.

use crate::model::text::half_width;
use std::borrow::Cow;
use std::io::{self, BufWriter, Write};

use serde_json::Value;

use super::cell::needs_formula_guard;
use super::number::EXACT_DIGITS;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// For Excel: UTF-8 with a BOM, CRLF, and text that stays text.
    Csv,
    /// One object a line, with the values untouched.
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
                write_csv(&mut csv, columns.iter().map(|name| as_text(name.into())))?;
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

/// Written by member, since a `serde_json::Map` would sort the columns.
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
    mut cells: impl Iterator<Item = Cow<'a, str>>,
) -> io::Result<()> {
    cells
        .try_for_each(|cell| csv.write_field(cell.as_bytes()))
        .and_then(|()| csv.write_record(None::<&[u8]>))
        .map_err(|error| match error.kind() {
            // Keeps the kind, by which callers recognise a closed pipe.
            csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
            _ => io::Error::other(error),
        })
}

fn csv_cell(value: &Value) -> Cow<'_, str> {
    let text = plain(value);
    match value {
        Value::Number(number)
            if !number.is_f64() && text.trim_start_matches('-').len() > EXACT_DIGITS =>
        {
            as_text(text)
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => text,
        _ => as_text(text),
    }
}

fn plain(value: &Value) -> Cow<'_, str> {
    match value {
        Value::Null => "".into(),
        Value::String(text) => text.into(),
        Value::Array(items) => items.iter().map(plain).collect::<Vec<_>>().join("; ").into(),
        _ => value.to_string().into(),
    }
}

/// Quoting stops neither formulas nor conversion. A leading apostrophe stops the first; a trailing
/// tab stops the second without showing, and any reader that trims gets the value back.
fn as_text(text: Cow<'_, str>) -> Cow<'_, str> {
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
    let mut chars = text.chars().map(half_width);
    let numeric = !text.starts_with(['e', 'E'])
        && chars.clone().all(|c| c.is_ascii_digit() || " .,:/+-%()eE¥$€£年月日时分秒".contains(c))
        && chars.any(|c| c.is_ascii_digit());
    numeric || text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false")
}
