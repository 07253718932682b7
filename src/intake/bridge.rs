//! Stores what a bridge posts: messages, recalls and delivery reports.

use serde_json::Value;

use super::Intake;
use super::bridge_auth::{Credentials, authorize};
use super::refusal::Refusal;
use crate::channel::archive::record::DropReason;
use crate::channel::arrival::stamp;
use crate::channel::bridge::{self, BadBody, Record};
use crate::channel::ending::{self, LateFailure};

use crate::hub::Hub;
use crate::model::ids::SendId;

use crate::model::message::Message;

use crate::store::{Tx, erase, inbox, outbox_admin};

impl From<BadBody> for Refusal {
    fn from(error: BadBody) -> Self {
        Self::Malformed(error.to_string())
    }
}

/// Whether any string in the record is an erased customer's id. The mapping could not read the
/// record, so we do not know which field holds its sender.
fn mentions_an_erased_customer(tx: &Tx, record: &Value) -> anyhow::Result<bool> {
    let parts: Vec<&Value> = match record {
        Value::String(text) => return erase::is_erased(tx, text),
        Value::Array(items) => items.iter().collect(),
        Value::Object(fields) => fields.values().collect(),
        _ => Vec::new(),
    };
    for part in parts {
        if mentions_an_erased_customer(tx, part)? {
            return Ok(true);
        }
    }
    Ok(false)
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
            if !mentions_an_erased_customer(tx, &record)? {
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
        let config = self.hub.config();
        let bridge = config.bridges.get(name).ok_or(Refusal::NotFound)?;
        authorize(bridge, offered, None)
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
