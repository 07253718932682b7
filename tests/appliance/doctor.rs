//! `check` against a WeCom that is set up rightly, and in each of the usual wrong ways.

use serde_json::Value;
use wecom_edge::sandbox::{Fault, When};

use crate::operator::run;
use crate::site::Site;

/// Each fault as one line. Asserts that the exit status agrees, and that no secret shows.
fn faults(site: &Site) -> Vec<String> {
    let ran = run(site, &["check", "--json"]);
    assert!(!format!("{ran:?}").contains(&site.sandbox.credentials().app_secret));
    let report: Value = ran.stdout.parse().unwrap();
    let faults: Vec<String> = (report["findings"].as_array().unwrap().iter())
        .filter(|finding| finding["verdict"] == "fault")
        .map(|fault| {
            ["subject", "code", "cause", "remedy"].map(|key| fault[key].to_string()).join(" ")
        })
        .collect();
    assert_eq!(ran.status, i32::from(!faults.is_empty()), "{ran:?}");
    faults
}

#[track_caller]
fn assert_fault(faults: &[String], words: &[&str]) {
    let is_named = faults.iter().any(|fault| words.iter().all(|word| fault.contains(word)));
    assert!(is_named, "{words:?} in {faults:#?}");
}

#[test]
fn a_right_set_up_passes_and_nothing_is_sent_or_created() {
    let mut site = Site::seeded("kf.accounts = ['@KF@']\nwecom.backup_api_base = '@BACKUP@'");
    let shown = run(&site, &["check"]).succeeded();
    for subject in
        ["clock", "customers", "corp tags", "wecom.app.agent_id", "wecom.directory", "kf"]
    {
        assert!(shown.contains(&format!("ok     {subject}")), "{shown}");
    }
    assert!(site.delivered().is_empty() && !site.data_dir().exists());
}

#[test]
fn a_wrong_secret_is_tried_once() {
    let site = Site::seeded(
        "wecom = { backup_api_base = '@BACKUP@', app.secret = 'wrong', directory.secret = 'wrong' }",
    );
    assert_fault(&faults(&site), &["wecom.app", "40001", "secret is wrong", "copy the Secret"]);
    assert_eq!(site.sandbox.calls("gettoken"), 1);
}

#[test]
fn swapped_secrets_are_told_apart() {
    let mut site = Site::seeded("");
    let all = site.sandbox.credentials().clone();
    site.configure(&format!(
        "wecom = {{ app.secret = '{}', directory.secret = '{}' }}",
        all.directory_secret, all.app_secret
    ));
    let faults = faults(&site);
    assert_fault(&faults, &["48009", "this is the contact sync secret", "wecom.app.secret"]);
    assert_fault(&faults, &["48002", "通讯录同步", "wecom.directory.secret"]);
}

#[test]
fn a_missing_grant_and_an_untrusted_address_name_their_console_settings() {
    let site = Site::seeded("kf.accounts = ['@KF@']");
    site.sandbox.fail("kf/sync_msg", Fault::Errcode(48002), When::always());
    let found = faults(&site);
    assert_eq!(found.len(), 1);
    assert_fault(&found, &["kf", "48002", "可调用接口的应用"]);
    site.sandbox.set_trusted(false);
    assert_fault(&faults(&site), &["60020", "127.0.0.1", "企业可信IP"]);
}

#[test]
fn faults_of_the_machine_are_all_reported_in_one_run() {
    let mut site = Site::ready("");
    site.configure("wecom.corp_id = 'wwOther'\nmodels.sentence = 'absent'");
    let found = faults(&site);
    assert_fault(&found, &["database", "belongs to the company"]);
    assert_fault(&found, &["models.sentence", "model fetch"]);
    assert_fault(&found, &["40013", "企业ID"]);
    site.configure("data_dir = 'wecom-edge.toml/data'");
    assert_fault(&faults(&site), &["data_dir", "is not a folder"]);
}

#[test]
fn a_clock_that_differs_from_the_servers_is_a_fault() {
    use std::io::{BufRead, BufReader, Write};
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let site = Site::empty(&format!("wecom.api_base = 'http://{}'", server.local_addr().unwrap()));
    std::thread::spawn(move || {
        let (mut stream, _) = server.accept().unwrap();
        BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
        let date = "date: Sat, 01 Jan 2000 00:00:00 GMT";
        write!(stream, "HTTP/1.1 404 Not Found\r\n{date}\r\ncontent-length: 0\r\n\r\n").unwrap();
    });
    let found = faults(&site);
    assert_fault(&found, &["clock", "ahead of", "set-ntp"]);
    assert_fault(&found, &["does not answer", "wecom.api_base"]);
}
