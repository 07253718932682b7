//! Who has been erased. Only a digest of each id is kept, so that no pull or message stores the
//! customer again.

use anyhow::Result;
use rusqlite::Connection;
use sha2::{Digest, Sha256};

use crate::store::Tx;
use crate::store::sql::Sql;
use crate::store::tx::Touched;

pub(in crate::store) fn digest(id: &str) -> [u8; 32] {
    Sha256::digest(id).into()
}

pub fn is_erased(db: &Connection, id: &str) -> Result<bool> {
    has_digest(db, digest(id))
}

pub(in crate::store) fn has_digest(db: &Connection, digest: [u8; 32]) -> Result<bool> {
    db.any("SELECT 1 FROM erased WHERE digest = ?", [digest])
}

/// Those of `ids` who are not erased.
pub fn others(db: &Connection, ids: &[String]) -> Result<Vec<String>> {
    let mut others = Vec::new();
    for id in ids {
        if !is_erased(db, id)? {
            others.push(id.clone());
        }
    }
    Ok(others)
}

pub(in crate::store) fn add(tx: &mut Tx, id: &str) -> Result<()> {
    tx.run("INSERT OR IGNORE INTO erased (digest) VALUES (?)", [digest(id)])?;
    tx.touch(Touched::Erased(digest(id)));
    Ok(())
}

/// Lets the next pull bring the customer back. Returns whether they were erased.
pub fn lift(tx: &mut Tx, id: &str) -> Result<bool> {
    tx.touch(Touched::Erased(digest(id)));
    Ok(tx.run("DELETE FROM erased WHERE digest = ?", [digest(id)])? > 0)
}
