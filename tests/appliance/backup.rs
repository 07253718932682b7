//! `backup`, and its wrapper for cron.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use crate::operator::{run, under_load};
use crate::process::run_to_end;
use crate::site::{Site, wait_until};

fn files_in(folder: &Path) -> Vec<String> {
    let names = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name());
    let mut names: Vec<_> = names.map(|name| name.into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn a_backup_under_load_restores_beside_a_stale_wal_and_onto_an_empty_machine() {
    let mut site = Site::ready("");
    let (wal, aside) = (site.data_dir().join("wecom-edge.db-wal"), site.folder.path().join("wal"));
    let (before, _) = under_load(&site, &site.app().public.to_string(), |acknowledged| {
        wait_until("the load is on", || acknowledged() > 50);
        let before = acknowledged();
        run(&site, &["backup", "--to", "out/b.db"]).succeeded();
        let after = acknowledged();
        wait_until("the WAL has moved on", || acknowledged() > after + 50);
        before
    });
    let backup = site.folder.path().join("out/b.db");
    assert_eq!(files_in(backup.parent().unwrap()), ["b.db"]);
    assert_eq!(backup.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(site.status()["last_backup_ms"].is_i64());
    let in_backup: i64 = (rusqlite::Connection::open(&backup).unwrap())
        .query_row("SELECT count(*) FROM inbox", [], |row| row.get(0))
        .unwrap();
    assert!((before..site.count("inbox")).contains(&in_backup));
    fs::copy(&wal, &aside).unwrap();

    for way in ["beside a stale WAL", "by hand beside a stale WAL", "onto an empty machine"] {
        site.crash();
        fs::copy(&aside, &wal).unwrap();
        if way.ends_with("empty machine") {
            fs::remove_dir_all(site.data_dir()).unwrap();
        }
        if way.starts_with("by hand") {
            fs::copy(&backup, site.data_dir().join("wecom-edge.db")).unwrap();
        } else {
            run(&site, &["restore", "--from", "out/b.db"]).succeeded();
        }
        site.start();
        assert_eq!(site.count("inbox"), in_backup, "{way}");
        assert_eq!(site.count("pragma_integrity_check WHERE integrity_check = 'ok'"), 1, "{way}");
        assert_eq!(site.status()["restored"], true, "{way}");
    }
}

#[test]
fn rotation_keeps_the_newest_and_touches_nothing_else() {
    let mut site = Site::ready("");
    site.crash();
    let folder = site.folder.path().join("out");
    fs::create_dir(&folder).unwrap();
    fs::write(folder.join("wecom-edge-by-hand.db"), "").unwrap();
    let made = [(); 3].map(|()| run(&site, &["backup", "--to", "out", "--keep", "2"]).succeeded());
    let [_, second, third] = made.each_ref().map(|path| path.trim().trim_start_matches("out/"));
    assert_eq!(files_in(&folder), [second, third, "wecom-edge-by-hand.db"]);
    run(&site, &["backup", "--to", "out", "--keep", "0"]).failed(2, "--keep");
}

#[test]
fn a_slip_in_the_destination_destroys_nothing() {
    let mut site = Site::seeded("");
    run(&site, &["backup", "--to", "b.db"]).failed(1, "does not exist yet");
    site.start();
    for ours in ["data/wecom-edge.db", "data/../data/wecom-edge.db-wal", "data/wecom-edge.lock"] {
        run(&site, &["backup", "--to", ours]).failed(1, "belongs to the appliance");
    }
    run(&site, &["backup", "--to", "wecom-edge.toml"]).failed(1, "is not a backup");
    assert!(site.status()["last_backup_ms"].is_null());
}

#[test]
#[cfg(target_os = "linux")]
fn the_cron_wrapper_is_silent_unless_it_fails_and_never_runs_twice() {
    let site = Site::ready("");
    let [out, far] = ["out", "far"].map(|name| site.folder.path().join(name));
    let wrapper = || {
        let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/backup"));
        command
            .env("WECOM_EDGE", env!("CARGO_BIN_EXE_wecom-edge"))
            .arg("--config")
            .arg(site.config_file());
        run_to_end(
            command.current_dir(&site.folder).args("--to out --keep 1 --copy-to far".split(' ')),
        )
    };
    wrapper().failed(1, "FAILED");
    fs::create_dir(&far).unwrap();
    let ran = wrapper();
    assert_eq!((ran.status, ran.stdout + &ran.stderr), (0, String::new()));
    let names = files_in(&out);
    assert!(
        matches!(&names[..], [db, config] if db.replace(".db", ".toml") == *config),
        "{names:?}"
    );
    assert_eq!(files_in(&far), names);

    let other_run = fs::File::open(&out).unwrap();
    other_run.lock().unwrap();
    wrapper().failed(1, "still running");
}
