//! A TCP stream to a host, directly or through an HTTP proxy, for what ureq cannot carry.

use anyhow::{Context, Result, anyhow, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http_body_util::Empty;
use hyper::Request;
use hyper::header::{HOST, PROXY_AUTHORIZATION};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use url::Url;

pub async fn open_stream(to: &Url, proxy: Option<&str>) -> Result<TcpStream> {
    let (host, port) = to.host_str().zip(to.port_or_known_default()).context("no host or port")?;
    let target = format!("{host}:{port}");
    let Some(proxy) = proxy else { return connect(&target).await };
    let proxy = ureq::Proxy::new(proxy)?;
    let stream =
        connect(&format!("{}:{}", proxy.host(), proxy.port())).await.context("the proxy")?;
    let mut request = Request::connect(&target).header(HOST, &target);
    if let Some(user) = proxy.username() {
        let pair = format!("{user}:{}", proxy.password().unwrap_or_default());
        request =
            request.header(PROXY_AUTHORIZATION, format!("Basic {}", BASE64_STANDARD.encode(pair)));
    }
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    let tunnelled = async {
        let reply = sender.send_request(request.body(Empty::<Bytes>::new())?).await?;
        ensure!(reply.status().is_success(), "the proxy answered {}", reply.status());
        Ok(hyper::upgrade::on(reply).await?)
    };
    let (upgraded, ()) =
        tokio::try_join!(tunnelled, async { Ok(connection.with_upgrades().await?) })?;
    // We speak first in the tunnel, so hyper holds no bytes of it.
    let parts =
        upgraded.downcast::<TokioIo<TcpStream>>().map_err(|_| anyhow!("not a TCP stream"))?;
    Ok(parts.io.into_inner())
}

async fn connect(address: &str) -> Result<TcpStream> {
    let stream = TcpStream::connect(address).await?;
    stream.set_nodelay(true)?;
    Ok(stream)
}
