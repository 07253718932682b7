//! Finding the header row and the meaning of its columns.

use std::collections::HashSet;
use std::ops::ControlFlow;

use super::cell::{half_width, trim};
use super::error::{SheetError, column_letters, excerpt};
use super::limits;
use super::phone::phone;
use super::table::{Record, Source};

/// The form in which attribute names are stored and compared.
pub fn attribute_name(name: &str) -> String {
    trim(name).to_lowercase()
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Key {
    ExternalUserid,
    Unionid,
    Phone,
}

impl Key {
    fn named(name: &str) -> Option<Self> {
        let letters: String =
            name.chars().map(half_width).filter(|c| !" _-.*:".contains(*c)).collect();
        match letters.to_lowercase().as_str() {
            "externaluserid" | "外部联系人id" | "外部联系人userid" => {
                Some(Self::ExternalUserid)
            }
            "unionid" | "微信unionid" => Some(Self::Unionid),
            "phone" | "phonenumber" | "phoneno" | "mobile" | "mobilephone" | "mobilenumber"
            | "mobileno" | "cellphone" | "tel" | "telephone" | "手机" | "手机号" | "手机号码"
            | "电话" | "电话号码" | "联系电话" | "移动电话" => Some(Self::Phone),
            _ => None,
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Column {
    Unnamed,
    Key(Key),
    Attribute { name: String, numeric: bool },
}

#[derive(Debug)]
pub struct Header {
    pub line: u64,
    pub columns: Vec<Column>,
}

impl Header {
    pub fn new(record: &Record, numeric: &HashSet<String>) -> Result<Self, SheetError> {
        let mut columns = Vec::new();
        for (index, cell) in record.cells.iter().enumerate() {
            let title = cell.text();
            let name = attribute_name(&title);
            let column = match Key::named(&name) {
                Some(key) => Column::Key(key),
                None if name.is_empty() => Column::Unnamed,
                None => Column::Attribute {
                    numeric: numeric.iter().any(|other| attribute_name(other) == name),
                    name,
                },
            };
            if column != Column::Unnamed
                && let Some(earlier) = columns.iter().position(|other| *other == column)
            {
                let problem = format!(
                    "{} means the same as {} in column {}; rename or delete one of them",
                    excerpt(&title),
                    excerpt(&record.cell(earlier).text()),
                    column_letters(earlier)
                );
                return Err(SheetError::cell(record.line, index, problem));
            }
            columns.push(column);
        }
        Ok(Self { line: record.line, columns })
    }

    pub fn attribute_names(&self) -> Vec<String> {
        let name = |column: &Column| match column {
            Column::Attribute { name, .. } => Some(name.clone()),
            _ => None,
        };
        self.columns.iter().filter_map(name).collect()
    }
}

/// What marks a row as the header.
#[derive(Clone, Copy)]
pub enum Wanted<'a> {
    /// A customer's key. These attributes must hold numbers.
    Customers {
        numeric: &'a HashSet<String>,
    },
    Columns(&'a [&'a str]),
}

impl Wanted<'_> {
    fn is_in(self, record: &Record) -> bool {
        let has =
            |name: &&str| record.cells.iter().any(|cell| attribute_name(&cell.text()) == *name);
        match self {
            Self::Customers { .. } => names_a_key(record),
            Self::Columns(names) => names.iter().all(has),
        }
    }
}

/// The outcome of looking for a header at the top of a source.
#[derive(Default)]
pub struct Search {
    pub header: Option<Record>,
    /// The row most like a header although it names no key, to show in the message.
    widest: Record,
}

impl Search {
    pub fn run(source: &mut dyn Source, wanted: Wanted) -> anyhow::Result<Self> {
        let mut search = Self::default();
        let mut seen = 0;
        source.scan(&mut |record| {
            seen += 1;
            if wanted.is_in(record) {
                // A key's name alone may be a title, so it counts only if nothing better follows.
                if width(record) > 1 {
                    search.header = Some(record.clone());
                    return Ok(ControlFlow::Break(()));
                }
                search.header.get_or_insert_with(|| record.clone());
            } else if width(record) > width(&search.widest) {
                search.widest = record.clone();
            }
            Ok(match seen {
                limits::HEADER_SEARCH_ROWS => ControlFlow::Break(()),
                _ => ControlFlow::Continue(()),
            })
        })?;
        Ok(search)
    }

    /// Orders searches of one file: a header beats none, then more columns beat fewer.
    pub fn rank(&self) -> (bool, usize) {
        (self.header.is_some(), width(self.header.as_ref().unwrap_or(&self.widest)))
    }

    pub fn into_header(self, wanted: Wanted) -> Result<Header, SheetError> {
        if let Some(record) = &self.header {
            return match wanted {
                Wanted::Customers { numeric } => Header::new(record, numeric),
                Wanted::Columns(_) => Header::new(record, &HashSet::new()),
            };
        }
        let found = if self.widest.is_blank() {
            "the file is empty".to_owned()
        } else {
            let cells = self.widest.cells.iter().filter(|cell| !cell.is_empty());
            let names: Vec<_> = cells.take(8).map(|cell| excerpt(&cell.text())).collect();
            format!("row {} has {}", self.widest.line, names.join(", "))
        };
        Err(SheetError::file(match wanted {
            Wanted::Customers { .. } => format!(
                "no key column: {found}; the header needs a column named external_userid, unionid or phone"
            ),
            Wanted::Columns(names) => {
                format!("{found}; the header needs the columns {}", names.join(" and "))
            }
        }))
    }
}

fn width(record: &Record) -> usize {
    record.cells.iter().filter(|cell| !cell.is_empty()).count()
}

/// A letterhead's `电话 | 010-12345678` is a label and its value, not a header.
fn names_a_key(record: &Record) -> bool {
    record.cells.iter().enumerate().any(|(index, cell)| match Key::named(&cell.text()) {
        Some(Key::Phone) => phone(&record.cell(index + 1).text()).is_none_or(|p| p.len() < 10),
        key => key.is_some(),
    })
}
