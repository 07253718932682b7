//! The meaning of each column of the header row.

use serde_json::Value;

use super::error::{SheetError, column_letters, excerpt};
use super::key::Key;
use super::options::{Options, is_same_title};
use super::table::Record;
use crate::model::text::attribute_name;

#[derive(Debug, Clone, PartialEq)]
pub enum Column {
    Unnamed,
    /// The column has a title, but is not imported.
    Ignored,
    Key(Key),
    Attribute(Attribute),
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Attribute {
    pub name: String,
    /// The column must hold numbers.
    pub numeric: bool,
    /// `--sum` adds the column up.
    pub summed: bool,
    /// The values that rules compare it with.
    pub compared: Vec<Value>,
}

#[derive(Debug)]
pub struct Header {
    pub line: u64,
    pub columns: Vec<Column>,
}

impl Header {
    /// The header of a file of customers, which has a key column.
    pub fn with_key(record: &Record, options: &Options) -> Result<Self, SheetError> {
        let keys = key_columns(record, options)?;
        let mut header = Self::all_attributes(record, options);
        // No attribute may have a key's name, and with `--sum` only the summed columns are read.
        for column in &mut header.columns {
            let Column::Attribute(Attribute { name, .. }) = column else { continue };
            let is_reserved = ["external_userid", "unionid", "phone"].contains(&name.as_str());
            if is_reserved || !options.sums.is_empty() {
                *column = Column::Ignored;
            }
        }
        for (index, key) in keys {
            header.columns[index] = Column::Key(key);
        }
        for sum in &options.sums {
            let index = find_column(record, &sum.column, "--sum")?;
            if header.columns[index] != Column::Ignored {
                let problem = "it is the key, or another --sum names it; choose another column";
                return Err(SheetError::cell(record.line, index, problem));
            }
            header.columns[index] = Column::Attribute(Attribute {
                name: sum.attribute.clone(),
                numeric: true,
                summed: true,
                compared: Vec::new(),
            });
        }
        header.check_duplicates(record)
    }

    /// Every column with a title is an attribute.
    pub fn without_key(record: &Record) -> Result<Self, SheetError> {
        Self::all_attributes(record, &Options::default()).check_duplicates(record)
    }

    fn all_attributes(record: &Record, options: &Options) -> Self {
        let column = |name: String| match name.as_str() {
            "" => Column::Unnamed,
            _ => Column::Attribute(Attribute {
                numeric: options.numeric.contains(&name),
                summed: false,
                compared: options.compared.get(&name).cloned().unwrap_or_default(),
                name,
            }),
        };
        let names = record.cells.iter().map(|cell| attribute_name(&cell.text()));
        Self { line: record.line, columns: names.map(column).collect() }
    }

    /// Fails if two columns are the same key or the same attribute.
    fn check_duplicates(self, record: &Record) -> Result<Self, SheetError> {
        for (index, column) in self.columns.iter().enumerate() {
            let remedy = match column {
                Column::Unnamed | Column::Ignored => continue,
                Column::Key(_) => "choose one with --key, or rename the other",
                Column::Attribute(_) => "rename or delete one of them",
            };
            if let Some(earlier) = self.columns[..index].iter().position(|other| other == column) {
                let problem = format!(
                    "{} means the same as {} in column {}; {remedy}",
                    excerpt(&record.cell(index).text()),
                    excerpt(&record.cell(earlier).text()),
                    column_letters(earlier)
                );
                return Err(SheetError::cell(record.line, index, problem));
            }
        }
        Ok(self)
    }

    pub fn attribute_names(&self) -> Vec<String> {
        let name = |column: &Column| match column {
            Column::Attribute(attribute) => Some(attribute.name.clone()),
            _ => None,
        };
        self.columns.iter().filter_map(name).collect()
    }

    /// The number of columns up to the last that has a title.
    pub fn width(&self) -> usize {
        self.columns.iter().rposition(|column| *column != Column::Unnamed).map_or(0, |at| at + 1)
    }
}

/// Finds the key columns by the first of these that applies: the column that `--key` names, the
/// columns whose title is a key's name, or the one column whose title ends in a key's name.
fn key_columns(record: &Record, options: &Options) -> Result<Vec<(usize, Key)>, SheetError> {
    if let Some(key) = &options.key {
        return Ok(vec![(find_column(record, &key.column, "--key")?, key.kind)]);
    }
    let find = |recognise: fn(&str) -> Option<Key>| -> Vec<(usize, Key)> {
        let cells = record.cells.iter().enumerate();
        cells.filter_map(|(index, cell)| Some((index, recognise(&cell.text())?))).collect()
    };
    let named = find(Key::from_title);
    if !named.is_empty() {
        return Ok(named);
    }
    let candidates = find(Key::from_title_ending);
    if let [(first, kind), (second, _), ..] = candidates[..] {
        return Err(SheetError::file(format!(
            "row {}: both {} and {} could name the customer; choose one with --key {}=COLUMN",
            record.line,
            excerpt(&record.cell(first).text()),
            excerpt(&record.cell(second).text()),
            <&str>::from(kind)
        )));
    }
    Ok(candidates)
}

fn find_column(record: &Record, title: &str, option: &str) -> Result<usize, SheetError> {
    let mut found =
        (0..record.cells.len()).filter(|&index| is_same_title(&record.cell(index).text(), title));
    match (found.next(), found.next()) {
        (Some(index), None) => Ok(index),
        (Some(_), Some(second)) => {
            let problem =
                format!("{option} names {}, but two columns have that title", excerpt(title));
            Err(SheetError::cell(record.line, second, problem))
        }
        (None, _) => Err(SheetError::file(format!(
            "{option} names the column {}, but {}",
            excerpt(title),
            record.describe()
        ))),
    }
}
