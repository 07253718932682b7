//! The binary as a user runs it.

use std::collections::HashSet;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::Value;
use wecom_edge::sandbox::Contact;

use crate::process::{Ran, Server, run};
use crate::site::{Site, VIP_RULE, wait_until};

fn check(folder: &Path, config: impl AsRef<[u8]>) -> Ran {
    let file = folder.join("edge.toml");
    std::fs::write(&file, config).unwrap();
    run(&file, &["check", "--offline"])
}

const LEAST: &str = "data_dir = 'data'\n[admin]\ntoken = 'a-long-enough-admin-secret'\n[wecom]\ncorp_id = 'ww1'\napi_base = 'http://127.0.0.1:9'\n\
                     [wecom.app]\nagent_id = 1\nsecret = 'app-secret'\ntoken = 't'\n\
                     encoding_aes_key = 'Qm7vXc2LpR9sTd4HyK1wNb6FgJ8zAe3UoV5iMq0YxCh'\n";

#[test]
fn the_demo_plays_every_scene() {
    let ran = run(Path::new("none.toml"), &["demo", "--once"]);
    assert!(ran.status == 0 && ran.stdout.matches("\nok ").count() >= 11, "{ran:?}");
}

#[test]
fn init_writes_a_valid_private_config_with_fresh_secrets_and_never_overwrites() {
    let folder = tempfile::tempdir().unwrap();
    let files = ["a.toml", "etc/b.toml"].map(|name| folder.path().join(name));
    let texts = files.each_ref().map(|file| {
        assert_eq!(
            [run(file, &["init"]).status, run(file, &["check", "--offline"]).status],
            [0, 0]
        );
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        std::fs::read_to_string(file).unwrap()
    });
    assert_eq!(texts[0].lines().zip(texts[1].lines()).filter(|(a, b)| a != b).count(), 5);
    assert_eq!(run(&files[0], &["init"]).status, 1);
    assert_eq!(std::fs::read_to_string(&files[0]).unwrap(), texts[0]);
}

#[test]
fn a_config_error_names_the_file_the_key_and_the_remedy_and_no_secret() {
    let folder = tempfile::tempdir().unwrap();
    let with = |more: &str| format!("{LEAST}{more}");
    let case = |keys: &str| {
        with(&format!("[offer.o]\n[[rule]]\nname = 'r'\nkeywords = ['x']\n[[rule.case]]\n{keys}"))
    };
    for (config, key, remedy) in [
        (LEAST.replace("corp_id", "corpid"), "wecom", "unknown key `corpid`"),
        (LEAST.replace("agent_id = 1\n", ""), "wecom.app", "add the missing key `agent_id`"),
        (LEAST.replace("'app-secret'", "'app-secret"), "edge.toml:9", "quotes"),
        (LEAST.replace("a-long-enough-admin-secret", ""), "admin.token", "fill it in"),
        (LEAST.replace("a-long-enough-admin", "a"), "admin.token", "at least 20 characters"),
        (
            LEAST.replace("'app-secret'", "{ env = 'NO_SUCH_VARIABLE' }"),
            "wecom.app.secret",
            "set the environment variable",
        ),
        (LEAST.replace("YxCh", "YxC"), "wecom.app.encoding_aes_key", "43"),
        (LEAST.replace(":9'", ":9/cgi-bin/'"), "wecom.api_base", "appended"),
        (
            with("[bridge.b]\ntoken = 't'\nsend_per_minute = 0"),
            "bridge.b.send_per_minute",
            "above 0",
        ),
        (
            with("[[rule]]\nname = 'r'\nkeywords = [' ']\n[[rule.case]]"),
            "rule[0].keywords",
            "every message",
        ),
        (
            with("[[rule]]\nname = 'r'\nkeywords = ['x']\nchannels = ['mian']\n[[rule.case]]"),
            "rule[0].channels",
            "mian",
        ),
        (
            case("private = 'x'\nprivate_via = 'broadcast'\nmarkdown = true"),
            "markdown",
            "plain text",
        ),
        (case("tags = []\nprivate = 'x'"), "rule[0].case[0].tags", "at least one"),
        (case("attributes = { spend = { minimum = 1 } }"), "attributes.spend", "min = "),
        (case("private = '{{ custmer.name }}'"), "rule[0].case[0].private", "customer.name"),
        (case("private = '{{ text'"), "rule[0].case[0].private", "syntax"),
        (
            case("offer = 'o'\nreply = '{{ offer.link }}'"),
            "rule[0].case[0].reply",
            "move it to `private`",
        ),
        (
            case("offer = 'o'\nreply = '{% set o = offer %}{{ o.code }}'"),
            "case[0].reply",
            "is private",
        ),
        (case("reply = '{{ customer.phone }}'"), "case[0].reply", "is private"),
        (case("reply = '{{ customer[\"phone\"] }}'"), "case[0].reply", "is private"),
        (case("reply = '{{ customer.attributes.消费 }}'"), "case[0].reply", "public_attributes"),
        (
            case("call = 'http://127.0.0.1:9'\ndone = '{{ call.address }}'"),
            "case[0].done",
            "public_call",
        ),
    ] {
        let ran = check(folder.path(), &config);
        let names_all = ["edge.toml", key, remedy].iter().all(|part| ran.stderr.contains(part));
        assert!(ran.status == 2 && names_all && !ran.stderr.contains("-secret"), "{key}: {ran:?}");
    }
    let declared = format!(
        "public_attributes = ['City']\n{}",
        case("reply = '{{ customer.attributes.city }}'")
    );
    assert_eq!(check(folder.path(), declared).status, 0);
    assert_eq!(run(&folder.path().join("absent.toml"), &["serve"]).status, 2);
}

