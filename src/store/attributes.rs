//! Imported attributes. They are read from the file when a rule needs them, not held in memory:
//! a sheet may have hundreds of columns.

use std::path::Path;

use anyhow::Result;
use rusqlite::Connection;

use super::settings::{self, Setting};
use super::sql::{Json, Sql, json};
use super::{Tx, erase, file};
use crate::model::records::Attributes;

/// Up to this many rows, each phone number is searched for. Past it, one walk of the shadow is quicker.
const PHONES_SEARCHED: i64 = 20_000;

pub fn of(db: &Connection, customer: &str) -> Result<Attributes> {
    let found =
        db.first("SELECT data FROM attributes WHERE external_userid = ?", [customer], |row| {
            json(row, 0)
        })?;
    Ok(found.unwrap_or_default())
}

/// Only one import may be between `begin` and `commit` at a time.
pub fn begin(tx: &mut Tx) -> Result<i64> {
    let id = settings::get::<i64>(tx, Setting::LastImportId)?.unwrap_or(0) + 1;
    settings::put(tx, Setting::LastImportId, id)?;
    Ok(id)
}

/// Writes a customer's changes, a JSON merge patch, where no reader sees them yet.
pub fn stage(tx: &mut Tx, import: i64, customer: &str, patch: &str) -> Result<()> {
    if erase::is_erased(tx, customer)? {
        return Ok(());
    }
    tx.run(
        "INSERT INTO customer_attribute VALUES (?1, '{}', ?2, ?3) ON CONFLICT DO UPDATE SET
             data = iif(import_id IN (SELECT id FROM attribute_import), json_patch(data, patch), data),
             patch = ?2, import_id = ?3",
        (customer, patch, import),
    )
    .map(drop)
}

pub fn commit(tx: &mut Tx, import: i64) -> Result<()> {
    tx.run("INSERT INTO attribute_import VALUES (?, ?)", [import, tx.now]).map(drop)
}

/// The kinds of key that a row may name its customer by, strongest first.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum KeyKind {
    ExternalUserid = 0,
    Unionid = 1,
    Phone = 2,
}

/// A row of the file, and whom its key fits.
pub struct Matched {
    pub line: u64,
    pub key: String,
    pub is_phone: bool,
    pub fits: u32,
    /// Meaningful when it fits exactly one.
    pub customer: String,
    pub patch: String,
}

/// A throwaway database in which SQLite matches and sorts a file's rows, so that memory stays flat
/// and the real table is then written in key order.
pub struct Workbench {
    db: Connection,
    _file: tempfile::NamedTempFile,
}

impl Workbench {
    pub fn new(scratch_dir: &Path) -> Result<Self> {
        let file = tempfile::NamedTempFile::new_in(scratch_dir)?;
        let mut db = Connection::open(file.path())?;
        file::take_turns_in_queries(&mut db)?;
        db.execute_batch(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -8192;
             CREATE TABLE file_row (line INTEGER PRIMARY KEY, kind INTEGER, key TEXT, patch TEXT);
             CREATE TABLE owner (kind INTEGER, key TEXT, customer TEXT, fits INTEGER, PRIMARY KEY (kind, key))
                 WITHOUT ROWID;
             BEGIN",
        )?;
        Ok(Self { db, _file: file })
    }

    pub fn add(&self, line: u64, kind: KeyKind, key: &str, patch: &Attributes) -> Result<()> {
        self.db
            .run("INSERT INTO file_row VALUES (?, ?, ?, ?)", (line, kind as i64, key, Json(patch)))
            .map(drop)
    }

    /// Looks every key up in the shadow.
    pub fn match_against(&self, data_dir: &Path) -> Result<()> {
        let db = &self.db;
        db.execute_batch("COMMIT")?;
        db.run("ATTACH ? AS shadow", [file::path(data_dir).to_string_lossy()])?;
        let keys = "(SELECT key FROM file_row WHERE kind = ?1 GROUP BY key)";
        let by_column = |name| {
            format!(
                "SELECT key, external_userid FROM {keys} CROSS JOIN t_wecom_customer ON {name} = key"
            )
        };
        let phones = "SELECT value AS key, external_userid FROM t_wecom_customer, json_each(phone)
                      WHERE phone != '[]'";
        let is_short = db.one::<i64>("SELECT count(*) FROM file_row", [])? <= PHONES_SEARCHED;
        for kind in db.column::<i64>("SELECT DISTINCT kind FROM file_row", [])? {
            let holders = match kind {
                0 => by_column("external_userid"),
                1 => by_column("unionid"),
                _ if is_short => format!(
                    "{phones} AND external_userid IN (SELECT external_userid FROM {keys}
                         CROSS JOIN customer_search ON words MATCH json_quote(key))"
                ),
                _ => phones.into(),
            };
            let fill = format!(
                "INSERT INTO owner SELECT ?1, key, min(external_userid),
                     1 + (min(external_userid) != max(external_userid)) FROM ({holders}) GROUP BY key"
            );
            db.run(&fill, [kind])?;
        }
        Ok(db.execute_batch("DETACH shadow")?)
    }

    /// Rows that fit nobody or several come first, in the file's order; the rest by customer.
    pub fn each(&self, mut visit: impl FnMut(Matched) -> Result<()>) -> Result<()> {
        let mut query = self.db.prepare(
            "SELECT line, key, kind = 2, ifnull(fits, 0), iif(fits = 1, customer, ''), patch
             FROM file_row LEFT JOIN owner USING (kind, key) ORDER BY 5, 1",
        )?;
        let mut rows = query.query([])?;
        while let Some(row) = rows.next()? {
            let (line, key, is_phone, fits, customer, patch) = row.try_into()?;
            visit(Matched { line, key, is_phone, fits, customer, patch })?;
        }
        Ok(())
    }
}
