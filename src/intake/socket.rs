//! The smart bot's WebSocket, for a box with no public address.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::mpsc::SyncSender;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::{SinkExt, StreamExt};
use serde_json::Value;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, interval_at, sleep, timeout};
use tokio_tungstenite::Connector;
use tokio_tungstenite::tungstenite::Message as Frame;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;

use super::{Intake, Refusal, stamp};
use crate::channel::smartbot::{PendingFrame, Socket};
use crate::config::wecom::SmartBot;
use crate::hub::{Hub, Link};
use crate::model::json;
use crate::model::message::channels::SMARTBOT;
use crate::model::time::{SECOND, backoff};
use crate::net;
use crate::problems::{Code, Problem};
use crate::store::{Tx, inbox};
use crate::wecom::errcode::{self, Class};
use crate::wecom::smartbot as frames;
use crate::wecom::token::WRONG_SECRET_PAUSE;

/// WeCom suggests 30 s. A link that dies in silence takes two of these to notice, and a problem has
/// to be listed within 20 s.
const PING_EVERY: Duration = Duration::from_secs(9);
/// Subscribing is rate-limited, so a slow link is given this many before it is replaced.
const MISSED_PINGS_ALLOWED: u32 = 4;
const ACKNOWLEDGEMENT_LIFE: Duration = Duration::from_secs(120);
const NETWORK_REMEDY: &str =
    "check smartbot.socket_url, wecom.proxy, DNS and the firewall; it reconnects by itself";
const WRITE_DEADLINE: Duration = Duration::from_secs(10);
const MAX_FRAME_BYTES: usize = 1 << 20;
/// Of messages that wait in memory for room on the disk or in the queue.
const MAX_UNSTORED_BYTES: usize = 8 << 20;
const FRAMES_A_COMMIT: usize = 64;
const STORE_RETRY: Duration = Duration::from_millis(250);

#[derive(Debug, thiserror::Error)]
#[error("the subscription was refused with {0}")]
struct Unsubscribed(errcode::Refusal);

fn report_disconnected(hub: &Hub, cause: &str, remedy: &str) {
    let message = format!("the smart bot is not connected: {cause}");
    hub.problems.report(Problem::new(Code::SmartbotDisconnected, SMARTBOT, message, remedy));
}

/// Messages on their way to the disk. A frame is never resent, so one that cannot be stored waits.
struct Unstored {
    frames: UnboundedSender<(Value, OwnedSemaphorePermit)>,
    room: Arc<Semaphore>,
}

/// Stays connected until another program takes the bot over.
pub async fn keep_connected(intake: Arc<Intake>, bot: SmartBot, socket: Arc<Socket>) {
    let mut failures = 0;
    *intake.hub.smartbot.lock() = Some(Link::Connecting);
    let (frames, queue) = unbounded_channel();
    let unstored = Unstored { frames, room: Arc::new(Semaphore::new(MAX_UNSTORED_BYTES)) };
    tokio::spawn(store_in_order(intake.clone(), queue));
    loop {
        let ended = converse(&intake, &bot, &socket, &unstored).await;
        let was_subscribed = socket.0.lock().take().is_some();
        let Err(error) = ended else {
            *intake.hub.smartbot.lock() = Some(Link::Evicted);
            // Reconnecting would evict the other program, which would evict us, for ever.
            return report_disconnected(
                &intake.hub,
                "another program connected as this smart bot",
                "stop the other program, and restart to take the bot back",
            );
        };
        *intake.hub.smartbot.lock() = Some(Link::Connecting);
        failures = if was_subscribed { 1 } else { failures + 1 };
        tracing::warn!("the smart bot is not connected: {error:#}");
        // Subscribing is rate-limited, so a refusal that lasts is repeated ever less often.
        let is_refused = error
            .downcast_ref()
            .is_some_and(|Unsubscribed(refusal)| refusal.class() != Class::Retry);
        let remedy = match is_refused {
            true => "check smartbot.bot_id and smartbot.secret, and restart",
            false => NETWORK_REMEDY,
        };
        report_disconnected(&intake.hub, &format!("{error:#}"), remedy);
        let pause = match is_refused {
            true => backoff(failures + 6, WRONG_SECRET_PAUSE),
            false => backoff(failures + 1, 15 * SECOND),
        };
        sleep(Duration::from_millis(pause as u64)).await;
    }
}