#[test]
fn a_config_is_read_as_notepad_saves_it_with_secrets_from_files() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("secret.txt"), "\u{feff}from-a-file\r\n").unwrap();
    let text =
        format!("\u{feff}# 配置\n{}", LEAST.replace("'app-secret'", "{ file = 'secret.txt' }"))
            .replace('\n', "\r\n");
    assert_eq!(
        check(folder.path(), text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>())
            .status,
        0
    );
    assert_eq!(check(folder.path(), &text).status, 0);
    let config = wecom_edge::config::Config::load(&folder.path().join("edge.toml")).unwrap();
    assert_eq!(
        (config.wecom.app.secret.expose(), &*config.data_dir),
        ("from-a-file", &*folder.path().join("data"))
    );
    assert!(!format!("{config:?}").contains("from-a-file"));
    assert!(check(folder.path(), encoding_rs::GBK.encode(&text[3..]).0).stderr.contains("UTF-8"));
}

#[test]
fn kill_9_in_mid_burst_loses_no_acknowledged_message() {
    let site =
        Site::seeded_in_real_time(&format!("[bridge.main]\nsend_per_minute = 1e6\n{VIP_RULE}"));
    let vips: Vec<String> = (0..1200).map(|number| format!("wmBurst{number}")).collect();
    site.sandbox.seed(|| {
        vips.iter().for_each(|id| {
            drop(site.sandbox.add_contact(
                "Lin",
                id,
                Contact { tags: &["etGold"], ..Contact::named(id) },
            ))
        })
    });
    let (mut acknowledged, mut refused) = (HashSet::new(), 0);
    for wave in vips.chunks(400) {
        let mut server = Server::ready(&site);
        let messages: Vec<_> = wave
            .iter()
            .map(|id| site.sandbox.bridge_message(id, Some("wrSale"), id, "金卡口令"))
            .collect();
        let (sandbox, before) = (&site.sandbox, site.count("inbox"));
        let statuses = std::thread::scope(|scope| {
            let burst = scope.spawn(|| sandbox.deliver_all(&messages, 8));
            wait_until("the burst is under way", || site.count("inbox") > before + 80);
            server.kill();
            burst.join().unwrap()
        });
        refused += statuses.iter().filter(|status| **status != 200).count();
        acknowledged.extend(
            wave.iter()
                .zip(statuses)
                .filter(|(_, status)| *status == 200)
                .map(|(id, _)| id.clone()),
        );
    }
    Server::ready(&site).settle();
    let answered: Vec<String> =
        site.sandbox.delivered().into_iter().map(|message| message.to.unwrap()).collect();
    let distinct: HashSet<String> = answered.iter().cloned().collect();
    assert!(
        refused > 0 && acknowledged.is_subset(&distinct) && answered.len() == distinct.len(),
        "{refused} refused"
    );
    assert_eq!(site.sandbox.violations(), [""; 0]);
}

