//! What operators and other systems can ask for. The admin API and the commands both
//! call these, so each answer is worked out in one place. Everything here blocks.

pub mod audit;
pub mod codes;
pub mod doctor;
pub mod export;
pub mod history;
pub mod import;
pub mod masking;
pub mod messages;
pub mod metrics;
pub mod org;
pub mod outbox;
pub mod overview;
pub mod phones;
pub mod rules;
pub mod sandbox;
pub mod sends;
pub mod setup;
pub mod shadow;
pub mod status;
pub mod vitals;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The caller's mistake, as opposed to ours. Its message is safe to show them.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Rejection {
    pub status: u16,
    pub code: &'static str,
    pub message: String,
}

impl Rejection {
    pub fn new(status: u16, code: &'static str, message: impl Into<String>) -> Self {
        Self { status, code, message: message.into() }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(400, "invalid", message)
    }

    pub fn not_found(what: &str) -> Self {
        Self::new(404, "not_found", format!("no such {what}"))
    }
}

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
    fn limit(&self) -> usize {
        self.limit.unwrap_or(DEFAULT_PAGE).clamp(1, LARGEST_PAGE)
    }

    fn numeric_cursor(&self) -> Result<Option<i64>, Rejection> {
        let parsed = (!self.cursor.is_empty()).then(|| self.cursor.parse());
        parsed
            .transpose()
            .map_err(|_| Rejection::invalid("pass `cursor` as the previous page gave it"))
    }

    /// The cursor after `items`, unless they are the last.
    fn after<T>(&self, items: &[T], cursor: impl Fn(&T) -> String) -> Option<String> {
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
