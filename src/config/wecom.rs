//! The sections for WeCom's own channels.

use serde::Deserialize;

use super::values::number;
use super::{HttpUrl, Positive, Secret};
use crate::model::time::Millis;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Wecom {
    pub corp_id: String,
    #[serde(default = "default_api_base")]
    pub api_base: HttpUrl,
    pub backup_api_base: Option<HttpUrl>,
    /// An HTTP proxy for every connection to WeCom; a secret because it may hold a password.
    pub proxy: Option<Secret>,
    #[serde(default = "number::<2000>")]
    pub calls_per_minute: Positive,
    #[serde(default = "number::<5000>")]
    pub timeout_ms: Positive,
    #[serde(default)]
    pub breaker: Thresholds,
    pub app: App,
    pub directory: Option<Directory>,
}

impl Wecom {
    pub fn timeout(&self) -> Millis {
        self.timeout_ms.times(1)
    }
}

fn default_api_base() -> HttpUrl {
    HttpUrl("https://qyapi.weixin.qq.com".parse().expect("a valid address"))
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Thresholds {
    pub window_s: Positive,
    pub min_calls: usize,
    /// This many failures in a row count as a dead target, however small the sample.
    pub consecutive: u32,
    pub alert_percent: f64,
    pub backup_percent: f64,
    pub plain_text_percent: f64,
}

impl Default for Thresholds {
    fn default() -> Self {
        Self {
            window_s: Positive(60.0),
            min_calls: 20,
            consecutive: 4,
            alert_percent: 5.0,
            backup_percent: 20.0,
            plain_text_percent: 50.0,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct App {
    pub agent_id: u64,
    pub secret: Secret,
    pub token: Secret,
    pub encoding_aes_key: Secret,
    /// WeCom silently drops what one member gets past 30 a minute or 1,000 an hour.
    #[serde(default = "number::<30>")]
    pub member_per_minute: Positive,
    #[serde(default = "number::<1000>")]
    pub member_per_hour: Positive,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Directory {
    pub secret: Secret,
    pub token: Secret,
    pub encoding_aes_key: Secret,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Kf {
    /// Empty for every account that the app manages.
    #[serde(default)]
    pub accounts: Vec<String>,
    /// Tells a visitor whom the bot has not answered how to reach a person. Empty for none.
    #[serde(default = "default_hint")]
    pub hint: String,
    /// How often to pull without a notification, in case one was lost.
    #[serde(default = "number::<60>")]
    pub poll_s: Positive,
    #[serde(default = "number::<172_800>")]
    pub hold_s: Positive,
}

fn default_hint() -> String {
    "您好，我是自动客服。如需人工服务，请回复“转人工”。".into()
}

/// By URL with `token` and `encoding_aes_key`, or by WebSocket with `bot_id` and `secret`.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SmartBot {
    /// Lets a mention be dropped even though the name holds a space.
    pub name: Option<String>,
    pub token: Option<Secret>,
    pub encoding_aes_key: Option<Secret>,
    pub bot_id: Option<String>,
    pub secret: Option<Secret>,
    #[serde(default = "default_socket_url")]
    pub socket_url: url::Url,
    #[serde(default = "number::<30>")]
    pub chat_per_minute: Positive,
    #[serde(default = "number::<1000>")]
    pub chat_per_hour: Positive,
}

fn default_socket_url() -> url::Url {
    "wss://openws.work.weixin.qq.com".parse().expect("a valid address")
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Webhook {
    pub key: Secret,
    #[serde(default = "number::<20>")]
    pub send_per_minute: Positive,
}