#[test]
fn serve_refuses_a_second_process_reloads_on_sighup_and_drains_on_sigterm() {
    let mut site = Site::seeded_in_real_time("");
    let mut server = Server::ready(&site);
    let second = run(&site.config_file(), &["serve"]);
    assert!(second.status == 1 && second.stderr.contains("already running"), "{second:?}");
    site.configure(VIP_RULE);
    site.config_file();
    server.signal("HUP");
    wait_until("it has reloaded", || server.log().contains("reloaded"));
    site.sandbox.delay(wecom_edge::sandbox::BRIDGE, 300);
    site.send("wrSale", "wmVip", "金卡口令");
    server.signal("TERM");
    assert_eq!(server.wait(), 0);
    assert_eq!((site.heard().len(), site.count("outbox WHERE state = 'sent'")), (1, 1));
    let all = site.sandbox.credentials();
    assert!(
        [&all.app_secret, &all.bridge_token, &all.admin_token]
            .iter()
            .all(|secret| !server.log().contains(*secret))
    );
    assert_eq!(
        site.data_dir().join("wecom-edge.db").metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
}

#[test]
fn import_export_and_say_work_while_it_serves_and_while_it_does_not() {
    let site = Site::seeded_in_real_time(
        "[[rule]]\nname = 'r'\nkeywords = ['x']\n[[rule.case]]\nattributes = { spend = { min = 5 } }\nprivate = 'rich'",
    );
    let (config, sheet) = (site.config_file(), site.folder.path().join("spend.csv"));
    let mut server = Server::ready(&site);
    let json = |args: &[&str]| serde_json::from_str::<Value>(&run(&config, args).stdout).unwrap();
    assert_eq!(json(&["status", "--json"])["counts"]["relations"], 3);
    site.sandbox.seed(|| site.sandbox.rename_customer("wmVip", "改名"));
    assert!(run(&config, &["sync"]).stdout.contains("relations: 0 added, 1 changed"));
    for (spend, verdict) in [("9", "privately to wmVip: rich"), ("1", "no case holds")] {
        std::fs::write(&sheet, format!("external_userid,spend\nwmVip,{spend}\nwmGone,1\n"))
            .unwrap();
        let imported = run(&config, &["import", sheet.to_str().unwrap()]);
        assert!(imported.status == 0 && imported.stdout.contains("row 3 wmGone"), "{imported:?}");
        assert!(
            run(&config, &["say", "--sender", "wmVip", "--chat", "wrSale", "x"])
                .stdout
                .contains(verdict)
        );
        assert!(run(&config, &["export", "customers"]).stdout.contains(&format!(",{spend}\r\n")));
        std::fs::write(&sheet, "external_userid,spend\nwmVip,lots\n").unwrap();
        let refused = run(&config, &["import", sheet.to_str().unwrap()]);
        assert!(refused.status == 1 && refused.stderr.contains("row 2, column B"), "{refused:?}");
        server.kill();
    }
    let stopped = run(&config, &["status"]);
    assert!(stopped.status == 1 && stopped.stderr.contains("wecom-edge serve"), "{stopped:?}");
}

#[test]
fn intent_eval_scores_a_file_with_no_appliance() {
    let folder = tempfile::tempdir().unwrap();
    check(
        folder.path(),
        format!(
            "{LEAST}[[intent]]\nname = 'a'\nexamples = ['我想退货']\n[[intent]]\nname = 'b'\nexamples = ['何时发货']"
        ),
    );
    let sheet = folder.path().join("labelled.csv");
    std::fs::write(
        &sheet,
        encoding_rs::GBK
            .encode("Intent;Text\r\na;想退货了\r\nb;何时能发货\r\nb;我要退货\r\na;退货\r\n")
            .0,
    )
    .unwrap();
    let ran = run(
        &folder.path().join("edge.toml"),
        &["intent", "eval", sheet.to_str().unwrap(), "--json"],
    );
    let report: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!(
        (report["accuracy"].as_f64(), report["confusions"][0]["guessed"].as_str()),
        (Some(0.75), Some("a"))
    );
    assert!(!folder.path().join("data").exists());
}

#[test]
fn a_start_before_the_config_is_filled_in_does_not_claim_the_folder() {
    assert!(wecom_edge::config::EXAMPLE.contains("corp_id = \"your-corp-id\""));
    let mut site = Site::seeded("wecom.corp_id = 'your-corp-id'");
    site.start();
    site.crash();
    site.configure("");
    site = site.started();
    site.crash();
    site.configure("wecom.corp_id = 'wwOther'");
    assert!(run(&site.config_file(), &["serve"]).stderr.contains("belongs to the company ww5a"));
}

#[test]
fn intent_labels_may_differ_in_case_and_width() {
    let site = Site::empty("[[intent]]\nname = 'refund'\nexamples = ['我想退货']");
    let file = site.folder.path().join("labelled.csv");
    std::fs::write(&file, "text,intent\n退货,Refund\n要退货,ｒｅｆｕｎｄ\n").unwrap();
    let ran = run(&site.config_file(), &["intent", "eval", file.to_str().unwrap(), "--json"]);
    assert!(ran.stdout.contains(r#""total":2,"accuracy":1.0"#), "{ran:?}");
}
