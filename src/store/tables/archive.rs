//! The archive reader's cursor. It is committed with the messages that it passes.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use crate::model::time::Millis;
use crate::store::Tx;
use crate::store::settings::{self, Setting};
use crate::store::sql::Json;

/// Its times are by the wall clock.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Cursor {
    /// The next pull starts after this record.
    pub seq: u64,
    /// The time of the first start, until the backlog from before it has been passed.
    pub backlog_before_ms: Option<Millis>,
    /// Whatever was said before this has been read, or is reported as lost.
    pub read_through_ms: Millis,
    /// For each key version, the first records that failed since it last decrypted one.
    pub failures: BTreeMap<u32, BTreeSet<u64>>,
    /// The latest gap.
    pub gap: Option<Gap>,
}

/// A span whose records WeCom deleted before they were read.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Gap {
    pub from_ms: Millis,
    pub until_ms: Millis,
    pub found_ms: Millis,
}

/// `None` before the first start with an `[archive]` section.
pub fn cursor(db: &Connection) -> Result<Option<Cursor>> {
    Ok(settings::get(db, Setting::Archive)?.map(|Json(cursor)| cursor))
}

pub fn put_cursor(tx: &mut Tx, cursor: &Cursor) -> Result<()> {
    settings::put(tx, Setting::Archive, Json(cursor))
}
