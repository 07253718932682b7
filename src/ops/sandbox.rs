//! What `demo` adds to the API: a way to speak into the sandbox, and to see what reached people there.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Utterance {
    pub sender: String,
    pub chat_id: Option<String>,
    /// `kf`, `app`, or by default the bridge.
    pub channel: Option<String>,
    pub text: String,
    /// Makes the sender a new contact of the group's owner first, under this name.
    pub nickname: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Spoken {
    /// Where in the sandbox's deliveries an answer can begin.
    pub cursor: usize,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct Listener {
    pub person: String,
    #[serde(default)]
    pub cursor: usize,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Heard {
    /// Its place among the sandbox's deliveries.
    pub place: usize,
    /// Null if only they saw it.
    pub chat_id: Option<String>,
    pub text: String,
}

pub trait Playground: Send + Sync {
    fn say(&self, utterance: Utterance) -> Result<Spoken>;

    /// What was sent to a person or mentioned them.
    fn heard(&self, listener: &Listener) -> Vec<Heard>;

    /// Fills the outbox, as a sale night would.
    fn rush(&self) -> Result<()>;
}
