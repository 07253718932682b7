//! A database of format 1 with work in flight, and the steps that made it.
//!
//! `tests/data/format-1.sql` is a dump of the file that the program built from commit 82a9fae left
//! when it was killed. To write it again:
//!
//! ```text
//! FORMAT_1_PROGRAM=path/to/that/wecom-edge cargo test --test appliance write_the_dump -- --ignored
//! ```

use std::fmt::Write;
use std::path::Path;
use std::process::Command;

use rusqlite::Connection;
use serde_json::json;
use wecom_edge::model::time::Clock;
use wecom_edge::sandbox::{BRIDGE, Contact, Event, Fault, SHOP, Sandbox, When};

use super::strings;
use crate::process::Server;
use crate::site::{Site, wait_until};

const DUMP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/format-1.sql");
const KILLED_AT: &str = "-- Killed at Unix millisecond ";

/// Both programs run with this.
const CONFIG: &str = r#"
kf.accounts = ["@KF@"]
bridge.main = { send_per_minute = 60000, chat_per_minute = 600 }
handover = { reply = "a person will come", notice = "please take over" }
offer.tea = { url = "{{ code }}", stock = 5 }

[org]
push_url = "@SHOP@/permissions"
window_ms = 1000
grant = [{ permissions = ["east"], departments = [2] }]

[dialogue.cancel]
ask = [{ slot = "order", prompt = "which order?" }]
confirm = "cancel {{ slots.order }}?"
call = "@SHOP@"
done = "cancelled {{ slots.order }}"

[[rule]]
name = "cancel"
keywords = ["cancel"]
case = [{ relation = "friend", dialogue = "cancel" }]

[[rule]]
name = "tea"
keywords = ["tea"]
case = [{ offer = "tea", private = "{{ offer.link }}" }]

[[rule]]
name = "gold"
keywords = ["gold"]
case = [{ tags = ["等级/金卡"], private = "gold price" }, { reply = "list price" }]

[[rule]]
name = "once"
keywords = ["once"]
cooldown_s = 0
case = [{ tags = ["etGold"], remove_tags = ["etGold"], reply = "spent" }, { reply = "no tag" }]

[[rule]]
name = "later"
keywords = ["later"]
case = [{ private = "kept for you", private_via = "kf" }]

[[rule]]
name = "hours"
keywords = ["hours"]
cooldown_s = 3600
case = [{ reply = "nine to five" }]
"#;

const CUSTOMERS: [&str; 11] = [
    "wmCall",
    "wmOpen",
    "wmHuman",
    "wmCode",
    "wmLate",
    "wmOnce",
    "wmHeld",
    "wmOne",
    "wmTwo",
    "wmVisitor",
    "wmQueued",
];

fn company(clock: Clock) -> Site {
    let mut site = Site::empty(CONFIG);
    site.sandbox = Sandbox::start(clock.sibling()).unwrap();
    site.clock = clock;
    let sandbox = &site.sandbox;
    sandbox.seed(|| {
        sandbox.create_department(2, 1, "East");
        sandbox.add_staff("lin", "林", &[1]);
        sandbox.add_staff("zhou", "周", &[1]);
        sandbox.create_tag_group("etLevels", "等级");
        sandbox.create_tag("etLevels", "etGold", "金卡");
        for id in CUSTOMERS {
            let tags: &[&str] = if id == "wmOnce" { &["etGold"] } else { &[] };
            sandbox.add_contact("lin", id, Contact { tags, ..Contact::named(&id[2..]) });
        }
        sandbox.create_group("wrSale", "秋茶", "lin", &CUSTOMERS);
    });
    site
}

/// What visitors wrote to 微信客服. The stored cursor points past it.
fn visitors_write(sandbox: &Sandbox) -> [Event; 3] {
    [("wmVisitor", "hours"), ("wmVisitor", "cancel"), ("wmQueued", "转人工")]
        .map(|(visitor, text)| sandbox.kf_says(visitor, text))
}

/// The company a second after the kill, with the database in its data folder and nothing started.
pub fn site() -> Site {
    let dump = std::fs::read_to_string(DUMP).unwrap();
    let killed_at = dump.lines().find_map(|line| line.strip_prefix(KILLED_AT)).unwrap();
    let site = company(Clock::manual(killed_at.parse().unwrap()));
    let sandbox = &site.sandbox;
    visitors_write(sandbox);
    sandbox.kf_assigns_silently("wmQueued", "zhou");
    sandbox.seed(|| {
        sandbox.set_tags("lin", "wmLate", &["etGold"]);
        sandbox.move_staff("zhou", &[2]);
        sandbox.move_staff("lin", &[2]);
    });
    site.clock.advance(1000);
    std::fs::create_dir(site.data_dir()).unwrap();
    load(&site, &site.data_dir().join("wecom-edge.db"));
    site
}

pub fn load(site: &Site, to: &Path) -> Connection {
    let dump = std::fs::read_to_string(DUMP).unwrap();
    let db = Connection::open(to).unwrap();
    db.execute_batch(&dump.replace("@SHOP@", &site.sandbox.shop_url())).unwrap();
    db
}

