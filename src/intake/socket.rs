//! The smart bot's WebSocket, for a box with no public address.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::mpsc::SyncSender;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures_util::{SinkExt, StreamExt};
use serde_json::Value;
use tokio::time::{Instant, interval_at, sleep, timeout};
use tokio_tungstenite::tungstenite::Message as Frame;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;

use super::Intake;
use crate::channel::smartbot::{Outgoing, Socket};
use crate::config::wecom::SmartBot;
use crate::hub::Link;
use crate::model::json;
use crate::model::time::{SECOND, backoff};
use crate::wecom::smartbot as frames;

const PING_EVERY: Duration = Duration::from_secs(30);
const MISSED_PINGS_ALLOWED: u32 = 2;
const WRITE_DEADLINE: Duration = Duration::from_secs(10);
const MAX_FRAME_BYTES: usize = 1 << 20;

/// Stays connected until another program takes the bot over.
pub async fn keep_connected(intake: Arc<Intake>, bot: SmartBot, socket: Arc<Socket>) {
    let mut failures = 0;
    *intake.hub.smartbot.lock() = Some(Link::Connecting);
    loop {
        let ended = converse(&intake, &bot, &socket).await;
        let was_subscribed = socket.0.lock().take().is_some();
        let Err(error) = ended else {
            *intake.hub.smartbot.lock() = Some(Link::Evicted);
            // Reconnecting would evict the other program, which would evict us, for ever.
            return tracing::error!(
                "another program connected as this smart bot; restart to take it back"
            );
        };
        *intake.hub.smartbot.lock() = Some(Link::Connecting);
        failures = if was_subscribed { 1 } else { failures + 1 };
        tracing::warn!("the smart bot is not connected: {error:#}");
        sleep(Duration::from_millis(backoff(failures + 1, 30 * SECOND) as u64)).await;
    }
}

/// Returns `Ok` only when evicted.
async fn converse(intake: &Intake, bot: &SmartBot, socket: &Socket) -> Result<()> {
    let limits = WebSocketConfig::default().max_message_size(Some(MAX_FRAME_BYTES));
    let connecting =
        tokio_tungstenite::connect_async_with_config(bot.socket_url.as_str(), Some(limits), true);
    let (mut link, _) =
        timeout(WRITE_DEADLINE, connecting).await.context("timed out connecting")??;
    let (sender, mut outgoing) = tokio::sync::mpsc::unbounded_channel::<Outgoing>();
    let mut unacknowledged: HashMap<String, SyncSender<i64>> = HashMap::new();
    let mut pings = interval_at(Instant::now() + PING_EVERY, PING_EVERY);
    let mut missed_pings = 0;
    // Tencent's own SDK starts each req_id with its command, and tells acknowledgements apart by it.
    let req_id = |command: &str| format!("{command}_{:016x}", fastrand::u64(..));
    let secret = bot.secret.as_ref().map_or("", |secret| secret.expose());
    let mut to_send = Some(frames::subscribe(
        &req_id("aibot_subscribe"),
        bot.bot_id.as_deref().unwrap_or_default(),
        secret,
    ));
    loop {
        if let Some(frame) = to_send.take() {
            timeout(WRITE_DEADLINE, link.send(Frame::text(frame.to_string())))
                .await
                .context("timed out writing")??;
        }
        tokio::select! {
            _ = pings.tick() => {
                ensure!(missed_pings < MISSED_PINGS_ALLOWED, "pings go unanswered");
                missed_pings += 1;
                to_send = Some(frames::ping(&req_id("ping")));
            }
            Some(Outgoing { frame, ack }) = outgoing.recv() => {
                unacknowledged.insert(req_id_of(&frame).to_owned(), ack);
                to_send = Some(frame);
            }
            incoming = link.next() => {
                let data = incoming.context("the connection was closed")??.into_data();
                let Ok(frame) = json::parse::<Value>(&data) else { continue };
                let (id, errcode) = (req_id_of(&frame), frame["errcode"].as_i64().unwrap_or_default());
                match frame["cmd"].as_str() {
                    Some("aibot_msg_callback") => store(intake, &frame).await,
                    Some(_) if frame["body"]["event"]["eventtype"] == "disconnected_event" => return Ok(()),
                    Some(_) => {}
                    None if id.starts_with("ping") => missed_pings = 0,
                    None if id.starts_with("aibot_subscribe") => match errcode {
                        0 => (*socket.0.lock(), *intake.hub.smartbot.lock()) = (Some(sender.clone()), Some(Link::Subscribed)),
                        _ => bail!("WeCom error {errcode}; check smartbot.bot_id and smartbot.secret"),
                    },
                    None => drop(unacknowledged.remove(id).map(|ack| ack.try_send(errcode))),
                }
            }
        }
    }
}

fn req_id_of(frame: &Value) -> &str {
    frame["headers"]["req_id"].as_str().unwrap_or_default()
}

/// A frame has no acknowledgement and is never resent, so a refusal here is a loss.
async fn store(intake: &Intake, frame: &Value) {
    intake.hub.metrics.received.inc();
    if let Err(refusal) = intake.smartbot_said(&frame["body"], Some(req_id_of(frame))).await {
        intake.hub.metrics.count_error(refusal.status_and_code().1);
        tracing::error!("a smart bot message was lost: {refusal}");
    }
}
