//! Single named values, such as cursors and flags.

use anyhow::Result;
use rusqlite::types::FromSql;
use rusqlite::{Connection, ToSql};
use strum::IntoStaticStr;

use crate::store::sql::Sql;

#[derive(Clone, Copy, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Setting {
    CorpId,
    InboxCursor,
    /// JSON: the message whose image OCR began to read last, and how often it has begun.
    ImageAttempts,
    /// When the first import finished.
    Imported,
    /// Present from a restore until the next complete reconcile.
    Restored,
    /// When the backup was made. Only a backup has it, and opening the file replaces it by
    /// `Restored`.
    BackupTaken,
    /// When a backup was last opened as the database.
    RestoredAt,
    /// Present while a reconcile is wanted that has not begun.
    SyncRequested,
    /// A hash of the VIP config and the tag names from which the stored levels were worked out.
    VipBasis,
    /// The highest attribute import ever begun, so that an abandoned one's id is not used again.
    LastImportId,
    /// JSON: how far the conversation archive has been read. See `archive.rs`.
    Archive,
    /// JSON: how far the outbox has been brought in line with a changed pause switch.
    PauseReview,
    /// Present once WeCom has sent any event about customers, their groups or their tags.
    CustomerEventSeen,
    /// How many people's permissions have changed during a storm that has no row yet.
    EarlyStormChanges,
    /// When the appliance last started, in Unix seconds.
    StartedAt,
    /// JSON: what the traffic has shown about each assumption.
    Assumptions,
    /// Present once any verified event or 微信客服 notification has arrived.
    EventSeen,
}

pub fn get<T: FromSql>(db: &Connection, setting: Setting) -> Result<Option<T>> {
    db.maybe("SELECT value FROM setting WHERE name = ?", [<&str>::from(setting)])
}

pub fn has(db: &Connection, setting: Setting) -> Result<bool> {
    Ok(get::<rusqlite::types::Value>(db, setting)?.is_some())
}

pub fn put(db: &Connection, setting: Setting, value: impl ToSql) -> Result<()> {
    db.run("REPLACE INTO setting (name, value) VALUES (?, ?)", (<&str>::from(setting), value))?;
    Ok(())
}

pub fn remove(db: &Connection, setting: Setting) -> Result<()> {
    db.run("DELETE FROM setting WHERE name = ?", [<&str>::from(setting)])?;
    Ok(())
}
