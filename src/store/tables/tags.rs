//! The library of corp customer tags.

use anyhow::Result;
use rusqlite::Connection;

use crate::index::{EVERY_TAG, TagLibrary};
use crate::model::ids::TagId;
use crate::model::records::Tag;
use crate::store::Tx;
use crate::store::sql::Sql;
use crate::store::tx::Touched;

pub fn library(db: &Connection) -> Result<TagLibrary> {
    let mut library = TagLibrary::default();
    let stored = db.rows("SELECT tag_id, group_id, path, deleted FROM corp_tag", [], |row| {
        let tag =
            Tag { id: row.get("tag_id")?, group: row.get("group_id")?, path: row.get("path")? };
        Ok((tag, row.get::<_, bool>("deleted")?))
    })?;
    for (tag, is_deleted) in stored {
        if is_deleted {
            library.deleted.insert(tag.id);
        } else {
            library.tags.insert(tag.id.clone(), tag);
        }
    }
    let in_doubt =
        db.column::<TagId>("SELECT aspect FROM refetch_mark WHERE kind = 'tags' AND doubt", [])?;
    library.in_doubt.extend(in_doubt);
    Ok(library)
}

/// Whether the library lists, or once listed, a tag of this group.
pub fn knows_group(db: &Connection, group: &TagId) -> Result<bool> {
    db.any("SELECT 1 FROM corp_tag WHERE group_id = ?", [group])
}

/// Marks a tag as deleted, or every tag of a tag group, since WeCom sends one event for the whole
/// group.
pub fn delete(tx: &mut Tx, id: &TagId) -> Result<()> {
    tx.run(
        "INSERT OR IGNORE INTO corp_tag (tag_id, group_id, path, deleted) VALUES (?, '', '', 1)",
        [id],
    )?;
    tx.run("UPDATE corp_tag SET deleted = 1 WHERE tag_id = ?1 OR group_id = ?1", [id])?;
    tx.touch(Touched::Library);
    Ok(())
}

/// Stores a whole listing. The tags and groups in `unsettled` are skipped, because the listing may
/// be older than their latest events. Returns how many tags changed.
pub fn replace(tx: &mut Tx, listed: &[Tag], unsettled: &[TagId]) -> Result<usize> {
    let mut old = library(tx)?.tags;
    let settled = |tag: &Tag| !unsettled.contains(&tag.id) && !unsettled.contains(&tag.group);
    let mut changed = 0;
    for tag in listed {
        if old.remove(&tag.id).as_ref() != Some(tag) && settled(tag) {
            changed += tx.run(
                "REPLACE INTO corp_tag (tag_id, group_id, path, deleted) VALUES (?, ?, ?, 0)",
                (&tag.id, &tag.group, &tag.path),
            )?;
        }
    }
    for gone in old.values().filter(|tag| settled(tag)) {
        changed += tx.run("UPDATE corp_tag SET deleted = 1 WHERE tag_id = ?", [&gone.id])?;
    }
    tx.touch(Touched::Library);
    Ok(changed)
}

/// Forgets the name of a tag, or of a group's tags, after a rename whose new name is unknown. Rules
/// that use the id still match.
pub fn forget_name(tx: &mut Tx, id: &str) -> Result<()> {
    tx.touch(Touched::Library);
    tx.run("UPDATE corp_tag SET path = '' WHERE ?1 IN (tag_id, group_id, ?2)", [id, EVERY_TAG])?;
    Ok(())
}
