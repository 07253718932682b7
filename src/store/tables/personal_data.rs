//! The one list of the tables that can name a customer. An erasure goes through it, and so does a
//! restore, which looks for erased customers in the backup.

pub struct Table {
    pub name: &'static str,
    /// Queries that list the ids in the table. There is none if ids occur only inside free text.
    pub ids: &'static [&'static str],
    pub erasure: Erasure,
}

#[derive(Clone, Copy)]
pub enum Erasure {
    /// For a small table, or one with an index on the id: a statement whose `?1` is the id.
    AtOnce(&'static str),
    /// For a large table with no index on the id. Each statement runs for each row that matches
    /// `filter`, with the id as `?1` and the rowid as `?2`.
    Scan { filter: &'static str, statements: &'static [&'static str] },
    /// Removes the relations, with their words in `customer_search`.
    Relations,
    /// Removes the customer from each group, and lowers its count of members.
    Memberships,
    /// Replaces each idempotency key that contains the id by its hash.
    RequestKeys,
}

pub const TABLES: &[Table] = &[
    Table { name: "t_wecom_customer", ids: &["SELECT external_userid FROM t_wecom_customer"], erasure: Erasure::Relations },
    Table { name: "t_wecom_group_member", ids: &["SELECT external_userid FROM t_wecom_group_member"], erasure: Erasure::Memberships },
    Table { name: "follow_event", ids: &["SELECT external_userid FROM follow_event"], erasure: Erasure::AtOnce("DELETE FROM follow_event WHERE external_userid = ?") },
    Table { name: "customer_attribute", ids: &["SELECT external_userid FROM customer_attribute"], erasure: Erasure::AtOnce("DELETE FROM customer_attribute WHERE external_userid = ?") },
    Table { name: "kf_visitor", ids: &["SELECT external_userid FROM kf_visitor"], erasure: Erasure::AtOnce("DELETE FROM kf_visitor WHERE external_userid = ?") },
    Table { name: "spent_tag", ids: &["SELECT external_userid FROM spent_tag"], erasure: Erasure::AtOnce("DELETE FROM spent_tag WHERE external_userid = ?") },
    Table { name: "refetch_mark", ids: &["SELECT subject FROM refetch_mark"], erasure: Erasure::AtOnce("DELETE FROM refetch_mark WHERE kind = 'customer' AND subject = ?") },
    Table { name: "refetched", ids: &["SELECT subject FROM refetched"], erasure: Erasure::AtOnce("DELETE FROM refetched WHERE kind = 'customer' AND subject = ?") },
    Table { name: "conversation", ids: &["SELECT sender FROM conversation"], erasure: Erasure::AtOnce("DELETE FROM conversation WHERE sender = ?") },
    Table { name: "decision", ids: &["SELECT sender FROM decision"], erasure: Erasure::AtOnce("DELETE FROM decision WHERE sender = ?") },
    Table { name: "stray_callback", ids: &[], erasure: Erasure::AtOnce("DELETE FROM stray_callback WHERE instr(body, ?)") },
    // The code stays, because it still counts against the stock.
    Table { name: "offer_claim", ids: &["SELECT customer FROM offer_claim"], erasure: Erasure::AtOnce("UPDATE offer_claim SET customer = NULL WHERE customer = ?") },
    Table { name: "member_link", ids: &["SELECT value FROM member_link, json_each(change, '$.members')"], erasure: Erasure::AtOnce("UPDATE member_link SET change = json_set(change, '$.members', json((
                 SELECT json_group_array(value) FROM json_each(change, '$.members') WHERE value != ?1)))
             WHERE instr(change, json_quote(?1))") },
    // A review of paused sends notes the target that it has reached. It may safely go back.
    Table { name: "setting", ids: &["SELECT value ->> 'target' FROM setting WHERE name = 'pause_review'"], erasure: Erasure::AtOnce("UPDATE setting SET value = json_set(value, '$.target', '', '$.id', 0)
             WHERE name = 'pause_review' AND instr(value, json_quote(?))") },
    // Messages are emptied and not deleted, because the bot counts them by their numbers.
    Table { name: "inbox", ids: &["SELECT sender FROM inbox"], erasure: Erasure::Scan { filter: "sender = ?1", statements: &["UPDATE inbox SET sender = '', kind = 'other', text = '', extras = NULL, expires_ms = 0,
                     message_id = iif(instr(message_id, ?1), 'erased-' || seq, message_id)
                 WHERE seq = ?2 AND sender = ?1"] } },
    Table { name: "outbox", ids: &["SELECT target FROM outbox", "SELECT person FROM outbox", "SELECT value FROM outbox, json_each(mentions)", "SELECT value FROM outbox, json_each(rich, '$.broadcast.recipients')"], erasure: Erasure::Scan { filter: "target = ?1 OR person = ?1 OR instr(mentions, json_quote(?1)) OR instr(rich, json_quote(?1))", statements: &[
            // A send that also goes to other people is kept, without this customer.
            "UPDATE outbox SET person = NULL, guard = NULL, extras = iif(finished_ms NOTNULL, '{}',
                    json_remove(extras, '$.fields.vendor_sender', '$.fields.sender_name', '$.fields.mention'))
             WHERE id = ?2 AND person = ?1 AND json_array_length(mentions) > 1",
            "UPDATE outbox SET result = NULL,
                    mentions = (SELECT json_group_array(value) FROM json_each(mentions) WHERE value != ?1)
             WHERE id = ?2 AND json_array_length(mentions) > 1",
            "UPDATE outbox SET result = NULL, rich = json_set(rich, '$.broadcast.recipients', json((
                    SELECT json_group_array(value) FROM json_each(rich, '$.broadcast.recipients') WHERE value != ?1)))
             WHERE id = ?2 AND json_array_length(rich, '$.broadcast.recipients') > 1",
            "DELETE FROM outbox WHERE id = ?2
               AND (target = ?1 OR person = ?1 OR instr(mentions, json_quote(?1)) OR instr(rich, json_quote(?1)))",
] } },
    Table { name: "audit", ids: &["SELECT subject FROM audit"], erasure: Erasure::Scan { filter: "subject = ?1", statements: &["UPDATE audit SET subject = '' WHERE id = ?2 AND subject = ?1"] } },
    Table { name: "send_request", ids: &[], erasure: Erasure::RequestKeys },
];

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::file;
    use crate::store::sql::Sql;

    /// They hold at most a hash of a customer's id. `customer_search` follows `t_wecom_customer`.
    const NOT_LISTED: &str = "attribute_import cooldown corp_tag erased kf_account known_staff
        offer_end offer_tally org_department org_signal org_staff org_state org_storm org_tag pause
        recalled sync_overtaken sync_run sync_seen sync_task t_wecom_group waiting";

    #[test]
    fn every_table_is_listed_or_known_to_name_no_customer() {
        let folder = tempfile::tempdir().unwrap();
        let db = file::open_for_writing(folder.path(), "ww1").unwrap();
        let sql = "SELECT name FROM pragma_table_list
                   WHERE type = 'table' AND name NOT GLOB 'sqlite_*' ORDER BY name";
        let mut known: Vec<&str> = TABLES.iter().map(|table| table.name).collect();
        known.extend(NOT_LISTED.split_whitespace());
        known.sort_unstable();
        assert_eq!(db.column::<String>(sql, []).unwrap(), known);
    }
}
