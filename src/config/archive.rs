//! The `[archive]` section: the conversation archive (会话内容存档), read by the appliance itself.

mod private_key;

use std::collections::BTreeMap;

use serde::de::Error;
use serde::{Deserialize, Deserializer};

pub use private_key::{KeyEntry, PrivateKey};

use super::{Config, ConfigError, FilePath, Secret};

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Archive {
    pub secret: Secret,
    /// The user's copy of Tencent's shared library.
    pub library: FilePath,
    /// By `publickey_ver`, the number that WeCom gives each uploaded public key.
    #[serde(deserialize_with = "keys_by_version")]
    pub private_keys: BTreeMap<u32, KeyEntry>,
    /// The channel for private texts. It is `kf` by default where there is a `[kf]` section.
    pub private_via: Option<String>,
    pub reply_via: Option<ReplyRoute>,
}

/// Where a `reply` goes, since the archive cannot send.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReplyRoute {
    /// It becomes a prompt to the group's owner, through the app.
    Owner,
}

fn keys_by_version<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<BTreeMap<u32, KeyEntry>, D::Error> {
    const EXAMPLE: &str = "as in { 1 = { file = \"archive-1.pem\" } }";
    let mut keys = BTreeMap::new();
    for (name, key) in BTreeMap::<String, KeyEntry>::deserialize(deserializer)? {
        let version = name.parse().map_err(|_| {
            D::Error::custom(format!("name each key by its version number, {EXAMPLE}"))
        })?;
        if keys.insert(version, key).is_some() {
            return Err(D::Error::custom(format!("version {version} is given twice; keep one")));
        }
    }
    if keys.is_empty() {
        return Err(D::Error::custom(format!("give at least one key, {EXAMPLE}")));
    }
    Ok(keys)
}

impl Config {
    pub(super) fn check_archive(&self) -> Result<(), ConfigError> {
        if self.archive.is_some() && self.bridges.contains_key("archive") {
            return Err(self.error("bridge.archive", "[archive] has this name; choose another"));
        }
        if self.archive.is_some() && self.webhooks.contains_key("archive") {
            return Err(self.error("webhook.archive", "[archive] has this name; choose another"));
        }
        Ok(())
    }
}
