//! What a case can do. `bot/actions/` has a file that carries out each variant.

use strum::IntoStaticStr;

use crate::config::values::HttpUrl;

#[derive(Debug, Clone, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Action {
    Reply(Reply),
    Private(Private),
    Tags(Tags),
    /// Starts the dialogue of this name.
    Dialogue(String),
    Call(Call),
    Handover,
}

/// Answers where the message came from.
#[derive(Debug, Clone)]
pub struct Reply {
    pub text: String,
    pub markdown: bool,
    /// Choices under the text: buttons in 微信客服, lines elsewhere.
    pub menu: Vec<String>,
}

/// Answers the sender alone.
#[derive(Debug, Clone)]
pub struct Private {
    pub text: String,
    pub markdown: bool,
    /// The channel, where it is not the usual one.
    pub via: Option<String>,
}

#[derive(Debug, Clone)]
pub struct Tags {
    pub add: Vec<String>,
    pub remove: Vec<String>,
}

/// Calls the company's own system, and tells the sender how that ended.
#[derive(Debug, Clone)]
pub struct Call {
    pub url: HttpUrl,
    pub done: Option<String>,
    pub failed: Option<String>,
    pub unknown: Option<String>,
    /// The three texts go to the sender alone.
    pub privately: bool,
    /// A group may see the call's reply.
    pub public_call: bool,
}

impl Action {
    /// The keys of the case that it stands for.
    pub fn keys(&self) -> Vec<&'static str> {
        let Self::Tags(Tags { add, remove }) = self else { return vec![self.into()] };
        let lists = [("add_tags", add), ("remove_tags", remove)];
        lists.into_iter().filter(|(_, tags)| !tags.is_empty()).map(|(key, _)| key).collect()
    }

    /// The text that it says at once.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Reply(Reply { text, .. }) | Self::Private(Private { text, .. }) => Some(text),
            _ => None,
        }
    }
}
