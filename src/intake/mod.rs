//! Turns verified requests into rows. Success is answered only after the commit, so a crash can
//! repeat a callback but cannot lose one that we acknowledged.

mod bridge;
mod events;
mod refusal;
pub mod socket;

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use serde::Deserialize;

pub use bridge::Credentials;
pub use refusal::Refusal;

use crate::channel::arrival::{from_seconds, stamp};
use crate::config::Secret;
use crate::config::bridge::Inbound;
use crate::hub::Hub;
use crate::model::json;
use crate::model::message::{Extras, Message, channels};
use crate::model::time::Millis;
use crate::store::inbox;
use crate::wecom::crypto::{Cipher, Stamp};
use crate::wecom::event::{self, Callback};
use crate::wecom::smartbot;
use crate::wecom::xml::Fields;

pub struct Intake {
    hub: Arc<Hub>,
    /// By the last part of the callback's path.
    ciphers: HashMap<&'static str, Cipher>,
    mappings: HashMap<String, Inbound>,
}

/// The query of a callback, decoded once.
#[derive(Default)]
struct Query<'a> {
    signature: Cow<'a, str>,
    timestamp: Cow<'a, str>,
    nonce: Cow<'a, str>,
    echostr: String,
}

impl<'a> Query<'a> {
    fn parse(text: &'a str) -> Self {
        let mut query = Self::default();
        for (name, value) in text.split('&').filter_map(|pair| pair.split_once('=')) {
            let value = match value.contains('%') {
                true => percent_decode_str(value).decode_utf8_lossy(),
                false => value.into(),
            };
            match name {
                "msg_signature" => query.signature = value,
                "timestamp" => query.timestamp = value,
                "nonce" => query.nonce = value,
                // Base64 has no spaces: each was a `+` that a proxy had already decoded.
                "echostr" => query.echostr = value.replace(' ', "+"),
                _ => {}
            }
        }
        query
    }

    fn stamp(&self) -> Stamp<'_> {
        Stamp { signature: &self.signature, timestamp: &self.timestamp, nonce: &self.nonce }
    }
}

impl Intake {
    pub fn new(hub: Arc<Hub>) -> anyhow::Result<Self> {
        let config = hub.config();
        let (app, corp_id) = (&config.wecom.app, &*config.wecom.corp_id);
        let mut receivers: Vec<(_, &Secret, &Secret, _)> =
            vec![("app", &app.token, &app.encoding_aes_key, corp_id)];
        receivers.extend(
            config
                .wecom
                .directory
                .iter()
                .map(|at| ("directory", &at.token, &at.encoding_aes_key, corp_id)),
        );
        let smartbot = config
            .smartbot
            .as_ref()
            .and_then(|bot| bot.token.as_ref().zip(bot.encoding_aes_key.as_ref()));
        receivers.extend(smartbot.map(|(token, key)| (channels::SMARTBOT, token, key, "")));
        let ciphers = receivers
            .into_iter()
            .map(|(name, token, key, receive_id)| {
                Ok((name, Cipher::new(token.expose(), key.expose(), receive_id)?))
            })
            .collect::<anyhow::Result<_>>()?;
        let mappings = config.bridges.iter().filter_map(|(name, bridge)| {
            Some((
                name.clone(),
                bridge.inbound.clone().or(bridge.preset.map(|preset| preset.inbound()))?,
            ))
        });
        Ok(Self { ciphers, mappings: mappings.collect(), hub })
    }

    /// WeCom's URL check. It needs neither the database nor a working API.
    pub fn verify_url(&self, receiver: &str, query: &str) -> Result<Vec<u8>, Refusal> {
        let query = Query::parse(query);
        Ok(self
            .ciphers
            .get(receiver)
            .ok_or(Refusal::NotFound)?
            .open(query.stamp(), &query.echostr)?)
    }

    pub async fn callback(&self, receiver: &str, query: &str, body: &[u8]) -> Result<(), Refusal> {
        let (&receiver, cipher) = self.ciphers.get_key_value(receiver).ok_or(Refusal::NotFound)?;
        let plain = open_envelope(cipher, Query::parse(query).stamp(), body)?;
        if receiver == channels::SMARTBOT {
            return match json::parse(&plain).map(|body| smartbot::read_message(&body, None)) {
                Ok(Some(message)) => self.accept(message, None).await,
                Ok(None) => Ok(()),
                Err(_) => self.keep_stray(receiver, &plain).await,
            };
        }
        let plain = simdutf8::basic::from_utf8(&plain)
            .map_or_else(|_| String::from_utf8_lossy(&plain), Cow::Borrowed);
        match event::parse(&plain) {
            Some(Callback::Message(said)) => {
                let message = Message::direct(
                    channels::APP,
                    said.id,
                    &said.sender,
                    said.content,
                    Extras::default(),
                );
                self.accept(message, from_seconds(said.at_s)).await
            }
            Some(Callback::Ignored) => Ok(()),
            Some(event) => {
                let hub = self.hub.clone();
                Ok(self.hub.store.accept(move |tx| events::apply(tx, &hub, event)).await?)
            }
            None => self.keep_stray(receiver, plain.as_bytes()).await,
        }
    }

    /// Events are taken even when messages are not: WeCom may never resend one.
    fn check_backlog(&self) -> Result<(), Refusal> {
        let is_full = self.hub.store.undecided() as f64 >= self.hub.config().messages.max_backlog.0;
        if is_full { Err(Refusal::QueueFull) } else { Ok(()) }
    }

    async fn accept(&self, message: Message, said_at: Option<Millis>) -> Result<(), Refusal> {
        self.check_backlog()?;
        self.hub.store.accept_message(stamp(&self.hub, message, said_at)).await?;
        Ok(())
    }

    async fn keep_stray(&self, receiver: &'static str, plain: &[u8]) -> Result<(), Refusal> {
        self.hub.metrics.strays.inc();
        let body = String::from_utf8_lossy(plain).into_owned();
        Ok(self.hub.store.accept(move |tx| inbox::keep_stray(tx, receiver, &body)).await?)
    }
}

/// The envelope is XML, or JSON from the smart bot. Only the ciphertext in it is trusted.
fn open_envelope(cipher: &Cipher, stamp: Stamp, body: &[u8]) -> Result<Vec<u8>, Refusal> {
    #[derive(Deserialize)]
    struct JsonEnvelope {
        encrypt: String,
    }
    let malformed =
        || Refusal::Malformed("the body is not an envelope with an Encrypt element".into());
    let body = std::str::from_utf8(body).map_err(|_| malformed())?;
    if body.trim_start().starts_with('{') {
        let envelope: JsonEnvelope = serde_json::from_str(body).map_err(|_| malformed())?;
        return Ok(cipher.open(stamp, &envelope.encrypt)?);
    }
    let fields = Fields::parse(body).map_err(|_| malformed())?;
    Ok(cipher.open(stamp, fields.get("Encrypt").ok_or_else(malformed)?)?)
}
