//! A stand-in for the conversation archive: this file holds the records, and `helper` serves them.
//!
//! A record's key is wrapped with real RSA. WeCom's own cipher for the record is not public, so
//! `encrypt_chat_msg` is only that key, a full stop, and the record in hex.
//!
//! To use it, give the config an `[archive]` section through [`Sandbox::config_with`], and pass
//! [`Sandbox::archive_launcher`] to `hub.archive.set_launcher` before the stages run.

mod helper;
mod keys;

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

pub use keys::private_key_pem;

use super::Sandbox;
use super::state::State;
use crate::model::time::{DAY, Millis};

/// What the sandbox's config has for `archive.library`. No such file exists.
pub const LIBRARY: &str = "sandbox-archive-library";
const KEPT_FOR: Millis = 5 * DAY;

pub struct Archive {
    /// The encrypted records, each with when it was added. A row's `seq` is its position, from 1.
    rows: Vec<(Millis, Value)>,
    files: HashMap<String, Vec<u8>>,
    key_version: u32,
    /// Where the latest pull started.
    pulled_after: u64,
}

impl Default for Archive {
    fn default() -> Self {
        Self { rows: Vec::new(), files: HashMap::new(), key_version: 1, pulled_after: 0 }
    }
}

impl State {
    fn archive_rows_after(&self, seq: u64) -> impl Iterator<Item = &Value> {
        let rows = self.archive.rows.iter().skip(seq as usize);
        rows.filter(|(added, _)| self.now - added <= KEPT_FOR).map(|(_, row)| row)
    }
}

impl Sandbox {
    /// Adds a text from a chat with outsiders, and returns its `msgid`. An empty `chat` means a
    /// one-to-one chat.
    pub fn archive_says(&self, chat: &str, sender: &str, text: &str) -> String {
        self.archive_record(
            json!({"roomid": chat, "from": sender, "msgtype": "text", "text": {"content": text}}),
        )
    }

    pub fn archive_sends_image(&self, chat: &str, sender: &str, image: &[u8]) -> String {
        let id = self.state().new_id("file-");
        self.state().archive.files.insert(id.clone(), image.to_vec());
        let image = json!({"sdkfileid": id, "filesize": image.len()});
        self.archive_record(
            json!({"roomid": chat, "from": sender, "msgtype": "image", "image": image}),
        )
    }

    /// Adds any record, and fills in a missing `msgid`, `action` or `msgtime`. Returns the `msgid`.
    pub fn archive_record(&self, mut record: Value) -> String {
        let mut state = self.state();
        let defaults = [
            ("msgid", json!(state.new_id("") + "_external")),
            ("action", json!("send")),
            ("msgtime", json!(self.shared.clock.wall())),
        ];
        for (name, value) in defaults {
            if record[name].is_null() {
                record[name] = value;
            }
        }
        let (key, version, now) = (state.new_id("key-"), state.archive.key_version, state.now);
        let row = json!({
            "seq": state.archive.rows.len() + 1,
            "msgid": record["msgid"],
            "publickey_ver": version,
            "encrypt_random_key": BASE64_STANDARD.encode(keys::encrypt(version, key.as_bytes())),
            "encrypt_chat_msg": format!("{key}.{}", hex::encode(record.to_string())),
        });
        state.archive.rows.push((now, row));
        record["msgid"].as_str().unwrap_or_default().into()
    }

    /// Makes a record undecryptable.
    pub fn archive_damage(&self, msgid: &str) {
        for (_, row) in &mut self.state().archive.rows {
            if row["msgid"] == msgid {
                row["encrypt_chat_msg"] = "damaged".into();
            }
        }
    }

    /// Later records are encrypted for this version, whose key [`private_key_pem`] gives.
    pub fn archive_use_key(&self, version: u32) {
        self.state().archive.key_version = version;
    }

    /// The encrypted rows of the last five days.
    pub fn archive_rows(&self) -> Vec<Value> {
        self.state().archive_rows_after(0).cloned().collect()
    }

    /// Whether a pull has started after the last record, which shows that all have been stored.
    pub fn archive_is_read(&self) -> bool {
        let archive = &self.state().archive;
        archive.pulled_after >= archive.rows.len() as u64
    }

    pub(super) fn archive_config(&self) -> toml::Table {
        let (secret, key) = (self.credentials.archive_secret.clone(), private_key_pem(1));
        toml::toml! {
            secret = secret
            library = LIBRARY
            private_keys = { "1" = key }
        }
    }
}
