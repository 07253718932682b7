//! A restored appliance resends nothing, reuses no send id and revives no revoked right.

use std::fs;

use serde_json::{Value, json};
use wecom_edge::model::time::{DAY, MINUTE, SECOND};
use wecom_edge::sandbox::{BRIDGE, Fault, When};
use wecom_edge::store::backup::{self, Destination};

use crate::operator::run;
use crate::site::{NOTHING, START, Site, VIP_RULE};

const OFFER: &str = r#"
offer.gift = { url = "{{ code }}", stock = 2 }
[[rule]]
name = "gift"
keywords = ["gift"]
cooldown_s = 0
case = [{ private = "{{ offer.link }}", offer = "gift" }]
"#;

impl Site {
    /// Not by the command, whose stamp would come from the real clock.
    pub fn back_up(&mut self) {
        let (to, corp_id) = (self.folder.path().join("b.db"), &self.sandbox.credentials().corp_id);
        backup::make(&self.data_dir(), corp_id, Destination::File(&to), self.clock.wall()).unwrap();
        self.clock.advance(SECOND);
    }

    pub fn lose_the_disk(&mut self) {
        self.crash();
        self.clock.advance(SECOND);
        fs::remove_dir_all(self.data_dir()).unwrap();
    }

    pub fn restore_and_start(&mut self) -> Value {
        let report = run(self, &["restore", "--from", "b.db", "--json"]).succeeded();
        self.start();
        self.assert_index_equals_a_fresh_load();
        report.parse().unwrap()
    }

    fn redeem_code(&self, code: &str) -> u16 {
        self.post("/v1/offers/redeem", json!({"code": code})).0
    }
}

#[test]
fn what_was_unfinished_in_the_backup_is_not_sent_again() {
    let mut site = Site::ready(VIP_RULE);
    site.sandbox.fail(BRIDGE, Fault::Status(503), When::next(1));
    site.send("wrSale", "wmVip", "金卡口令");
    site.work();
    site.send("wrSale", "wmFriend", "金卡口令");
    site.back_up();
    assert_eq!(site.settled().len(), 2);
    site.lose_the_disk();
    site.restore_and_start();
    assert_eq!(site.settled(), NOTHING);

    // Only the first opening holds sends, and a person can still release one.
    let held = site.get("/v1/messages?state=held")["items"][0].take();
    assert_eq!(held["hold"], "restore");
    let resend = format!("/v1/messages/{}/resend", held["id"].as_str().unwrap());
    assert!(site.post(&resend, json!({})).0 < 300);
    site.restart();
    assert_eq!(site.status()["pending"]["outbox"], 1);
}

#[test]
fn a_right_revoked_since_the_backup_stays_revoked_even_before_the_reconcile() {
    let mut site = Site::ready(VIP_RULE);
    // A reconcile that has listed everything but not ended must not vouch for the backup.
    site.post("/v1/sync", json!({}));
    site.work();
    site.back_up();
    site.announce(site.sandbox.set_tags("Lin", "wmVip", &[]));
    site.settle();
    site.lose_the_disk();
    site.restore_and_start();
    assert_eq!(site.relation("wrSale", "wmVip"), "pending");
    site.send("wrSale", "wmVip", "金卡口令");
    for _ in 0..10 {
        site.work_only(|stage| stage != "reconcile");
        site.clock.advance(SECOND);
    }
    assert_eq!(site.heard(), ["wrSale @wmVip: see the notice"]);
    assert_eq!(site.status()["restored"], true);
    site.settle();
    assert_eq!(site.status()["restored"], false);
}

#[test]
fn a_replica_without_a_stamp_is_distrusted_like_a_backup() {
    let mut site = Site::ready(VIP_RULE);
    site.send("wrSale", "wmVip", "金卡口令");
    for suffix in ["", "-wal"] {
        let copy = site.folder.path().join(format!("b.db{suffix}"));
        fs::copy(site.data_dir().join(format!("wecom-edge.db{suffix}")), copy).unwrap();
    }
    assert_eq!(site.settled().len(), 1);
    site.lose_the_disk();
    site.restore_and_start();
    assert_eq!((site.count("inbox"), &site.status()["restored"]), (1, &json!(true)));
    assert_eq!(site.settled(), NOTHING);
}

