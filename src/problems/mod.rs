//! The one list of what is wrong now. Every stage reports to it, and the status, the metrics, the
//! alerts and `check` all read it, so they cannot disagree.
//!
//! The list lives in memory. After a restart, each stage finds its problems again by itself.

pub mod sends;

use std::collections::BTreeMap;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{EnumIter, IntoStaticStr};

use crate::model::time::{Clock, Millis};

/// For each code, so that a fault with many subjects cannot fill memory or the metrics.
const MAX_SUBJECTS: usize = 100;

/// Codes are stable: programs and `alerts.mute` name them. `docs/problems.md` describes each.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    EnumIter,
    IntoStaticStr,
    JsonSchema,
)]
#[schemars(rename = "ProblemCode")]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Code {
    /// The archive's helper does not start, or its pulls fail.
    ArchiveFailing,
    /// The archive's cursor has stopped at records that no configured key decrypts.
    ArchiveKey,
    /// Records were lost, because WeCom keeps them for only five days.
    ArchiveGap,
    /// The smart bot's WebSocket is down, or another program has taken the bot over.
    SmartbotDisconnected,
    /// The cursors of one of WeCom's listings go round in a circle.
    ListingLoops,
    /// A grant or a deny names a tag, department or employee that the directory does not have.
    PolicyNameUnknown,
    /// Changes to the directory cannot be read.
    DirectoryFailing,
    /// Changes to customers, groups or tags cannot be read.
    RefetchFailing,
    /// WeCom refuses a secret.
    SecretRefused,
    /// Calls to one of WeCom's endpoints keep failing, or are blocked.
    EndpointFailing,
    /// Calls to WeCom are failing in transit.
    CallsFailing,
    /// WeCom is suspending the app for disuse.
    AppSuspended,
    /// A channel, a rule's call or the permission push does not get its sends through.
    SendsFailing,
    /// Sends wait for their turn until they expire.
    SendsExpiring,
    /// A 微信客服 account cannot be read.
    KfFailing,
    /// Visitors write to a 微信客服 account that `kf.accounts` leaves out.
    KfAccountUnserved,
    /// Visitors have been in the 微信客服 queue for long.
    VisitorsQueued,
    /// Visitors' messages grew too old to answer.
    VisitorsUnanswered,
    /// Someone asked for a person, and there was nobody to tell.
    HandoverUnheard,
    /// One of a rule's texts cannot be rendered.
    TextFailing,
    TagUnknown,
    AttributeUnknown,
    GroupUnknown,
    EmployeeUnknown,
    KfAccountUnknown,
    /// A pause switch names a rule or channel that the config no longer has.
    PauseUnknown,
    /// The config file was changed and is not in force.
    ReloadFailed,
    RestartNeeded,
    /// Reconciles find changes, yet no event about customers has ever arrived.
    EventsMissing,
    /// The traffic contradicts something that the official route assumes of WeCom.
    AssumptionContradicted,
    /// A stage cannot do its work, most likely because the disk is full.
    StageFailing,
    MessageErrors,
    QueueStuck,
    ReconcileFailing,
    ReconcileOverdue,
    MassRemoval,
    BackupOverdue,
    OffersPaused,
    DiskLow,
    WalLarge,
}

impl Code {
    /// As notices spell it, such as `DiskLow`.
    pub fn alert_name(self) -> String {
        format!("{self:?}")
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Problem {
    pub code: Code,
    /// The channel, account, tag, rule or setting, as the user wrote it.
    pub subject: String,
    pub message: String,
    pub remedy: String,
    /// When it was first reported.
    pub since_ms: Millis,
}

impl Problem {
    /// The texts are shown to every role and posted to a group, so they must hold nothing private.
    pub fn new(
        code: Code,
        subject: impl Into<String>,
        message: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        Self {
            code,
            subject: subject.into(),
            message: message.into(),
            remedy: remedy.into(),
            since_ms: 0,
        }
    }
}

pub struct Problems {
    clock: Clock,
    by_code: Mutex<BTreeMap<Code, BTreeMap<String, Problem>>>,
    /// How sends have been ending. The monitor turns lasting failures into problems.
    pub sends: sends::SendHealth,
}

impl Problems {
    pub fn new(clock: Clock) -> Self {
        Self { clock, by_code: Mutex::default(), sends: Default::default() }
    }

    /// Lists the problem. One that is listed already gets the new texts and keeps its start.
    pub fn report(&self, mut problem: Problem) {
        let mut by_code = self.by_code.lock();
        let subjects = by_code.entry(problem.code).or_default();
        match subjects.get(&problem.subject) {
            Some(listed) => problem.since_ms = listed.since_ms,
            None if subjects.len() >= MAX_SUBJECTS => return,
            None => {
                problem.since_ms = self.clock.now();
                let code: &str = problem.code.into();
                tracing::warn!(code, subject = problem.subject, "problem: {}", problem.message);
            }
        }
        subjects.insert(problem.subject.clone(), problem);
    }

    pub fn clear(&self, code: Code, subject: &str) {
        let removed = self.by_code.lock().get_mut(&code).and_then(|listed| listed.remove(subject));
        if removed.is_some() {
            tracing::info!(code = <&str>::from(code), subject, "the problem is over");
        }
    }

    /// For a reporter that sees all problems of a code at once: those that it omits are over.
    pub fn replace(&self, code: Code, current: Vec<Problem>) {
        for listed in self.list().into_iter().filter(|listed| listed.code == code) {
            if !current.iter().any(|problem| problem.subject == listed.subject) {
                self.clear(code, &listed.subject);
            }
        }
        for problem in current {
            self.report(problem);
        }
    }

    /// In the order of [`Code`], and then by subject.
    pub fn list(&self) -> Vec<Problem> {
        self.by_code.lock().values().flat_map(BTreeMap::values).cloned().collect()
    }
}
