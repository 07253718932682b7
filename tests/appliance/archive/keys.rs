//! Private keys: their formats, their rotation, and records that they do not decrypt.

use std::process::Command;

use wecom_edge::config::Config;
use wecom_edge::model::time::SECOND;
use wecom_edge::sandbox::archive::private_key_pem;

use super::{LINK, key_line};
use crate::process::run_to_end;
use crate::site::{NOTHING, Site};

const STOPPED_AT_2: [&str; 1] = ["archive_key archive.private_keys.2"];

fn openssl(site: &Site, args: &str) -> String {
    site.put("in.pem", private_key_pem(1));
    run_to_end(Command::new("openssl").args(args.split(' ')).current_dir(&site.folder)).succeeded()
}

#[test]
fn a_key_is_read_however_an_editor_saved_it() {
    let mut site = Site::seeded("[archive]");
    let load = |site: &Site| Config::load(&site.config_file()).unwrap().archive;
    let right = load(&site);
    let pkcs1 = openssl(&site, "rsa -in in.pem -traditional");
    assert!(pkcs1.starts_with("-----BEGIN RSA PRIVATE KEY"));
    site.configure("archive.private_keys.1 = { file = 'key.pem' }");
    for pem in [pkcs1, private_key_pem(1)] {
        let windows = format!("\u{feff}{}", pem.replace('\n', "\r\n"));
        let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let indented = format!("our key\n  {}", pem.trim().replace('\n', "\n  "));
        for file in [pem.into_bytes(), windows.into_bytes(), utf16, indented.into_bytes()] {
            site.put("key.pem", file);
            assert_eq!(load(&site), right);
        }
    }
}

#[test]
fn a_faulty_key_is_explained_and_never_shown() {
    let mut site = Site::seeded("archive.private_keys.1 = { file = 'key.pem' }");
    let error = |site: &Site| Config::load(&site.config_file()).unwrap_err().to_string();
    assert!(error(&site).contains("archive.private_keys.1: cannot read"), "{}", error(&site));
    let pem = private_key_pem(1);
    for (content, advice) in [
        (openssl(&site, "rsa -in in.pem -pubout"), "this is the public key"),
        (openssl(&site, "rsa -in in.pem -aes128 -passout pass:word"), "has a passphrase"),
        (openssl(&site, "genrsa 1024"), "2048 to 8192 bits"),
        (openssl(&site, "genpkey -algorithm ed25519"), "not an RSA key"),
        (pem[..900].into(), "not a whole PEM"),
        (String::new(), "not a whole PEM"),
    ] {
        site.put("key.pem", content);
        let error = error(&site);
        assert!(error.contains(advice) && !error.contains(&pem[100..120]), "{error}");
    }
    for (line, advice) in [
        ("archive.private_keys.1 = 'key.pem'", "{ file ="),
        ("archive.private_keys.1 = { path = 'key.pem' }", "{ file ="),
        ("archive.private_keys.v2 = 'lost'", "version number"),
        ("archive.private_keys.01 = 'lost'", "given twice"),
    ] {
        site.configure(line);
        assert!(error(&site).contains(advice), "{}", error(&site));
    }
}

#[test]
fn a_missing_version_stops_the_cursor_until_its_key_is_given() {
    let mut site = Site::reading("");
    site.say_passphrase();
    site.sandbox.archive_use_key(2);
    site.say_passphrase();
    site.sandbox.archive_use_key(1);
    site.say_passphrase();
    assert_eq!(site.heard_within(30 * SECOND), [LINK]);
    assert_eq!(site.problems(), STOPPED_AT_2);
    site.configure_archive(&key_line(2, 2));
    site.restart();
    assert_eq!(site.polled(), [LINK, LINK]);
    assert_eq!((site.problems(), site.dropped("archive")), (vec![], vec![]));
}

#[test]
fn a_wrong_key_loses_nothing_even_when_its_records_come_one_by_one() {
    let mut site = Site::reading(&key_line(2, 1));
    for _ in 0..5 {
        site.sandbox.archive_use_key(2);
        site.say_passphrase();
        site.sandbox.archive_use_key(1);
        site.sandbox.archive_says("wrSale", "wmFriend", "still under the old key");
        assert_eq!(site.polled(), NOTHING);
        site.restart();
    }
    assert_eq!(site.heard_within(30 * SECOND), NOTHING);
    assert_eq!(site.problems(), STOPPED_AT_2);
    site.configure_archive(&key_line(2, 2));
    site.restart();
    assert_eq!(site.polled(), [LINK; 5]);
    assert_eq!((site.count("inbox"), site.problems()), (10, vec![]));
}