#[test]
fn messages_replayed_after_a_restore_get_no_second_answer() {
    let mut site = Site::ready(&format!("kf.accounts = ['@KF@']\n{VIP_RULE}"));
    site.back_up();
    let relayed = site.sandbox.bridge_message("again", Some("wrSale"), "wmVip", "金卡口令");
    site.announce([relayed.clone(), site.sandbox.kf_says("wmVip", "金卡口令")]);
    assert_eq!(site.settled().len(), 2);
    site.lose_the_disk();
    site.restore_and_start();
    site.announce([relayed]);
    assert_eq!(site.settled(), NOTHING);
    site.announce([site.sandbox.kf_says("wmVip", "金卡口令")]);
    assert_eq!(site.say("wrSale", "wmVip", "金卡口令").len(), 2, "new ones are answered");
}

#[test]
fn a_machine_whose_clock_is_behind_reuses_no_id_and_answers_no_replay() {
    let mut site = Site::ready(&format!("kf.accounts = ['@KF@']\n{VIP_RULE}"));
    site.clock.advance(MINUTE);
    site.back_up();
    site.announce([site.sandbox.kf_says("wmVip", "金卡口令")]);
    site.say("wrSale", "wmVip", "金卡口令");
    for _ in 0..2 {
        site.lose_the_disk();
        site.clock.set_wall(START - DAY);
        site.restore_and_start();
        assert_eq!(site.settled(), NOTHING);
        // The bridge would drop an id that it has seen.
        assert_eq!(site.say("wrSale", "wmVip", "金卡口令").len(), 1);
    }
}

#[test]
fn an_open_dialogue_ends_since_it_may_have_been_confirmed() {
    let mut site = Site::ready(
        r#"dialogue.cancel = { ask = [{ slot = "order", prompt = "which?" }], confirm = "sure?", done = "done" }
           rule = [{ name = "cancel", keywords = ["refund"], case = [{ dialogue = "cancel" }] }]"#,
    );
    site.say("", "wmVip", "refund");
    assert_eq!(site.say("", "wmVip", "A1"), ["wmVip: sure?"]);
    site.back_up();
    assert_eq!(site.say("", "wmVip", "确认"), ["wmVip: done"]);
    site.lose_the_disk();
    site.restore_and_start();
    assert_eq!(site.say("", "wmVip", "确认"), NOTHING);
}

#[test]
fn what_the_replaced_file_knows_is_carried_over_and_offers_wait_for_a_person() {
    let mut site = Site::ready(OFFER);
    let claim = |site: &mut Site, customer| {
        site.send("wrSale", customer, "gift");
        site.settle();
        site.delivered().remove(0).text
    };
    let spent = claim(&mut site, "wmVip");
    site.back_up();
    assert_eq!(site.redeem_code(&spent), 200);
    let later = claim(&mut site, "wmFriend");
    let request = json!({"channel": "app", "to": "lin", "text": "hi", "idempotency_key": "k"});
    let accepted = site.post("/v1/messages", request.clone()).1;
    assert!(site.request("DELETE", "/v1/customers/wmZhouVip", "").0 < 300);
    site.announce(site.sandbox.customer_removes("Lin", "wmVip"));
    assert_eq!(site.settled().len(), 1);
    site.crash();

    let report = site.restore_and_start();
    assert_eq!(report["unreadable"], json!([]));
    let kept = site.folder.path().join(report["kept"].as_str().unwrap());
    assert!(kept.join("wecom-edge.db").exists());
    assert_eq!(site.post("/v1/messages", request).1["id"], accepted["id"]);
    assert_eq!(site.sandbox.bridge_say("m-2", Some("wrSale"), "wmFriend", "gift"), 200);
    assert_eq!(site.settled(), NOTHING);
    assert_eq!(site.count("inbox"), 2);
    assert_eq!(site.request("GET", "/v1/customers/wmZhouVip", "").0, 404);
    assert_eq!(site.count("t_wecom_group_member WHERE external_userid = 'wmZhouVip'"), 0);
    assert_eq!(site.relation("wrSale", "wmVip"), "stranger");

    assert_ne!(site.redeem_code(&later), 200);
    assert_eq!(site.request("DELETE", "/v1/pauses/offers", "").0, 204);
    assert_eq!([&spent, &later].map(|code| site.redeem_code(code)), [409, 200]);
    assert_eq!(site.count("offer_tally WHERE claimed = 2 AND redeemed = 2"), 1);
}

