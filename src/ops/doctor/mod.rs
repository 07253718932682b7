//! The set-up doctor. It changes nothing and sends nothing, so it is safe beside the appliance.

mod api;
mod archive;
mod machine;

use anyhow::Result;
use serde::Serialize;

use crate::config::Config;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Ok,
    Skipped,
    Warning,
    Fault,
}

#[derive(Debug, Clone, Serialize)]
pub struct Finding {
    pub subject: String,
    pub verdict: Verdict,
    /// WeCom's `errcode`.
    pub code: Option<i64>,
    pub cause: String,
    pub remedy: Option<String>,
}

impl Verdict {
    fn of(self, subject: &str, cause: impl Into<String>) -> Finding {
        let (subject, cause) = (subject.into(), cause.into());
        Finding { subject, verdict: self, code: None, cause, remedy: None }
    }
}

impl Finding {
    fn mended_by(self, remedy: impl Into<String>) -> Self {
        Self { remedy: Some(remedy.into()), ..self }
    }
}

pub fn examine(config: &Config) -> Result<Vec<Finding>> {
    Ok([machine::examine(config)?, api::examine(config)?, archive::examine(config)].concat())
}
