//! Finding the header row below whatever titles and notes stand above it.

use crate::model::text::attribute_name;
use std::ops::ControlFlow;

use super::error::{SheetError, excerpt};
use super::header::Header;
use super::key::Key;
use super::limits;
use super::options::{Options, is_same_title};
use super::table::{Record, Source};
use crate::model::phone::phone;

/// What marks a row as the header.
#[derive(Clone, Copy)]
pub enum Wanted<'a> {
    /// A customer's key.
    Customers(&'a Options),
    Columns(&'a [&'a str]),
}

impl Wanted<'_> {
    fn is_in(self, record: &Record) -> bool {
        let titles = || record.cells.iter().map(|cell| cell.text());
        match self {
            Self::Customers(Options { key: Some(key), .. }) => {
                titles().any(|title| is_same_title(&title, &key.column))
            }
            Self::Customers(_) => names_a_key(record, Key::named),
            Self::Columns(names) => {
                names.iter().all(|name| titles().any(|title| attribute_name(&title) == *name))
            }
        }
    }

    fn may_be_in(self, record: &Record) -> bool {
        matches!(self, Self::Customers(Options { key: None, .. }))
            && names_a_key(record, Key::ending)
    }
}

/// The outcome of looking for a header at the top of a source.
#[derive(Default)]
pub struct Search {
    pub header: Option<Record>,
    /// The header has no key's name, only a title that ends in one.
    pub is_guess: bool,
    /// The row most like a header although it names no key, to show in the message.
    widest: Record,
}

impl Search {
    pub fn run(source: &mut dyn Source, wanted: Wanted) -> anyhow::Result<Self> {
        let mut search = Self::default();
        let mut seen = 0;
        let scanned = source.scan(&mut |record| {
            seen += 1;
            // Only a wider row replaces a guess, since data can hold a word such as `手机`.
            let is_wider = width(record) > search.header.as_ref().map_or(1, width);
            if is_wider && wanted.is_in(record) {
                search.header = Some(record.clone());
                search.is_guess = false;
                return Ok(ControlFlow::Break(()));
            } else if is_wider && wanted.may_be_in(record) {
                search.header = Some(record.clone());
                search.is_guess = true;
            } else if wanted.is_in(record) {
                // A key's name alone may be a title, so it counts only if nothing better follows.
                search.header.get_or_insert_with(|| record.clone());
            } else if width(record) > width(&search.widest) {
                search.widest = record.clone();
            }
            Ok(match seen {
                limits::HEADER_SEARCH_ROWS => ControlFlow::Break(()),
                _ => ControlFlow::Continue(()),
            })
        });
        // A fault below a guessed header is reported when the rows are read.
        if !search.is_guess {
            scanned?;
        }
        Ok(search)
    }

    /// Orders searches of one file: a header beats none, then more columns beat fewer.
    pub fn rank(&self) -> (bool, usize) {
        (self.header.is_some(), width(self.header.as_ref().unwrap_or(&self.widest)))
    }

    pub fn into_header(self, wanted: Wanted) -> Result<Header, SheetError> {
        if let Some(record) = &self.header {
            return match wanted {
                Wanted::Customers(options) => Header::with_key(record, options),
                Wanted::Columns(_) => Header::without_key(record),
            };
        }
        let found = match self.widest.is_blank() {
            true => "the file is empty".to_owned(),
            false => self.widest.describe(),
        };
        Err(SheetError::file(match wanted {
            Wanted::Customers(Options { key: Some(key), .. }) => {
                format!("--key names the column {}, but {found}", excerpt(&key.column))
            }
            Wanted::Customers(_) => format!(
                "no key column: {found}; give a column the title external_userid, unionid or \
                 phone, or name it with --key, as in --key phone=COLUMN"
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
fn names_a_key(record: &Record, recognise: fn(&str) -> Option<Key>) -> bool {
    record.cells.iter().enumerate().any(|(index, cell)| match recognise(&cell.text()) {
        Some(Key::Phone) => phone(&record.cell(index + 1).text()).is_none_or(|p| p.len() < 10),
        key => key.is_some(),
    })
}
