//! Putting a changed config into effect while serving. A bad file changes nothing.

use std::collections::HashSet;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};

use crate::bot::{CurrentRulebook, LoadedModels, Rulebook};
use crate::channel::call::PUSH_SUBJECT;
use crate::config::{Config, ConfigError, FilePath, Secret};
use crate::hub::Hub;
use crate::problems::{Code, Problem};
use crate::store::{Tx, offers, pauses};

const NEEDS_RESTART: &str =
    "a change here needs a restart; until then only admin tokens and [org] are reloaded";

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
        // In this order, so that the outbox knows the rule behind whatever the bot decides.
        self.hub.replace_config(config);
        *self.book.write() = book;
        Ok(())
    }

    pub fn reload(&self) -> Result<(), ConfigError> {
        let loaded = Config::load(&self.hub.config().file);
        self.apply(loaded.inspect_err(|error| self.report_failure(error))?)
    }

    fn report_failure(&self, error: &ConfigError) {
        let message = format!("the changed config is not in force: {}", error.problem);
        let remedy = "mend the file and reload; `wecom-edge check --offline` tries it";
        let problem = Problem::new(Code::ReloadFailed, &error.key, message, remedy);
        self.hub.problems.replace(Code::ReloadFailed, vec![problem]);
    }

    /// Ends the problems that a change of the rules may have mended. Those that remain come back.
    fn forget_problems(&self, old: &Config, new: &Config) {
        let problems = &self.hub.problems;
        for code in [Code::ReloadFailed, Code::TextFailing, Code::HandoverUnheard] {
            problems.replace(code, Vec::new());
        }
        let kept: HashSet<&String> = new.ruleset.rules.iter().map(|rule| &rule.name).collect();
        for rule in old.ruleset.rules.iter().filter(|rule| !kept.contains(&rule.name)) {
            problems.sends.forget(&rule.name);
        }
        if old.org.push_url != new.org.push_url {
            problems.sends.forget(PUSH_SUBJECT);
        }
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
            ("archive", archive_login(&old) == archive_login(&new)),
            ("kf", old.kf == new.kf),
            ("smartbot", old.smartbot == new.smartbot),
            ("webhook", old.webhooks == new.webhooks),
            ("bridge", old.bridges == new.bridges),
            (
                "models",
                (&old.models.sentence, &old.models.ocr) == (&new.models.sentence, &new.models.ocr),
            ),
        ];
        let changed: Vec<&str> = fixed_at_start
            .into_iter()
            .filter_map(|(key, is_same)| (!is_same).then_some(key))
            .collect();
        let needs_restart = |key: &&str| {
            Problem::new(Code::RestartNeeded, *key, NEEDS_RESTART, "restart the appliance")
        };
        self.hub.problems.replace(Code::RestartNeeded, changed.iter().map(needs_restart).collect());
        if let Some(&key) = changed.first() {
            self.hub.problems.replace(Code::ReloadFailed, Vec::new());
            let error = new.error(key, NEEDS_RESTART);
            // A revocation must not wait for it.
            let mut partly = Config::clone(&old);
            (partly.admin.token, partly.admin.access, partly.org) =
                (new.admin.token, new.admin.access, new.org);
            return self.install(Arc::new(partly), &models).and(Err(error));
        }
        let new = Arc::new(new);
        self.install(new.clone(), &models).inspect_err(|error| self.report_failure(error))?;
        self.forget_problems(&old, &new);
        if let Err(error) = self.hub.store.write(move |tx| follow_config(tx, &new)) {
            tracing::warn!(
                "held sends and offers' ends follow at the next reload or start: {error:#}"
            );
        }
        Ok(())
    }
}

/// Brings the tables in line with a config that has just come into force.
pub fn follow_config(tx: &mut Tx, config: &Config) -> anyhow::Result<()> {
    for (name, offer) in &config.ruleset.offers {
        match offer.valid_for_s {
            Some(_) => offers::keep_own_ends(tx, name)?,
            None => offers::follow_campaign_end(tx, name, offer.codes_end(&config.timezone))?,
        }
    }
    pauses::review_held(tx)
}

/// The part of `[archive]` that the helper is started with. Its keys and routes can be reloaded.
fn archive_login(config: &Config) -> Option<(&Secret, &FilePath)> {
    config.archive.as_ref().map(|archive| (&archive.secret, &archive.library))
}
