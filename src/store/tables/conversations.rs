//! What the bot remembers about one sender in one chat.

use std::collections::BTreeMap;

use anyhow::Result;
use rusqlite::Connection;
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use crate::model::condition::Condition;
use crate::model::grant::Grant;
use crate::model::message::Message;
use crate::model::time::{Millis, SECOND};
use crate::store::Tx;
use crate::store::sql::{Json, Sql, json, pair};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Phase {
    WaitingForInput,
    WaitingForConfirmation,
    Processing,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OpenDialogue {
    pub name: String,
    pub rule: String,
    /// The condition of the case that started the dialogue. It must still hold when the call
    /// leaves.
    pub condition: Condition,
    #[serde(default)]
    pub grant: Option<Grant>,
    pub phase: Phase,
    pub slots: BTreeMap<String, String>,
    /// The latest message that one of the sender's answers quoted.
    #[serde(default)]
    pub quote: Option<String>,
    /// The send that carries the latest question, or 0 if it could not be sent to the sender.
    #[serde(default)]
    pub question_id: Option<i64>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Conversation {
    pub dialogue: Option<OpenDialogue>,
    pub misses: u32,
    pub handed_over: bool,
    /// When it goes back to idle.
    #[serde(skip)]
    pub until_ms: Millis,
}

impl Conversation {
    pub fn is_idle(&self) -> bool {
        self.dialogue.is_none() && self.misses == 0 && !self.handed_over
    }
}

/// The conversation as it stood when the message arrived.
pub fn get(db: &Connection, message: &Message) -> Result<Conversation> {
    let found = db.first(
        "SELECT state, until_ms FROM conversation WHERE id = ? AND until_ms > ?",
        [message.conversation(), message.received_ms],
        |row| Ok(Conversation { until_ms: row.get("until_ms")?, ..json(row, "state")? }),
    )?;
    Ok(found.unwrap_or_default())
}

pub fn put(tx: &mut Tx, message: &Message, state: &Conversation) -> Result<()> {
    let id = message.conversation();
    if state.is_idle() {
        return end(tx, id);
    }
    tx.run(
        "REPLACE INTO conversation (id, sender, state, until_ms) VALUES (?, ?, ?, ?)",
        (id, &*message.sender, Json(state), state.until_ms),
    )?;
    Ok(())
}

/// Forgets the conversation's dialogue and misses.
pub fn end(tx: &mut Tx, conversation: i64) -> Result<()> {
    tx.run("DELETE FROM conversation WHERE id = ?", [conversation])?;
    Ok(())
}

pub fn has_dialogue(db: &Connection, conversation: i64) -> Result<bool> {
    db.any(
        "SELECT 1 FROM conversation WHERE id = ? AND state ->> 'dialogue' NOTNULL",
        [conversation],
    )
}

/// The key of each conversation that is not idle, and when it will become idle.
pub fn open(db: &Connection) -> Result<Vec<(i64, Millis)>> {
    db.rows("SELECT id, until_ms FROM conversation", [], pair("id", "until_ms"))
}

/// Whether the rule's cooldown is running. A cooldown with more than `length` left began under
/// another clock or config, and counts as over.
pub fn is_cooling(db: &Connection, message: &Message, rule: &str, length: Millis) -> Result<bool> {
    let sql = "SELECT 1 FROM cooldown WHERE conversation = ? AND rule = ? AND until_ms - ? BETWEEN 1 AND ?";
    db.any(sql, (message.conversation(), rule, message.received_ms, length + SECOND))
}

pub fn start_cooldown(tx: &mut Tx, message: &Message, rule: &str, length: Millis) -> Result<()> {
    let row = (message.conversation(), rule, message.received_ms + length);
    tx.run("REPLACE INTO cooldown (conversation, rule, until_ms) VALUES (?, ?, ?)", row)?;
    Ok(())
}
