//! A dialogue: questions, a confirmation, and a call.

use serde::{Deserialize, Serialize};

use crate::config::values::{HttpUrl, Positive, number};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Dialogue {
    #[serde(default)]
    pub ask: Vec<Question>,
    pub confirm: Option<String>,
    #[serde(default = "default_confirm_words")]
    pub confirm_words: Vec<String>,
    #[serde(default = "default_cancel_words")]
    pub cancel_words: Vec<String>,
    pub call: Option<HttpUrl>,
    pub done: Option<String>,
    pub failed: Option<String>,
    pub unknown: Option<String>,
    #[serde(default = "number::<300>")]
    pub timeout_s: Positive,
    /// `done` and `failed` go to the sender alone.
    #[serde(default)]
    pub privately: bool,
    /// A group may see the call's reply.
    #[serde(default)]
    pub public_call: bool,
}

fn default_confirm_words() -> Vec<String> {
    vec!["确认".into()]
}

fn default_cancel_words() -> Vec<String> {
    vec!["取消".into()]
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Question {
    pub slot: String,
    pub prompt: String,
    pub pattern: Option<String>,
}
