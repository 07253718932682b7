//! Carry-over: what a restore copies from the database that it replaces.
//!
//! These are facts that no pull from WeCom brings back, and whose loss would revive a right, repeat
//! a send or hide who did something. Each merge only adds facts, so it is safe even if the replaced
//! database is older than the backup. Both databases are in the current format by then.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use rusqlite::Connection;
use serde::Serialize;

use crate::store::settings::Setting;
use crate::store::sql::Sql;

/// Each kind of fact, with the statements that merge it. The first statement gives the count that
/// is reported. `{outbox}` and `{inbox}` stand for all the columns of those tables.
const MERGES: &[(&str, &[&str])] = &[
    ("erasures", &["INSERT OR IGNORE INTO main.erased (digest) SELECT digest FROM replaced.erased"]),
    (
        "claims and redemptions",
        &[
            // If a customer has a different code in each file, the backup's stays theirs and the
            // other has no owner.
            "INSERT INTO main.offer_claim (code, offer, customer, claimed_ms, expires_ms, redeemed_ms)
             SELECT code, offer,
                    iif(EXISTS (SELECT 1 FROM main.offer_claim AS own
                                WHERE own.customer = old.customer AND own.offer = old.offer), NULL, customer),
                    claimed_ms, expires_ms, redeemed_ms
             FROM replaced.offer_claim AS old WHERE true
             ON CONFLICT (code) DO UPDATE SET redeemed_ms = excluded.redeemed_ms
                 WHERE redeemed_ms IS NULL AND excluded.redeemed_ms IS NOT NULL",
            "REPLACE INTO main.offer_tally (offer, claimed, redeemed)
             SELECT offer, count(*), count(redeemed_ms) FROM main.offer_claim GROUP BY offer",
        ],
    ),
    (
        "customers who removed or added us",
        &[
            "INSERT INTO main.follow_event (external_userid, sales_userid, added_s, removed_s)
             SELECT external_userid, sales_userid, added_s, removed_s FROM replaced.follow_event WHERE true
             ON CONFLICT DO UPDATE SET added_s = max(added_s, excluded.added_s),
                                       removed_s = max(removed_s, excluded.removed_s)
                 WHERE excluded.added_s > added_s OR excluded.removed_s > removed_s",
            "UPDATE main.t_wecom_customer AS relation SET unfollowed = removed_s >= event.added_s
             FROM main.follow_event AS event
             WHERE relation.external_userid = event.external_userid
               AND relation.sales_userid = event.sales_userid
               AND unfollowed != (removed_s >= event.added_s)",
        ],
    ),
    (
        "customers' attributes",
        &[
            // The replaced file has the newer values only if it has an import that the backup
            // lacks.
            "REPLACE INTO main.customer_attribute (external_userid, data, patch, import_id)
             SELECT external_userid, data, '{}', 0 FROM replaced.attributes
             WHERE EXISTS (SELECT id, finished_ms FROM replaced.attribute_import
                           EXCEPT SELECT id, finished_ms FROM main.attribute_import)",
            "REPLACE INTO main.attribute_import (id, finished_ms)
             SELECT id, finished_ms FROM replaced.attribute_import",
            "INSERT INTO main.setting (name, value)
             SELECT name, value FROM replaced.setting WHERE name = 'last_import_id'
             ON CONFLICT DO UPDATE SET value = max(value, excluded.value)",
        ],
    ),
    (
        "employees and their former userids",
        &[
            // They are added as deleted. The directory reconcile revives those who still work here,
            // and the feed reports the others as gone.
            "INSERT INTO main.org_staff (userid, name, status, deleted, departments, leads, former_userid, is_org_dirty)
             SELECT userid, name, status, 1, departments, leads, former_userid, 0 FROM replaced.org_staff WHERE true
             ON CONFLICT DO UPDATE SET former_userid = excluded.former_userid
                 WHERE former_userid IS NULL AND excluded.former_userid IS NOT NULL",
            "INSERT INTO main.org_signal (kind, subject, hints, first_ms, last_ms, callbacks)
             SELECT kind, subject, hints, first_ms, last_ms, callbacks FROM replaced.org_signal
             WHERE hints ->> 'new_userid' IS NOT NULL
             ON CONFLICT DO UPDATE SET hints = json_set(hints, '$.new_userid', excluded.hints ->> 'new_userid')",
            "UPDATE main.org_state SET state = json_set(state, '$.last_version', max(
                 ifnull(state ->> 'last_version', 0),
                 (SELECT ifnull(state ->> 'last_version', 0) FROM replaced.org_state)))",
        ],
    ),
    (
        "spent tags",
        &["INSERT OR IGNORE INTO main.spent_tag (external_userid, sales_userid, tag_id, ended_ms, removed)
           SELECT external_userid, sales_userid, tag_id, ended_ms, removed FROM replaced.spent_tag"],
    ),
    ("pauses", &["INSERT OR IGNORE INTO main.pause (scope, name) SELECT scope, name FROM replaced.pause"]),
    (
        "answered messages",
        &[
            // Once their ids are stored, a redelivery is dropped as a repeat. After an earlier
            // restore, the two files may use one number for different messages.
            "WITH later AS MATERIALIZED (
                 SELECT {inbox} FROM replaced.inbox WHERE seq IN (
                     SELECT seq FROM replaced.decision WHERE seq > (SELECT ifnull(max(seq), 0) FROM main.inbox)))
             INSERT INTO main.inbox ({inbox}) SELECT {inbox} FROM later WHERE (channel, message_id) NOT IN (
                 SELECT channel, message_id FROM main.inbox
                 WHERE (channel, message_id) IN (SELECT channel, message_id FROM later))",
            "INSERT INTO main.decision (seq, message_key, sender, trail, decided_ms)
             SELECT seq, message_key, old.sender, trail, decided_ms FROM replaced.decision AS old
                 JOIN replaced.inbox USING (seq) JOIN main.inbox USING (seq, channel, message_id)
             WHERE seq > (SELECT ifnull(max(seq), 0) FROM main.decision)",
        ],
    ),
    (
        "sends",
        &[
            "REPLACE INTO main.outbox ({outbox}) SELECT {outbox} FROM replaced.outbox
             WHERE id > (SELECT ifnull(max(id), 0) FROM main.outbox)
                OR (finished_ms IS NOT NULL AND id IN (
                        SELECT id FROM main.outbox WHERE state IN ('queued', 'sending', 'held')))",
            "UPDATE main.outbox SET inbox_seq = NULL WHERE id IN (
                 SELECT id FROM replaced.outbox JOIN replaced.inbox AS old ON old.seq = inbox_seq
                 WHERE old.message_id IS NOT (SELECT message_id FROM main.inbox WHERE seq = old.seq))",
            "INSERT OR IGNORE INTO main.send_request (first_id, last_id, idempotency_key, digest)
             SELECT first_id, last_id, idempotency_key, digest FROM replaced.send_request",
        ],
    ),
    (
        "微信客服 sessions",
        &[
            // Columns that hold a message's number are left out: the two inboxes may be numbered
            // differently, and the bot would then ignore new messages.
            "INSERT INTO main.kf_visitor (external_userid, open_kfid, wrote_ms, sends, released, released_ms,
                                          session, session_ms, transfer_id)
             SELECT external_userid, open_kfid, wrote_ms, sends, released, released_ms,
                    session, session_ms, transfer_id FROM replaced.kf_visitor WHERE true
             ON CONFLICT DO UPDATE SET session = excluded.session, session_ms = excluded.session_ms,
                                       transfer_id = excluded.transfer_id
                 WHERE excluded.session_ms > session_ms",
            // What has been sent counts against WeCom's allowance, and no hint is given twice.
            "UPDATE main.kf_visitor AS own SET wrote_ms = old.wrote_ms, sends = old.sends,
                                               hinted_ms = max(own.hinted_ms, old.hinted_ms)
             FROM replaced.kf_visitor AS old
             WHERE own.external_userid = old.external_userid AND own.open_kfid = old.open_kfid
               AND (old.wrote_ms, old.sends) >= (own.wrote_ms, own.sends)",
        ],
    ),
    (
        "audit entries",
        &[
            // Entries are matched by content, because the two files may number them differently.
            // The subject is not compared, because an erasure may have emptied it in one file.
            "WITH own AS MATERIALIZED (
                 SELECT at_ms, actor, address, action, count(*) AS copies FROM main.audit
                 GROUP BY at_ms, actor, address, action),
             old AS (
                 SELECT id, at_ms, actor, address, action, subject, phones, status,
                        row_number() OVER (PARTITION BY at_ms, actor, address, action ORDER BY id) AS copy
                 FROM replaced.audit)
             INSERT INTO main.audit (at_ms, actor, address, action, subject, phones, status)
             SELECT at_ms, actor, address, action, subject, phones, status
             FROM old LEFT JOIN own USING (at_ms, actor, address, action)
             WHERE copy > ifnull(copies, 0) ORDER BY id",
        ],
    ),
];

