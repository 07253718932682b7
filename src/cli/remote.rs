//! Reaching the appliance from a command: through its admin API if it runs, or else directly.

use std::io::{BufReader, Read};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::http::Response;
use ureq::tls::TlsConfig;
use ureq::unversioned::resolver::DefaultResolver;
use ureq::{Agent, AsSendBody, Body};

use crate::config::Config;
use crate::hub::Hub;
use crate::model::time::Clock;
use crate::net::TcpAndTls;
use crate::store::file::{InUse, Lock};

pub struct Remote {
    agent: Agent,
    scheme: &'static str,
    address: SocketAddr,
    authorization: String,
}

impl Remote {
    pub fn new(config: &Config) -> Self {
        let mut address = Lock::announced(&config.data_dir).unwrap_or(config.admin.listen);
        if address.ip().is_unspecified() {
            address.set_ip(if address.is_ipv4() {
                Ipv4Addr::LOCALHOST.into()
            } else {
                Ipv6Addr::LOCALHOST.into()
            });
        }
        // The certificate names the public host and not this address, so it would not verify. That
        // is safe to skip for an address of this machine, which is one that we can bind.
        let is_local = address.ip().is_loopback() || UdpSocket::bind((address.ip(), 0)).is_ok();
        let settings = Agent::config_builder()
            .proxy(None)
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_connect(Some(Duration::from_secs(5)));
        let agent = if is_local {
            settings
                .tls_config(TlsConfig::builder().disable_verification(true).build())
                .build()
                .into()
        } else {
            // Trusts the same roots as every other call that we make.
            Agent::with_parts(settings.build(), TcpAndTls, DefaultResolver::default())
        };
        Self {
            agent,
            scheme: if config.admin.tls.is_some() { "https" } else { "http" },
            address,
            authorization: format!("Bearer {}", config.admin.token.expose()),
        }
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.read(
            self.agent.get(self.url(path)).header("authorization", &self.authorization).call(),
        )
    }

    pub fn post<T: DeserializeOwned>(&self, path: &str, body: impl AsSendBody) -> Result<T> {
        self.read(
            self.agent.post(self.url(path)).header("authorization", &self.authorization).send(body),
        )
    }

    /// A reply of any size. Reading fails if it is cut short.
    pub fn download(&self, path: &str) -> Result<impl Read + use<>> {
        let request = self.agent.get(self.url(path)).header("authorization", &self.authorization);
        Ok(self.body(request.call())?.into_reader())
    }

    fn url(&self, path: &str) -> String {
        format!("{}://{}{path}", self.scheme, self.address)
    }

    fn read<T: DeserializeOwned>(
        &self,
        response: Result<Response<Body>, ureq::Error>,
    ) -> Result<T> {
        Ok(serde_json::from_reader(BufReader::new(self.body(response)?.into_reader()))?)
    }

    /// The body of a successful reply, or else the appliance's message as an error.
    fn body(&self, response: Result<Response<Body>, ureq::Error>) -> Result<Body> {
        let response = response.with_context(|| {
            format!("no appliance answers on {}; is `wecom-edge serve` running?", self.address)
        })?;
        let status = response.status();
        if status.is_success() {
            return Ok(response.into_body());
        }
        let refusal: Value =
            serde_json::from_reader(BufReader::new(response.into_body().into_reader()))
                .unwrap_or_default();
        bail!("{}", refusal["error"]["message"].as_str().unwrap_or(status.as_str()))
    }
}

/// Only one process may write to the database. So a command goes through the appliance if that is
/// running, and otherwise opens the database itself.
pub enum Access {
    Running(Remote),
    Stopped(Arc<Hub>),
}

impl Access {
    pub fn to(config: Config) -> Result<Self> {
        let remote = Remote::new(&config);
        match Hub::open(Arc::new(config), Clock::system()) {
            Err(error) if error.is::<InUse>() => Ok(Self::Running(remote)),
            opened => opened.map(Self::Stopped),
        }
    }
}
