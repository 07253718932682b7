//! What a restore saves from the file that it replaces: facts that no pull from WeCom brings back,
//! and whose loss would revive a right or repeat a send. Each merge only adds knowledge, so it is
//! safe even when the replaced file is the older one.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};
use rusqlite::Connection;
use serde::Serialize;

use crate::model::ids::CustomerId;
use crate::store::erase;
use crate::store::settings::Setting;
use crate::store::sql::Sql;

/// The first statement of each gives its count.
const MERGES: &[(&str, &[&str])] = &[
    ("erasures", &["INSERT OR IGNORE INTO main.erased SELECT * FROM replaced.erased"]),
    (
        "claims and redemptions",
        &[
            // A customer with a different code in each file keeps one; the other belongs to nobody.
            "INSERT INTO main.offer_claim
             SELECT code, offer,
                    iif(EXISTS (SELECT 1 FROM main.offer_claim AS own
                                WHERE own.customer = old.customer AND own.offer = old.offer), NULL, customer),
                    claimed_ms, expires_ms, redeemed_ms
             FROM replaced.offer_claim AS old WHERE true
             ON CONFLICT (code) DO UPDATE SET redeemed_ms = excluded.redeemed_ms
                 WHERE redeemed_ms IS NULL AND excluded.redeemed_ms IS NOT NULL",
            "REPLACE INTO main.offer_tally
             SELECT offer, count(*), count(redeemed_ms) FROM main.offer_claim GROUP BY offer",
        ],
    ),
    (
        "customers who removed or added us",
        &[
            "INSERT INTO main.follow_event SELECT * FROM replaced.follow_event WHERE true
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
            // Only a file that has an import which the backup lacks is the newer one.
            "REPLACE INTO main.customer_attribute
             SELECT external_userid, data, '{}', 0 FROM replaced.attributes
             WHERE EXISTS (SELECT * FROM replaced.attribute_import EXCEPT SELECT * FROM main.attribute_import)",
            "REPLACE INTO main.attribute_import SELECT * FROM replaced.attribute_import",
            "INSERT INTO main.setting SELECT * FROM replaced.setting WHERE name = 'last_import_id'
             ON CONFLICT DO UPDATE SET value = max(value, excluded.value)",
        ],
    ),
    (
        "employees and their former userids",
        &[
            // As deleted: the survey revives those who are there, and the feed tells of the rest.
            "INSERT INTO main.org_staff (userid, name, status, deleted, departments, leads, former_userid, is_org_dirty)
             SELECT userid, name, status, 1, departments, leads, former_userid, 0 FROM replaced.org_staff WHERE true
             ON CONFLICT DO UPDATE SET former_userid = excluded.former_userid
                 WHERE former_userid IS NULL AND excluded.former_userid IS NOT NULL",
            "INSERT INTO main.org_signal
             SELECT NULL, kind, subject, hints, first_ms, last_ms, callbacks FROM replaced.org_signal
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
    ("pauses", &["INSERT OR IGNORE INTO main.pause SELECT * FROM replaced.pause"]),
    (
        "answered messages",
        &[
            // With their ids known, a redelivery is dropped as a repeat.
            // After an earlier restore, the two files may give one number to different messages.
            "WITH later AS MATERIALIZED (
                 SELECT * FROM replaced.inbox WHERE seq IN (
                     SELECT seq FROM replaced.decision WHERE seq > (SELECT ifnull(max(seq), 0) FROM main.inbox)))
             INSERT INTO main.inbox SELECT * FROM later WHERE (channel, message_id) NOT IN (
                 SELECT channel, message_id FROM main.inbox
                 WHERE (channel, message_id) IN (SELECT channel, message_id FROM later))",
            "INSERT INTO main.decision SELECT old.* FROM replaced.decision AS old
                 JOIN replaced.inbox USING (seq) JOIN main.inbox USING (seq, channel, message_id)
             WHERE seq > (SELECT ifnull(max(seq), 0) FROM main.decision)",
        ],
    ),
    (
        "sends",
        &[
            "REPLACE INTO main.outbox SELECT * FROM replaced.outbox
             WHERE id > (SELECT ifnull(max(id), 0) FROM main.outbox)
                OR (finished_ms IS NOT NULL AND id IN (
                        SELECT id FROM main.outbox WHERE state IN ('queued', 'sending', 'held')))",
            "UPDATE main.outbox SET inbox_seq = NULL WHERE id IN (
                 SELECT id FROM replaced.outbox JOIN replaced.inbox AS old ON old.seq = inbox_seq
                 WHERE old.message_id IS NOT (SELECT message_id FROM main.inbox WHERE seq = old.seq))",
            "INSERT OR IGNORE INTO main.send_request SELECT * FROM replaced.send_request",
        ],
    ),
];

