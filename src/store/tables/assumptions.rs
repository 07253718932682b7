//! What the traffic has shown about the assumptions that only a live account can settle.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rusqlite::Connection;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{EnumIter, IntoStaticStr};

use crate::store::Tx;
use crate::store::settings::{self, Setting};
use crate::store::sql::Json;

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
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Assumption {
    /// A 微信客服 visitor's id is their `external_userid`.
    VisitorId,
    /// An archive record's `roomid` is the group's `chat_id`.
    ArchiveRoomId,
    /// An archive record's `from` is the customer's `external_userid`.
    ArchiveSenderId,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    /// An id was found in the shadow, which cannot happen by chance.
    pub has_matched: bool,
    /// Hashes of the first few ids that were not found.
    pub unmatched: BTreeSet<u64>,
}

pub type AllEvidence = BTreeMap<Assumption, Evidence>;

pub fn get(db: &Connection) -> Result<AllEvidence> {
    Ok(settings::get(db, Setting::Assumptions)?.map(|Json(all)| all).unwrap_or_default())
}

pub fn put(tx: &mut Tx, all: &AllEvidence) -> Result<()> {
    settings::put(tx, Setting::Assumptions, Json(all))
}
