//! The progress of the directory's stages, and the report of the last directory reconcile.

use anyhow::Result;
use rusqlite::Connection;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::Config;
use crate::model::ids::fingerprint;
use crate::model::org::FollowedTags;
use crate::model::time::Millis;
use crate::stage::Wakeup;
use crate::store::Tx;
use crate::store::reconciles::Tally;
use crate::store::sql::{Json, Sql, json};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    /// How many directory reconciles have been asked for, and how many of those requests are met. A
    /// reconcile meets all that were made before it began. These names are stored in the file.
    #[serde(rename = "surveys_asked")]
    pub reconciles_requested: u64,
    #[serde(rename = "surveys_done")]
    pub reconciles_done: u64,
    /// The first directory reconcile has ended, and everyone's permissions are computed.
    pub ready: bool,
    /// The last directory reconcile found that the app sees only part of the company.
    pub sees_part: bool,
    /// Set from a restore until a directory reconcile has ended.
    pub restored: bool,
    /// A pull is only partly stored. Recomputing now would mix old and new data.
    #[serde(rename = "landing")]
    pub saving: bool,
    /// Grows whenever departments or tags change.
    pub chart_version: u64,
    pub tags_complete: bool,
    /// Kept through a restore, which forgets the tags themselves.
    pub followed_tags: FollowedTags,
    /// The fingerprint of the policy from which the stored permissions were computed.
    pub policy: u64,
    pub sweep: Option<Sweep>,
    pub last_mark: i64,
    pub last_version: i64,
    pub push: Option<Push>,
}

/// Marks everyone from `from_row` on for a recompute, without writing to each of their rows.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Sweep {
    pub mark: i64,
    pub from_row: i64,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Push {
    /// A hash of the address.
    pub receiver: u64,
    /// The last version that entered the outbox.
    pub cursor: i64,
}

fn receiver(config: &Config) -> Option<u64> {
    let url = config.org.push_url.as_ref().filter(|_| !config.dry_run);
    url.map(|url| fingerprint(&[url.0.as_str()]))
}

impl State {
    pub fn next_mark(&mut self) -> i64 {
        self.last_mark += 1;
        self.last_mark
    }

    pub fn dirty_everyone(&mut self) {
        self.sweep = Some(Sweep { mark: self.next_mark(), from_row: 0 });
    }

    pub fn wants_reconcile(&self) -> bool {
        self.reconciles_requested > self.reconciles_done
    }

    pub fn follows(&self, config: &Config) -> bool {
        self.policy == config.org.fingerprint
            && self.push.map(|push| push.receiver) == receiver(config)
    }

    /// Adopts the config. If the policy changed, everyone is recomputed. If the receiver changed,
    /// everyone is pushed to it.
    pub fn follow(&mut self, config: &Config) {
        if self.policy != config.org.fingerprint {
            self.policy = config.org.fingerprint;
            self.dirty_everyone();
        }
        self.push = receiver(config).map(|receiver| {
            let same = self.push.filter(|push| push.receiver == receiver);
            same.unwrap_or(Push { receiver, cursor: 0 })
        });
    }
}

pub fn get(db: &Connection) -> Result<State> {
    db.one("SELECT state FROM org_state", []).map(|Json(state)| state)
}

pub fn amend<T>(tx: &mut Tx, change: impl FnOnce(&mut State) -> T) -> Result<T> {
    let mut state = get(tx)?;
    let result = change(&mut state);
    tx.run("UPDATE org_state SET state = ?", [Json(state)])?;
    Ok(result)
}

pub fn ask_for_reconcile(tx: &mut Tx) -> Result<()> {
    tx.wake(Wakeup::Org);
    amend(tx, |state| state.reconciles_requested += 1)
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "DirectoryReport")]
#[serde(default)]
pub struct Report {
    pub started_ms: Millis,
    pub finished_ms: Millis,
    pub calls: u64,
    pub staff: Tally,
    pub departments: Tally,
    pub tags: Tally,
    pub problems: Vec<String>,
    /// A read was given up that may work later, so the next reconcile starts sooner.
    pub interrupted: bool,
    pub mass_removal: bool,
}

pub fn report(db: &Connection) -> Result<Option<Report>> {
    Ok(db.first("SELECT report FROM org_state", [], |row| json(row, "report"))?.flatten())
}

pub fn put_report(tx: &mut Tx, report: &Report) -> Result<()> {
    tx.run("UPDATE org_state SET report = ?", [Json(report)])?;
    Ok(())
}
