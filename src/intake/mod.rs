//! Verifies callbacks and bridge requests, and stores them. We answer with success only after the
//! commit, so a crash can repeat a callback but cannot lose one that we acknowledged.

mod bridge;
mod bridge_auth;
mod envelope;
mod events;
mod refusal;
pub mod socket;
mod socket_queue;

use std::collections::HashMap;
use std::sync::Arc;

pub use bridge_auth::Credentials;
pub use refusal::Refusal;

use crate::channel::arrival::{from_seconds, stamp};

use crate::config::Secret;
use crate::config::bridge::Inbound;
use crate::hub::Hub;
use crate::model::json;
use crate::model::message::{Extras, Message, channels};
use crate::model::time::Millis;
use crate::store::inbox;
use crate::wecom::crypto::Cipher;
use crate::wecom::event::{self, Callback};
use crate::wecom::smartbot;
use envelope::{Query, open_envelope};

pub struct Intake {
    hub: Arc<Hub>,
    /// By receiver, which is the last part of the callback's path.
    ciphers: HashMap<&'static str, Cipher>,
    /// For each bridge that posts its own format, how to read it.
    mappings: HashMap<String, Inbound>,
}

impl Intake {
    pub fn new(hub: Arc<Hub>) -> anyhow::Result<Self> {
        let config = hub.config();
        let (app, corp_id) = (&config.wecom.app, &*config.wecom.corp_id);
        let cipher = |token: &Secret, key: &Secret, receive_id| {
            Cipher::new(token.expose(), key.expose(), receive_id)
        };
        let mut ciphers = HashMap::new();
        ciphers.insert("app", cipher(&app.token, &app.encoding_aes_key, corp_id)?);
        if let Some(directory) = &config.wecom.directory {
            ciphers.insert(
                "directory",
                cipher(&directory.token, &directory.encoding_aes_key, corp_id)?,
            );
        }
        if let Some(bot) = &config.smartbot
            && let (Some(token), Some(key)) = (&bot.token, &bot.encoding_aes_key)
        {
            // The smart bot's receive id is empty.
            ciphers.insert(channels::SMARTBOT, cipher(token, key, "")?);
        }
        let mut mappings = HashMap::new();
        for (name, bridge) in &config.bridges {
            let of_preset = bridge.preset.map(|preset| preset.inbound());
            if let Some(mapping) = bridge.inbound.clone().or(of_preset) {
                mappings.insert(name.clone(), mapping);
            }
        }
        Ok(Self { hub, ciphers, mappings })
    }

    /// WeCom's URL check. It needs neither the database nor a working API.
    pub fn verify_url(&self, receiver: &str, query: &str) -> Result<Vec<u8>, Refusal> {
        let query = Query::parse(query);
        let cipher = self.ciphers.get(receiver).ok_or(Refusal::NotFound)?;
        Ok(cipher.open(query.stamp(), &query.echostr)?)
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
        let plain = String::from_utf8_lossy(&plain);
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

    /// Refuses messages while too many are waiting. Events skip this check, because WeCom may never
    /// send one again.
    fn check_backlog(&self) -> Result<(), Refusal> {
        let is_full = self.hub.store.undecided() as f64 >= self.hub.config().messages.max_backlog.0;
        if is_full { Err(Refusal::QueueFull) } else { Ok(()) }
    }

    async fn accept(&self, message: Message, said_at: Option<Millis>) -> Result<(), Refusal> {
        self.check_backlog()?;
        self.hub.store.accept_message(stamp(&self.hub, message, said_at)).await?;
        Ok(())
    }

    /// Keeps an authentic callback that we cannot read, for the operator to inspect.
    async fn keep_stray(&self, receiver: &'static str, plain: &[u8]) -> Result<(), Refusal> {
        self.hub.metrics.strays.inc();
        let body = String::from_utf8_lossy(plain).into_owned();
        Ok(self.hub.store.accept(move |tx| inbox::keep_stray(tx, receiver, &body)).await?)
    }
}
