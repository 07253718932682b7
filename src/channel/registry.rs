//! Finds a channel by its name. A new channel is added here.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;

use super::behavior::Behavior;
use super::{
    Channel, app, archive, bridge, broadcast, call, kf, receive_only, smartbot, tag, webhook,
    welcome,
};
use crate::config::Config;
use crate::hub::Hub;
use crate::model::message::channels;
use crate::model::outgoing::Outgoing;
use crate::net::Http;
use crate::store::{self, Connection};

const MAX_REPLY_BYTES: u64 = 1 << 20;

/// How the bot behaves on the channel of this name.
pub fn behavior(config: &Config, channel: &str) -> &'static dyn Behavior {
    match channel {
        channels::APP => &app::AppBehavior,
        channels::KF => &kf::KfBehavior,
        channels::SMARTBOT => &smartbot::SmartBotBehavior,
        channels::BROADCAST => &broadcast::BroadcastBehavior,
        channels::ARCHIVE if config.archive.is_some() => &archive::ArchiveBehavior,
        name if config.bridges.contains_key(name) => &bridge::BridgeBehavior,
        _ => &DefaultBehavior,
    }
}

struct DefaultBehavior;

impl Behavior for DefaultBehavior {}

/// The link by which customers reach the service desk, once it has been fetched.
pub fn entry_link(db: &Connection) -> Result<Option<String>> {
    Ok(store::kf::accounts::first(db)?.and_then(|account| account.entry_link))
}

/// The configured channels, by name.
#[derive(Clone)]
pub struct Channels {
    by_name: BTreeMap<String, Arc<dyn Channel>>,
    /// The smart bot's connection, when it runs by WebSocket.
    pub socket: Option<Arc<smartbot::Socket>>,
}

impl Channels {
    pub fn new(hub: &Arc<Hub>) -> Result<Self> {
        let config = hub.config();
        let http = Http::new(config.wecom.timeout(), None)?.with_reply_limit(MAX_REPLY_BYTES);
        let call_http = Http::new(config.messages.call_timeout_ms.times(1), None)?
            .with_reply_limit(MAX_REPLY_BYTES);
        let mut by_name = BTreeMap::new();
        let mut add =
            |name: &str, channel: Arc<dyn Channel>| by_name.insert(name.to_owned(), channel);
        add(channels::APP, Arc::new(app::App(hub.clone())));
        add(channels::WELCOME, Arc::new(welcome::Welcome(hub.clone())));
        add(channels::BROADCAST, Arc::new(broadcast::Broadcast(hub.clone())));
        add(channels::TAG, Arc::new(tag::Tagger(hub.clone())));
        add(channels::CALL, Arc::new(call::CallChannel { hub: hub.clone(), http: call_http }));
        if config.archive.is_some() {
            add(channels::ARCHIVE, Arc::new(receive_only::ReceiveOnly));
        }
        if config.kf.is_some() {
            add(channels::KF, Arc::new(kf::Kf(hub.clone())));
        }
        let socket =
            config.smartbot.as_ref().filter(|bot| bot.bot_id.is_some()).map(|_| Arc::default());
        if let Some(bot) = &config.smartbot {
            add(
                channels::SMARTBOT,
                Arc::new(smartbot::SmartBot {
                    hub: hub.clone(),
                    config: bot.clone(),
                    socket: socket.clone(),
                }),
            );
        }
        for (name, webhook) in &config.webhooks {
            add(
                name,
                Arc::new(webhook::Webhook {
                    hub: hub.clone(),
                    limiter: format!("webhook/send ({name})"),
                    config: webhook.clone(),
                }),
            );
        }
        for (name, bridge) in &config.bridges {
            add(name, Arc::new(bridge::Sender { config: bridge.clone(), http: http.clone() }));
        }
        Ok(Self { by_name, socket })
    }

    pub fn get(&self, name: &str) -> Option<&Arc<dyn Channel>> {
        self.by_name.get(name)
    }

    /// The name under which failures of this send are listed as a problem.
    pub fn subject<'a>(&self, outgoing: &'a Outgoing) -> &'a str {
        self.get(&outgoing.channel).map_or(&outgoing.channel, |channel| channel.subject(outgoing))
    }

    /// Why the send can never leave.
    pub fn refusal(&self, outgoing: &Outgoing) -> Option<&'static str> {
        let Some(channel) = self.get(&outgoing.channel) else {
            return Some("this channel is not in the config");
        };
        let is_blank = outgoing.text.is_empty()
            && outgoing.effect.is_none()
            && !outgoing.content.as_ref().is_some_and(|content| channel.shows(content));
        channel
            .refuses(outgoing)
            .or(is_blank.then_some("it has no text, and this channel can show nothing else of it"))
    }
}
