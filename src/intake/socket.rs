//! Keeps the smart bot's WebSocket connected. It lets a machine with no public address receive
//! messages.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::mpsc::SyncSender;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::{SinkExt, StreamExt};
use serde_json::Value;
use tokio::sync::mpsc::unbounded_channel;
use tokio::time::{Instant, interval_at, sleep, timeout};
use tokio_tungstenite::Connector;
use tokio_tungstenite::tungstenite::Message as Frame;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;

use super::Intake;
use super::socket_queue::FrameQueue;
use crate::channel::smartbot::{PendingFrame, Socket};
use crate::config::wecom::SmartBot;
use crate::hub::{Hub, Link};
use crate::model::json;
use crate::model::message::channels::SMARTBOT;
use crate::model::time::{SECOND, backoff};
use crate::net;
use crate::problems::{Code, Problem};

use crate::wecom::errcode::{self, Class};
use crate::wecom::smartbot::{self as frames, req_id_of};
use crate::wecom::token::WRONG_SECRET_PAUSE;

/// WeCom suggests 30 s. But noticing a dead connection takes two pings, and a problem must be
/// listed within 20 s.
const PING_EVERY: Duration = Duration::from_secs(9);
/// WeCom limits how often we may subscribe, so we reconnect only after this many unanswered pings.
const MISSED_PINGS_ALLOWED: u32 = 4;
const ACKNOWLEDGEMENT_TIMEOUT: Duration = Duration::from_secs(120);
const NETWORK_REMEDY: &str =
    "check smartbot.socket_url, wecom.proxy, DNS and the firewall; it reconnects by itself";
const WRITE_DEADLINE: Duration = Duration::from_secs(10);
const MAX_FRAME_BYTES: usize = 1 << 20;

#[derive(Debug, thiserror::Error)]
#[error("the subscription was refused with {0}")]
struct SubscriptionRefused(errcode::Refusal);

fn report_disconnected(hub: &Hub, cause: &str, remedy: &str) {
    let message = format!("the smart bot is not connected: {cause}");
    hub.problems.report(Problem::new(Code::SmartbotDisconnected, SMARTBOT, message, remedy));
}

/// Stays connected until another program takes the bot over.
pub async fn keep_connected(intake: Arc<Intake>, bot: SmartBot, socket: Arc<Socket>) {
    let mut failures = 0;
    *intake.hub.smartbot.lock() = Some(Link::Connecting);
    let queue = FrameQueue::start(intake.clone());
    loop {
        let ended = run_connection(&intake, &bot, &socket, &queue).await;
        let was_subscribed = socket.0.lock().take().is_some();
        let Err(error) = ended else {
            *intake.hub.smartbot.lock() = Some(Link::Evicted);
            // Do not reconnect: each program would keep evicting the other.
            return report_disconnected(
                &intake.hub,
                "another program connected as this smart bot",
                "stop the other program, and restart to take the bot back",
            );
        };
        *intake.hub.smartbot.lock() = Some(Link::Connecting);
        failures = if was_subscribed { 1 } else { failures + 1 };
        tracing::warn!("the smart bot is not connected: {error:#}");
        // WeCom limits how often we may subscribe, so a refusal is retried much more slowly than a
        // network error.
        let is_refused = error
            .downcast_ref()
            .is_some_and(|SubscriptionRefused(refusal)| refusal.class() != Class::Retry);
        let (remedy, pause) = if is_refused {
            let remedy = "check smartbot.bot_id and smartbot.secret, and restart";
            (remedy, backoff(failures + 6, WRONG_SECRET_PAUSE))
        } else {
            (NETWORK_REMEDY, backoff(failures + 1, 15 * SECOND))
        };
        report_disconnected(&intake.hub, &format!("{error:#}"), remedy);
        sleep(Duration::from_millis(pause as u64)).await;
    }
}

