//! Why each message that a rule wanted was answered or not.

use std::collections::BTreeMap;

use anyhow::Result;
use rusqlite::Connection;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::ids::{StaffId, TagId};
use crate::model::message::Message;
use crate::store::Tx;
use crate::store::sql::{Json, Sql, json};

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    #[default]
    NoRule,
    Answered,
    /// For a fetch that could alter the answer.
    Waiting,
    NoCase,
    Cooldown,
    Staff,
    GroupClosed,
    Paused,
    /// A person has the conversation, or has been asked to take it.
    HandedOver,
    Repeat,
    /// The sender took it back first.
    Recalled,
    /// Too many answers to this sender are still waiting to leave.
    Throttled,
    /// A case held, but the channel has no way to send its reply.
    NoRoute,
    /// It was too old when it arrived.
    Stale,
    /// It grew too old while it waited.
    Expired,
    /// A template could not be rendered.
    Error,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Trail {
    pub outcome: Outcome,
    pub rule: Option<String>,
    /// What made the rule fire, such as `keyword 金卡口令` or `intent refund 0.81`.
    pub matched: Option<String>,
    pub ocr_text: Option<String>,
    pub relation: Option<String>,
    pub owner: Option<StaffId>,
    pub tags: Vec<TagId>,
    pub vip_level: u32,
    /// The case that held, counting from 1.
    pub case: Option<usize>,
    /// For each earlier case, the key that did not hold.
    pub passed_over: Vec<String>,
    /// The offer of that case had run out, so its `sold_out` text was said instead.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub sold_out: bool,
    /// Where the sender's dialogue stands afterwards.
    pub dialogue: Option<String>,
    pub slots: BTreeMap<String, String>,
    /// The case has a reply, which this channel has no way to send.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub no_route: bool,
    /// The message was too old to answer, and its sender is still waiting for an answer.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub left_waiting: bool,
    /// Who wrote the message, if it is a servicer's reply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub servicer: Option<StaffId>,
    pub error: Option<String>,
}

pub fn record(tx: &mut Tx, seq: i64, message: &Message, trail: &Trail) -> Result<()> {
    tx.run(
        "REPLACE INTO decision (seq, message_key, sender, trail, decided_ms) VALUES (?, ?, ?, ?, ?)",
        (seq, message.key() as i64, &*message.sender, Json(trail), tx.now),
    )?;
    Ok(())
}

pub fn forget(tx: &mut Tx, seq: i64) -> Result<()> {
    tx.run("DELETE FROM decision WHERE seq = ?", [seq])?;
    Ok(())
}

/// Whether a message with this id came before the one at `seq`.
pub fn is_repeat(db: &Connection, message: &Message, seq: i64) -> Result<bool> {
    db.any("SELECT 1 FROM decision WHERE message_key = ? AND seq < ?", (message.key() as i64, seq))
}

pub fn trail(db: &Connection, seq: i64) -> Result<Option<Trail>> {
    db.first("SELECT trail FROM decision WHERE seq = ?", [seq], |row| json(row, "trail"))
}