#[test]
fn attributes_imported_since_the_backup_are_carried_over() {
    let mut site = Site::ready("");
    let import = |site: &Site, spend: i64| {
        let sheet = site.folder.path().join("spend.csv");
        fs::write(&sheet, format!("external_userid,spend\nwmVip,{spend}")).unwrap();
        wecom_edge::ops::import::from_file(&site.app().hub, &sheet, Default::default()).unwrap();
    };
    let spend = |site: &Site| site.get("/v1/customers/wmVip")["attributes"]["spend"].take();
    import(&site, 9);
    site.back_up();
    for latest in [1, 2] {
        import(&site, latest);
        for _ in 0..2 {
            site.crash();
            site.restore_and_start();
            assert_eq!(spend(&site), latest);
        }
    }

    // The other way round, the replaced file is the older one.
    fs::rename(site.folder.path().join("b.db"), site.folder.path().join("older.db")).unwrap();
    site.back_up();
    site.lose_the_disk();
    run(&site, &["restore", "--from", "older.db"]).succeeded();
    site.restore_and_start();
    assert_eq!(spend(&site), 2);
}

#[test]
fn files_with_different_histories_neither_double_nor_mix_up_messages() {
    let mut site = Site::ready(VIP_RULE);
    let say = |site: &mut Site, ids: &[&str]| {
        ids.iter()
            .for_each(|id| assert_eq!(site.sandbox.bridge_say(id, None, "wmVip", "金卡口令"), 200));
        site.settle();
    };
    say(&mut site, &["a"]);
    site.back_up();
    site.lose_the_disk();
    site.start();
    say(&mut site, &["b", "a", "c"]);
    site.crash();
    site.restore_and_start();
    let inbox = site.get("/v1/inbox")["items"].take();
    let shape =
        |message: &Value| json!([message["id"], message["sends"].as_array().unwrap().len()]);
    let shapes = Value::from_iter(inbox.as_array().unwrap().iter().map(shape));
    assert_eq!(shapes, json!([["c", 1], ["a", 1]]));
}

#[test]
fn a_refused_restore_changes_nothing_and_a_damaged_database_is_replaced() {
    let mut site = Site::ready("");
    site.back_up();
    run(&site, &["restore", "--from", "b.db"]).failed(1, "already running");
    site.crash();
    let (database, bad) =
        (site.data_dir().join("wecom-edge.db"), site.folder.path().join("bad.db"));
    let (before, good) =
        (fs::read(&database).unwrap(), fs::read(site.folder.path().join("b.db")).unwrap());
    let mut holed = good.clone();
    holed[8192..12288].fill(0xff);
    for (bytes, sql, because) in [
        (&b""[..], None, "not a SQLite file"),
        (&good[..good.len() / 2], None, "damaged"),
        (&holed, None, "damaged"),
        (&good, Some("PRAGMA application_id = 1"), "not a wecom-edge database"),
        (&good, Some("PRAGMA user_version = 99"), "from a newer wecom-edge"),
        (&good, Some("UPDATE setting SET value = 'wwOther' WHERE name = 'corp_id'"), "wwOther"),
    ] {
        fs::write(&bad, bytes).unwrap();
        if let Some(sql) = sql {
            rusqlite::Connection::open(&bad).unwrap().execute_batch(sql).unwrap();
        }
        run(&site, &["restore", "--from", "bad.db"]).failed(1, because);
        assert!(fs::read(&database).unwrap() == before);
    }

    fs::write(&database, [0xff; 8192]).unwrap();
    assert_ne!(site.restore_and_start()["unreadable"], json!([]));
    assert_eq!(site.status()["counts"]["relations"], 3);
}

#[test]
fn a_restore_cut_short_among_its_renames_is_finished_by_the_next_start() {
    let mut site = Site::ready("");
    site.back_up();
    site.crash();
    let incoming = site.data_dir().join("wecom-edge.db.incoming");
    fs::copy(site.folder.path().join("b.db"), incoming).unwrap();
    site.start();
    assert_eq!(site.status()["restored"], true);
}

#[test]
fn audit_entries_are_carried_over_once_and_name_no_erased_customer() {
    let mut site = Site::ready("");
    let pause = |site: &Site| assert_eq!(site.request("PUT", "/v1/pauses/all", "").0, 204);
    pause(&site);
    site.get("/v1/customers/wmVip?phones=true");
    site.back_up();
    // The clock stands still, so these two entries are alike in every field.
    pause(&site);
    pause(&site);
    assert_eq!(site.count("audit WHERE subject = 'wmVip'"), 1);
    assert!(site.request("DELETE", "/v1/customers/wmVip", "").0 < 300);
    let entries = site.count("audit");
    for restores in 1..=2 {
        site.crash();
        site.restore_and_start();
        assert_eq!(site.count("audit"), entries + restores);
        assert_eq!(site.count("audit WHERE subject = 'wmVip'"), 0);
    }
}