#[derive(Debug, Default, Serialize)]
pub struct Carried {
    /// Rows of each kind that the backup lacked.
    pub carried_over: BTreeMap<&'static str, usize>,
    /// What could not be read from the replaced file, and why.
    pub unreadable: Vec<String>,
}

/// Merges each kind of fact separately, so that a damaged file still gives what can be read.
pub(in crate::store) fn merge(db: &Connection, replaced: &Path, corp_id: &str) -> Result<Carried> {
    let mut carried = Carried::default();
    if !replaced.exists() {
        return Ok(carried);
    }
    match attach(db, replaced, corp_id) {
        Err(error) => carried.unreadable.push(format!("anything: {error}")),
        Ok(()) => {
            for (what, statements) in MERGES {
                match run_together(db, statements) {
                    Ok(rows) => {
                        carried.carried_over.insert(what, rows);
                    }
                    Err(error) => carried.unreadable.push(format!("{what}: {error}")),
                }
            }
        }
    }
    // It fails only if nothing was attached.
    db.execute_batch("DETACH replaced").ok();
    Ok(carried)
}

fn attach(db: &Connection, replaced: &Path, corp_id: &str) -> Result<()> {
    let address = url::Url::from_file_path(replaced.canonicalize()?);
    let address = address.map_err(|()| anyhow!("its path is not absolute"))?;
    db.run("ATTACH ? AS replaced", [format!("{address}?mode=ro")])?;
    let sql = "SELECT value FROM replaced.setting WHERE name = ?";
    let owner: String = db.one(sql, [<&str>::from(Setting::CorpId)])?;
    ensure!(owner == corp_id, "it belongs to the company {owner}");
    Ok(())
}

fn run_together(db: &Connection, statements: &[&str]) -> Result<usize> {
    let tx = db.unchecked_transaction()?;
    let mut counts = Vec::new();
    for sql in statements {
        counts.push(tx.run(&with_column_lists(db, sql)?, [])?);
    }
    tx.commit()?;
    Ok(counts.first().copied().unwrap_or(0))
}

fn with_column_lists(db: &Connection, sql: &str) -> Result<String> {
    let mut sql = sql.to_owned();
    for table in ["inbox", "outbox"] {
        let columns: Vec<String> =
            db.column("SELECT name FROM pragma_table_info(?, 'main')", [table])?;
        sql = sql.replace(&format!("{{{table}}}"), &columns.join(", "));
    }
    Ok(sql)
}
