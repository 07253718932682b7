//! Accepts connections and limits their number.
//!
//! A sweep every tick closes the connections that are stalled or idle, so a request needs no timer
//! of its own. At the limit, the least active connections are closed to make room for new ones.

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
/// How long a request's head may take to arrive. WeCom itself hangs up after five seconds.
const HEAD_TICKS: u32 = 50;
/// Longer than nginx keeps an idle upstream connection, so that nginx closes it first and never
/// sends a request on a connection that we are closing.
const IDLE_TICKS: u32 = 750;
/// During shutdown, a connection this quiet is unlikely to have a request on its way.
const DRAIN_IDLE_TICKS: u32 = 3;
/// The longest that a shutdown waits for open connections.
const DRAIN_TICKS: u32 = 60;
/// Also the largest request head.
const BUFFER_BYTES: usize = 32 << 10;

// The phases of a connection.
const READING_HEAD: u8 = 0;
const BUSY: u8 = 1;
const IDLE: u8 = 2;

#[derive(Default)]
struct Shared {
    tick: AtomicU32,
    draining: AtomicBool,
}

/// A connection's phase, and the tick at which it last made progress.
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
                let is_draining = self.shared.draining.load(Relaxed);
                let limit = if is_draining { DRAIN_IDLE_TICKS } else { IDLE_TICKS };
                self.ticks() > limit
            }
            _ => false,
        }
    }
}

/// A socket that records progress: the start of a request, and each write of a long reply.
struct TrackedSocket {
    socket: TcpStream,
    activity: Arc<Activity>,
}

impl TrackedSocket {
    fn enter_if_idle(&self, phase: u8) {
        if self.activity.phase.load(Relaxed) == IDLE {
            self.activity.enter(phase);
        }
    }
}

impl AsyncRead for TrackedSocket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket)
            .poll_read(context, buffer)
            .map_ok(|()| self.enter_if_idle(READING_HEAD))
    }
}

impl AsyncWrite for TrackedSocket {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.enter_if_idle(IDLE);
        Pin::new(&mut self.socket).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(context)
    }
}

/// A response extension which says to close the connection instead of sending the response.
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

/// The TLS handshake counts as part of the first request's head, so it has the same timeout.
async fn serve_connection(
    stream: TrackedSocket,
    tls: Option<TlsAcceptor>,
    peer: IpAddr,
    handler: Arc<impl Handler>,
) {
    let activity = stream.activity.clone();
    let Some(tls) = tls else { return serve_requests(stream, activity, peer, handler).await };
    // Boxed, so that a plain connection's task does not carry room for TLS.
    Box::pin(async move {
        match tls.accept(stream).await {
            Ok(stream) => serve_requests(stream, activity, peer, handler).await,
            Err(error) => tracing::debug!(%peer, "a TLS handshake failed: {error}"),
        }
    })
    .await
}

async fn serve_requests(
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

struct OpenConnection {
    activity: Arc<Activity>,
    task: JoinHandle<()>,
}

impl Drop for OpenConnection {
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
    let mut open: Vec<OpenConnection> = Vec::new();
    let mut ticks = tokio::time::interval(TICK);
    ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    let sweep = |open: &mut Vec<OpenConnection>| {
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
            // Lets the closed connections release their file descriptors.
            let pause_ms = if accepted.is_err() { 10 } else { 0 };
            tokio::time::sleep(Duration::from_millis(pause_ms)).await;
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
        let stream = TrackedSocket { socket: stream, activity: activity.clone() };
        let task = tokio::spawn(serve_connection(stream, tls, peer.ip(), handler.clone()));
        open.push(OpenConnection { activity, task });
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

/// Frees a tenth of the limit, by closing the connections that have gone longest without progress.
fn make_room(open: &mut Vec<OpenConnection>, max_connections: usize) {
    open.retain(|connection| !connection.task.is_finished());
    // Reversed, so that among equals the newest stay: they have had no time to send a request yet.
    open.reverse();
    open.sort_by_cached_key(|connection| {
        (connection.activity.ticks(), connection.activity.phase.load(Relaxed) != BUSY)
    });
    open.truncate(max_connections - max_connections / 10);
    open.reverse();
}
