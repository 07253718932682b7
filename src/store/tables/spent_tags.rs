//! Tags that a case has removed. Such a tag stops counting at once. Pulls may still show it, so it
//! is ignored until WeCom has accepted the removal and has had time to show that.

use anyhow::Result;
use rusqlite::Connection;

use crate::model::ids::{CustomerId, StaffId, TagId};
use crate::model::records::{Contact, Subject};
use crate::model::time::{MINUTE, Millis};
use crate::store::sql::{Json, Sql, pair};
use crate::store::tx::Touched;
use crate::store::{Tx, marks};

/// A pull that shows the tag this long after its removal means that it was given again.
const LONGEST_PULL_LAG: Millis = MINUTE;
/// Rows in one write.
const BATCH: i64 = 200;

pub fn spend(tx: &mut Tx, customer: &CustomerId, sales: &StaffId, tags: &[TagId]) -> Result<()> {
    for tag in tags {
        tx.run(
            "REPLACE INTO spent_tag (external_userid, sales_userid, tag_id) VALUES (?, ?, ?)",
            (customer, sales, tag),
        )?;
        tx.touch(Touched::Customer(customer.clone()));
    }
    Ok(())
}

pub(in crate::store) fn of(
    db: &Connection,
    customer: &CustomerId,
) -> Result<Vec<(StaffId, TagId)>> {
    db.rows(
        "SELECT sales_userid, tag_id FROM spent_tag WHERE external_userid = ?",
        [customer],
        pair("sales_userid", "tag_id"),
    )
}

/// The call that removes these tags has ended. If it failed, they stay spent while pulls show them.
pub fn note_removal(
    tx: &mut Tx,
    customer: &CustomerId,
    sales: &StaffId,
    tags: &[TagId],
    is_removed: bool,
) -> Result<()> {
    tx.run(
        "UPDATE spent_tag SET ended_ms = ?, removed = ?
         WHERE external_userid = ? AND sales_userid = ? AND tag_id IN (SELECT value FROM json_each(?))",
        (tx.now, is_removed, customer, sales, Json(tags)),
    )?;
    Ok(())
}

/// We have given these tags again ourselves, after their removal ended.
pub fn note_given_again(
    tx: &mut Tx,
    customer: &CustomerId,
    sales: &StaffId,
    tags: &[TagId],
) -> Result<()> {
    tx.run(
        "DELETE FROM spent_tag WHERE external_userid = ? AND sales_userid = ? AND ended_ms NOTNULL
           AND tag_id IN (SELECT value FROM json_each(?))",
        (customer, sales, Json(tags)),
    )?;
    tx.touch(Touched::Customer(customer.clone()));
    Ok(())
}

/// After a pull of the relation, forgets the removed tags that it no longer shows.
pub(in crate::store) fn note_pulled(tx: &mut Tx, contact: &Contact) -> Result<()> {
    tx.run(
        "DELETE FROM spent_tag WHERE external_userid = ? AND sales_userid = ? AND ended_ms NOTNULL
           AND tag_id NOT IN (SELECT value FROM json_each(?))",
        (&contact.customer, &contact.sales, Json(&contact.tags)),
    )?;
    Ok(())
}

/// The removal ended before `?1`, and either it succeeded or the relation no longer has the tag.
const IS_OVER: &str = "ended_ms < ?1 AND (removed OR NOT EXISTS (
    SELECT 1 FROM t_wecom_customer AS relation, json_each(relation.tags)
    WHERE relation.external_userid = spent_tag.external_userid
      AND relation.sales_userid = spent_tag.sales_userid AND value = tag_id))";

/// Stops hiding the tags whose removal is long past. Answers then wait for a fresh pull, which
/// tells whether the tag was given again. Returns whether there may be more.
pub fn forget_old(tx: &mut Tx) -> Result<bool> {
    let forgotten: Vec<(CustomerId, StaffId)> = tx.rows(
        &format!(
            "DELETE FROM spent_tag WHERE (external_userid, sales_userid, tag_id) IN (
                 SELECT external_userid, sales_userid, tag_id FROM spent_tag WHERE {IS_OVER} LIMIT ?2)
             RETURNING external_userid, sales_userid"
        ),
        [tx.now - LONGEST_PULL_LAG, BATCH], pair("external_userid", "sales_userid"))?;
    for (customer, sales) in &forgotten {
        marks::after_event_in_doubt(tx, &Subject::Customer(customer.clone()), &sales.folded())?;
    }
    Ok(forgotten.len() as i64 == BATCH)
}
