//! The secrets of one sandbox, and the appliance config that uses them.

use std::path::Path;

use super::Sandbox;

#[derive(Debug, Clone)]
pub struct Credentials {
    pub corp_id: String,
    pub agent_id: u32,
    pub app_secret: String,
    pub app: CallbackKeys,
    pub directory_secret: String,
    pub directory: CallbackKeys,
    pub archive_secret: String,
    pub bridge_token: String,
    pub admin_token: String,
    pub kf_account: String,
    pub webhook_key: String,
    pub bot_id: String,
    pub bot_secret: String,
    pub bot: CallbackKeys,
}

#[derive(Debug, Clone)]
pub struct CallbackKeys {
    pub token: String,
    pub encoding_aes_key: String,
}

impl Credentials {
    pub(super) fn fresh() -> Self {
        let keys = || CallbackKeys { token: random_text(24), encoding_aes_key: random_text(43) };
        Self {
            corp_id: "ww5a4db0c5a4db0c01".into(),
            agent_id: 1_000_002,
            app_secret: random_text(43),
            app: keys(),
            directory_secret: random_text(43),
            directory: keys(),
            archive_secret: random_text(43),
            bridge_token: random_text(32),
            admin_token: random_text(32),
            kf_account: "wkSandbox01".into(),
            webhook_key: random_text(36),
            bot_id: "aibSandbox01".into(),
            bot_secret: random_text(43),
            bot: keys(),
        }
    }
}

pub(super) fn random_text(length: usize) -> String {
    std::iter::repeat_with(fastrand::alphanumeric).take(length).collect()
}

impl Sandbox {
    /// The appliance's config for this sandbox, as TOML.
    pub fn config(&self, data_dir: impl AsRef<Path>) -> String {
        self.config_table(data_dir).to_string()
    }

    /// The config with `extra`, which is TOML, merged in: tables merge, other values replace.
    /// If `extra` has an `[archive]` section, even an empty one, the sandbox's archive secret and
    /// first private key are filled in.
    pub fn config_with(&self, data_dir: impl AsRef<Path>, extra: &str) -> anyhow::Result<String> {
        let mut config = self.config_table(data_dir);
        let extra: toml::Table = extra.parse()?;
        if extra.contains_key("archive") {
            config.insert("archive".into(), self.archive_config().into());
        }
        merge(&mut config, extra);
        Ok(config.to_string())
    }

    pub fn config_table(&self, data_dir: impl AsRef<Path>) -> toml::Table {
        let data_dir = data_dir.as_ref().display().to_string();
        let (api_base, send_url) = (self.api_base(), self.bridge_send_url());
        let all = self.credentials().clone();
        toml::toml! {
            data_dir = data_dir

            [admin]
            token = (all.admin_token)

            [wecom]
            corp_id = (all.corp_id)
            api_base = api_base

            [wecom.app]
            agent_id = (all.agent_id)
            secret = (all.app_secret)
            token = (all.app.token)
            encoding_aes_key = (all.app.encoding_aes_key)

            [wecom.directory]
            secret = (all.directory_secret)
            token = (all.directory.token)
            encoding_aes_key = (all.directory.encoding_aes_key)

            [bridge.main]
            token = (all.bridge_token)
            send_url = send_url
        }
    }
}

fn merge(base: &mut toml::Table, extra: toml::Table) {
    for (key, value) in extra {
        match (base.get_mut(&key), value) {
            (Some(toml::Value::Table(base)), toml::Value::Table(extra)) => merge(base, extra),
            (_, value) => {
                base.insert(key, value);
            }
        }
    }
}
