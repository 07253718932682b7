//! What every stage and handler shares.

use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, RwLock};
use schemars::JsonSchema;

use crate::archive;
use crate::config::Config;
use crate::metrics::Metrics;
use crate::model::time::{Clock, Millis};
use crate::problems::Problems;
use crate::store::{Store, after_restore};
use crate::wecom::client::Client;

#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize, JsonSchema)]
#[schemars(rename = "SocketState")]
#[serde(rename_all = "snake_case")]
pub enum Link {
    Connecting,
    Subscribed,
    /// Another program took the bot over. Only a restart takes it back.
    Evicted,
}

pub struct Hub {
    config: RwLock<Arc<Config>>,
    pub clock: Clock,
    pub store: Store,
    pub client: Client,
    pub archive: archive::Helpers,
    pub metrics: Arc<Metrics>,
    pub problems: Problems,
    /// The state of the smart bot's WebSocket, or `None` if it does not use one.
    pub smartbot: Mutex<Option<Link>>,
    /// When this database was last put back from a backup, by the wall clock.
    pub restored_ms: Option<Millis>,
    failure: OnceLock<String>,
}

impl Hub {
    /// Locks the data folder, opens the database and loads the in-memory index.
    pub fn open(config: Arc<Config>, clock: Clock) -> anyhow::Result<Arc<Self>> {
        let metrics = Arc::new(Metrics::default());
        let store = Store::open(&config.data_dir, &config.wecom.corp_id, clock.clone())?;
        Ok(Arc::new(Self {
            restored_ms: after_restore::make_safe(&store, !config.ruleset.offers.is_empty())?,
            store,
            client: Client::new(&config.wecom, clock.clone(), metrics.clone())?,
            archive: archive::Helpers::default(),
            config: RwLock::new(config),
            smartbot: Mutex::default(),
            failure: OnceLock::new(),
            problems: Problems::new(clock.clone()),
            clock,
            metrics,
        }))
    }

    /// The current config. A reload gives a new `Arc`, so a stage notices by comparing pointers.
    pub fn config(&self) -> Arc<Config> {
        self.config.read().clone()
    }

    /// Reports a fault that no retry can mend. The process then exits, to be restarted.
    pub fn fail(&self, why: String) {
        self.failure.get_or_init(|| why);
    }

    pub fn failure(&self) -> Option<String> {
        self.failure.get().cloned().or_else(|| self.store.failure())
    }

    pub fn is_healthy(&self) -> bool {
        self.failure().is_none()
    }

    pub fn replace_config(&self, config: Arc<Config>) {
        *self.config.write() = config;
        self.store.wakeups().wake_all();
    }
}
