//! Moves an employee's customers and groups from their old userid to their new one. Every step can
//! safely be repeated.

use anyhow::Result;
use rusqlite::Connection;

use crate::model::ids::{ChatId, CustomerId, StaffId};
use crate::model::records::Subject;
use crate::store::sql::{Json, Sql, pair};
use crate::store::tx::Touched;
use crate::store::{Tx, customers, groups, marks};

/// The customers of these employees. It scans the tables, so call it on a reader and once for them
/// all.
pub fn customers_of(db: &Connection, userids: &[&StaffId]) -> Result<Vec<(StaffId, CustomerId)>> {
    db.rows(
        "WITH wanted AS (SELECT lower(value) FROM json_each(?))
         SELECT lower(sales_userid) AS userid, external_userid FROM t_wecom_customer WHERE sales_userid IN wanted
         UNION SELECT lower(sales_userid), external_userid FROM follow_event WHERE sales_userid IN wanted
         UNION SELECT aspect, subject FROM refetch_mark WHERE kind = 'customer' AND aspect IN wanted",
        [Json(userids)], pair("userid", "external_userid"))
}

pub fn groups_of(db: &Connection, userids: &[&StaffId]) -> Result<Vec<(StaffId, ChatId)>> {
    db.rows(
        "WITH wanted AS (SELECT lower(value) FROM json_each(?))
         SELECT lower(owner) AS userid, chat_id FROM t_wecom_group WHERE owner IN wanted
         UNION SELECT lower(external_userid), chat_id FROM t_wecom_group_member
             WHERE kind = 'staff' AND lower(external_userid) IN wanted",
        [Json(userids)],
        pair("userid", "chat_id"),
    )
}

pub fn customer(tx: &mut Tx, id: &CustomerId, old: &StaffId, new: &StaffId) -> Result<()> {
    let params = (id, old, new);
    tx.run(
        "INSERT INTO follow_event (external_userid, sales_userid, added_s, removed_s)
         SELECT ?1, ?3, added_s, removed_s FROM follow_event
             WHERE external_userid = ?1 AND sales_userid = ?2
         ON CONFLICT DO UPDATE SET added_s = max(added_s, excluded.added_s), removed_s = max(removed_s, excluded.removed_s)",
        params,)?;
    tx.run("DELETE FROM follow_event WHERE external_userid = ? AND sales_userid = ?", (id, old))?;
    // A row that a pull has already stored under the new id is the fresher one.
    tx.run(
        "UPDATE OR IGNORE t_wecom_customer SET sales_userid = ?3 WHERE external_userid = ?1 AND sales_userid = ?2",
        params,)?;
    customers::remove(tx, id, old)?;
    tx.run(
        "UPDATE t_wecom_customer SET unfollowed = ? WHERE external_userid = ? AND sales_userid = ?",
        (customers::is_unfollowed(tx, id, new)?, id, new),
    )?;
    let subject = Subject::Customer(id.clone());
    let waiting = marks::of(tx, &subject)?;
    if let Some(mark) = waiting.iter().find(|mark| mark.aspect == *old.folded()) {
        let was_in_doubt = waiting.iter().any(|mark| mark.doubt && mark.aspect == *new.folded());
        marks::remove(tx, &subject, &mark.aspect)?;
        if mark.doubt || was_in_doubt {
            marks::after_event_in_doubt(tx, &subject, &new.folded())?;
        } else {
            marks::after_event(tx, &subject, &new.folded())?;
        }
    }
    tx.touch(Touched::Customer(id.clone()));
    Ok(())
}

pub fn group(tx: &mut Tx, chat: &ChatId, old: &StaffId, new: &StaffId) -> Result<()> {
    tx.run(
        "UPDATE t_wecom_group SET owner = ?3 WHERE chat_id = ?1 AND owner = ?2",
        (chat, old, new),
    )?;
    tx.run(
        "UPDATE OR REPLACE t_wecom_group_member SET external_userid = ?3
         WHERE chat_id = ?1 AND kind = 'staff' AND external_userid = ?2 COLLATE NOCASE",
        (chat, old, new),
    )?;
    let version = groups::get(tx, chat)?.and_then(|group| group.member_version);
    // Counts the members again, in case both ids were among them.
    groups::set_member_version(tx, chat, version.as_deref())?;
    tx.touch(Touched::Group(chat.clone()));
    Ok(())
}
