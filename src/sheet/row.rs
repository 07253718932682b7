//! Turns a record into a customer's key and attributes.

use serde_json::{Map, Value};

use super::cell::Cell;
use super::error::SheetError;
use super::header::{Column, Header};
use super::key::{Key, could_be_id};
use super::number::number;
use super::number_style::NumberStyle;
use super::row_shape::{check_not_cut_off, check_width};
use super::table::Record;
use super::value::{UNCALCULATED, read_value};
use crate::model::phone::phone;

/// How a row identifies its customer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RowKey {
    /// The most preferred key that the row has. A phone number is normalised.
    Given(Key, String),
    /// The key column holds something else, such as `合计` or a masked number.
    Unusable(Key, String),
    Missing,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Row {
    /// The row's number as the user's spreadsheet shows it.
    pub line: u64,
    pub key: RowKey,
    /// Every attribute column, with `Null` for an empty cell. Empty unless a key is given.
    pub attributes: Map<String, Value>,
}

impl RowKey {
    /// Only the most preferred key that is filled in counts. Falling back to another key when that
    /// one is unusable could pick the wrong person.
    pub(super) fn of(record: &Record, header: &Header) -> Result<Self, SheetError> {
        let filled = header.columns.iter().enumerate().filter_map(|(index, column)| match column {
            Column::Key(kind) if !key_text(record.cell(index)).is_empty() => Some((*kind, index)),
            _ => None,
        });
        let Some((kind, index)) = filled.min() else { return Ok(Self::Missing) };
        let text = key_text(record.cell(index));
        if *record.cell(index) == Cell::Uncalculated {
            return Err(record.cell_error(index, UNCALCULATED));
        }
        if kind != Key::Phone {
            return Ok(if could_be_id(&text) {
                Self::Given(kind, text)
            } else {
                Self::Unusable(kind, text)
            });
        }
        // Scientific notation such as `1.38E+10` has lost the last digits.
        if text.contains(['e', 'E']) && number(&text.replace(',', ".")).is_some() {
            let problem = "is a phone number that a spreadsheet shortened; format the column as \
                           text and fill it again from the source";
            return Err(record.cell_error(index, problem));
        }
        Ok(match phone(&text) {
            Some(number) => Self::Given(kind, number),
            None => Self::Unusable(kind, text),
        })
    }
}

impl Row {
    pub(super) fn from_record(
        record: &Record,
        header: &Header,
        styles: &[NumberStyle],
        delimiter: Option<u8>,
    ) -> Result<Self, SheetError> {
        let key = RowKey::of(record, header)?;
        let mut row = Self { line: record.line, key, attributes: Map::new() };
        // A row without a key, such as a total or a footer, is not imported, so its other cells
        // need no checks.
        if !matches!(row.key, RowKey::Given(..)) {
            return Ok(row);
        }
        check_not_cut_off(record, header)?;
        check_width(record, header, delimiter)?;
        for (index, (column, style)) in header.columns.iter().zip(styles).enumerate() {
            let Column::Attribute(attribute) = column else { continue };
            // An amount that is merged over several rows is added once.
            let is_counted_already = attribute.summed && record.continued.contains(&index);
            let cell = if is_counted_already { &Cell::Empty } else { record.cell(index) };
            let value = read_value(cell, attribute, *style)
                .map_err(|problem| record.cell_error(index, &problem))?;
            row.attributes.insert(attribute.name.clone(), value);
        }
        Ok(row)
    }
}

/// Drops the leading apostrophe with which some exports mark a key as text.
fn key_text(cell: &Cell) -> String {
    cell.text().trim_start_matches('\'').to_owned()
}
