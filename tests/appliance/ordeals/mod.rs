//! The real process under abuse. `scripts/test-ordeals` also runs the long ones.
#![cfg(target_os = "linux")]

mod connections;
mod damage;
mod full_disk;
mod kills;
mod secrets;

use std::collections::BTreeSet;

use crate::site::Site;

const ECHO: &str = r#"
bridge.main = { send_per_minute = 1e6, chat_per_minute = 1e6 }
rule = [{ name = "echo", keywords = ["echo"], cooldown_s = 0, case = [{ private = "{{ text }}" }] }]
"#;

/// Each of `texts` was answered, once, and nothing else was.
#[track_caller]
fn assert_echoed(site: &mut Site, texts: &BTreeSet<String>) {
    let echoes = Vec::from_iter(site.delivered().into_iter().map(|message| message.text));
    let distinct = BTreeSet::from_iter(echoes.iter().cloned());
    assert_eq!(texts.symmetric_difference(&distinct).next(), None);
    assert_eq!(echoes.len(), distinct.len(), "some were answered twice");
}
