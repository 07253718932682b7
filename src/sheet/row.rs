//! Turning a record into a customer's key and attributes.

use crate::model::text::all_digits;
use serde_json::{Map, Number, Value};

use super::cell::Cell;
use super::date::date;
use super::error::{SheetError, excerpt};
use super::header::{Attribute, Column, Header};
use super::key::{Key, could_be_id};
use super::number::{DecimalMark, from_float, number, number_with};
use super::survey::Style;
use super::table::Record;
use crate::model::phone::phone;

/// Whom a row names.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RowKey {
    /// The strongest key that it has. A phone number is as [`phone`] spells it.
    Given(Key, String),
    /// Its key column holds this instead of a key, such as `合计` or a masked number.
    Unusable(Key, String),
    Missing,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Row {
    /// As the user's spreadsheet numbers it.
    pub line: u64,
    pub key: RowKey,
    /// Every attribute column, with `Null` for an empty cell. Empty unless a key is given.
    pub attributes: Map<String, Value>,
}

impl RowKey {
    /// A weaker key is never tried after a stronger one: that could pick the wrong person.
    pub(super) fn of(record: &Record, header: &Header) -> Result<Self, SheetError> {
        let filled = header.columns.iter().enumerate().filter_map(|(index, column)| match column {
            Column::Key(kind) if !key_text(record.cell(index)).is_empty() => Some((*kind, index)),
            _ => None,
        });
        let Some((kind, index)) = filled.min() else { return Ok(Self::Missing) };
        let text = key_text(record.cell(index));
        if *record.cell(index) == Cell::Uncalculated {
            return Err(fault(record, index, UNCALCULATED));
        }
        if kind != Key::Phone {
            return Ok(if could_be_id(&text) {
                Self::Given(kind, text)
            } else {
                Self::Unusable(kind, text)
            });
        }
        if text.contains(['e', 'E']) && number(&text.replace(',', ".")).is_some() {
            let problem = "is a phone number that a spreadsheet shortened; format the column as \
                           text and fill it again from the source";
            return Err(fault(record, index, problem));
        }
        Ok(match phone(&text) {
            Some(number) => Self::Given(kind, number),
            None => Self::Unusable(kind, text),
        })
    }
}

const UNCALCULATED: &str = "is a formula with no saved result; open the file in Excel and save it";

impl Row {
    pub(super) fn from_record(
        record: &Record,
        header: &Header,
        styles: &[Style],
        delimiter: Option<u8>,
    ) -> Result<Self, SheetError> {
        let key = RowKey::of(record, header)?;
        let mut row = Self { line: record.line, key, attributes: Map::new() };
        // A total or a footer names nobody, so whatever else it holds does no harm.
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
                .map_err(|problem| fault(record, index, &problem))?;
            row.attributes.insert(attribute.name.clone(), value);
        }
        Ok(row)
    }
}

fn fault(record: &Record, column: usize, problem: &str) -> SheetError {
    let value = excerpt(&record.cell(column).text());
    SheetError::cell(record.line, column, format!("{value} {problem}"))
}

/// Exports mark keys as text with an apostrophe.
fn key_text(cell: &Cell) -> String {
    cell.text().trim_start_matches('\'').to_owned()
}

fn check_not_cut_off(record: &Record, header: &Header) -> Result<(), SheetError> {
    if !record.lacks_line_end || record.cells.len() >= header.width() {
        return Ok(());
    }
    let problem = format!(
        "the file ends after {} of this row's {} cells, so it seems to be cut off; \
         export it again, or end the row with a line break if it is whole",
        record.cells.len(),
        header.width()
    );
    Err(SheetError::cell(record.line, record.cells.len(), problem))
}

pub(super) fn check_width(
    record: &Record,
    header: &Header,
    delimiter: Option<u8>,
) -> Result<(), SheetError> {
    if delimiter == Some(b',')
        && record.cells.len() > header.columns.len()
        // Checked even if the surplus cell is empty, as it is when the last column is.
        && let Some(index) = record.cells.windows(2).position(is_split_number)
    {
        let whole = format!("{},{}", record.cell(index).text(), record.cell(index + 1).text());
        let problem = format!(
            "the row has more cells than the header; if {whole} is one value, put it in double quotes"
        );
        return Err(SheetError::cell(record.line, index, problem));
    }
    let is_stray = |&index: &usize| {
        !record.cell(index).is_empty()
            && header.columns.get(index).is_none_or(|column| *column == Column::Unnamed)
    };
    let Some(index) = (0..record.cells.len()).find(is_stray) else {
        return Ok(());
    };
    let quoting = match delimiter {
        Some(_) => ", or put a value that contains the separator in double quotes",
        None => "",
    };
    let problem = format!(
        "is in a column that has no name in row {}; name the column or delete it{quoting}",
        header.line
    );
    Err(fault(record, index, &problem))
}

fn is_split_number(pair: &[Cell]) -> bool {
    let (Some(left), Some(right)) = (pair[0].as_str(), pair[1].as_str()) else {
        return false;
    };
    right.get(..3).is_some_and(all_digits) && number(&format!("{left},{right}")).is_some()
}

fn read_value(cell: &Cell, attribute: &Attribute, style: Style) -> Result<Value, String> {
    let value = match cell {
        Cell::Empty => Value::Null,
        Cell::Error(_) => {
            return Err("is a formula error; fix the formula or clear the cell".into());
        }
        Cell::Uncalculated => return Err(UNCALCULATED.into()),
        Cell::Number(value) => from_float(*value).ok_or("is out of range; correct it")?.into(),
        Cell::Text(text) | Cell::MarkedText(text) => read_text(text, attribute, style)?,
    };
    if attribute.numeric && value.is_string() {
        let need = match attribute.summed {
            true => "--sum adds the column up".to_owned(),
            false => format!("rules compare {} as one", excerpt(&attribute.name)),
        };
        return Err(format!(
            "is not a number, but {need}; write it like 12000.50 or leave it empty"
        ));
    }
    Ok(value)
}

fn read_text(text: &str, attribute: &Attribute, style: Style) -> Result<Value, String> {
    if let Some(date) = date(text) {
        // A rule that spells the date as the file does must go on matching.
        let is_named_by_a_rule = attribute.compared.iter().any(|value| value == text);
        return Ok(if is_named_by_a_rule { text.into() } else { date.into() });
    }
    if style.as_typed {
        return Ok(text.into());
    }
    match read_number(text, style) {
        Ok(Some(number)) => Ok(number.into()),
        Err(doubt) if !style.prose => Err(doubt),
        _ => Ok(text.into()),
    }
}

fn read_number(text: &str, style: Style) -> Result<Option<Number>, String> {
    let mark = style.mark.unwrap_or(DecimalMark::Point);
    let value = number_with(text, mark);
    if value.is_some() && style.mark.is_some() {
        return Ok(value);
    }
    match (value, number_with(text, DecimalMark::Comma)) {
        (None, Some(other)) => Err(format!(
            "seems to have a decimal comma, which the rest of the file does not confirm; \
             if it means {other}, write that"
        )),
        // Yuan are never written with a decimal comma.
        (Some(value), Some(other)) if value != other && !text.contains(['¥', '￥', '元', '万']) => {
            Err(format!(
                "could mean {value} or {other}; drop a thousands separator, or add a zero after the decimals"
            ))
        }
        (value, _) => Ok(value),
    }
}
