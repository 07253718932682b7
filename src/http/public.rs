//! What the internet can reach: callbacks, bridges and the health check.

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::{Body, Incoming};
use hyper::header::{CONTENT_TYPE, EXPECT, HeaderValue};
use hyper::http::request::Parts;
use hyper::{Method, Request, Response, StatusCode};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

use super::error_body;
use super::listener::{Handler, HangUp};
use crate::hub::Hub;
use crate::intake::{Credentials, Intake, Refusal};
use crate::model::time::SECOND;

const MAX_BODY_BYTES: usize = 1 << 20;
/// WeCom hangs up at five seconds; this leaves one for the rest.
const BODY_DEADLINE: Duration = Duration::from_secs(4);
/// WeCom's callbacks are smaller than this, so slow large bodies can never keep one out.
const SMALL_BODY_BYTES: u64 = 16 << 10;
const LARGE_BODIES_AT_ONCE: usize = 32;
/// After a refusal, how long and how much of the request's body is still read and discarded.
const LINGER: Duration = Duration::from_secs(2);
const LINGER_BYTES: usize = 32 << 20;

pub struct Public {
    hub: Arc<Hub>,
    intake: Arc<Intake>,
    /// Permits for reading large bodies. Anyone can start a callback, so bridges have separate ones.
    large_callbacks: Semaphore,
    large_bridge_posts: Semaphore,
    /// When a refusal was last logged. At most one is logged each second.
    last_logged: AtomicI64,
}

fn reply(status: u16, content_type: &'static str, body: impl Into<Bytes>) -> Response<Full<Bytes>> {
    let body: Bytes = body.into();
    let has_body = !body.is_empty();
    let mut response = Response::new(Full::new(body));
    *response.status_mut() = StatusCode::from_u16(status).unwrap_or_default();
    if has_body {
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    }
    response
}

impl Public {
    pub fn new(hub: Arc<Hub>, intake: Arc<Intake>) -> Self {
        Self {
            hub,
            intake,
            large_callbacks: Semaphore::new(LARGE_BODIES_AT_ONCE),
            large_bridge_posts: Semaphore::new(LARGE_BODIES_AT_ONCE),
            last_logged: AtomicI64::new(0),
        }
    }

    async fn route(
        &self,
        head: &Parts,
        body: &mut Incoming,
        peer: IpAddr,
    ) -> Result<Response<Full<Bytes>>, Refusal> {
        let mut segments = head.uri.path().trim_end_matches('/').splitn(4, '/').skip(1);
        let kind = segments.next().unwrap_or_default();
        let name = segments.next().unwrap_or_default();
        let path_rest = segments.next().unwrap_or_default();
        let query = head.uri.query().unwrap_or_default();
        let credentials = Credentials { peer, headers: &head.headers, path_rest, query };
        match (kind, &head.method) {
            // Nothing listens until the index is loaded, so being healthy also means being ready.
            ("health" | "ready", &Method::GET | &Method::HEAD) if name.is_empty() => {
                return Ok(if self.hub.is_healthy() {
                    reply(200, "text/plain", "ok\n")
                } else {
                    reply(503, "text/plain", "a worker has died\n")
                });
            }
            ("callback", _) if !path_rest.is_empty() => return Err(Refusal::NotFound),
            ("callback", &Method::GET) => {
                return Ok(reply(200, "text/plain", self.intake.verify_url(name, query)?));
            }
            ("callback", &Method::POST) => {}
            ("bridge", &Method::POST) => self.intake.admit(name, &credentials)?,
            ("callback" | "bridge", _) => return Err(Refusal::WrongMethod),
            _ => return Err(Refusal::NotFound),
        }
        if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
            return Err(Refusal::TooLarge);
        }
        let permits =
            if kind == "bridge" { &self.large_bridge_posts } else { &self.large_callbacks };
        let (bytes, _permit) = timeout(BODY_DEADLINE, Self::read(body, permits))
            .await
            .map_err(|_| Refusal::Stalled)??;
        let arrived = Instant::now();
        let (status, acknowledgement) = match kind {
            "bridge" => self.intake.bridge(name, &credentials, &bytes).await?,
            _ => self.intake.callback(name, query, &bytes).await.map(|()| (200, String::new()))?,
        };
        self.hub.metrics.received.inc();
        self.hub.metrics.ack_seconds.observe(arrived.elapsed().as_secs_f64());
        Ok(reply(status, "application/json", acknowledgement))
    }

    /// A large body holds a permit until it is stored, which bounds the memory of all of them.
    async fn read<'a>(
        body: &mut Incoming,
        permits: &'a Semaphore,
    ) -> Result<(Bytes, Option<SemaphorePermit<'a>>), Refusal> {
        let mut limited = Limited::new(body, MAX_BODY_BYTES);
        let mut permit = None;
        let mut whole = Bytes::new();
        while let Some(frame) = limited.frame().await {
            let frame = frame.map_err(|error| {
                if error.is::<LengthLimitError>() {
                    Refusal::TooLarge
                } else {
                    Refusal::Malformed("the body was cut short".into())
                }
            })?;
            let Ok(piece) = frame.into_data() else { continue };
            if permit.is_none() && (whole.len() + piece.len()) as u64 > SMALL_BODY_BYTES {
                permit = permits.acquire().await.ok();
            }
            whole = if whole.is_empty() {
                piece
            } else {
                let mut grown = Vec::from(whole);
                grown.extend_from_slice(&piece);
                grown.into()
            };
        }
        Ok((whole, permit))
    }

    fn refuse(&self, refusal: &Refusal, peer: IpAddr) -> Response<Full<Bytes>> {
        let (status, code) = refusal.status_and_code();
        self.hub.metrics.count_refusal(code);
        // Only our own failures count as errors. Anyone can send a bad request, and that must not
        // raise an alert.
        if status >= 500 {
            self.hub.metrics.count_error(code);
        }
        let now = self.hub.clock.now();
        let is_due = |last| (now - last >= SECOND).then_some(now);
        if status != 404 && self.last_logged.fetch_update(Relaxed, Relaxed, is_due).is_ok() {
            tracing::warn!(%peer, code, "refused a request: {refusal}");
        }
        reply(status, "application/json", error_body(code, &refusal.to_string()))
    }
}

impl Handler for Public {
    type Body = Full<Bytes>;

    async fn handle(
        self: Arc<Self>,
        request: Request<Incoming>,
        peer: IpAddr,
    ) -> Response<Full<Bytes>> {
        let (head, mut body) = request.into_parts();
        let refusal = match self.route(&head, &mut body, peer).await {
            Ok(response) => return response,
            Err(refusal) => refusal,
        };
        // Closing a socket with unread bytes resets it, and the client would not get our reply.
        if !body.is_end_stream()
            && !head.headers.contains_key(EXPECT)
            && !matches!(refusal, Refusal::Stalled)
        {
            tokio::spawn(timeout(LINGER, async move {
                let mut rest = Limited::new(body, LINGER_BYTES);
                while let Some(Ok(_)) = rest.frame().await {}
            }));
        }
        let mut response = self.refuse(&refusal, peer);
        // One of WeCom's pages says that it repeats a callback only after a network failure, so
        // we close the connection instead of answering 503.
        if refusal.is_temporary() && head.uri.path().starts_with("/callback/") {
            response.extensions_mut().insert(HangUp);
        }
        response
    }
}
