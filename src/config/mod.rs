//! The configuration file: its shape, its defaults, and errors that name the key and the remedy.

pub mod archive;
pub mod bot;
pub mod bridge;
mod check;
mod check_rules;
pub mod org;
pub mod ruleset;
pub mod server;
mod tidy;
mod values;
pub mod wecom;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use sha2::{Digest, Sha256};
use toml::Spanned;
use toml::de::{DeTable, Deserializer};

use crate::model::message::channels;
use crate::model::time::{Millis, SECOND};
use archive::Archive;
use bot::{Handover, Models};
use bridge::Bridge;
use ruleset::{RuleSet, Text};
use server::{Admin, Alerts, Server};
pub use values::{FilePath, HttpUrl, Moment, Positive, Secret, Zone};
use wecom::{Kf, SmartBot, Webhook, Wecom};

/// The annotated file that `init` writes, with `@NAME@` where it puts fresh secrets.
pub const EXAMPLE: &str = include_str!("example.toml");

/// What [`EXAMPLE`] has in place of a company's id.
pub const EXAMPLE_CORP_ID: &str = "your-corp-id";

/// Far above 1,000 rules; keeps a wrong path from filling memory.
const MAX_FILE_KIB: u64 = 16 << 10;

#[derive(Debug, thiserror::Error)]
#[error("{file}: {key}: {problem}")]
pub struct ConfigError {
    pub file: String,
    pub key: String,
    pub problem: String,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// Where it was read from.
    #[serde(skip)]
    pub file: PathBuf,
    #[serde(skip)]
    shows_kf_link: bool,
    pub data_dir: FilePath,
    #[serde(default)]
    pub dry_run: bool,
    #[serde(default)]
    pub timezone: Zone,
    /// Attributes that a group may see.
    #[serde(default)]
    pub public_attributes: Vec<String>,
    signing_key: Option<Secret>,
    #[serde(default)]
    pub server: Server,
    pub admin: Admin,
    pub wecom: Wecom,
    #[serde(default)]
    pub messages: Messages,
    #[serde(default)]
    pub sync: Sync,
    #[serde(default)]
    pub retention: Retention,
    pub archive: Option<Archive>,
    pub kf: Option<Kf>,
    pub smartbot: Option<SmartBot>,
    #[serde(default, rename = "webhook")]
    pub webhooks: BTreeMap<String, Webhook>,
    #[serde(default, rename = "bridge")]
    pub bridges: BTreeMap<String, Bridge>,
    /// Read from the same file, as a value of its own.
    #[serde(skip)]
    pub ruleset: RuleSet,
    #[serde(default)]
    pub models: Models,
    pub handover: Option<Handover>,
    #[serde(default)]
    pub org: org::Org,
    pub alerts: Option<Alerts>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Messages {
    pub ttl_s: Positive,
    /// The most undecided messages, and the most unsent sends of each channel. More are refused.
    pub max_backlog: Positive,
    /// The timeout of one attempt at a `call`, whose receiver may be much slower than WeCom.
    pub call_timeout_ms: Positive,
    /// The answer to voice, a video, a file or an unread image, one to one. Empty for none.
    pub ask_to_type: String,
}

impl Default for Messages {
    fn default() -> Self {
        Self {
            ttl_s: Positive(600.0),
            max_backlog: Positive(200_000.0),
            call_timeout_ms: Positive(20_000.0),
            ask_to_type: "抱歉，我暂时只能看懂文字，请打字告诉我。".into(),
        }
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Sync {
    pub every_s: Positive,
}

impl Default for Sync {
    fn default() -> Self {
        Self { every_s: Positive(86_400.0) }
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Retention {
    pub days: Positive,
    pub max_messages: Positive,
}

impl Default for Retention {
    fn default() -> Self {
        Self { days: Positive(30.0), max_messages: Positive(20_000_000.0) }
    }
}

impl Config {
    pub fn load(file: &Path) -> Result<Self, ConfigError> {
        let unreadable = |problem: String| ConfigError {
            file: file.display().to_string(),
            key: "the file".into(),
            problem,
        };
        let bytes = crate::disk::read_at_most(file, MAX_FILE_KIB).map_err(|error| {
            unreadable(format!(
                "{error}; name it with --config, or write one with `wecom-edge init`"
            ))
        })?;
        match encoding_rs::UTF_8.decode(&bytes) {
            (text, _, false) => Self::parse(&text, file),
            _ => Err(unreadable("it is not UTF-8; save it with the encoding UTF-8".into())),
        }
    }

    /// Relative paths in `text` start from the folder of `file`.
    pub fn parse(text: &str, file: &Path) -> Result<Self, ConfigError> {
        // toml's own report quotes the line, which may hold a secret.
        let explain = |key: String, error: &toml::de::Error| {
            let before = error.span().and_then(|span| text.get(..span.start));
            let line = before.map(|before| format!(":{}", before.matches('\n').count() + 1));
            ConfigError {
                file: format!("{}{}", file.display(), line.unwrap_or_default()),
                key,
                problem: error
                    .message()
                    .replace("missing field", "add the missing key")
                    .replace("unknown field", "correct or remove the unknown key"),
            }
        };
        let mut document = DeTable::parse(text).map_err(|error| {
            let mut error = explain("TOML syntax".into(), &error);
            error.problem += "; text goes in straight \"quotes\", patterns in 'single' ones, and a no-break or full-width space only inside them";
            error
        })?;
        let mut ruleset = DeTable::new();
        for key in ruleset::KEYS {
            ruleset.extend(document.get_mut().remove_entry(key));
        }
        let ruleset = Spanned::new(document.span(), ruleset);
        let locate = |error: serde_path_to_error::Error<toml::de::Error>| {
            let key = error.path().to_string();
            explain(if key == "." { "top level".into() } else { key }, error.inner())
        };
        let read = || serde_path_to_error::deserialize(Deserializer::from(document));
        let folder = file.parent().unwrap_or(Path::new(""));
        let mut config: Self = values::in_folder(folder, read).map_err(locate)?;
        let ruleset =
            serde_path_to_error::deserialize(Deserializer::from(ruleset)).map_err(locate)?;
        config.file = file.to_owned();
        config.tidy();
        config.check()?;
        config.with_ruleset(ruleset)
    }

    /// This config with another rule set, which is validated against it.
    pub fn with_ruleset(mut self, mut ruleset: RuleSet) -> Result<Self, ConfigError> {
        self.tidy_ruleset(&mut ruleset);
        self.ruleset = ruleset;
        self.check_ruleset()?;
        self.shows_kf_link = self.texts().iter().any(|text| text.source.contains("kf.link"));
        Ok(self)
    }

    /// Every template: those of the rule set, and those of `[handover]`.
    pub fn texts(&self) -> Vec<Text<'_>> {
        let mut texts = self.ruleset.texts();
        if let Some(Handover { reply, notice, .. }) = &self.handover {
            texts.push(Text::public("handover.reply".into(), reply, None));
            texts.push(Text {
                is_private: true,
                ..Text::public("handover.notice".into(), notice, None)
            });
        }
        texts
    }

    pub fn error(&self, key: impl Into<String>, problem: impl Into<String>) -> ConfigError {
        ConfigError {
            file: self.file.display().to_string(),
            key: key.into(),
            problem: problem.into(),
        }
    }

    pub fn ttl(&self) -> Millis {
        self.messages.ttl_s.times(SECOND)
    }

    /// Signs calls and pushes. The default is derived, so a receiver never holds the admin token.
    pub fn signing_key(&self) -> String {
        match &self.signing_key {
            Some(key) => key.expose().to_owned(),
            None => hex::encode(Sha256::digest(format!("signing:{}", self.admin.token.expose()))),
        }
    }

    /// A channel's name, also from the spellings `bridge.main` and `bridge:main`.
    pub fn channel_named<'a>(&self, name: &'a str) -> Option<&'a str> {
        let name = match name.split_once(['.', ':', '/']) {
            Some(("bridge" | "webhook", bare)) => bare,
            _ => name,
        };
        let exists = match name {
            channels::APP | channels::WELCOME | channels::BROADCAST => true,
            channels::ARCHIVE if self.archive.is_some() => true,
            channels::KF => self.kf.is_some(),
            channels::SMARTBOT => self.smartbot.is_some(),
            _ => self.bridges.contains_key(name) || self.webhooks.contains_key(name),
        };
        exists.then_some(name)
    }

    /// The channel for the private texts of messages that come from the archive.
    pub fn archive_private_via(&self) -> Option<&str> {
        let named = self.archive.as_ref()?.private_via.as_deref();
        named.or(self.kf.as_ref().map(|_| channels::KF))
    }

    /// Whether any text shows the 微信客服 entry link, which takes a call to get.
    pub fn shows_kf_link(&self) -> bool {
        self.shows_kf_link
    }
}
