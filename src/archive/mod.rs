//! Calls to the conversation archive's library, which runs in the helper `wecom-edge-archive`.

mod error;
mod helper;
mod process;
pub mod protocol;

use parking_lot::Mutex;

pub use error::{Error, codes};
pub use helper::{Helper, Row};
pub use process::Launcher;

use crate::config::Config;

/// Starts helper processes. The archive's reader keeps one for its pulls. A second one, kept here,
/// fetches files, so that a slow download delays no message.
#[derive(Default)]
pub struct Helpers {
    launcher: Mutex<Launcher>,
    for_files: Mutex<Option<Helper>>,
}

impl Helpers {
    /// For the demo and for tests.
    pub fn set_launcher(&self, launcher: Launcher) {
        *self.launcher.lock() = launcher;
    }

    pub fn start(&self, config: &Config) -> Result<Helper, Error> {
        let launcher = self.launcher.lock().clone();
        Helper::start(&launcher, config)
    }

    /// Fetches the file with this `sdkfileid`, retrying once after a temporary failure.
    pub fn fetch_file(
        &self,
        config: &Config,
        id: &str,
        max_bytes: usize,
    ) -> Result<Vec<u8>, Error> {
        let mut kept = self.for_files.lock();
        let mut attempt = || {
            let mut helper = kept.take().map_or_else(|| self.start(config), Ok)?;
            let file = helper.fetch_file(id, max_bytes);
            if !file.as_ref().is_err_and(Error::ends_the_helper) {
                *kept = Some(helper);
            }
            file
        };
        match attempt() {
            // The helper may have died at any time since the last file.
            Err(error) if error.is_transient() || matches!(error, Error::Ended(_)) => attempt(),
            result => result,
        }
    }
}