/// Connects, subscribes, and exchanges frames until the connection fails. Returns `Ok` only if
/// another program has taken the bot over.
async fn run_connection(
    intake: &Intake,
    bot: &SmartBot,
    socket: &Socket,
    queue: &FrameQueue,
) -> Result<()> {
    let limits = WebSocketConfig::default()
        .max_message_size(Some(MAX_FRAME_BYTES))
        .max_frame_size(Some(MAX_FRAME_BYTES));
    let (url, proxy) = (&bot.socket_url, intake.hub.config().wecom.proxy.clone());
    let connecting = async {
        let stream = net::open_stream(url, proxy.as_ref().map(|proxy| proxy.expose())).await?;
        let tls = match url.scheme() {
            "wss" => Connector::Rustls(net::tls_config()?),
            _ => Connector::Plain,
        };
        anyhow::Ok(
            tokio_tungstenite::client_async_tls_with_config(
                url.as_str(),
                stream,
                Some(limits),
                Some(tls),
            )
            .await?,
        )
    };
    let (mut connection, _) =
        timeout(WRITE_DEADLINE, connecting).await.context("timed out connecting")??;
    let (sender, mut outgoing) = unbounded_channel::<PendingFrame>();
    let mut unacknowledged: HashMap<String, (Instant, SyncSender<i64>)> = HashMap::new();
    let mut pings = interval_at(Instant::now() + PING_EVERY, PING_EVERY);
    let mut missed_pings = 0;
    // An acknowledgement has no `cmd`. Like Tencent's SDK, we recognise it by the command that
    // starts its `req_id`.
    let req_id = |command: &str| format!("{command}_{:016x}", fastrand::u64(..));
    let secret = bot.secret.as_ref().map_or("", |secret| secret.expose());
    let mut to_send = Some(frames::subscribe(
        &req_id("aibot_subscribe"),
        bot.bot_id.as_deref().unwrap_or_default(),
        secret,
    ));
    loop {
        if let Some(frame) = to_send.take() {
            timeout(WRITE_DEADLINE, connection.send(Frame::text(frame.to_string())))
                .await
                .context("timed out writing")??;
        }
        tokio::select! {
            _ = pings.tick() => {
                ensure!(missed_pings < MISSED_PINGS_ALLOWED, "pings go unanswered");
                if missed_pings > 0 {
                    report_disconnected(&intake.hub, "a ping went unanswered", NETWORK_REMEDY);
                }
                missed_pings += 1;
                unacknowledged.retain(|_, (sent, _)| sent.elapsed() < ACKNOWLEDGEMENT_TIMEOUT);
                to_send = Some(frames::ping(&req_id("ping")));
            }
            Some(PendingFrame { frame, ack }) = outgoing.recv() => {
                unacknowledged.insert(req_id_of(&frame).to_owned(), (Instant::now(), ack));
                to_send = Some(frame);
            }
            incoming = connection.next() => {
                let data = incoming.context("the connection was closed")??.into_data();
                let Ok(frame) = json::parse::<Value>(&data) else { continue };
                let (id, errcode) = (req_id_of(&frame), frame["errcode"].as_i64().unwrap_or_default());
                match frame["cmd"].as_str() {
                    Some("aibot_msg_callback") => queue.push(frame, data.len()),
                    Some(_) if frame["body"]["event"]["eventtype"] == "disconnected_event" => return Ok(()),
                    Some(_) => {}
                    None if id.starts_with("ping") => {
                        if errcode == 0 && socket.0.lock().is_some() {
                            missed_pings = 0;
                            intake.hub.problems.clear(Code::SmartbotDisconnected, SMARTBOT);
                        }
                    }
                    None if id.starts_with("aibot_subscribe") => {
                        ensure!(errcode == 0, SubscriptionRefused(errcode::Refusal::new(errcode, "")));
                        intake.hub.problems.clear(Code::SmartbotDisconnected, SMARTBOT);
                        *socket.0.lock() = Some(sender.clone());
                        *intake.hub.smartbot.lock() = Some(Link::Subscribed);
                    }
                    None => {
                        if let Some((_, ack)) = unacknowledged.remove(id) {
                            // The sender may have stopped waiting.
                            ack.try_send(errcode).ok();
                        }
                    }
                }
            }
        }
    }
}
