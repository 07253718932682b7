//! Sending as the smart bot: through a message's `response_url`, or over the WebSocket.

use std::sync::Arc;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedSender;

use super::{Channel, Delivery, Limits, Outcome};
use crate::config;
use crate::hub::Hub;
use crate::model::pace::Quota;
use crate::model::parcel::{Parcel, Rich};
use crate::wecom::client::{JSON, Request};
use crate::wecom::errcode::{CallError, Refusal};
use crate::wecom::smartbot as frames;

const RESPOND: &str = "aibot/response";
const MAX_BYTES: usize = 20_480;

/// A frame to send, and where its acknowledgement's `errcode` goes.
pub struct Outgoing {
    pub frame: Value,
    pub ack: SyncSender<i64>,
}

/// The way to the connection, which `intake` holds, while it is subscribed.
#[derive(Default)]
pub struct Socket(pub Mutex<Option<UnboundedSender<Outgoing>>>);

pub struct SmartBot {
    pub hub: Arc<Hub>,
    pub config: config::wecom::SmartBot,
    pub socket: Option<Arc<Socket>>,
}

/// Only the code is taken from the URL, so the reply goes to `api_base` and nowhere else.
fn response_code(parcel: &Parcel) -> Option<String> {
    let url = url::Url::parse(parcel.extras.ticket.as_deref()?).ok()?;
    url.query_pairs().find(|(name, _)| name == "response_code").map(|(_, code)| code.into_owned())
}

impl SmartBot {
    /// Returns the acknowledgement's `errcode`.
    fn exchange(&self, socket: &Socket, frame: Value) -> Result<i64, Outcome> {
        let (ack, acked) = sync_channel(1);
        let handed_over =
            socket.0.lock().as_ref().is_some_and(|link| link.send(Outgoing { frame, ack }).is_ok());
        if !handed_over {
            return Err(Outcome::Retry("the smart bot is not connected".into()));
        }
        (acked.recv_timeout(Duration::from_millis(self.hub.config().wecom.timeout() as u64)))
            .map_err(|_| Outcome::Unknown("the frame was not acknowledged".into()))
    }

    fn send_by_socket(
        &self,
        socket: &Socket,
        Delivery { id, parcel }: &Delivery,
    ) -> Result<(), Outcome> {
        let respond =
            |req_id: &str| self.exchange(socket, frames::respond(req_id, id, &parcel.text));
        let errcode = match parcel.extras.ticket.as_deref().map(respond).transpose()? {
            Some(errcode) if !frames::CANNOT_RESPOND.contains(&errcode) => errcode,
            _ => self.exchange(
                socket,
                frames::send(id, &parcel.target, parcel.to_group, &parcel.text),
            )?,
        };
        match errcode {
            0 => Ok(()),
            _ => Err(CallError::Refused(Refusal::new(errcode, "")).into()),
        }
    }

    fn send_by_url(&self, parcel: &Parcel) -> Result<(), Outcome> {
        let body = json!({"msgtype": "markdown", "markdown": {"content": parcel.text}}).to_string();
        self.hub.client.call(&Request {
            query: &[("response_code", &response_code(parcel).unwrap_or_default())],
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

    fn refuses(&self, parcel: &Parcel) -> Option<&'static str> {
        let fits = self.socket.is_some()
            || (response_code(parcel).is_some() && parcel.text.len() <= MAX_BYTES);
        (!fits).then_some(
            "by URL the smart bot can only answer, once for each message, in at most 20,480 bytes",
        )
    }

    fn max_bytes(&self, _: &Parcel) -> usize {
        MAX_BYTES
    }

    fn shows(&self, rich: &Rich) -> bool {
        *rich == Rich::Markdown
    }

    fn gate(&self, _: &Parcel) -> Option<&str> {
        self.socket.is_none().then_some(RESPOND)
    }

    fn send(&self, delivery: &Delivery) -> Result<Option<Value>, Outcome> {
        match &self.socket {
            Some(socket) => self.send_by_socket(socket, delivery)?,
            None => self.send_by_url(&delivery.parcel)?,
        }
        Ok(None)
    }
}
