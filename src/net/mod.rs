//! The outbound HTTP client. It keeps connections alive, gives each request one deadline and
//! follows no redirects. Its errors never contain a URL, because WeCom's URLs carry tokens.

mod connect;
mod failure;
mod stream;
mod tls;

use std::time::Duration;

use jiff::fmt::rfc2822::DateTimeParser;
use ureq::{Agent, ProxyProtocol};

use connect::AddressCache;
pub use connect::TcpAndTls;
pub use failure::Failure;
pub use stream::open_stream;
pub use tls::client_config as tls_config;

use crate::model::time::Millis;

/// WeCom's largest replies are listings of a few megabytes and images of ten.
const MAX_REPLY_BYTES: u64 = 32 << 20;
pub const MAX_CONNECTIONS: usize = 128;

pub struct Reply {
    pub status: u16,
    pub body: Vec<u8>,
    /// The `Date` header, which shows the server's clock.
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
            // These end before the overall deadline, so that we can tell "never connected" from "no
            // reply".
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
        let agent = Agent::with_parts(config, TcpAndTls, AddressCache::default());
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
            let date = DateTimeParser::new().parse_timestamp(date.as_bytes()).ok()?;
            Some(date.as_millisecond())
        });
        Ok(Reply { status: response.status().as_u16(), body, date })
    }
}
