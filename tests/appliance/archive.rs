//! The conversation archive, read through the real helper from a stand-in library in C.

mod check;
mod helper;
mod keys;
mod reading;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use wecom_edge::model::time::{Millis, SECOND};
use wecom_edge::sandbox::archive::private_key_pem;

use crate::site::Site;

/// A gold card's link goes over the bridge, so that it arrives with no further step.
const RULE: &str = r#"
[[rule]]
name = "vip"
keywords = ["金卡口令"]
cooldown_s = 0
case = [{ tags = ["等级/金卡"], private = "link", private_via = "main" }]
"#;
const LINK: &str = "wmVip: link";

impl Site {
    /// Compiles the stand-in into the site's folder, and configures it with `more`.
    fn with_library(mut self, more: &str) -> Self {
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/appliance/archive/stand_in.c");
        let compiled = Command::new("cc")
            .args(["-shared", "-fPIC", "-Wall", "-Werror", source, "-o"])
            .arg(self.file("library.so"))
            .arg(format!("-DFOLDER={:?}", self.folder.path()))
            .status();
        assert!(compiled.unwrap().success());
        let login = self.sandbox.credentials();
        self.put("login", format!("{} {}", login.corp_id, login.archive_secret));
        self.publish();
        self.configure_archive(more);
        self
    }

    fn reading(more: &str) -> Self {
        Self::seeded("").with_library(more).started()
    }

    /// `more` holds dotted keys.
    fn configure_archive(&mut self, more: &str) {
        self.configure(&format!("archive.library = 'library.so'\n{more}\n{RULE}"));
    }

    fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// By a rename, since the library may be reading it.
    fn put(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.file("new"), content).unwrap();
        fs::rename(self.file("new"), self.file(name)).unwrap();
    }

    /// Shows the sandbox's records to the library.
    fn publish(&self) {
        let rows = self.sandbox.archive_rows();
        self.put(
            "rows",
            rows.iter().map(|row| format!("{} {row}\n", row["seq"])).collect::<String>(),
        );
    }

    fn say_passphrase(&self) -> String {
        self.sandbox.archive_says("wrSale", "wmVip", "金卡口令")
    }

    /// What reaches people once the records are published and this much time has passed.
    fn heard_within(&mut self, length: Millis) -> Vec<String> {
        self.publish();
        self.pass(length);
        self.settled()
    }

    fn polled(&mut self) -> Vec<String> {
        self.heard_within(SECOND)
    }

    fn decryptions(&self) -> u64 {
        fs::metadata(self.file("decryptions")).map_or(0, |log| log.len())
    }

    /// The message and the remedy of the first problem.
    fn problem_text(&self) -> String {
        self.status()["problems"][0].to_string()
    }
}

/// The config line that gives `version` the sandbox's key for version `of`.
fn key_line(version: u32, of: u32) -> String {
    format!("archive.private_keys.{version} = {:?}\n", private_key_pem(of))
}
