//! The result of one of the doctor's checks.

use serde::Serialize;

use crate::problems::Problem;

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
    pub(super) fn of(self, subject: &str, cause: impl Into<String>) -> Finding {
        let (subject, cause) = (subject.into(), cause.into());
        Finding { subject, verdict: self, code: None, cause, remedy: None }
    }
}

impl Finding {
    pub(super) fn with_remedy(self, remedy: impl Into<String>) -> Self {
        Self { remedy: Some(remedy.into()), ..self }
    }
}

impl From<Problem> for Finding {
    fn from(problem: Problem) -> Self {
        let cause = format!("{} ({})", problem.message, <&str>::from(problem.code));
        Verdict::Fault.of(&problem.subject, cause).with_remedy(problem.remedy)
    }
}
