//! The `[archive]` section: the conversation archive (会话内容存档), read by the appliance itself.

use serde::Deserialize;

use super::{Config, ConfigError, FilePath, Secret};

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Archive {
    pub secret: Secret,
    /// The user's copy of Tencent's shared library.
    pub library: FilePath,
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

impl Config {
    pub(super) fn check_archive(&self) -> Result<(), ConfigError> {
        if self.archive.is_some() && self.bridges.contains_key("archive") {
            return Err(self.error("bridge.archive", "[archive] has this name; choose another"));
        }
        Ok(())
    }
}
