//! What the user and the rules say about how to read a file.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::str::FromStr;

use serde_json::Value;

use super::key::Key;
use crate::model::text::{attribute_name, half_width, trim};

#[derive(Debug, Default)]
pub struct Options {
    /// Without it, the key is found by its title.
    pub key: Option<KeyColumn>,
    /// The columns to add up for each customer. If there are any, no other attribute is read.
    pub sums: Vec<Sum>,
    /// The attributes that must hold numbers.
    pub numeric: HashSet<String>,
    /// For each attribute, the values that rules compare it with.
    pub compared: HashMap<String, Vec<Value>>,
}

/// Compares titles without regard to case or width, since people type `(元)` for `（元）`.
pub fn is_same_title(title: &str, given: &str) -> bool {
    attribute_name(title).chars().map(half_width).eq(attribute_name(given).chars().map(half_width))
}

fn split_pair(text: &str) -> Option<(&str, &str)> {
    let (left, right) = text.split_once(['=', '＝'])?;
    let (left, right) = (trim(left), trim(right));
    if left.is_empty() || right.is_empty() { None } else { Some((left, right)) }
}

/// The value of `--key`, such as `phone=买家手机号`.
#[derive(Debug, Clone)]
pub struct KeyColumn {
    pub kind: Key,
    pub column: String,
}

impl FromStr for KeyColumn {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const USAGE: &str = "write KIND=COLUMN, where KIND is external_userid, unionid or phone";
        let (kind, column) = split_pair(text).ok_or(USAGE)?;
        Ok(Self { kind: Key::from_title(kind).ok_or(USAGE)?, column: column.into() })
    }
}

impl fmt::Display for KeyColumn {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}={}", <&str>::from(self.kind), self.column)
    }
}

/// The value of `--sum`, such as `spend=实付金额`.
#[derive(Debug, Clone)]
pub struct Sum {
    pub attribute: String,
    pub column: String,
}

impl FromStr for Sum {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, column) = split_pair(text).ok_or("write NAME=COLUMN, such as spend=实付金额")?;
        Ok(Self { attribute: attribute_name(name), column: column.into() })
    }
}

impl fmt::Display for Sum {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}={}", self.attribute, self.column)
    }
}
