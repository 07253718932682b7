//! The set-up doctor. It changes nothing and sends nothing, so it is safe beside the appliance.

mod api;
mod archive;
pub mod assumptions;
mod machine;

use anyhow::Result;
use serde::Serialize;

use crate::config::Config;
use crate::problems::Problem;
use crate::store::file;
use assumptions::{AssumptionState, Wording};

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

impl From<Problem> for Finding {
    fn from(problem: Problem) -> Self {
        let cause = format!("{} ({})", problem.message, <&str>::from(problem.code));
        Verdict::Fault.of(&problem.subject, cause).mended_by(problem.remedy)
    }
}

pub fn examine(config: &Config) -> Result<Vec<Finding>> {
    let mut findings = machine::examine(config)?;
    findings.extend(api::examine(config)?);
    findings.extend(archive::examine(config));
    findings.extend(assumed(config));
    Ok(findings)
}

/// Before the first start, or an upgrade, the database has nothing to tell.
fn assumed(config: &Config) -> Vec<Finding> {
    let db = file::open_for_reading(&config.data_dir, &config.wecom.corp_id);
    let judged = db.and_then(|db| assumptions::judge(&db, config)).unwrap_or_default();
    let describe = |name| {
        let Wording { claim, trial, consequence } = assumptions::wording(name);
        let subject: &str = name.into();
        match judged.iter().find(|judged| judged.name == name).map(|judged| judged.state) {
            Some(AssumptionState::Confirmed) => {
                Verdict::Ok.of(subject, format!("confirmed: {claim}"))
            }
            Some(AssumptionState::Contradicted) => {
                let cause = format!("contradicted: {claim}; {consequence}");
                Verdict::Warning.of(subject, cause).mended_by(format!("to be sure, {trial}"))
            }
            _ => Verdict::Skipped.of(subject, format!("not yet seen: {claim}")).mended_by(trial),
        }
    };
    assumptions::relied_on(config).into_iter().map(describe).collect()
}
