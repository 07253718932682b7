//! Requests from bridges: who may post, and storing what they bring.

use std::net::IpAddr;

use hyper::HeaderMap;
use serde_json::Value;
use subtle::ConstantTimeEq;

use super::{Intake, Refusal};
use crate::channel::archive::record::DropReason;
use crate::channel::arrival::stamp;
use crate::channel::bridge::{self, BadBody, Record, first_text};
use crate::channel::ending::{self, LateFailure};
use crate::config::bridge::{Bridge, Pointers, TokenPlace};
use crate::hub::Hub;
use crate::model::ids::SendId;
use crate::model::json;
use crate::model::message::Message;
use crate::model::signature::{bearer_token, hmac_hex};
use crate::store::{Tx, erase, inbox, outbox_admin};

/// The parts of a request where a token may be.
pub struct Credentials<'a> {
    pub peer: IpAddr,
    pub headers: &'a HeaderMap,
    /// What follows the bridge's name in the path.
    pub path_rest: &'a str,
    pub query: &'a str,
}

impl From<BadBody> for Refusal {
    fn from(error: BadBody) -> Self {
        Self::Malformed(error.to_string())
    }
}

/// Without the body, a token that lives in the body passes for now.
fn authorize(bridge: &Bridge, offered: &Credentials, body: Option<&[u8]>) -> Result<(), Refusal> {
    let addresses = &bridge.auth.addresses;
    if !addresses.is_empty() && !addresses.contains(&offered.peer.to_canonical()) {
        return Err(Refusal::WrongAddress);
    }
    let header = |name: &str| {
        offered.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    };
    let token = &bridge.token;
    let is_right = match (&bridge.auth.token_in, body) {
        (TokenPlace::Bearer, _) => token.matches(bearer_token(header("authorization"))),
        (TokenPlace::Path, _) => token.matches(offered.path_rest),
        (TokenPlace::Header(name), _) => token.matches(header(name)),
        (TokenPlace::Query(name), _) => form_urlencoded::parse(offered.query.as_bytes())
            .any(|(key, value)| key == **name && token.matches(&value)),
        (_, None) => true,
        (TokenPlace::Body(pointer), Some(body)) => {
            let found = json::parse(body)
                .ok()
                .and_then(|root| first_text(&root, &Pointers(vec![pointer.clone()])));
            found.is_some_and(|found| token.matches(&found))
        }
        (TokenPlace::Hmac(name), Some(body)) => {
            let signature = header(name).trim_start_matches("sha256=").to_ascii_lowercase();
            hmac_hex(token.expose(), body).as_bytes().ct_eq(signature.as_bytes()).into()
        }
    };
    if is_right { Ok(()) } else { Err(Refusal::Unauthorized) }
}

/// Any text in it may be its sender, since the mapping could not read it.
fn names_the_erased(tx: &Tx, record: &Value) -> anyhow::Result<bool> {
    let parts: Vec<&Value> = match record {
        Value::String(text) => return erase::is_erased(tx, text),
        Value::Array(items) => items.iter().collect(),
        Value::Object(fields) => fields.values().collect(),
        _ => Vec::new(),
    };
    parts.into_iter().try_fold(false, |found, part| Ok(found || names_the_erased(tx, part)?))
}

/// Returns the reason if the record was dropped.
fn store_record(
    tx: &mut Tx,
    hub: &Hub,
    channel: &str,
    record: Record,
) -> anyhow::Result<Option<&'static str>> {
    match record {
        Record::Said { message, at } => {
            let message = stamp(hub, Message { channel: channel.into(), ..message }, at);
            if !inbox::append(tx, &message)? {
                return Ok(Some(DropReason::RepeatOrErased.into()));
            }
        }
        Record::Recalled { ids } => {
            ids.iter().try_for_each(|id| inbox::recall(tx, channel, id))?;
        }
        Record::Dropped(reason) => return Ok(Some(reason)),
        Record::Unread(record) => {
            hub.metrics.strays.inc();
            if !names_the_erased(tx, &record)? {
                let config = hub.config();
                let token = config.bridges[channel].token.expose();
                inbox::keep_stray(tx, channel, &record.to_string().replace(token, "[token]"))?;
            }
            return Ok(Some(DropReason::Unreadable.into()));
        }
        Record::Report { delivered: true, .. } => {}
        Record::Report { id, .. } => {
            let send = match SendId::parse(&id) {
                Some(send) => Some(send),
                None => outbox_admin::by_receipt(tx, channel, &id)?,
            };
            if let Some(id) = send {
                let why = "the gateway reported a failure";
                ending::fail_late(
                    tx,
                    hub,
                    LateFailure { channel, id, why, affects_everyone: false },
                )?;
            }
        }
    }
    Ok(None)
}

impl Intake {
    /// Checks what can be checked before the body is read.
    pub fn admit(&self, name: &str, offered: &Credentials) -> Result<(), Refusal> {
        authorize(self.hub.config().bridges.get(name).ok_or(Refusal::NotFound)?, offered, None)
    }

    /// Returns the status and body that this bridge expects as its acknowledgement.
    pub async fn bridge(
        &self,
        name: &str,
        offered: &Credentials<'_>,
        body: &[u8],
    ) -> Result<(u16, String), Refusal> {
        let config = self.hub.config();
        authorize(config.bridges.get(name).ok_or(Refusal::NotFound)?, offered, Some(body))?;
        let Some(mapping) = self.mappings.get(name) else {
            let (message, at) = bridge::read(body)?;
            self.accept(Message { channel: name.into(), ..message }, at).await?;
            return Ok((200, String::new()));
        };
        let records = bridge::read_mapped(body, mapping, self.hub.clock.now())?;
        self.check_backlog()?;
        let (hub, channel) = (self.hub.clone(), name.to_owned());
        let stored = self.hub.store.accept(move |tx| {
            let mut dropped = Vec::new();
            for record in records {
                dropped.extend(store_record(tx, &hub, &channel, record)?);
            }
            Ok(dropped)
        });
        for reason in stored.await? {
            self.hub.metrics.count_dropped(name, reason);
        }
        Ok((mapping.ack_status.unwrap_or(200), mapping.ack_body.clone().unwrap_or_default()))
    }
}
