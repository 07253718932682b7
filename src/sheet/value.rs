//! Turns a cell into an attribute's value: a number, a date or text.

use serde_json::{Number, Value};

use super::cell::Cell;
use super::date::date;
use super::error::excerpt;
use super::header::Attribute;
use super::number::{DecimalMark, from_float, number_with};
use super::number_style::NumberStyle;

pub const UNCALCULATED: &str =
    "is a formula with no saved result; open the file in Excel and save it";

/// An error is the end of a sentence that begins with the cell's text.
pub fn read_value(cell: &Cell, attribute: &Attribute, style: NumberStyle) -> Result<Value, String> {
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
        let need = if attribute.summed {
            "--sum adds the column up".to_owned()
        } else {
            format!("rules compare {} as one", excerpt(&attribute.name))
        };
        return Err(format!(
            "is not a number, but {need}; write it like 12000.50 or leave it empty"
        ));
    }
    Ok(value)
}

fn read_text(text: &str, attribute: &Attribute, style: NumberStyle) -> Result<Value, String> {
    if let Some(date) = date(text) {
        // If a rule compares with this exact text, rewriting the date would stop it from matching.
        let is_named_by_a_rule = attribute.compared.iter().any(|value| value == text);
        return Ok(if is_named_by_a_rule { text.into() } else { date.into() });
    }
    if style.keep_as_text {
        return Ok(text.into());
    }
    match read_number(text, style) {
        Ok(Some(number)) => Ok(number.into()),
        Err(ambiguity) if !style.has_free_text => Err(ambiguity),
        _ => Ok(text.into()),
    }
}

/// `None` if the text is not a number, and an error if its decimal mark is ambiguous.
fn read_number(text: &str, style: NumberStyle) -> Result<Option<Number>, String> {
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
