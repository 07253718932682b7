//! Validates settings that depend on each other. `check_rules` validates the rule set.

use std::collections::HashSet;

use super::{Config, ConfigError, Secret};
use crate::model::message::channels;

pub(super) type Checked = Result<(), ConfigError>;

const MAX_KF_ACCOUNTS: usize = 200;

impl Config {
    pub(super) fn require(&self, holds: bool, key: &str, remedy: &str) -> Checked {
        if holds { Ok(()) } else { Err(self.error(key, remedy)) }
    }

    pub(super) fn check(&self) -> Checked {
        self.check_wecom()?;
        self.check_channels()?;
        self.check_archive()?;
        self.check_org()?;
        self.check_access()?;
        let threshold = self.models.intent_threshold.unwrap_or_default();
        self.require((0.0..=1.0).contains(&threshold), "models.intent_threshold", "use 0 to 1")
    }

    fn check_aes_key(&self, key: &Secret, section: &str) -> Checked {
        let key = key.expose();
        self.require(
            key.len() == 43
                && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/".contains(&byte)),
            &format!("{section}.encoding_aes_key"),
            "copy all 43 letters and digits of the EncodingAESKey from WeCom's console",
        )
    }

    fn check_wecom(&self) -> Checked {
        let wecom = &self.wecom;
        let remedy = "copy the 企业ID from 我的企业 in WeCom's console";
        self.require(!wecom.corp_id.is_empty(), "wecom.corp_id", remedy)?;
        self.check_aes_key(&wecom.app.encoding_aes_key, "wecom.app")?;
        if let Some(directory) = &wecom.directory {
            self.check_aes_key(&directory.encoding_aes_key, "wecom.directory")?;
        }
        let bases = [
            ("api_base", Some(&wecom.api_base)),
            ("backup_api_base", wecom.backup_api_base.as_ref()),
        ];
        for (key, base) in bases {
            let bare = base
                .is_none_or(|base| !base.base().ends_with("/cgi-bin") && base.0.query().is_none());
            self.require(
                bare,
                &format!("wecom.{key}"),
                "end it before \"/cgi-bin\", which is appended",
            )?;
        }
        let proxy_parses = wecom.proxy.as_ref().is_none_or(|proxy| {
            url::Url::parse(proxy.expose())
                .is_ok_and(|url| matches!(url.scheme(), "http" | "https"))
        });
        self.require(proxy_parses, "wecom.proxy", "write it as \"http://host:port\"")?;
        let breaker = &wecom.breaker;
        let rising =
            [0.0, breaker.alert_percent, breaker.backup_percent, breaker.plain_text_percent, 100.0];
        let remedy = "keep alert_percent <= backup_percent <= plain_text_percent, within 0 to 100";
        self.require(rising.is_sorted(), "wecom.breaker", remedy)?;
        self.require(
            breaker.consecutive > 0,
            "wecom.breaker.consecutive",
            "give a number above 0",
        )?;
        let apart = self.server.listen != self.admin.listen || self.admin.listen.port() == 0;
        self.require(apart, "admin.listen", "use another port than server.listen")
    }

    fn check_channels(&self) -> Checked {
        let has_webhook = self.alerts.iter().all(|to| self.webhooks.contains_key(&to.webhook));
        self.require(has_webhook, "alerts.webhook", "add a [webhook.NAME] with this name")?;
        if let Some(kf) = &self.kf {
            let count = kf.accounts.iter().collect::<HashSet<_>>().len();
            let is_sound = count == kf.accounts.len()
                && count <= MAX_KF_ACCOUNTS
                && !kf.accounts.contains(&String::new());
            let remedy = format!(
                "list up to {MAX_KF_ACCOUNTS} open_kfids, each once, or remove the key to serve every account"
            );
            self.require(is_sound, "kf.accounts", &remedy)?;
        }
        if let Some(archive) = &self.archive {
            self.check_private_route(archive.private_via.as_deref(), "archive.private_via")?;
        }
        if let Some(bot) = &self.smartbot {
            match (&bot.token, &bot.encoding_aes_key, &bot.bot_id, &bot.secret) {
                (Some(_), Some(key), None, None) => self.check_aes_key(key, "smartbot")?,
                (None, None, Some(_), Some(_)) => {}
                _ => {
                    let remedy = "give `token` and `encoding_aes_key` (by URL), or `bot_id` and `secret` (by WebSocket)";
                    return Err(self.error("smartbot", remedy));
                }
            }
            let is_socket = matches!(bot.socket_url.scheme(), "ws" | "wss");
            self.require(is_socket, "smartbot.socket_url", "start it with wss://")?;
            let proxy = self.wecom.proxy.as_ref().filter(|_| bot.bot_id.is_some());
            self.require(
                proxy.is_none_or(|proxy| proxy.expose().to_ascii_lowercase().starts_with("http:")),
                "wecom.proxy",
                "the smart bot's WebSocket needs an http:// proxy; its own TLS runs inside the tunnel",
            )?;
        }
        let mut names: HashSet<&str> = channels::RESERVED.into();
        let bridges = self.bridges.keys().map(|name| ("bridge", name));
        for (section, name) in bridges.chain(self.webhooks.keys().map(|name| ("webhook", name))) {
            let key = format!("{section}.{name}");
            let plain = !name.is_empty()
                && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b));
            self.require(plain, &key, "name it with letters, digits, - and _")?;
            self.require(
                names.insert(name),
                &key,
                "another channel has this name; choose another",
            )?;
        }
        for (name, bridge) in &self.bridges {
            let key = |part: &str| format!("bridge.{name}.{part}");
            self.check_private_route(bridge.private_via.as_deref(), &key("private_via"))?;
            self.require(bridge.max_bytes.0 >= 64.0, &key("max_bytes"), "allow at least 64")?;
            let one_mapping = bridge.preset.is_none() || bridge.inbound.is_none();
            self.require(one_mapping, &key("preset"), "use either `preset` or `inbound`")?;
            let sends = bridge.outbound.is_none() || bridge.send_url.is_some();
            self.require(sends, &key("outbound"), "add the bridge's `send_url`")?;
            self.require(
                bridge.outbound.as_ref().is_none_or(|mapping| mapping.success.is_some()),
                &key("outbound.success"),
                "say which replies mean sent, such as { \"/errcode\" = [0] }, or {} for any 2xx",
            )?;
            let Some(inbound) = &bridge.inbound else { continue };
            let senders = [&inbound.official_sender, &inbound.vendor_sender, &inbound.sender_name];
            let remedy =
                "say where the sender is: `official_sender`, `vendor_sender` or `sender_name`";
            self.require(senders.iter().any(|at| !at.0.is_empty()), &key("inbound"), remedy)?;
            self.require(
                !inbound.text.0.is_empty(),
                &key("inbound.text"),
                "say where the text is",
            )?;
            let acks = inbound.ack_status.is_none_or(|status| (200..300).contains(&status));
            self.require(acks, &key("inbound.ack_status"), "use 200 to 299")?;
        }
        Ok(())
    }

    pub(super) fn check_private_route(&self, via: Option<&str>, key: &str) -> Checked {
        let reaches_one_person = via.is_none_or(|name| {
            self.channel_named(name).is_some()
                && !self.webhooks.contains_key(name)
                && name != channels::WELCOME
                && !(name == channels::ARCHIVE && self.archive.is_some())
        });
        self.require(
            reaches_one_person,
            key,
            "name a configured bridge, \"kf\", \"broadcast\" or \"app\"",
        )
    }
}