/// The replaced file may not have been upgraded yet.
const NEW_IN_FORMAT_2: [&str; 1] = ["spent tags"];

#[derive(Debug, Default, Serialize)]
pub struct Carried {
    /// Rows of each kind that the backup lacked.
    pub carried_over: BTreeMap<&'static str, usize>,
    /// What could not be read from the replaced file, and why.
    pub unreadable: Vec<String>,
}

/// A damaged file gives what it still can.
pub(in crate::store) fn merge(db: &Connection, replaced: &Path, corp_id: &str) -> Result<Carried> {
    let mut carried = Carried::default();
    if !replaced.exists() {
        return Ok(carried);
    }
    match attach(db, replaced, corp_id) {
        Err(error) => carried.unreadable.push(format!("anything: {error}")),
        Ok(()) => {
            let format: usize = db.one("PRAGMA replaced.user_version", [])?;
            for (what, statements) in MERGES {
                if format < 2 && NEW_IN_FORMAT_2.contains(what) {
                    continue;
                }
                match run_together(db, statements) {
                    Ok(rows) => drop(carried.carried_over.insert(what, rows)),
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
    let address = address.map_err(|()| anyhow::anyhow!("its path is not absolute"))?;
    db.run("ATTACH ? AS replaced", [format!("{address}?mode=ro")])?;
    let sql = "SELECT value FROM replaced.setting WHERE name = ?";
    let owner: String = db.one(sql, [<&str>::from(Setting::CorpId)])?;
    ensure!(owner == corp_id, "it belongs to the company {owner}");
    Ok(())
}

fn run_together(db: &Connection, statements: &[&str]) -> Result<usize> {
    let tx = db.unchecked_transaction()?;
    let counts = statements.iter().map(|sql| tx.run(sql, [])).collect::<Result<Vec<_>>>()?;
    tx.commit()?;
    Ok(counts.first().copied().unwrap_or(0))
}

/// An erasure keeps only a digest, so the ids have to be found again among the rows.
pub(in crate::store) fn erased_but_present(db: &Connection) -> Result<Vec<CustomerId>> {
    let mut found = Vec::new();
    if !db.any("SELECT 1 FROM erased", [])? {
        return Ok(found);
    }
    let everyone = "SELECT external_userid FROM t_wecom_customer
        UNION SELECT external_userid FROM t_wecom_group_member
        UNION SELECT external_userid FROM customer_attribute
        UNION SELECT external_userid FROM follow_event
        UNION SELECT external_userid FROM kf_visitor
        UNION SELECT external_userid FROM spent_tag
        UNION SELECT subject FROM refetch_mark
        UNION SELECT customer FROM offer_claim WHERE customer IS NOT NULL
        UNION SELECT sender FROM inbox
        UNION SELECT target FROM outbox
        UNION SELECT value FROM outbox, json_each(mentions)
        UNION SELECT value FROM outbox, json_each(rich, '$.broadcast.recipients')";
    let mut query = db.prepare(everyone)?;
    for id in query.query_map([], |row| row.get::<_, CustomerId>(0))? {
        let id = id?;
        if erase::is_erased(db, &id)? {
            found.push(id);
        }
    }
    Ok(found)
}
