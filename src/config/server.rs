//! The two listeners, and where alerts go.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{EnumIter, IntoEnumIterator};

use super::{Config, ConfigError, FilePath, Secret};
use crate::problems::Code;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Server {
    pub listen: SocketAddr,
    pub tls: Option<TlsFiles>,
}

impl Default for Server {
    fn default() -> Self {
        Self { listen: ([0, 0, 0, 0], 8080).into(), tls: None }
    }
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Admin {
    #[serde(default = "default_admin_listen")]
    pub listen: SocketAddr,
    pub token: Secret,
    pub tls: Option<TlsFiles>,
    /// Further tokens, each under the name that the audit log shows.
    #[serde(default)]
    pub access: BTreeMap<String, Access>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Access {
    pub role: Role,
    pub token: Secret,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema, EnumIter)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Everything.
    Admin,
    /// Reads, with phone numbers masked and without exports.
    Viewer,
    /// Redeems offer codes.
    Shop,
    /// Reads permissions.
    Erp,
    /// Reads the status and the metrics.
    Monitor,
}

/// The name that `admin.token` goes by.
const OWNER: &str = "admin";
/// A random token of this length cannot be guessed, however fast the guesses come.
pub const LONG_TOKEN: usize = 20;

impl Admin {
    /// Every token, with its name and role.
    pub fn tokens(&self) -> impl Iterator<Item = (&str, Role, &Secret)> {
        let others = self.access.iter().map(|(name, access)| (&**name, access.role, &access.token));
        std::iter::once((OWNER, Role::Admin, &self.token)).chain(others)
    }
}

impl Config {
    pub(super) fn check_access(&self) -> Result<(), ConfigError> {
        for (at, (name, _, token)) in self.admin.tokens().enumerate() {
            let is_owner = at == 0;
            let remedy = if !is_owner && (name == OWNER || name.is_empty()) {
                "choose another name"
            } else if token.expose().len() < LONG_TOKEN {
                "give it a random token of at least 20 characters"
            } else if self.admin.tokens().take(at).any(|(.., earlier)| earlier == token) {
                "give it a token of its own"
            } else {
                continue;
            };
            let key = if is_owner { "admin.token".into() } else { format!("admin.access.{name}") };
            return Err(self.error(key, remedy));
        }
        Ok(())
    }
}

fn default_admin_listen() -> SocketAddr {
    ([127, 0, 0, 1], 9090).into()
}

/// Both are PEM.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TlsFiles {
    /// The certificate, followed by its issuers.
    pub cert: FilePath,
    pub key: FilePath,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Alerts {
    /// The name of a `[webhook.NAME]`.
    pub webhook: String,
    #[serde(default)]
    pub mute: Vec<Muted>,
}

/// A problem's code, as the status spells it or as notices do: `disk_low` or `DiskLow`.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Muted(pub Code);

impl TryFrom<String> for Muted {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let is_it = |code: &Code| name == <&str>::from(code) || name == code.alert_name();
        let unknown = || format!("no problem has the code {name:?}; docs/problems.md lists them");
        Code::iter().find(is_it).map(Self).ok_or_else(unknown)
    }
}
