//! What an import tells its user.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::records::Attributes;
use crate::ops::{masking, phones};
use crate::sheet::{Key, Row, RowKey};
use crate::store::import_matching::Matched;

const ROWS_LISTED: usize = 1000;
const KEY_CHARS: usize = 256;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Unmatched {
    pub row: u64,
    /// What it has in its key column. A phone number is masked.
    pub key: String,
    pub reason: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Repeated {
    pub row: u64,
    /// The first row for the same customer.
    pub first_row: u64,
    pub reason: String,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Imported {
    /// False for a preview, which changes nothing.
    pub applied: bool,
    pub format: String,
    pub attributes: Vec<String>,
    pub rows: u64,
    pub matched: u64,
    pub unmatched: u64,
    /// The first thousand.
    pub unmatched_rows: Vec<Unmatched>,
    /// Matched rows that repeat a value of an earlier row for their customer. It counts once.
    #[serde(default)]
    pub repeated: u64,
    /// The first thousand.
    #[serde(default)]
    pub repeated_rows: Vec<Repeated>,
    /// In a preview: how the first few rows were read.
    pub sample: Vec<Attributes>,
}

impl Imported {
    pub(super) fn count(&mut self, row: &Matched) {
        if row.fits == 1 {
            self.rows += 1;
            self.matched += 1;
            return;
        }
        let key = row.key.as_ref().unwrap_or(&row.customer);
        let key = if row.is_phone { phones::mask_number(key) } else { key.clone() };
        let reason =
            if row.fits == 0 { "it matches nobody" } else { "it fits more than one customer" };
        self.leave_out(row.line, &key, reason);
    }

    /// For a row that has no key to match by.
    pub(super) fn count_without_key(&mut self, row: &Row) {
        let (key, reason) = match &row.key {
            RowKey::Unusable(Key::Phone, text) => (text.as_str(), "it has no whole phone number"),
            RowKey::Unusable(_, text) => (text.as_str(), "it matches nobody"),
            _ => ("", "it has no id or phone number"),
        };
        self.leave_out(row.line, key, reason);
    }

    fn leave_out(&mut self, row: u64, key: &str, reason: &str) {
        self.rows += 1;
        self.unmatched += 1;
        let key = masking::shorten(key, KEY_CHARS).into();
        self.unmatched_rows.push(Unmatched { row, key, reason: reason.into() });
        if self.unmatched_rows.len() == 2 * ROWS_LISTED {
            self.keep_first_rows();
        }
    }

    pub(super) fn count_repeat(&mut self, row: u64, first_row: u64) {
        self.repeated += 1;
        let reason = format!(
            "it repeats a value for the customer of row {first_row}, which counts once; \
             to add amounts up, use --sum NAME=COLUMN"
        );
        self.repeated_rows.push(Repeated { row, first_row, reason });
        if self.repeated_rows.len() == 2 * ROWS_LISTED {
            self.keep_first_rows();
        }
    }

    /// Rows are counted in the order of their customers, and listed in the order of the file.
    pub(super) fn keep_first_rows(&mut self) {
        self.unmatched_rows.sort_by_key(|unmatched| unmatched.row);
        self.unmatched_rows.truncate(ROWS_LISTED);
        self.repeated_rows.sort_by_key(|repeated| repeated.row);
        self.repeated_rows.truncate(ROWS_LISTED);
    }
}
