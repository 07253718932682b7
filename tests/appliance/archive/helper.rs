//! The helper as a process: its failures, its restarts, and its end with the appliance's.

use std::fs;
use std::process::Command;
use std::time::{Duration, Instant};

use wecom_edge::archive::Error;
use wecom_edge::model::time::{MINUTE, SECOND};
use wecom_edge::sandbox::Contact;

use super::LINK;
use crate::process::{Server, run_to_end};
use crate::site::{NOTHING, Site, wait_until};

const FAILING: [&str; 1] = ["archive_failing archive"];

/// The helper that this site's appliance started last.
fn helper_id(site: &Site) -> u32 {
    let mut id = None;
    wait_until("a helper has started", || {
        id = fs::read_to_string(site.file("pid")).ok().and_then(|id| id.trim().parse().ok());
        id.is_some()
    });
    id.unwrap()
}

fn is_running(id: u32) -> bool {
    fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

#[test]
fn each_failure_is_listed_with_its_remedy_and_loses_nothing() {
    let mut site = Site::reading("");
    for (fault, words) in [
        ("GetChatData abort", "SIGABRT"),
        ("GetChatData return 10001", "ports 80 and 443"),
        ("GetChatData return 10009", "可信IP地址"),
        ("GetChatData return 10011", "CA certificates"),
        ("GetChatData errcode 301052", "renew it"),
        ("GetChatData errcode 301058", "smallest page"),
        ("GetChatData return 99999", "(99999)"),
    ] {
        site.put("fault", fault);
        site.say_passphrase();
        assert_eq!(site.heard_within(5 * SECOND), NOTHING);
        assert_eq!(site.problems(), FAILING);
        assert!(site.problem_text().contains(words), "{}", site.problem_text());
        site.put("fault", "");
        assert_eq!(site.heard_within(10 * SECOND), [LINK], "{fault}");
        assert_eq!(site.problems(), NOTHING);
    }
}

#[test]
fn a_library_that_arrives_late_is_picked_up() {
    let mut site = Site::seeded("").with_library("");
    fs::rename(site.file("library.so"), site.file("elsewhere")).unwrap();
    site = site.started();
    assert_eq!(site.problems(), FAILING);
    assert!(site.problem_text().contains("library.so"), "{}", site.problem_text());
    site.say_passphrase();
    site.heard_within(MINUTE);
    site.restart();
    fs::rename(site.file("elsewhere"), site.file("library.so")).unwrap();
    assert_eq!((site.heard_within(10 * SECOND), site.problems()), (vec![LINK.into()], vec![]));
}

#[test]
fn a_hung_helper_is_killed_and_replaced() {
    let mut site = Site::reading("wecom.timeout_ms = 1000");
    let hung = helper_id(&site);
    site.put("fault", "DecryptData hang");
    site.say_passphrase();
    site.publish();
    site.clock.advance(SECOND);
    site.work();
    assert_eq!(site.problems(), FAILING);
    assert!(site.problem_text().contains("did not answer in time") && !is_running(hung));
    site.put("fault", "");
    assert_eq!((site.polled(), site.problems()), (vec![LINK.into()], vec![]));
}

#[test]
fn a_record_that_aborts_the_library_costs_only_itself() {
    let mut site = Site::reading("");
    site.say_passphrase();
    site.sandbox.archive_says("wrSale", "wmFriend", "abort the library");
    site.say_passphrase();
    assert_eq!(site.heard_within(10 * SECOND), [LINK, LINK]);
    assert_eq!(
        (site.problems(), site.dropped("archive")),
        (vec![], vec!["undecryptable 1".into()])
    );
}

#[test]
fn the_library_gets_the_proxy_and_its_login_apart() {
    let mut site = Site::seeded("");
    // The stand-in only writes the address down, and no other stage is stepped.
    let address = site.sandbox.backup_api_base();
    let proxy = address.replace("://", "://edge:p4ss@");
    site = site.with_library(&format!("wecom.proxy = '{proxy}'"));
    site.start();
    site.work_only(|name| name == "archive");
    assert_eq!(fs::read_to_string(site.file("proxy")).unwrap(), format!("{address} edge:p4ss"));
}

#[test]
fn a_file_is_fetched_in_pieces_and_a_hung_fetch_delays_no_message() {
    let mut site = Site::reading("wecom.timeout_ms = 1000");
    let image: Vec<u8> = (0..1_200_000_u32).map(|n| (n % 251) as u8).collect();
    site.put("file-1", &image);
    let hub = site.app().hub.clone();
    let fetch = |id, max_bytes| hub.archive.fetch_file(&hub.config(), id, max_bytes);
    assert!(fetch("file-1", image.len()).unwrap() == image);
    assert!(matches!(fetch("file-1", 600_000), Err(Error::TooLarge)));
    assert!(matches!(fetch("file-2", 600_000), Err(Error::Code(10005))));

    site.put("fault", "GetMediaData hang");
    std::thread::scope(|scope| {
        let hung = scope.spawn(|| fetch("file-1", image.len()));
        wait_until("the fetch hangs", || site.file("hanging").exists());
        site.say_passphrase();
        assert_eq!(site.polled(), [LINK]);
        assert!(!hung.is_finished());
        assert!(matches!(hung.join().unwrap(), Err(Error::Hung)));
    });
    site.put("fault", "");
    assert!(fetch("file-1", image.len()).unwrap() == image);
}

#[test]
fn killing_either_process_in_mid_burst_loses_no_record_and_answers_none_twice() {
    const RECORDS: usize = 3000;
    const VIPS: usize = 100;
    let site = Site::seeded_in_real_time("").with_library("bridge.main.send_per_minute = 600000");
    let vips = Vec::from_iter((0..VIPS).map(|n| format!("wmGold{n:03}")));
    site.sandbox.seed(|| {
        for vip in &vips {
            site.sandbox.add_contact(
                "Lin",
                vip,
                Contact { tags: &["etGold"], ..Contact::named("金") },
            );
        }
    });
    let mut server = Server::ready(&site);
    for number in 0..RECORDS {
        let text = if number % (RECORDS / VIPS) == 0 { "金卡口令" } else { "hello" };
        site.sandbox.archive_says("wrSale", &vips[number / (RECORDS / VIPS)], text);
    }
    site.publish();

    wait_until("a page is half decrypted", || site.decryptions() > 200);
    let helper = helper_id(&site);
    run_to_end(Command::new("sh").args(["-c", &format!("kill -KILL {helper}")])).succeeded();
    wait_until("a later page is under way", || site.decryptions() > 1000);
    server.kill();
    assert!(site.count("inbox") < RECORDS as i64, "the kill came too late to test anything");

    let server = Server::ready(&site);
    wait_until("all is stored", || site.count("inbox") >= RECORDS as i64);
    server.settle();
    let mut answered =
        Vec::from_iter(site.sandbox.delivered().into_iter().flat_map(|sent| sent.to));
    answered.sort();
    assert_eq!(answered, vips);
    assert_eq!(site.count("inbox"), RECORDS as i64);
    assert_eq!(server.status()["problems"], serde_json::json!([]));
}

#[test]
fn a_record_is_answered_within_two_seconds_and_nothing_secret_shows() {
    let site = Site::seeded_in_real_time("").with_library("");
    let server = Server::ready(&site);
    site.say_passphrase();
    site.publish();
    let began = Instant::now();
    wait_until("the link arrives", || site.sandbox.delivered_count() == 1);
    assert!(began.elapsed() < Duration::from_secs(2), "{:?}", began.elapsed());
    let of_helper =
        |name| fs::read_to_string(format!("/proc/{}/{name}", helper_id(&site))).unwrap();
    for shown in [of_helper("cmdline"), server.log()] {
        assert!(!shown.contains(&site.sandbox.credentials().archive_secret));
        assert!(!shown.contains("library chatter"));
    }
}

#[test]
fn even_a_hung_helper_ends_when_the_appliance_is_killed() {
    let site = Site::seeded_in_real_time("").with_library("");
    let mut server = Server::ready(&site);
    site.put("fault", "GetChatData hang");
    wait_until("the library hangs", || site.file("hanging").exists());
    let helper = helper_id(&site);
    assert!(is_running(helper));
    server.kill();
    wait_until("the helper has ended", || !is_running(helper));
}

#[test]
fn run_by_hand_the_helper_says_what_it_is_for() {
    run_to_end(&mut Command::new(env!("CARGO_BIN_EXE_wecom-edge-archive")))
        .failed(2, "starts this program by itself");
}

#[test]
#[ignore = "needs scripts/test-models"]
fn a_screenshot_in_a_group_is_fetched_and_read() {
    let models = std::path::PathBuf::from(std::env::var_os("WECOM_EDGE_TEST_MODELS").unwrap());
    let rule = super::RULE.replace("金卡口令", "202603180088123456");
    let mut site =
        Site::ready(&format!("models.ocr = {:?}\n[archive]\n{rule}", models.join("ocr-v6")));
    let screenshot = fs::read(models.join("screenshots/light.png")).unwrap();
    site.sandbox.archive_sends_image("wrSale", "wmVip", &screenshot);
    site.pass(SECOND);
    assert_eq!(site.settled(), [LINK]);
}
