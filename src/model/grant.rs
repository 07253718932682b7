//! Why a piece of work may be done. Work that waits keeps this, so that it can be judged again
//! against the rules in force when its turn comes.

use serde::{Deserialize, Serialize};

use super::ids::TagId;

/// Hashes that recognise a case's action after a reload.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct ActionId {
    /// The hash of what it does: its kind, and its offer, its address or its dialogue's slots.
    pub work: u64,
    /// The hash of its text.
    pub wording: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    pub id: ActionId,
    /// The channel that the message came by.
    pub channel: String,
    /// The tags that the case spent. They still count for the work that they paid for.
    pub spent: Vec<TagId>,
    /// The offer whose code the work carries. The code must still be good.
    pub offer: Option<String>,
}
