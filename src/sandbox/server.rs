//! The listeners, each of which a test can close and reopen on the same port.

use std::convert::Infallible;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::mpsc;
use std::time::Duration;

use axum::Router;
use axum::response::Response;
use futures_util::FutureExt;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpSocket};
use tokio::runtime::{Handle, Runtime};
use tokio::sync::oneshot;
use tokio::task::JoinSet;

use super::Sandbox;

/// One of the sandbox's listeners. Each has its own port, so that it can fail alone.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Address {
    Primary,
    Backup,
    Bridge,
    Shop,
    BotSocket,
}

const ADDRESSES: usize = Address::BotSocket as usize + 1;

pub(super) struct Server {
    ports: Vec<(SocketAddr, Mutex<Option<Port>>)>,
    router: Router,
    handle: Handle,
    runtime: Option<Runtime>,
}

enum Port {
    Open {
        stop: oneshot::Sender<()>,
        stopped: mpsc::Receiver<()>,
    },
    /// Bound but not listening: connections are refused, and nobody else is given the port.
    Closed {
        _reservation: TcpSocket,
    },
}

impl Server {
    pub fn start(router: Router) -> anyhow::Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(2)
            .thread_name("sandbox")
            .enable_all()
            .build()?;
        let handle = runtime.handle().clone();
        let mut server = Self { ports: Vec::new(), router, handle, runtime: Some(runtime) };
        for _ in 0..ADDRESSES {
            let socket = bind((Ipv4Addr::LOCALHOST, 0).into())?;
            server.ports.push((socket.local_addr()?, Mutex::new(Some(server.open(socket)?))));
        }
        Ok(server)
    }

    pub fn address(&self, address: Address) -> SocketAddr {
        self.ports[address as usize].0
    }

    fn open(&self, socket: TcpSocket) -> std::io::Result<Port> {
        let _runtime = self.handle.enter();
        let (listener, router) = (socket.listen(1024)?, self.router.clone());
        let ((stop, on_stop), (done, stopped)) = (oneshot::channel(), mpsc::channel());
        tokio::spawn(async move {
            serve(listener, router, on_stop).await;
            drop(done);
        });
        Ok(Port::Open { stop, stopped })
    }
}

impl Port {
    fn close(self) {
        if let Self::Open { stop, stopped } = self {
            drop(stop);
            let _ = stopped.recv();
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.ports.drain(..).filter_map(|(_, port)| port.into_inner()).for_each(Port::close);
        // Unlike a plain drop, this is allowed inside another runtime.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

fn bind(address: SocketAddr) -> std::io::Result<TcpSocket> {
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    Ok(socket)
}

/// Marks a response that is not sent: the connection is closed instead.
#[derive(Clone)]
pub(super) struct HangUp;

fn unless_hung_up(Ok(response): Result<Response, Infallible>) -> Result<Response, &'static str> {
    if response.extensions().get::<HangUp>().is_some() { Err("hung up") } else { Ok(response) }
}

async fn serve(listener: TcpListener, router: Router, mut stop: oneshot::Receiver<()>) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            _ = &mut stop => break,
            Some(_) = connections.join_next() => {}
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => {
                    let _ = stream.set_nodelay(true);
                    let router = TowerToHyperService::new(router.clone());
                    let service = service_fn(move |request| router.call(request).map(unless_hung_up));
                    let stream = TokioIo::new(stream);
                    let connection = http1::Builder::new().serve_connection(stream, service);
                    connections.spawn(connection.with_upgrades());
                }
                // Out of descriptors, most likely: let some connections end.
                Err(_) => tokio::time::sleep(Duration::from_millis(10)).await,
            },
        }
    }
    drop(listener);
    connections.shutdown().await;
}

impl Sandbox {
    /// Closes a listener and its HTTP connections, so that new ones are refused, or reopens it.
    pub fn set_reachable(&self, address: Address, reachable: bool) -> anyhow::Result<()> {
        let (address, port) = &self.server.ports[address as usize];
        let mut port = port.lock();
        if matches!(*port, Some(Port::Open { .. })) == reachable {
            return Ok(());
        }
        if !reachable && let Some(open) = port.take() {
            open.close();
        }
        let socket = bind(*address)?;
        *port = Some(if reachable {
            self.server.open(socket)?
        } else {
            Port::Closed { _reservation: socket }
        });
        Ok(())
    }
}