#[test]
#[ignore = "rewrites the dump, and needs the program that wrote format 1"]
fn write_the_dump() {
    let mut site = company(Clock::system());
    let mut serve = Command::new(std::env::var("FORMAT_1_PROGRAM").unwrap());
    serve.arg("serve").arg("--config").arg(site.config_file());
    let mut server = Server::start(&site, serve);
    let ask = |site: &Site, method, path, body: &str| {
        let (status, text) = site.request_at(&server.admin, method, path, body);
        assert!(status < 300, "{path}: {text}");
        text
    };
    let wait_for = |site: &Site, rows: &str| wait_until(rows, || site.count(rows) > 0);
    wait_until("it is ready", || ask(&site, "GET", "/v1/status", "").contains(r#""ready":true"#));

    // Work that ends: a code, a handover, two open dialogues, a transfer, and a text for later.
    site.announce(visitors_write(&site.sandbox));
    for (sender, text) in [
        ("wmCode", "tea"),
        ("wmHuman", "转人工"),
        ("wmOpen", "cancel"),
        ("wmCall", "cancel"),
        ("wmCall", "A1"),
        ("wmHeld", "later"),
    ] {
        site.send("wrSale", sender, text);
        wait_until("it is answered", || {
            site.count("decision") == site.count("inbox")
                && site.count("outbox WHERE state IN ('queued', 'sending')") == 0
        });
    }
    wait_for(&site, "outbox WHERE rich ->> 'transfer' NOTNULL AND state = 'sent'");

    // Equal replies are merged if both wait behind a send that is being retried.
    site.sandbox.fail(BRIDGE, Fault::Status(503), When::always());
    site.send("wrSale", "wmOne", "gold");
    wait_for(&site, "outbox WHERE state = 'queued' AND attempts > 0");
    site.send("wrSale", "wmOne", "hours");
    site.send("wrSale", "wmTwo", "hours");
    wait_for(&site, "outbox WHERE state = 'queued' AND person = 'wmTwo'");
    site.sandbox.clear_faults();
    site.sandbox.fail(BRIDGE, Fault::Status(503), When::always().after(1));
    wait_for(&site, "outbox WHERE state = 'merged'");

    // Work that cannot end, because its receiver fails or is paused.
    for target in [SHOP, "externalcontact/get"] {
        site.sandbox.fail(target, Fault::Status(503), When::always());
    }
    site.announce(site.sandbox.move_staff("zhou", &[2]));
    wait_for(&site, "outbox WHERE target = 'org:permissions' AND state = 'queued'");
    ask(&site, "PUT", "/v1/pauses/channel/app", "");
    let notice =
        json!({"channel": "app", "to": "zhou", "text": "stock is in", "idempotency_key": "k"});
    ask(&site, "POST", "/v1/messages", &notice.to_string());
    // A pull that fails leaves the join in doubt, so that the message stays undecided.
    site.announce(site.sandbox.set_tags("lin", "wmLate", &["etGold"]));
    site.send("wrSale", "wmLate", "gold");
    wait_for(&site, "waiting");
    site.sandbox.fail("externalcontact/mark_tag", Fault::Errcode(-1), When::always());
    site.send("wrSale", "wmOnce", "once");
    site.send("wrSale", "wmCall", "确认");
    wait_for(
        &site,
        "outbox WHERE rich ->> '$.call.then' NOTNULL AND attempts > 0 AND state = 'queued'",
    );
    site.announce(site.sandbox.move_staff("lin", &[2]));
    server.kill();

    let text = dump(&site.db(), site.clock.wall()).replace(&site.sandbox.shop_url(), "@SHOP@");
    std::fs::write(DUMP, text).unwrap();
}

fn dump(db: &Connection, killed_at: i64) -> String {
    let mut text = format!(
        "-- Written by the released program: see tests/appliance/upgrade/format_1.rs. Do not edit.\n\
         {KILLED_AT}{killed_at}\nBEGIN;\n"
    );
    for pragma in ["application_id", "user_version"] {
        let value: i64 = db.pragma_query_value(None, pragma, |row| row.get(0)).unwrap();
        writeln!(text, "PRAGMA {pragma} = {value};").unwrap();
    }
    // The search index makes its own tables, and fills them as its rows are inserted.
    let definitions = "SELECT sql FROM sqlite_schema
        WHERE name NOT GLOB 'sqlite_*' AND name NOT GLOB 'customer_search_*' ORDER BY rowid";
    for definition in strings(db, definitions) {
        writeln!(text, "{definition};").unwrap();
    }
    text += "INSERT INTO customer_search (customer_search, rank) VALUES ('secure-delete', 1);\n";
    let mut tables = super::tables(db);
    tables.push("sqlite_sequence".into());
    for table in tables {
        let mut columns = super::columns(db, &table);
        if table == "customer_search" {
            columns.push("rowid".into());
        }
        if table == "sqlite_sequence" {
            text += "DELETE FROM sqlite_sequence;\n";
        }
        let rows = super::rows(db, &table, &columns);
        if !rows.is_empty() {
            let (columns, rows) = (columns.join(", "), rows.join("),\n("));
            writeln!(text, "INSERT INTO {table} ({columns}) VALUES\n({rows});").unwrap();
        }
    }
    text + "COMMIT;\n"
}
