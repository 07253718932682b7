//! Accepts connections and bounds them. One sweep closes the stalled and the idle, so a request
//! costs no timer, and when they run out the stalest make room rather than newcomers being refused.

use std::io;
use std::net::IpAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, Ordering::Relaxed};
use std::task::{Context, Poll};
use std::time::Duration;

use hyper::body::{Body, Incoming};
use hyper::header::{CONNECTION, HeaderValue};
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio_rustls::TlsAcceptor;

use super::tls::Certificate;

const TICK: Duration = Duration::from_millis(100);
/// WeCom itself hangs up after five seconds.
const HEAD_TICKS: u32 = 50;
/// Longer than nginx keeps an upstream connection, so that it is never the one surprised.
const IDLE_TICKS: u32 = 750;
/// While draining: a connection this quiet is unlikely to have a request on its way.
const DRAIN_IDLE_TICKS: u32 = 3;
const DRAIN_TICKS: u32 = 60;
/// Also the largest request head.
const BUFFER_BYTES: usize = 32 << 10;

const READING_HEAD: u8 = 0;
const BUSY: u8 = 1;
const IDLE: u8 = 2;

#[derive(Default)]
struct Shared {
    tick: AtomicU32,
    draining: AtomicBool,
}

struct Activity {
    shared: Arc<Shared>,
    phase: AtomicU8,
    since: AtomicU32,
}

impl Activity {
    fn enter(&self, phase: u8) {
        self.phase.store(phase, Relaxed);
        self.since.store(self.shared.tick.load(Relaxed), Relaxed);
    }

    fn ticks(&self) -> u32 {
        self.shared.tick.load(Relaxed).wrapping_sub(self.since.load(Relaxed))
    }

    fn is_overdue(&self) -> bool {
        match self.phase.load(Relaxed) {
            READING_HEAD => self.ticks() > HEAD_TICKS,
            IDLE => {
                self.ticks()
                    > if self.shared.draining.load(Relaxed) { DRAIN_IDLE_TICKS } else { IDLE_TICKS }
            }
            _ => false,
        }
    }
}

/// A socket that notes when a request begins, and that a long reply is still moving.
struct Watched(TcpStream, Arc<Activity>);

impl Watched {
    fn after_idle(&self, phase: u8) {
        if self.1.phase.load(Relaxed) == IDLE {
            self.1.enter(phase);
        }
    }
}

impl AsyncRead for Watched {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(context, buffer).map_ok(|()| self.after_idle(READING_HEAD))
    }
}

impl AsyncWrite for Watched {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.after_idle(IDLE);
        Pin::new(&mut self.0).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}

/// As an extension of a response: the connection is closed instead of answered.
#[derive(Debug, Clone, thiserror::Error)]
#[error("closed without an answer")]
pub struct HangUp;

pub trait Handler: Send + Sync + 'static {
    type Body: Body<Data: Send, Error: Into<Box<dyn std::error::Error + Send + Sync>>>
        + Send
        + 'static;

    fn handle(
        self: Arc<Self>,
        request: Request<Incoming>,
        peer: IpAddr,
    ) -> impl Future<Output = Response<Self::Body>> + Send;
}

/// The handshake counts as part of the first request's head, so the sweep bounds it too.
async fn greet(
    stream: Watched,
    tls: Option<TlsAcceptor>,
    peer: IpAddr,
    handler: Arc<impl Handler>,
) {
    let activity = stream.1.clone();
    let Some(tls) = tls else { return converse(stream, activity, peer, handler).await };
    // Boxed, so that a plain connection's task does not carry room for TLS.
    Box::pin(async move {
        match tls.accept(stream).await {
            Ok(stream) => converse(stream, activity, peer, handler).await,
            Err(error) => tracing::debug!(%peer, "a TLS handshake failed: {error}"),
        }
    })
    .await
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    activity: Arc<Activity>,
    peer: IpAddr,
    handler: Arc<impl Handler>,
) {
    let service = hyper::service::service_fn(|request| async {
        activity.enter(BUSY);
        let mut response = handler.clone().handle(request, peer).await;
        activity.enter(IDLE);
        if activity.shared.draining.load(Relaxed) {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        match response.extensions_mut().remove::<HangUp>() {
            Some(hang_up) => Err(hang_up),
            None => Ok(response),
        }
    });
    let mut builder = hyper::server::conn::http1::Builder::new();
    // With half_close, a client that hangs up early does not cancel the storing of its request.
    builder.header_read_timeout(None).half_close(true).max_buf_size(BUFFER_BYTES);
    if let Err(error) = builder.serve_connection(TokioIo::new(stream), service).await {
        tracing::trace!("a connection ended: {error}");
    }
}

struct Open {
    activity: Arc<Activity>,
    task: JoinHandle<()>,
}

impl Drop for Open {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// Serves until `stop` changes, then lets the requests under way finish.
pub async fn serve(
    listener: TcpListener,
    certificate: Option<Arc<Certificate>>,
    handler: Arc<impl Handler>,
    max_connections: usize,
    mut stop: watch::Receiver<()>,
) {
    let shared = Arc::new(Shared::default());
    let mut open: Vec<Open> = Vec::new();
    let mut ticks = tokio::time::interval(TICK);
    ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    let sweep = |open: &mut Vec<Open>| {
        shared.tick.fetch_add(1, Relaxed);
        open.retain(|connection| {
            !connection.task.is_finished() && !connection.activity.is_overdue()
        });
    };
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            _ = ticks.tick() => { sweep(&mut open); continue }
            _ = stop.changed() => break,
        };
        if open.len() >= max_connections || accepted.is_err() {
            make_room(&mut open, max_connections);
            // Lets the closed connections give their descriptors back.
            tokio::time::sleep(Duration::from_millis(u64::from(accepted.is_err()) * 10)).await;
        }
        let Ok((stream, peer)) = accepted else { continue };
        stream.set_nodelay(true).ok();
        let activity = Arc::new(Activity {
            shared: shared.clone(),
            phase: AtomicU8::default(),
            since: AtomicU32::default(),
        });
        activity.enter(READING_HEAD);
        let tls = certificate.as_deref().map(Certificate::acceptor);
        let stream = Watched(stream, activity.clone());
        let task = tokio::spawn(greet(stream, tls, peer.ip(), handler.clone()));
        open.push(Open { activity, task });
    }
    drop(listener);
    shared.draining.store(true, Relaxed);
    for _ in 0..DRAIN_TICKS {
        sweep(&mut open);
        if open.is_empty() {
            break;
        }
        ticks.tick().await;
    }
}

/// Closes the tenth that has gone longest without progress.
fn make_room(open: &mut Vec<Open>, max_connections: usize) {
    open.retain(|connection| !connection.task.is_finished());
    // Among equals the newest stay: they have had no chance to speak yet.
    open.reverse();
    open.sort_by_cached_key(|connection| {
        (connection.activity.ticks(), connection.activity.phase.load(Relaxed) != BUSY)
    });
    open.truncate(max_connections - max_connections / 10);
    open.reverse();
}
