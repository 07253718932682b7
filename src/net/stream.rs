//! Opens the TCP stream for the smart bot's WebSocket, directly or through an HTTP proxy.

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::header::PROXY_AUTHORIZATION;
use hyper::{HeaderMap, Uri};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use tokio::net::TcpStream;
use tower_service::Service;
use url::Url;

pub async fn open_stream(to: &Url, proxy: Option<&str>) -> Result<TcpStream> {
    let (host, port) = to.host_str().zip(to.port_or_known_default()).context("no host or port")?;
    let target = address(host, port)?;
    let mut connector = HttpConnector::new();
    connector.set_nodelay(true);
    let Some(proxy) = proxy else { return Ok(connector.call(target).await?.into_inner()) };

    // Parsed by ureq, so that `wecom.proxy` means the same here as for HTTP calls.
    let proxy = ureq::Proxy::new(proxy)?;
    let mut headers = HeaderMap::new();
    if let Some(user) = proxy.username() {
        let login = format!("{user}:{}", proxy.password().unwrap_or_default());
        headers.insert(
            PROXY_AUTHORIZATION,
            format!("Basic {}", BASE64_STANDARD.encode(login)).parse()?,
        );
    }
    let mut tunnel =
        Tunnel::new(address(proxy.host(), proxy.port())?, connector).with_headers(headers);
    Ok(tunnel.call(target).await.context("the proxy")?.into_inner())
}

/// The connectors take a URI, but use only its host and port.
fn address(host: &str, port: u16) -> Result<Uri> {
    Ok(format!("http://{host}:{port}").parse()?)
}
