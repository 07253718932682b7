//! The official route assumes things about WeCom's ids that its documentation does not promise
//! (`docs/unconfirmed.md`). This module checks them against the appliance's own traffic.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;
use strum::IntoEnumIterator;

use crate::config::Config;
use crate::config::bridge::Preset;
use crate::model::message::channels;
use crate::store::assumptions::{self, Assumption, Evidence};
use crate::store::{Connection, status};

/// An assumption is contradicted once the ids of this many different people have been seen, and
/// none of them was in the shadow.
pub const UNMATCHED_PEOPLE: usize = 20;
/// The same for the archive's `roomid`s. One is too few: not every external group is a customer group.
const UNMATCHED_ROOMS: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AssumptionState {
    Confirmed,
    NotYetSeen,
    Contradicted,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Judged {
    pub name: Assumption,
    pub state: AssumptionState,
}

/// Whether messages of this channel carry the archive's ids.
pub fn is_archive(config: &Config, channel: &str) -> bool {
    match config.bridges.get(channel) {
        Some(bridge) => bridge.preset == Some(Preset::Archive),
        None => channel == channels::ARCHIVE && config.archive.is_some(),
    }
}

/// The assumptions that this config relies on.
pub fn relied_on(config: &Config) -> Vec<Assumption> {
    let reads_archive =
        config.archive.is_some() || config.bridges.keys().any(|name| is_archive(config, name));
    let applies = |assumption: &Assumption| match assumption {
        Assumption::VisitorId => config.kf.is_some(),
        Assumption::ArchiveRoomId | Assumption::ArchiveSenderId => reads_archive,
    };
    Assumption::iter().filter(applies).collect()
}

pub fn judge(db: &Connection, config: &Config) -> Result<Vec<Judged>> {
    let evidence = assumptions::get(db)?;
    let (groups, _) = status::group_counts(db)?;
    let judge_one = |name: Assumption| {
        let Evidence { has_matched, unmatched } = evidence.get(&name).cloned().unwrap_or_default();
        let enough = match name {
            Assumption::ArchiveRoomId => UNMATCHED_ROOMS.min(groups.max(1) as usize),
            Assumption::VisitorId | Assumption::ArchiveSenderId => UNMATCHED_PEOPLE,
        };
        let state = if has_matched {
            AssumptionState::Confirmed
        } else if unmatched.len() >= enough {
            AssumptionState::Contradicted
        } else {
            AssumptionState::NotYetSeen
        };
        Judged { name, state }
    };
    Ok(relied_on(config).into_iter().map(judge_one).collect())
}

pub struct Wording {
    pub claim: &'static str,
    /// What the user can do to find out whether it is true.
    pub trial: &'static str,
    /// What is lost if it is false.
    pub consequence: &'static str,
}

pub fn wording(assumption: Assumption) -> Wording {
    match assumption {
        Assumption::VisitorId => Wording {
            claim: "a 微信客服 visitor's id is their external_userid",
            trial: "have a salesperson's customer write to 微信客服",
            consequence: "no visitor so far was a known customer, so each is a stranger and held texts expire",
        },
        Assumption::ArchiveRoomId => Wording {
            claim: "an archive record's roomid is the group's chat_id",
            trial: "have a customer write in a customer group whose owner is archived and in the app's 可见范围",
            consequence: "no room so far was a known customer group, so nothing from the archive is answered",
        },
        Assumption::ArchiveSenderId => Wording {
            claim: "an archive record's sender is their external_userid",
            trial: "have a salesperson's customer write in a customer group",
            consequence: "no sender so far was a known customer or member, so each is a stranger",
        },
    }
}