#[test]
fn a_wrong_key_followed_by_a_missing_one_loses_nothing() {
    let mut site = Site::reading(&key_line(2, 1));
    for version in [2, 2, 2, 2, 3] {
        site.sandbox.archive_use_key(version);
        site.say_passphrase();
    }
    assert_eq!(site.heard_within(40 * SECOND), NOTHING);
    site.configure_archive(&(key_line(2, 2) + &key_line(3, 3)));
    site.restart();
    assert_eq!((site.polled(), site.problems()), (vec![LINK.into(); 5], vec![]));
}

#[test]
fn a_key_marked_as_lost_lets_later_records_through() {
    let mut site = Site::reading(&key_line(2, 1));
    site.sandbox.archive_use_key(2);
    (0..4).for_each(|_| drop(site.say_passphrase()));
    site.sandbox.archive_use_key(1);
    site.say_passphrase();
    assert_eq!((site.polled(), site.problems()), (vec![], vec![STOPPED_AT_2[0].into()]));
    site.configure_archive("archive.private_keys.2 = 'lost'");
    site.restart();
    assert_eq!((site.polled(), site.problems()), (vec![LINK.into()], vec![]));
    assert_eq!(site.dropped("archive"), ["key_lost 4"]);
}

#[test]
fn damaged_records_are_counted_and_skipped() {
    let mut site = Site::reading("");
    for _ in 0..4 {
        site.sandbox.archive_damage(&site.say_passphrase());
        assert_eq!((site.polled(), site.problems()), (vec![], vec![]));
        site.say_passphrase();
        assert_eq!(site.polled(), [LINK]);
    }
    assert_eq!(site.dropped("archive"), ["undecryptable 4"]);

    (0..5).for_each(|_| site.sandbox.archive_damage(&site.say_passphrase()));
    site.heard_within(30 * SECOND);
    assert_eq!(site.problems(), ["archive_key archive.private_keys.1"]);
    site.say_passphrase();
    assert_eq!((site.heard_within(10 * SECOND), site.problems()), (vec![LINK.into()], vec![]));
    assert_eq!(site.dropped("archive"), ["undecryptable 9"]);
}

#[test]
fn a_passing_fault_in_decryption_loses_nothing() {
    let mut site = Site::reading("");
    site.put("fault", "DecryptData return 10008");
    (0..6).for_each(|_| drop(site.say_passphrase()));
    assert_eq!(site.heard_within(15 * SECOND), NOTHING);
    site.put("fault", "");
    assert_eq!(site.heard_within(10 * SECOND), [LINK; 6]);
    assert_eq!((site.problems(), site.dropped("archive")), (vec![], vec![]));
}

#[test]
fn a_wrong_key_in_the_backlog_is_only_counted() {
    let mut site = Site::seeded("").with_library(&key_line(1, 2));
    (0..10).for_each(|_| drop(site.say_passphrase()));
    site.clock.advance(SECOND);
    site.start();
    site.polled();
    assert_eq!((site.problems(), site.dropped("archive")), (vec![], vec!["backlog 10".into()]));
    (0..3).for_each(|_| drop(site.say_passphrase()));
    site.polled();
    assert_eq!(site.problems(), ["archive_key archive.private_keys.1"]);
}

#[test]
fn any_mix_of_damage_faults_and_restarts_stores_each_sound_record_once() {
    for seed in 0..4 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut site = Site::reading(&key_line(2, 2));
        let mut sound = Vec::new();
        let say = |site: &Site| site.sandbox.archive_says("wrSale", "wmFriend", "hello");
        for _ in 0..80 {
            match random.u8(..12) {
                0..4 => sound.push(say(&site)),
                4..7 => site.sandbox.archive_damage(&say(&site)),
                7 => site.sandbox.archive_use_key(random.u32(1..=2)),
                8 => site.restart(),
                9 => site.put("fault", ["", "", "GetChatData return 10001"][random.usize(..3)]),
                _ => drop(site.heard_within(random.i64(1..5 * SECOND))),
            }
        }
        site.put("fault", "");
        for version in [1, 2] {
            site.sandbox.archive_use_key(version);
            sound.push(say(&site));
        }
        site.heard_within(60 * SECOND);
        let mut stored = wecom_edge::store::inbox::after(&site.db(), 0, 1000).unwrap();
        stored.sort_by(|a, b| a.message.id.cmp(&b.message.id));
        sound.sort();
        assert_eq!(Vec::from_iter(stored.into_iter().map(|row| row.message.id)), sound, "{seed}");
        assert_eq!(site.problems(), NOTHING, "seed {seed}");
    }
}
