//! Putting a changed config into effect while serving. A bad file changes nothing.

use std::sync::Arc;

use parking_lot::{Mutex, RwLock};

use crate::bot::{CurrentRulebook, LoadedModels, Rulebook};
use crate::config::{Config, ConfigError};
use crate::hub::Hub;

pub struct Reloader {
    hub: Arc<Hub>,
    book: CurrentRulebook,
    /// Held while a rulebook is made, so that an older one never replaces a newer.
    models: Mutex<LoadedModels>,
}

impl Reloader {
    /// A rulebook without sentence vectors, which take many seconds to train on.
    pub fn first_rulebook(
        config: &Arc<Config>,
    ) -> Result<(LoadedModels, CurrentRulebook), ConfigError> {
        let models = LoadedModels::load(config)?;
        let book =
            Rulebook::compile(config.clone(), LoadedModels { sentence: None, ..models.clone() })?;
        Ok((models, Arc::new(RwLock::new(Arc::new(book)))))
    }

    pub fn new(hub: Arc<Hub>, book: CurrentRulebook, models: LoadedModels) -> Self {
        Self { hub, book, models: Mutex::new(models) }
    }

    /// Brings the sentence model in. Until it is ready, intents come from n-grams.
    pub fn train_in_background(self: &Arc<Self>) -> std::io::Result<()> {
        if self.models.lock().sentence.is_none() {
            return Ok(());
        }
        let reloader = self.clone();
        let train = move || {
            let models = reloader.models.lock();
            match reloader.install(reloader.hub.config(), &models) {
                Ok(()) => tracing::info!("the sentence model is trained"),
                Err(error) => tracing::error!("intents stay on n-grams: {error}"),
            }
        };
        std::thread::Builder::new().name("training".into()).spawn(train).map(drop)
    }

    fn install(&self, config: Arc<Config>, models: &LoadedModels) -> Result<(), ConfigError> {
        let book = Arc::new(Rulebook::compile(config.clone(), models.clone())?);
        *self.book.write() = book;
        self.hub.replace_config(config);
        Ok(())
    }

    pub fn reload(&self) -> Result<(), ConfigError> {
        self.apply(Config::load(&self.hub.config().file)?)
    }

    pub fn apply(&self, new: Config) -> Result<(), ConfigError> {
        let (models, old) = (self.models.lock(), self.hub.config());
        let fixed_at_start = [
            ("data_dir", old.data_dir == new.data_dir),
            ("server", old.server == new.server),
            ("admin.listen", old.admin.listen == new.admin.listen),
            ("admin.tls", old.admin.tls == new.admin.tls),
            ("wecom", old.wecom == new.wecom),
            (
                "messages.call_timeout_ms",
                old.messages.call_timeout_ms == new.messages.call_timeout_ms,
            ),
            ("archive", old.archive == new.archive),
            ("kf", old.kf == new.kf),
            ("smartbot", old.smartbot == new.smartbot),
            ("webhook", old.webhooks == new.webhooks),
            ("bridge", old.bridges == new.bridges),
            (
                "models",
                (&old.models.sentence, &old.models.ocr) == (&new.models.sentence, &new.models.ocr),
            ),
        ];
        if let Some((key, _)) = fixed_at_start.into_iter().find(|(_, same)| !same) {
            let error = new.error(
                key,
                "a change here needs a restart; until then only admin tokens and [org] are reloaded",
            );
            // A revocation must not wait for it.
            let mut partly = Config::clone(&old);
            (partly.admin.token, partly.admin.access, partly.org) =
                (new.admin.token, new.admin.access, new.org);
            return self.install(Arc::new(partly), &models).and(Err(error));
        }
        self.install(Arc::new(new), &models)?;
        // Sends that a dry run held may leave now.
        if let Err(error) = self.hub.store.write(crate::store::pauses::release) {
            tracing::warn!("held sends stay held: {error:#}");
        }
        Ok(())
    }
}