/// Returns `Ok` only when evicted.
async fn converse(
    intake: &Intake,
    bot: &SmartBot,
    socket: &Socket,
    unstored: &Unstored,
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
    let (mut link, _) =
        timeout(WRITE_DEADLINE, connecting).await.context("timed out connecting")??;
    let (sender, mut outgoing) = unbounded_channel::<PendingFrame>();
    let mut unacknowledged: HashMap<String, (Instant, SyncSender<i64>)> = HashMap::new();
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
                if missed_pings > 0 {
                    report_disconnected(&intake.hub, "a ping went unanswered", NETWORK_REMEDY);
                }
                missed_pings += 1;
                unacknowledged.retain(|_, (sent, _)| sent.elapsed() < ACKNOWLEDGEMENT_LIFE);
                to_send = Some(frames::ping(&req_id("ping")));
            }
            Some(PendingFrame { frame, ack }) = outgoing.recv() => {
                unacknowledged.insert(req_id_of(&frame).to_owned(), (Instant::now(), ack));
                to_send = Some(frame);
            }
            incoming = link.next() => {
                let data = incoming.context("the connection was closed")??.into_data();
                let Ok(frame) = json::parse::<Value>(&data) else { continue };
                let (id, errcode) = (req_id_of(&frame), frame["errcode"].as_i64().unwrap_or_default());
                match frame["cmd"].as_str() {
                    Some("aibot_msg_callback") => unstored.push(intake, frame, data.len()),
                    Some(_) if frame["body"]["event"]["eventtype"] == "disconnected_event" => return Ok(()),
                    Some(_) => {}
                    None if id.starts_with("ping") => {
                        if errcode == 0 && socket.0.lock().is_some() {
                            missed_pings = 0;
                            intake.hub.problems.clear(Code::SmartbotDisconnected, SMARTBOT);
                        }
                    }
                    None if id.starts_with("aibot_subscribe") => {
                        ensure!(errcode == 0, Unsubscribed(errcode::Refusal::new(errcode, "")));
                        intake.hub.problems.clear(Code::SmartbotDisconnected, SMARTBOT);
                        *socket.0.lock() = Some(sender.clone());
                        *intake.hub.smartbot.lock() = Some(Link::Subscribed);
                    }
                    None => drop(unacknowledged.remove(id).map(|(_, ack)| ack.try_send(errcode))),
                }
            }
        }
    }
}

fn req_id_of(frame: &Value) -> &str {
    frame["headers"]["req_id"].as_str().unwrap_or_default()
}

impl Unstored {
    fn push(&self, intake: &Intake, frame: Value, bytes: usize) {
        intake.hub.metrics.received.inc();
        match self.room.clone().try_acquire_many_owned(bytes as u32) {
            Ok(room) => drop(self.frames.send((frame, room))),
            Err(_) => {
                intake.hub.metrics.count_error(Refusal::QueueFull.status_and_code().1);
                tracing::error!("a smart bot message was lost: too many are waiting to be stored");
            }
        }
    }
}

async fn store_in_order(
    intake: Arc<Intake>,
    mut queue: UnboundedReceiver<(Value, OwnedSemaphorePermit)>,
) {
    let mut waiting = Vec::new();
    while queue.recv_many(&mut waiting, FRAMES_A_COMMIT).await > 0 {
        while store(&intake, &waiting).await.is_err() {
            sleep(STORE_RETRY).await;
        }
        waiting.clear();
    }
}

async fn store(intake: &Intake, frames: &[(Value, OwnedSemaphorePermit)]) -> Result<(), Refusal> {
    intake.check_backlog()?;
    let messages: Vec<_> = (frames.iter())
        .filter_map(|(frame, _)| frames::read_message(&frame["body"], Some(req_id_of(frame))))
        .map(|message| stamp(&intake.hub, message, None))
        .collect();
    let append = move |tx: &mut Tx| {
        messages.iter().try_for_each(|message| inbox::append(tx, message).map(drop))
    };
    Ok(intake.hub.store.accept(append).await?)
}
