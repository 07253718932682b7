//! Bridges, and the mapping that fits one to a gateway's own JSON.

use std::collections::BTreeMap;
use std::net::IpAddr;

use serde::Deserialize;
use serde_json::Value;

use super::values::number;
use super::{HttpUrl, Positive, Secret};

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bridge {
    pub token: Secret,
    /// Without it the bridge only listens.
    pub send_url: Option<HttpUrl>,
    #[serde(default = "number::<600>")]
    pub send_per_minute: Positive,
    #[serde(default = "number::<20>")]
    pub chat_per_minute: Positive,
    #[serde(default = "number::<2048>")]
    pub max_bytes: Positive,
    /// The channel for private texts, where this bridge is not to carry them.
    pub private_via: Option<String>,
    #[serde(default)]
    pub auth: Auth,
    pub preset: Option<Preset>,
    pub inbound: Option<Inbound>,
    pub outbound: Option<Outbound>,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Preset {
    /// Decrypted conversation-archive records.
    Archive,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Auth {
    pub token_in: TokenPlace,
    /// Peers that may post; empty for any.
    pub addresses: Vec<IpAddr>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TokenPlace {
    #[default]
    Bearer,
    /// `/bridge/{name}/{token}`.
    Path,
    Query(String),
    Header(String),
    /// A JSON pointer.
    Body(String),
    /// This header holds the body's HMAC-SHA256 under the token, in hex.
    Hmac(String),
}

/// JSON pointers to try in turn.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
pub struct Pointers(pub Vec<String>);

impl TryFrom<Value> for Pointers {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let pointer = |value: &Value| {
            value
                .as_str()
                .filter(|text| text.is_empty() || text.starts_with('/'))
                .map(str::to_owned)
        };
        let pointers = match &value {
            Value::Array(values) => values.iter().map(pointer).collect(),
            single => pointer(single).map(|pointer| vec![pointer]),
        };
        pointers.map(Self).ok_or("give a JSON pointer such as \"/data/text\", or a list of them")
    }
}

/// Holds when the value at every pointer is one of those listed. `1` and `"1"` are the same, and
/// one `*` stands for any characters.
pub type Filter = BTreeMap<String, Vec<Value>>;

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Inbound {
    /// Set for a built-in format, whose records are read by code rather than by the pointers.
    #[serde(skip)]
    pub preset: Option<Preset>,
    /// Where the records are: an object, a list, or either of them inside a string.
    pub records: Pointers,
    pub only: Filter,
    /// A record is dropped if any one of these matches.
    pub skip: Filter,
    /// When given, the record is one to one unless this holds.
    pub group_when: Filter,
    pub id: Pointers,
    /// WeCom's own ids. Nothing else earns a privilege.
    pub official_sender: Pointers,
    pub official_chat: Pointers,
    /// The gateway's ids or display names.
    pub vendor_sender: Pointers,
    pub vendor_chat: Pointers,
    pub sender_name: Pointers,
    pub chat_name: Pointers,
    /// What the gateway wants in `mentions`, where that is not the sender's id.
    pub mention: Pointers,
    /// From vendor ids, never names, to WeCom's.
    pub official_ids: BTreeMap<String, String>,
    pub text: Pointers,
    pub image_url: Pointers,
    pub time: Pointers,
    /// Values to keep for the outbound templates.
    pub keep: BTreeMap<String, Pointers>,
    pub ack_status: Option<u16>,
    pub ack_body: Option<String>,
    pub result: Option<ResultCallback>,
}

/// A later report of what became of a send.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ResultCallback {
    /// Matches a record that is a report rather than a message.
    pub when: Filter,
    /// Our send id, or the one that `outbound.receipt` found.
    pub id: Pointers,
    pub success: Filter,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Outbound {
    pub query: BTreeMap<String, Secret>,
    pub headers: BTreeMap<String, Secret>,
    pub group: Option<String>,
    pub group_mention: Option<String>,
    pub private: Option<String>,
    /// `None` only for our own format: many gateways put their refusals in a 200.
    pub success: Option<Filter>,
    pub duplicate: Filter,
    pub retry: Filter,
    /// The gateway's own id for the send, in its reply.
    pub receipt: Pointers,
    /// The gateway drops an id that it has seen, so a send may be repeated after a timeout.
    pub deduplicates: bool,
}

impl Preset {
    pub fn inbound(self) -> Inbound {
        Inbound { preset: Some(self), ..Inbound::default() }
    }
}
