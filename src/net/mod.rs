//! Outbound HTTP: kept-alive connections, one deadline, no redirects, and errors free of URLs,
//! which carry tokens.

mod tls;
mod tunnel;

use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;
use ureq::http::Uri;
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{
    ConnectProxyConnector, ConnectionDetails, Connector, NextTimeout, TcpConnector, Transport,
};
use ureq::{Agent, Error, ProxyProtocol, Timeout};

pub use tls::client_config as tls_config;
pub use tunnel::open_stream;

use crate::model::time::Millis;

/// WeCom's largest replies are listings of a few megabytes and images of ten.
const MAX_REPLY_BYTES: u64 = 32 << 20;
pub const MAX_CONNECTIONS: usize = 128;
const ADDRESS_LIFE: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, thiserror::Error)]
#[error("{cause}")]
pub struct Failure {
    /// The receiver may have acted on the request.
    pub maybe_arrived: bool,
    pub cause: String,
}

impl Failure {
    pub fn from_status(status: u16) -> Self {
        let turned_away = status < 500 || status == 503;
        Self { maybe_arrived: !turned_away, cause: format!("HTTP {status}") }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let (maybe_arrived, cause) = match error {
            Error::Timeout(Timeout::Resolve | Timeout::Connect) => {
                (false, "timed out connecting".into())
            }
            Error::Timeout(_) => (true, "timed out".into()),
            Error::HostNotFound => (false, "the host name does not resolve".into()),
            Error::ConnectionFailed | Error::ConnectProxyFailed(_) => {
                (false, "cannot connect".into())
            }
            Error::Tls(_) | Error::Rustls(_) => (false, error.to_string()),
            Error::BadUri(_) | Error::Http(_) => {
                (false, "the address or a header is not valid".into())
            }
            Error::Other(cause) if cause.is::<Unconnected>() => (false, cause.to_string()),
            Error::Io(error) => (true, error.to_string()),
            Error::BodyExceedsLimit(_) => (true, "the reply is too large".into()),
            _ => (true, "the reply is not valid HTTP".into()),
        };
        Self { maybe_arrived, cause }
    }
}

pub struct Reply {
    pub status: u16,
    pub body: Vec<u8>,
    /// By the server's clock.
    pub date: Option<Millis>,
}

#[derive(Clone)]
pub struct Http {
    agent: Agent,
    max_reply_bytes: u64,
}

impl Http {
    pub fn new(timeout: Millis, proxy: Option<&str>) -> anyhow::Result<Self> {
        let timeout = Duration::from_millis(timeout as u64);
        let proxy = proxy.map(ureq::Proxy::new).transpose()?;
        let speaks_http = |proxy: &ureq::Proxy| {
            matches!(proxy.protocol(), ProxyProtocol::Http | ProxyProtocol::Https)
        };
        anyhow::ensure!(proxy.iter().all(speaks_http), "the proxy must be an HTTP proxy");
        let config = Agent::config_builder()
            .timeout_global(Some(timeout))
            // Shorter, so that "never connected" can be told from "no reply".
            .timeout_resolve(Some(timeout.mul_f32(0.4)))
            .timeout_connect(Some(timeout.mul_f32(0.5)))
            .proxy(proxy)
            .http_status_as_error(false)
            .max_redirects(0)
            .max_idle_connections(MAX_CONNECTIONS)
            .max_idle_connections_per_host(MAX_CONNECTIONS)
            .input_buffer_size(16 << 10)
            .output_buffer_size(16 << 10)
            .user_agent(concat!("wecom-edge/", env!("CARGO_PKG_VERSION")))
            .build();
        let agent = Agent::with_parts(config, Dialler, Addresses::default());
        Ok(Self { agent, max_reply_bytes: MAX_REPLY_BYTES })
    }

    pub fn with_reply_limit(self, max_reply_bytes: u64) -> Self {
        Self { max_reply_bytes, ..self }
    }

    pub fn get(&self, url: &str) -> Result<Reply, Failure> {
        self.read(self.agent.get(url).call()?)
    }

    /// The body is JSON unless a header says otherwise.
    pub fn post(&self, url: &str, headers: &[(&str, &str)], body: &[u8]) -> Result<Reply, Failure> {
        let mut request = self.agent.post(url);
        if !headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("content-type")) {
            request = request.content_type("application/json");
        }
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        self.read(request.send(body)?)
    }

    fn read(&self, mut response: ureq::http::Response<ureq::Body>) -> Result<Reply, Failure> {
        let body = response.body_mut().with_config().limit(self.max_reply_bytes).read_to_vec()?;
        let date = response.headers().get("date").and_then(|date| {
            let date = httpdate::parse_http_date(date.to_str().ok()?).ok()?;
            Some(jiff::Timestamp::try_from(date).ok()?.as_millisecond())
        });
        Ok(Reply { status: response.status().as_u16(), body, date })
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Unconnected(String);

/// ureq reports a refused certificate or a cut handshake as it does a reply cut short. This tells
/// them apart, so that a request which never left is tried again.
#[derive(Debug)]
pub struct Dialler;

impl Dialler {
    fn dial(details: &ConnectionDetails) -> Result<Box<dyn Transport>, Error> {
        let began = Instant::now();
        let route = ().chain(ConnectProxyConnector::default()).chain(TcpConnector::default());
        let plain = route.connect(details, None)?.ok_or(Error::ConnectionFailed)?.boxed();
        if !details.needs_tls() {
            return Ok(plain);
        }
        let mut time_left = details.timeout;
        time_left.after = time_left.after.saturating_sub(began.elapsed()).into();
        Ok(tls::TlsTransport::handshake(plain, details, time_left)?.boxed())
    }
}

impl Connector for Dialler {
    type Out = Box<dyn Transport>;

    fn connect(
        &self,
        details: &ConnectionDetails,
        _: Option<()>,
    ) -> Result<Option<Self::Out>, Error> {
        Self::dial(details)
            .map(Some)
            .map_err(|error| Error::Other(Unconnected(Failure::from(error).cause).into()))
    }
}

/// ureq starts a thread for a look-up on every request, even on a kept connection. This remembers.
#[derive(Debug, Default)]
struct Addresses(Mutex<HashMap<String, (Instant, ResolvedSocketAddrs)>>);

impl Resolver for Addresses {
    fn resolve(
        &self,
        uri: &Uri,
        config: &ureq::config::Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, Error> {
        let host = (uri.scheme().zip(uri.authority()))
            .and_then(|(scheme, authority)| DefaultResolver::host_and_port(scheme, authority))
            .unwrap_or_default();
        if let Some((_, known)) =
            self.0.lock().get(&host).filter(|(at, _)| at.elapsed() < ADDRESS_LIFE)
        {
            return Ok(known.clone());
        }
        let found =
            DefaultResolver::default().resolve(uri, config, timeout).map_err(
                |error| match error {
                    Error::Io(_) => Error::HostNotFound,
                    other => other,
                },
            )?;
        self.0.lock().insert(host, (Instant::now(), found.clone()));
        Ok(found)
    }
}
