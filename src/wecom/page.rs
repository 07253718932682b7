//! One page of a listing that WeCom pages with a cursor.

use super::errcode::CallError;

pub struct Page<T> {
    pub items: Vec<T>,
    /// Empty on the last page.
    pub next_cursor: String,
}

/// The page that was read with `cursor`. Getting the same cursor back is an error, because the
/// listing would never end.
pub(super) fn page<T>(
    items: Vec<T>,
    cursor: &str,
    next_cursor: Option<String>,
) -> Result<Page<T>, CallError> {
    match next_cursor.unwrap_or_default() {
        next if !next.is_empty() && next == cursor => Err(CallError::listing_loops()),
        next_cursor => Ok(Page { items, next_cursor }),
    }
}
