//! A disk that really fills: a small tmpfs, mounted where only the server sees it.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind};

use super::{ECHO, assert_echoed};
use crate::process::{Server, command, wrapped};
use crate::site::{Site, wait_until};

fn fill(ballast: &str, bytes_left: u64) {
    let mut file = File::create(ballast).unwrap();
    let filled = io::copy(&mut io::Read::take(io::repeat(0), 64 << 20), &mut file);
    assert_eq!(filled.unwrap_err().kind(), ErrorKind::StorageFull);
    file.set_len(file.metadata().unwrap().len() - bytes_left).unwrap();
}

#[test]
#[ignore = "needs a mount namespace"]
fn a_full_disk_gives_503_and_no_flood_and_mends_by_itself() {
    let mut site = Site::seeded_in_real_time(ECHO);
    let data_dir = site.data_dir().display().to_string();
    fs::create_dir(&data_dir).unwrap();
    let mount = r#"mount -t tmpfs -o size=32m tmpfs "$0" && exec "$@""#;
    let serve = command(&site.config_file(), &["serve", "--log-level", "info"]);
    let unshare = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, &data_dir];
    let server = Server::start(&site, wrapped(&unshare, &serve));
    let get = |site: &Site, path| site.request_at(&server.admin, "GET", path, "");
    let status = |site: &Site| get(site, "/v1/status").1.parse::<serde_json::Value>().unwrap();
    wait_until("it is ready", || status(&site)["ready"] == true);

    let ballast = format!("/proc/{}/root{data_dir}/ballast", server.id());
    let (mut acknowledged, mut refused) = (BTreeSet::new(), Vec::new());
    for round in 0..2 {
        // The disk runs out in the midst of the work.
        fill(&ballast, 2 << 20);
        // The messages alone exceed the room that is left, however far behind their replies are.
        let texts =
            Vec::from_iter((0..3000).map(|n| format!("echo {round} {n} {}", "x".repeat(900))));
        // Many senders, since a single one with so many waiting replies would be throttled.
        let message = |text: &String| {
            let sender = format!("wmSender{}", text[7..9].trim());
            site.sandbox.bridge_message(&text[..12], None, &sender, text)
        };
        let messages = Vec::from_iter(texts.iter().map(message));
        let statuses = site.sandbox.deliver_all(&messages, 4);
        assert_eq!(statuses[0], 200, "the disk was full from the start of round {round}");
        assert!(statuses.contains(&503), "the disk never filled in round {round}");
        for ((text, message), status) in texts.into_iter().zip(messages).zip(statuses) {
            match status {
                200 => drop(acknowledged.insert(text)),
                503 => refused.push((text, message)),
                _ => panic!("{status} is neither success nor a plea to try again"),
            }
        }
        fill(&ballast, 0);
        // Each must need new pages: rewriting old ones can go on for ever.
        let chatter = || site.sandbox.staff_says("zhou", &"x".repeat(20_000));
        wait_until("callbacks are hung up on", || site.sandbox.deliver(&chatter()) == 0);
        assert_eq!(get(&site, "/v1/staff/lin/permissions").0, 200, "reading still works");

        fs::remove_file(&ballast).unwrap();
        // One that was refused must not be taken for a repeat.
        let (text, message) = refused.pop().unwrap();
        site.announce([message]);
        acknowledged.insert(text);
        wait_until("it has caught up", || {
            status(&site)["pending"].as_object().unwrap().values().all(|count| count == 0)
        });
    }
    assert_echoed(&mut site, &acknowledged);
    let (log, refused) = (server.log(), refused.len());
    println!(
        "{} stored, {refused} refused, {} lines logged",
        acknowledged.len(),
        log.lines().count()
    );
    assert!(log.contains("disk is full") && log.lines().count() < refused / 10, "{log}");
}
