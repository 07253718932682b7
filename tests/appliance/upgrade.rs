//! A database of format 1 opens whole, and the work that it had in flight is finished.

mod format_1;

use std::fs;

use rusqlite::Connection;
use serde_json::json;
use wecom_edge::model::time::MINUTE;
use wecom_edge::store::Store;

use crate::operator::run;
use crate::site::{NOTHING, Site};

fn strings(db: &Connection, sql: &str) -> Vec<String> {
    let mut query = db.prepare(sql).unwrap();
    query.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

fn tables(db: &Connection) -> Vec<String> {
    let sql = "SELECT name FROM pragma_table_list
               WHERE (type = 'table' AND name NOT GLOB 'sqlite_*') OR name = 'customer_search' ORDER BY name";
    strings(db, sql)
}

fn columns(db: &Connection, table: &str) -> Vec<String> {
    strings(db, &format!("SELECT name FROM pragma_table_info('{table}')"))
}

/// Each row as a list of SQL values.
fn rows(db: &Connection, table: &str, columns: &[String]) -> Vec<String> {
    let values: Vec<String> = columns.iter().map(|column| format!("quote({column})")).collect();
    strings(db, &format!("SELECT concat_ws(', ', {}) FROM {table}", values.join(", ")))
}

/// Every definition, without its comments and white space.
fn schema(db: &Connection) -> Vec<String> {
    let plain = |sql: String| {
        let code = sql.lines().map(|line| line.split("--").next().unwrap());
        code.flat_map(str::split_whitespace).collect()
    };
    let sql = "SELECT type || name || ifnull(sql, '') FROM sqlite_schema ORDER BY name";
    strings(db, sql).into_iter().map(plain).collect()
}

fn format_of(db: &Connection) -> i64 {
    db.pragma_query_value(None, "user_version", |row| row.get(0)).unwrap()
}

/// Upgrades the file and does nothing else to it.
fn open(site: &Site) -> anyhow::Result<Store> {
    Store::open(&site.data_dir(), &site.sandbox.credentials().corp_id, site.clock.clone())
}

fn sorted(mut lines: Vec<String>) -> Vec<String> {
    lines.sort();
    lines
}

/// `Site::say` would use message ids that the old database has, and they would count as repeats.
fn say(site: &mut Site, sender: &str, text: &str) -> Vec<String> {
    let stored = site.count("inbox");
    let id = format!("new-{stored}");
    assert_eq!(site.sandbox.bridge_say(&id, Some("wrSale"), sender, text), 200);
    assert_eq!(site.count("inbox"), stored + 1);
    site.settled()
}

fn redeem_the_code(site: &Site) -> u16 {
    let code = strings(&site.db(), "SELECT code FROM offer_claim WHERE customer = 'wmCode'");
    site.post("/v1/offers/redeem", json!({"code": code[0]})).0
}

#[test]
fn an_upgraded_schema_equals_a_fresh_one() {
    let (old, fresh) = (format_1::site(), Site::empty(""));
    assert_eq!(format_of(&old.db()), 1);
    let _stores = [open(&old).unwrap(), open(&fresh).unwrap()];
    assert_eq!(format_of(&old.db()), format_of(&fresh.db()));
    let (upgraded, fresh) = (schema(&old.db()), schema(&fresh.db()));
    for (upgraded, fresh) in upgraded.iter().zip(&fresh) {
        assert_eq!(upgraded, fresh);
    }
    assert_eq!(upgraded.len(), fresh.len());
}

#[test]
fn an_upgrade_keeps_every_row_and_leaves_a_backup() {
    let site = format_1::site();
    let before = format_1::load(&site, &site.folder.path().join("before.db"));
    let _store = open(&site).unwrap();
    let backup = Connection::open(site.data_dir().join("before-format-2.db")).unwrap();
    assert_eq!(format_of(&backup), 1);
    let new_name = |column: &String| match column.as_str() {
        "carrier" => "merged_into".to_owned(),
        "rings" => "notifications".to_owned(),
        "answered" => "handled".to_owned(),
        other => other.to_owned(),
    };
    let mut changed = Vec::new();
    for table in tables(&before) {
        let old_columns = columns(&before, &table);
        let new_columns: Vec<String> = old_columns.iter().map(new_name).collect();
        let upgraded = rows(&site.db(), &table, &new_columns);
        let backed_up = rows(&backup, &table, &old_columns);
        for row in rows(&before, &table, &old_columns) {
            assert!(backed_up.contains(&row), "{table}: {row}");
            if !upgraded.contains(&row) {
                changed.push(table.clone());
            }
        }
    }
    // Two conversations and two cooldowns of 微信客服 have new keys or have become a session, and the
    // test below shows that they still take effect. Two app messages have a new flag.
    assert_eq!(
        changed,
        ["conversation", "conversation", "cooldown", "cooldown", "outbox", "outbox"]
    );
    for table in ["cooldown", "outbox"] {
        assert_eq!(site.count(table), rows(&before, table, &columns(&before, table)).len() as i64);
    }
}

#[test]
fn work_in_flight_is_finished_after_an_upgrade() {
    let mut site = format_1::site();
    let unfinished = strings(
        &site.db(),
        "SELECT format('%d', id) FROM outbox WHERE state IN ('queued', 'sending')",
    );
    site.start();
    assert_eq!(
        sorted(site.settled()),
        [
            "wmLate: gold price",
            "wrSale @wmCall: cancelled A1",
            "wrSale @wmOnce: spent",
            "wrSale @wmOne @wmTwo: nine to five",
        ]
    );
    assert_eq!(
        site.count(&format!("outbox WHERE state != 'sent' AND id IN ({})", unfinished.join(","))),
        0
    );
    let posted: Vec<String> =
        site.sandbox.shop_requests().into_iter().map(|request| request.body).collect();
    assert_eq!(posted.iter().filter(|body| body.contains("\"A1\"")).count(), 1, "{posted:?}");
    for employee in ["\"zhou\"", "\"lin\""] {
        assert!(
            posted.iter().any(|body| body.contains(employee) && body.contains("east")),
            "{posted:?}"
        );
    }
    assert_eq!(site.count("refetch_mark") + site.count("org_signal"), 0);
    site.assert_index_equals_a_fresh_load();

    // Every stored message, trail and send can still be read.
    for (path, table) in [("/v1/inbox?limit=100", "inbox"), ("/v1/messages?limit=100", "outbox")] {
        assert_eq!(site.get(path)["items"].as_array().unwrap().len() as i64, site.count(table));
    }
    assert_eq!(site.request("DELETE", "/v1/pauses/channel/app", "").0, 204);
    assert_eq!(site.settled(), ["zhou: stock is in"]);
    assert_eq!([redeem_the_code(&site), redeem_the_code(&site)], [200, 409]);
    assert_eq!(say(&mut site, "wmOpen", "A2"), ["wrSale @wmOpen: cancel A2?"]);
    assert_eq!(say(&mut site, "wmOpen", "确认"), ["wrSale @wmOpen: cancelled A2"]);
    assert_eq!(say(&mut site, "wmOnce", "once"), ["wrSale @wmOnce: no tag"]);
    assert_eq!(say(&mut site, "wmHuman", "hours"), NOTHING, "a person still has it");
    assert_eq!(say(&mut site, "wmOne", "hours"), NOTHING, "the cooldown still runs");

    let mut write = |visitor, text| {
        site.announce([site.sandbox.kf_says(visitor, text)]);
        site.settled()
    };
    assert_eq!(write("wmVisitor", "A3"), ["wmVisitor: cancel A3?"]);
    assert_eq!(write("wmVisitor", "确认"), ["wmVisitor: cancelled A3"]);
    assert_eq!(write("wmVisitor", "hours"), NOTHING, "the cooldown still runs");
    assert_eq!(write("wmQueued", "hours"), NOTHING, "a servicer still has the session");
    assert_eq!(write("wmHeld", "hello"), ["wmHeld: kept for you"]);
    assert_eq!(site.count("outbox WHERE state NOT IN ('sent', 'merged')"), 0);
}

#[test]
fn a_failed_upgrade_leaves_the_file_as_it_was() {
    let site = format_1::site();
    let db = Connection::open(site.data_dir().join("wecom-edge.db")).unwrap();
    // The upgrade has changed several tables by the time that it wants this name.
    db.execute_batch("CREATE TABLE kf_visitor_unanswered (note)").unwrap();
    let contents = || {
        let all: Vec<_> =
            tables(&db).iter().map(|table| rows(&db, table, &columns(&db, table))).collect();
        (format_of(&db), schema(&db), all)
    };
    let before = contents();
    run(&site, &["serve"]).failed(1, "the file keeps format 1");
    assert!(contents() == before);

    db.execute_batch("DROP TABLE kf_visitor_unanswered").unwrap();
    open(&site).unwrap();
}

#[test]
fn a_format_1_backup_restores_with_what_the_upgraded_database_has_learnt() {
    let mut site = format_1::site();
    site.start();
    site.settled();
    assert_eq!(redeem_the_code(&site), 200);
    assert!(site.request("DELETE", "/v1/customers/wmOpen", "").0 < 300);
    site.announce([site.sandbox.kf_servicer_takes("wmVisitor", "zhou")]);
    site.settle();
    let entries = site.count("audit");
    site.crash();

    fs::copy(site.data_dir().join("before-format-2.db"), site.folder.path().join("b.db")).unwrap();
    assert_eq!(site.restore_and_start()["unreadable"], json!([]));
    assert_eq!(site.count("audit WHERE action != 'restore'"), entries);
    assert_eq!(
        site.count("kf_visitor WHERE external_userid = 'wmVisitor' AND session = 'servicer'"),
        1
    );
    assert_eq!(site.count("inbox WHERE sender = 'wmOpen'"), 0);
    assert_eq!(site.count("outbox WHERE state = 'merged' AND merged_into NOTNULL"), 1);
    site.pass(MINUTE);
    assert_eq!(site.settled(), NOTHING);
    assert_eq!(site.request("DELETE", "/v1/pauses/offers", "").0, 204);
    assert_eq!(redeem_the_code(&site), 409);
}

#[test]
fn a_database_that_was_never_upgraded_is_carried_over_into_a_backup_of_either_format() {
    for format in [1, 2] {
        let mut site = format_1::site();
        let counts = |site: &Site| {
            ["outbox", "offer_claim", "kf_visitor", "send_request"].map(|table| site.count(table))
        };
        let (before, entries) = (counts(&site), site.count("audit"));

        // A backup from before any of the work.
        let backup = site.folder.path().join("b.db");
        if format == 1 {
            let db = format_1::load(&site, &backup);
            for table in tables(&db)
                .iter()
                .filter(|table| !["setting", "org_state"].contains(&table.as_str()))
            {
                db.execute_batch(&format!("DELETE FROM {table}")).unwrap();
            }
            db.execute_batch("DELETE FROM setting WHERE name != 'corp_id'").unwrap();
        } else {
            let mut empty = Site::empty("");
            open(&empty).unwrap();
            empty.back_up();
            fs::copy(empty.folder.path().join("b.db"), &backup).unwrap();
        }

        let report = site.restore_and_start();
        assert_eq!(report["unreadable"], json!([]), "format {format}");
        assert_eq!(counts(&site), before, "format {format}");
        assert_eq!(site.count("audit"), entries + 1);
        assert_eq!(site.count("pause WHERE name = 'app'"), 1);
        // Format 1 has neither of these. They are worked out from its sends.
        assert_eq!(site.count("spent_tag WHERE external_userid = 'wmOnce'"), 1);
        assert_eq!(
            site.count("kf_visitor WHERE external_userid = 'wmQueued' AND session = 'servicer'"),
            1
        );
        let kept = site.folder.path().join(report["kept"].as_str().unwrap());
        assert_eq!(format_of(&Connection::open(kept.join("wecom-edge.db")).unwrap()), 1);
    }
}
