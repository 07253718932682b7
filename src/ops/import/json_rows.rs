//! Reading a JSON object as a row of an import.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use crate::model::json::scalar_text;
use crate::model::records::Attributes;
use crate::ops::Rejection;
use crate::sheet::limits::{CELL_CHARS, COLUMNS};
use crate::sheet::{self, Key, Row, RowKey};

pub fn read(line: u64, fields: Attributes, numeric: &HashSet<String>) -> Result<Row, Rejection> {
    let is_long = |text: &str| text.chars().count() > CELL_CHARS;
    if fields.len() > COLUMNS
        || fields.iter().any(|(name, value)| is_long(name) || value.as_str().is_some_and(is_long))
    {
        return Err(Rejection::invalid(format!(
            "row {line}: give at most {COLUMNS} values of {CELL_CHARS} characters"
        )));
    }
    let mut keys = BTreeMap::new();
    let mut attributes = Attributes::new();
    for (name, value) in fields {
        let name = crate::model::text::attribute_name(&name);
        let fault = |problem| Rejection::invalid(format!("row {line}, {name:?}: {problem}"));
        if value.is_array() || value.is_object() {
            return Err(fault("give text, a number, a boolean or null"));
        }
        let text =
            scalar_text(&value).map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
        let all_kinds = [Key::ExternalUserid, Key::Unionid, Key::Phone];
        if let Some(kind) = all_kinds.into_iter().find(|&kind| <&str>::from(kind) == name) {
            if let Some(text) = text {
                keys.insert(kind, text);
            }
            continue;
        }
        let value = match text {
            None => Value::Null,
            Some(text) if numeric.contains(&name) => sheet::number(&text)
                .ok_or_else(|| fault("rules compare it as a number; give one"))?
                .into(),
            Some(_) => value,
        };
        if attributes.insert(name.clone(), value).is_some() {
            return Err(fault("it is given twice, in different case"));
        }
    }
    let key = match keys.pop_first() {
        None => RowKey::Missing,
        Some((Key::Phone, text)) => match crate::model::phone::phone(&text) {
            Some(number) => RowKey::Given(Key::Phone, number),
            None => RowKey::Unusable(Key::Phone, text),
        },
        Some((kind, id)) => RowKey::Given(kind, id),
    };
    Ok(Row { line, key, attributes })
}
