//! Turning a record into a customer's keys and attributes.

use serde_json::{Map, Number, Value};

use super::cell::Cell;
use super::decimal_marks::Style;
use super::error::{SheetError, excerpt};
use super::header::{Column, Header, Key};
use super::number::{DecimalMark, all_digits, from_float, number, number_with};
use super::phone::phone;
use super::table::Record;

/// What identifies the customer. All are `None` in a row that names nobody, such as a total.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Keys {
    pub external_userid: Option<String>,
    pub unionid: Option<String>,
    /// As [`phone`] spells it.
    pub phone: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Row {
    /// As the user's spreadsheet numbers it.
    pub line: u64,
    pub keys: Keys,
    /// Every attribute column, with `Null` for an empty cell.
    pub attributes: Map<String, Value>,
}

impl Row {
    pub(super) fn from_record(
        record: &Record,
        header: &Header,
        styles: &[Style],
        delimiter: Option<u8>,
    ) -> Result<Self, SheetError> {
        check_width(record, header, delimiter)?;
        let mut keys = Keys::default();
        let mut attributes = Map::new();
        let mut unusable_phone = None;
        for (index, (column, style)) in header.columns.iter().zip(styles).enumerate() {
            let cell = record.cell(index);
            let fault = |problem: &str| fault(record, index, problem);
            match (column, cell) {
                (_, Cell::Error(_)) => {
                    return Err(fault("is a formula error; fix the formula or clear the cell"));
                }
                (_, Cell::Uncalculated) => {
                    return Err(fault(
                        "is a formula with no saved result; open the file in Excel and save it",
                    ));
                }
                (Column::Attribute { name, numeric }, _) => {
                    let value = attribute(cell, *style).map_err(|problem| fault(&problem))?;
                    if *numeric && value.is_string() {
                        return Err(fault(&format!(
                            "is not a number, but rules compare {} as one; \
                             write it like 12000.50 or leave it empty",
                            excerpt(name)
                        )));
                    }
                    attributes.insert(name.clone(), value);
                }
                (Column::Unnamed, _) | (_, Cell::Empty) => {}
                (Column::Key(Key::ExternalUserid), _) => keys.external_userid = id(cell),
                (Column::Key(Key::Unionid), _) => keys.unionid = id(cell),
                (Column::Key(Key::Phone), _) => {
                    let text = cell.text();
                    if text.contains(['e', 'E']) && number(&text.replace(',', ".")).is_some() {
                        return Err(fault(
                            "is a phone number that a spreadsheet shortened; format the column \
                             as text and fill it again from the source",
                        ));
                    }
                    keys.phone = phone(&text);
                    unusable_phone = keys.phone.is_none().then_some(index);
                }
            }
        }
        // A masked or missing phone does no harm beside an id.
        if let Some(index) = unusable_phone
            && keys == Keys::default()
        {
            let problem = "is not a phone number; write one whole number or delete the row";
            return Err(fault(record, index, problem));
        }
        Ok(Self { line: record.line, keys, attributes })
    }
}

fn fault(record: &Record, column: usize, problem: &str) -> SheetError {
    let value = excerpt(&record.cell(column).text());
    SheetError::cell(record.line, column, format!("{value} {problem}"))
}

/// Exports mark ids as text with an apostrophe or, as WeChat Pay does, a backtick.
fn id(cell: &Cell) -> Option<String> {
    Some(cell.text().trim_start_matches(['\'', '`']).to_owned()).filter(|id| !id.is_empty())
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
    let [Cell::Text(left), Cell::Text(right)] = pair else {
        return false;
    };
    right.get(..3).is_some_and(all_digits) && number(&format!("{left},{right}")).is_some()
}

fn attribute(cell: &Cell, style: Style) -> Result<Value, String> {
    Ok(match cell {
        Cell::Empty => Value::Null,
        Cell::Number(value) => from_float(*value).ok_or("is out of range; correct it")?.into(),
        _ => match read_number(&cell.text(), style) {
            Ok(Some(number)) => number.into(),
            Err(doubt) if !style.prose => return Err(doubt),
            _ => cell.text().into(),
        },
    })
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
