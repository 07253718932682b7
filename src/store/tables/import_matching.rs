//! Matches the rows of an import to customers, and sorts them.

use std::path::Path;

use anyhow::Result;
use rusqlite::Connection;

use crate::model::records::Attributes;
use crate::store::sql::{Json, Sql};
use crate::store::{Store, customers, file};
use crate::tuning;

/// A long read would keep the WAL from being checkpointed.
const IDS_A_READ: usize = 256;
/// For a file of up to this many rows, each phone number is looked up. For a longer one, a single
/// scan of the customers is faster.
const PHONES_SEARCHED: i64 = 20_000;

/// The kinds of key that a row may name its customer by, strongest first.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum KeyKind {
    ExternalUserid = 0,
    Unionid = 1,
    Phone = 2,
}

/// A row of the file, and the customer that its key matches.
pub struct Matched {
    pub line: u64,
    /// Its unionid or phone number. `None` if it gave `customer` itself.
    pub key: Option<String>,
    pub is_phone: bool,
    /// How many customers the key matches: 0, 1, or 2 for several.
    pub fits: u32,
    /// Meaningful only if `fits` is 1.
    pub customer: String,
    pub patch: String,
}

/// A throwaway database in which SQLite matches and sorts a file's rows, so that memory stays flat
/// and the real table is then written in key order.
pub struct ImportMatcher {
    db: Connection,
    file: tempfile::NamedTempFile,
}

impl Drop for ImportMatcher {
    fn drop(&mut self) {
        tuning::empty_in_steps(self.file.as_file());
    }
}

impl ImportMatcher {
    pub fn new(scratch_dir: &Path) -> Result<Self> {
        let file = tempfile::NamedTempFile::new_in(scratch_dir)?;
        let db = Connection::open(file.path())?;
        db.execute_batch(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -1024;
             CREATE TABLE file_row (line INTEGER PRIMARY KEY, kind INTEGER, key TEXT, patch TEXT);
             CREATE TABLE owner (kind INTEGER, key TEXT, customer TEXT, fits INTEGER, PRIMARY KEY (kind, key))
                 WITHOUT ROWID;
             BEGIN",
        )?;
        Ok(Self { db, file })
    }

    pub fn add(&self, line: u64, kind: KeyKind, key: &str, patch: &Attributes) -> Result<()> {
        self.db
            .run(
                "INSERT INTO file_row (line, kind, key, patch) VALUES (?, ?, ?, ?)",
                (line, kind as i64, key, Json(patch)),
            )
            .map(drop)
    }

    /// Finds whom each unionid and phone number belongs to.
    pub fn find_owners(&self, data_dir: &Path) -> Result<()> {
        let db = &self.db;
        db.execute_batch("COMMIT")?;
        let keys = "(SELECT key FROM file_row WHERE kind = ?1 GROUP BY key)";
        let phones = "SELECT value AS key, external_userid FROM t_wecom_customer, json_each(phone)
                      WHERE phone != '[]'";
        let is_short = db.one::<i64>("SELECT count(*) FROM file_row", [])? <= PHONES_SEARCHED;
        for kind in db.column::<i64>("SELECT DISTINCT kind FROM file_row WHERE kind > 0", [])? {
            let holders = match kind {
                1 => format!(
                    "SELECT key, external_userid FROM {keys} CROSS JOIN t_wecom_customer ON unionid = key"
                ),
                _ if is_short => format!(
                    "{phones} AND external_userid IN (SELECT external_userid FROM {keys}
                         CROSS JOIN customer_search ON words MATCH json_quote(key))"
                ),
                _ => phones.into(),
            };
            let fill = format!(
                "INSERT INTO owner (kind, key, customer, fits) SELECT ?1, key, min(external_userid),
                     1 + (min(external_userid) != max(external_userid)) FROM ({holders}) GROUP BY key"
            );
            db.run("ATTACH ? AS shadow", [file::path(data_dir).to_string_lossy()])?;
            db.run(&fill, [kind])?;
            db.execute_batch("DETACH shadow")?;
        }
        Ok(())
    }

    /// Visits the rows in order of customer, and each customer's in the file's order.
    pub fn each(&self, store: &Store, mut visit: impl FnMut(Matched) -> Result<()>) -> Result<()> {
        let mut query = self.db.prepare(
            "SELECT iif(kind = 0, key, ifnull(customer, '')) AS customer, line,
                    iif(kind = 0, NULL, key) AS key, kind = 2 AS is_phone, ifnull(fits, 0) AS fits, patch
             FROM file_row LEFT JOIN owner USING (kind, key) ORDER BY 1, 2",
        )?;
        let mut rows = query.query_map([], |row| {
            Ok(Matched {
                line: row.get("line")?,
                key: row.get("key")?,
                is_phone: row.get("is_phone")?,
                fits: row.get("fits")?,
                customer: row.get("customer")?,
                patch: row.get("patch")?,
            })
        })?;
        loop {
            let mut batch: Vec<Matched> =
                rows.by_ref().take(IDS_A_READ).collect::<Result<_, _>>()?;
            if batch.is_empty() {
                return Ok(());
            }
            store.read(|db| {
                for row in batch.iter_mut().filter(|row| row.key.is_none()) {
                    row.fits = customers::exists(db, &row.customer)?.into();
                }
                Ok(())
            })?;
            batch.into_iter().try_for_each(&mut visit)?;
        }
    }
}
