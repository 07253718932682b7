//! Reads the audit log.

use anyhow::Result;

use super::{Page, PageQuery};
use crate::hub::Hub;
use crate::store::audit::{self, Entry};

/// Newest first; `q` is an actor, an action or a subject.
pub fn page(hub: &Hub, query: &PageQuery) -> Result<Page<Entry>> {
    let before = query.numeric_cursor()?.unwrap_or(i64::MAX);
    let items = hub.store.read(|db| audit::before(db, query.q.trim(), before, query.limit()))?;
    Ok(Page { next_cursor: query.next_cursor(&items, |last| last.id.to_string()), items })
}
