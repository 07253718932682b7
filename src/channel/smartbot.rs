//! Sending as the smart bot: through a message's `response_url`, or over the WebSocket.

use std::sync::Arc;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedSender;

use super::behavior::{Behavior, TextFormat};
use super::{Channel, Delivery, Limits, SendOutcome};
use crate::config::{self, Config};
use crate::hub::Hub;
use crate::model::message::Message;
use crate::model::message::channels::APP;
use crate::model::outgoing::{Content, Outgoing};
use crate::model::pace::Quota;
use crate::wecom::client::{JSON, Request};
use crate::wecom::errcode::{CallError, Refusal};
use crate::wecom::smartbot as frames;

const RESPOND: &str = "aibot/response";
const MAX_BYTES: usize = 20_480;

/// A frame to send, and where its acknowledgement's `errcode` goes.
pub struct PendingFrame {
    pub frame: Value,
    pub ack: SyncSender<i64>,
}

/// Passes frames to the WebSocket, which `intake` owns. It is `None` while the bot is not subscribed.
#[derive(Default)]
pub struct Socket(pub Mutex<Option<UnboundedSender<PendingFrame>>>);

pub struct SmartBot {
    pub hub: Arc<Hub>,
    pub config: config::wecom::SmartBot,
    pub socket: Option<Arc<Socket>>,
}

/// Only the code is taken from the URL, so the reply goes to `api_base` and nowhere else.
fn response_code(outgoing: &Outgoing) -> Option<String> {
    let url = url::Url::parse(outgoing.extras.ticket.as_deref()?).ok()?;
    url.query_pairs().find(|(name, _)| name == "response_code").map(|(_, code)| code.into_owned())
}

impl SmartBot {
    /// Returns the acknowledgement's `errcode`.
    fn exchange(&self, socket: &Socket, frame: Value) -> Result<i64, SendOutcome> {
        let (ack, acked) = sync_channel(1);
        let is_queued = socket
            .0
            .lock()
            .as_ref()
            .is_some_and(|link| link.send(PendingFrame { frame, ack }).is_ok());
        if !is_queued {
            return Err(SendOutcome::Retry("the smart bot is not connected".into()));
        }
        let timeout = Duration::from_millis(self.hub.config().wecom.timeout() as u64);
        acked
            .recv_timeout(timeout)
            .map_err(|_| SendOutcome::Unknown("the frame was not acknowledged".into()))
    }

    fn send_by_socket(
        &self,
        socket: &Socket,
        Delivery { id, outgoing }: &Delivery,
    ) -> Result<(), SendOutcome> {
        let respond =
            |req_id: &str| self.exchange(socket, frames::respond(req_id, id, &outgoing.text));
        let errcode = match outgoing.extras.ticket.as_deref().map(respond).transpose()? {
            Some(errcode) if !frames::CANNOT_RESPOND.contains(&errcode) => errcode,
            // There is no message to answer, or no longer, so it goes as a message of its own.
            _ => self.exchange(
                socket,
                frames::send(id, &outgoing.target, outgoing.to_group, &outgoing.text),
            )?,
        };
        match errcode {
            0 => Ok(()),
            _ => Err(CallError::Refused(Refusal::new(errcode, "")).into()),
        }
    }

    fn send_by_url(&self, outgoing: &Outgoing) -> Result<(), SendOutcome> {
        let body =
            json!({"msgtype": "markdown", "markdown": {"content": outgoing.text}}).to_string();
        self.hub.client.call(&Request {
            query: &[("response_code", &response_code(outgoing).unwrap_or_default())],
            body: Some((JSON, body.as_bytes())),
            ..Request::to(RESPOND, None)
        })?;
        Ok(())
    }
}

impl Channel for SmartBot {
    fn limits(&self) -> Limits {
        let chat = Some(Quota::at_once(
            self.config.chat_per_minute.0,
            Some(self.config.chat_per_hour.0 as usize),
        ));
        Limits {
            each_group: chat,
            each_person: chat,
            ..Limits::overall(self.hub.config().wecom.calls_per_minute.0)
        }
    }

    fn refuses(&self, outgoing: &Outgoing) -> Option<&'static str> {
        let fits = self.socket.is_some()
            || (response_code(outgoing).is_some() && outgoing.text.len() <= MAX_BYTES);
        (!fits).then_some(
            "by URL the smart bot can only answer, once for each message, in at most 20,480 bytes",
        )
    }

    fn max_bytes(&self, _: &Outgoing) -> usize {
        MAX_BYTES
    }

    fn shows(&self, content: &Content) -> bool {
        *content == Content::Markdown
    }

    fn limiter(&self, _: &Outgoing) -> Option<&str> {
        self.socket.is_none().then_some(RESPOND)
    }

    fn send(&self, delivery: &Delivery) -> Result<Option<Value>, SendOutcome> {
        match &self.socket {
            Some(socket) => self.send_by_socket(socket, delivery)?,
            None => self.send_by_url(&delivery.outgoing)?,
        }
        Ok(None)
    }
}

pub struct SmartBotBehavior;

impl Behavior for SmartBotBehavior {
    /// The smart bot's answer to a group message would appear in the group, so the app sends it.
    fn private_via<'a>(&self, _: &'a Config, message: &Message) -> Option<&'a str> {
        message.chat.as_ref().map(|_| APP)
    }

    /// By URL, each message brings one `response_url`, which works once.
    fn second_answer_via(&self, config: &Config) -> Option<&'static str> {
        config.smartbot.as_ref().filter(|bot| bot.bot_id.is_none()).map(|_| APP)
    }

    fn text_format(&self) -> TextFormat {
        TextFormat::Markdown
    }
}
