//! Finds the header row, which may have titles and notes above it.

use std::ops::ControlFlow;

use super::error::{SheetError, excerpt};
use super::header::Header;
use super::key::Key;
use super::limits;
use super::options::{Options, is_same_title};
use super::table::{Record, Source};
use crate::model::phone::phone;
use crate::model::text::attribute_name;

/// What marks a row as the header.
#[derive(Clone, Copy)]
pub enum Wanted<'a> {
    /// A column that holds the customers' key.
    Customers(&'a Options),
    /// All of these columns.
    Columns(&'a [&'a str]),
}

impl Wanted<'_> {
    fn is_in(self, record: &Record) -> bool {
        let titles = || record.cells.iter().map(|cell| cell.text());
        match self {
            Self::Customers(Options { key: Some(key), .. }) => {
                titles().any(|title| is_same_title(&title, &key.column))
            }
            Self::Customers(_) => names_a_key(record, Key::from_title),
            Self::Columns(names) => {
                names.iter().all(|name| titles().any(|title| attribute_name(&title) == *name))
            }
        }
    }

    /// Whether a title ends in the name of a key, as `买家手机号` does.
    fn may_be_in(self, record: &Record) -> bool {
        matches!(self, Self::Customers(Options { key: None, .. }))
            && names_a_key(record, Key::from_title_ending)
    }
}

/// The outcome of looking for a header at the top of a source.
#[derive(Default)]
pub struct HeaderSearch {
    pub header: Option<Record>,
    /// No title in the header is the name of a key, but one ends in such a name.
    pub is_guess: bool,
    /// The widest row that was not taken for the header. If there is no header, the error message
    /// shows this row.
    widest: Record,
}

/// How good a search's outcome is. Having a header counts first, then the number of columns.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    pub has_header: bool,
    pub filled_cells: usize,
}

impl HeaderSearch {
    pub fn run(source: &mut dyn Source, wanted: Wanted) -> anyhow::Result<Self> {
        let mut search = Self::default();
        let mut seen = 0;
        let scanned = source.scan(&mut |record| {
            seen += 1;
            if search.consider(record, wanted).is_break() || seen == limits::HEADER_SEARCH_ROWS {
                return Ok(ControlFlow::Break(()));
            }
            Ok(ControlFlow::Continue(()))
        });
        // After a guess, the search went on into the data. An error there is reported later, when
        // the rows are read.
        if !search.is_guess {
            scanned?;
        }
        Ok(search)
    }

    /// Takes the row as the header if it is the best so far. Breaks when the header is certain.
    fn consider(&mut self, record: &Record, wanted: Wanted) -> ControlFlow<()> {
        // Only a wider row can replace a header, since data rows may hold a word such as `手机`.
        let is_wider = width(record) > self.header.as_ref().map_or(1, width);
        if is_wider && wanted.is_in(record) {
            self.header = Some(record.clone());
            self.is_guess = false;
            return ControlFlow::Break(());
        }
        if is_wider && wanted.may_be_in(record) {
            self.header = Some(record.clone());
            self.is_guess = true;
        } else if wanted.is_in(record) {
            // A row with only a key's name may be the sheet's title, so the search goes on.
            if self.header.is_none() {
                self.header = Some(record.clone());
            }
        } else if width(record) > width(&self.widest) {
            self.widest = record.clone();
        }
        ControlFlow::Continue(())
    }

    pub fn rank(&self) -> Rank {
        let best_row = self.header.as_ref().unwrap_or(&self.widest);
        Rank { has_header: self.header.is_some(), filled_cells: width(best_row) }
    }

    pub fn into_header(self, wanted: Wanted) -> Result<Header, SheetError> {
        if let Some(record) = &self.header {
            return match wanted {
                Wanted::Customers(options) => Header::with_key(record, options),
                Wanted::Columns(_) => Header::without_key(record),
            };
        }
        let found = if self.widest.is_blank() {
            "the file is empty".to_owned()
        } else {
            self.widest.describe()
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

/// The number of cells that are not empty.
fn width(record: &Record) -> usize {
    record.cells.iter().filter(|cell| !cell.is_empty()).count()
}

/// Whether `recognise` finds a key's title in the row. `电话` with a phone number in the next cell
/// does not count, because that is a line of a letterhead.
fn names_a_key(record: &Record, recognise: fn(&str) -> Option<Key>) -> bool {
    record.cells.iter().enumerate().any(|(index, cell)| match recognise(&cell.text()) {
        Some(Key::Phone) => phone(&record.cell(index + 1).text()).is_none_or(|p| p.len() < 10),
        key => key.is_some(),
    })
}
