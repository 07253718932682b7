//! The checks behind `wecom-edge check`. They change nothing and send no message, so they are safe
//! to run beside the appliance.

mod api;
mod archive;
mod finding;
mod machine;

use anyhow::Result;

pub use finding::{Finding, Verdict};

use super::assumptions::{self, AssumptionState, Wording};
use crate::config::Config;
use crate::store::file;

pub fn examine(config: &Config) -> Result<Vec<Finding>> {
    let mut findings = machine::examine(config)?;
    findings.extend(api::examine(config)?);
    findings.extend(archive::examine(config));
    findings.extend(examine_assumptions(config));
    Ok(findings)
}

/// If the database cannot be read, as before the first start or an upgrade, each is "not yet seen".
fn examine_assumptions(config: &Config) -> Vec<Finding> {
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
                Verdict::Warning.of(subject, cause).with_remedy(format!("to be sure, {trial}"))
            }
            _ => Verdict::Skipped.of(subject, format!("not yet seen: {claim}")).with_remedy(trial),
        }
    };
    assumptions::relied_on(config).into_iter().map(describe).collect()
}
