//! Paging for listings.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Rejection;

const DEFAULT_PAGE: usize = 50;
const LARGEST_PAGE: usize = 1000;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PageQuery {
    /// Text to search for.
    pub q: String,
    /// The previous page's `next_cursor`.
    pub cursor: String,
    /// 50 by default, and at most 1,000.
    pub limit: Option<usize>,
}

/// For a listing that has no search.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Paging {
    /// The previous page's `next_cursor`.
    cursor: String,
    /// 50 by default, and at most 1,000.
    limit: Option<usize>,
}

impl From<Paging> for PageQuery {
    fn from(Paging { cursor, limit }: Paging) -> Self {
        Self { q: String::new(), cursor, limit }
    }
}

impl PageQuery {
    pub(super) fn limit(&self) -> usize {
        self.limit.unwrap_or(DEFAULT_PAGE).clamp(1, LARGEST_PAGE)
    }

    pub(super) fn numeric_cursor(&self) -> Result<Option<i64>, Rejection> {
        if self.cursor.is_empty() {
            return Ok(None);
        }
        let invalid = |_| Rejection::invalid("pass `cursor` as the previous page gave it");
        self.cursor.parse().map(Some).map_err(invalid)
    }

    /// The cursor for the page after `items`; `None` if they do not fill a page.
    pub(super) fn next_cursor<T>(
        &self,
        items: &[T],
        cursor: impl Fn(&T) -> String,
    ) -> Option<String> {
        items.last().filter(|_| items.len() >= self.limit()).map(cursor)
    }
}

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "{T}Page")]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Null on the last page.
    pub next_cursor: Option<String>,
}
