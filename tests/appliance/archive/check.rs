//! What `check` says about the library, the secret and the keys.

use std::fs;
use std::process::Command;

use serde_json::Value;

use super::key_line;
use crate::operator::run;
use crate::process::run_to_end;
use crate::site::Site;

/// The archive's findings as `verdict subject`, and the whole report.
fn findings(site: &Site) -> (Vec<String>, String) {
    let ran = run(site, &["check", "--json"]);
    assert!(!ran.stdout.contains(&site.sandbox.credentials().archive_secret));
    let report: Value = ran.stdout.parse().unwrap();
    let line = |finding: &Value| {
        let subject = finding["subject"].as_str()?.strip_prefix("archive.")?;
        Some(format!("{} {subject}", finding["verdict"].as_str()?))
    };
    (report["findings"].as_array().unwrap().iter().filter_map(line).collect(), ran.stdout)
}

#[test]
fn each_key_is_tried_on_a_record_of_its_version() {
    let mut site = Site::seeded("").with_library("");
    assert_eq!(findings(&site).0, ["ok library", "ok secret", "skipped private_keys.1"]);
    site.sandbox.archive_damage(&site.say_passphrase());
    (0..2500).for_each(|_| drop(site.say_passphrase()));
    site.sandbox.archive_use_key(2);
    site.say_passphrase();
    site.publish();
    for (keys, verdict) in
        [(String::new(), "fault"), (key_line(2, 1), "fault"), (key_line(2, 2), "ok")]
    {
        site.configure_archive(&keys);
        let second = format!("{verdict} private_keys.2");
        assert_eq!(findings(&site).0, ["ok library", "ok secret", "ok private_keys.1", &second]);
    }
    assert!(!site.data_dir().exists());
}

#[test]
fn a_fault_in_the_library_or_the_secret_has_its_remedy() {
    let mut site = Site::seeded("").with_library("");
    let assert_fault = |site: &Site, fault: &str, words: &str| {
        let (findings, report) = findings(site);
        assert!(findings.last().unwrap() == fault && report.contains(words), "{report}");
    };
    for (fault, words) in [
        ("Init return 10000", "copy the Secret"),
        ("GetChatData errcode 301042", "可信IP地址"),
        ("GetChatData errcode 301053", "enable it"),
        ("GetChatData errcode 301111", "newest C SDK"),
    ] {
        site.put("fault", fault);
        assert_fault(&site, "fault secret", words);
    }
    site.put("fault", "Init abort");
    assert_fault(&site, "fault library", "SIGABRT");
    site.put("fault", "");
    site.configure_archive("archive.secret = 'wrong'");
    assert_fault(&site, "fault secret", "40001");
    site.put("library.so", "not a library");
    assert_fault(&site, "fault library", "for this machine's processor");
}

#[test]
fn a_missing_helper_is_named() {
    let site = Site::seeded("").with_library("");
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let alone = folder.path().join("wecom-edge");
    fs::hard_link(env!("CARGO_BIN_EXE_wecom-edge"), &alone).unwrap();
    let ran = run_to_end(Command::new(alone).args(["check", "--config"]).arg(site.config_file()));
    assert!(ran.status == 1 && ran.stdout.contains("put wecom-edge-archive"), "{ran:?}");
}
