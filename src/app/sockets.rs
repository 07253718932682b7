//! The listening sockets: handed over by systemd, or bound here.

use std::net::SocketAddr;

use anyhow::{Context, Result};
use tokio::net::{TcpListener, TcpSocket};

const LISTEN_BACKLOG: u32 = 4096;

/// Sockets that outlive the process, so that callers queue during a restart and are not refused.
#[derive(Default)]
pub struct Inherited {
    pub public: Option<std::net::TcpListener>,
    pub admin: Option<std::net::TcpListener>,
}

impl Inherited {
    /// The first is the public one. It edits the environment, so call it before any thread starts.
    pub fn from_env() -> Result<Self> {
        let mut passed = listenfd::ListenFd::from_env();
        let mut take = |index| {
            (passed.take_tcp_listener(index))
                .context("an inherited socket is not TCP; use ListenStream= with a port")
        };
        Ok(Self { public: take(0)?, admin: take(1)? })
    }
}

pub fn listen(
    inherited: Option<std::net::TcpListener>,
    address: SocketAddr,
    key: &str,
) -> Result<TcpListener> {
    if let Some(socket) = inherited {
        socket.set_nonblocking(true)?;
        return Ok(TcpListener::from_std(socket)?);
    }
    let bind = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(LISTEN_BACKLOG)
    };
    bind().with_context(|| format!("cannot listen on {address}; free it or change {key}"))
}
