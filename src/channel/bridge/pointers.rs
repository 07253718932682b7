//! Finds and tests values in a gateway's JSON. They are compared as text, because gateways send
//! numbers and booleans both with and without quotes.

use serde_json::Value;

use crate::config::bridge::{Filter, Pointers};
use crate::model::json::scalar_text;

/// The value at the first pointer that has a non-empty one.
pub fn first_text(record: &Value, pointers: &Pointers) -> Option<String> {
    pointers
        .0
        .iter()
        .find_map(|pointer| scalar_text(record.pointer(pointer)?).filter(|text| !text.is_empty()))
}

/// Whether the value at the pointer is one of `values`, in which `*` stands for any text.
fn is_listed(record: &Value, (pointer, values): (&String, &Vec<Value>)) -> bool {
    let found = record.pointer(pointer).and_then(scalar_text).unwrap_or_default();
    values.iter().filter_map(scalar_text).any(|wanted| match wanted.split_once('*') {
        Some((start, end)) => found.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => wanted == found,
    })
}

/// True of an empty filter.
pub fn matches_all(record: &Value, filter: &Filter) -> bool {
    filter.iter().all(|test| is_listed(record, test))
}

pub fn matches_any(record: &Value, filter: &Filter) -> bool {
    filter.iter().any(|test| is_listed(record, test))
}
