//! Imported attributes. They are read from the file when a rule needs them, not held in memory:
//! a sheet may have hundreds of columns.

use anyhow::Result;
use rusqlite::Connection;

use crate::model::records::Attributes;
use crate::store::settings::{self, Setting};
use crate::store::sql::{Sql, json};
use crate::store::{Tx, erased_ids};

pub fn of(db: &Connection, customer: &str) -> Result<Attributes> {
    let found =
        db.first("SELECT data FROM attributes WHERE external_userid = ?", [customer], |row| {
            json(row, "data")
        })?;
    Ok(found.unwrap_or_default())
}

/// Returns the id of a new import. Only one import may be between `begin` and `commit` at a time.
pub fn begin(tx: &mut Tx) -> Result<i64> {
    let id = settings::get::<i64>(tx, Setting::LastImportId)?.unwrap_or(0) + 1;
    settings::put(tx, Setting::LastImportId, id)?;
    Ok(id)
}

/// Writes a customer's changes as a JSON merge patch. Readers see it only after `commit`.
pub fn stage(tx: &mut Tx, import: i64, customer: &str, patch: &str) -> Result<()> {
    if erased_ids::is_erased(tx, customer)? {
        return Ok(());
    }
    tx.run(
        "INSERT INTO customer_attribute (external_userid, data, patch, import_id)
         VALUES (?1, '{}', ?2, ?3) ON CONFLICT DO UPDATE SET
             data = iif(import_id IN (SELECT id FROM attribute_import), json_patch(data, patch), data),
             patch = ?2, import_id = ?3",
        (customer, patch, import),
    )?;
    Ok(())
}

pub fn commit(tx: &mut Tx, import: i64) -> Result<()> {
    tx.run("INSERT INTO attribute_import (id, finished_ms) VALUES (?, ?)", [import, tx.now])?;
    Ok(())
}
