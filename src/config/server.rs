//! The two listeners, and who is told of trouble.

use std::net::SocketAddr;

use serde::Deserialize;
use strum::{EnumIter, IntoStaticStr};

use super::{FilePath, Secret};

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
    pub mute: Vec<Alert>,
}

/// In `deploy/prometheus/alerts.yml` each has the same name after `WecomEdge`.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize, EnumIter, IntoStaticStr)]
pub enum Alert {
    MessageErrors,
    CallsFailing,
    QueueStuck,
    ReconcileFailing,
    ReconcileOverdue,
    MassRemoval,
    BackupOverdue,
    OffersPaused,
    DiskLow,
    WalLarge,
}
