//! How the HTTP client resolves host names and opens connections.

use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;
use ureq::Error;
use ureq::http::Uri;
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{
    ConnectProxyConnector, ConnectionDetails, Connector, NextTimeout, TcpConnector, Transport,
};

use super::failure::{Failure, NotConnected};
use super::tls;

const ADDRESS_LIFE: Duration = Duration::from_secs(30);

/// Opens a connection, and wraps any error in [`NotConnected`]. ureq would report a failed TLS
/// handshake like a reply that was cut short, and we could not tell that the request is safe to
/// repeat.
#[derive(Debug)]
pub struct TcpAndTls;

impl TcpAndTls {
    fn open(details: &ConnectionDetails) -> Result<Box<dyn Transport>, Error> {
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

impl Connector for TcpAndTls {
    type Out = Box<dyn Transport>;

    fn connect(
        &self,
        details: &ConnectionDetails,
        _: Option<()>,
    ) -> Result<Option<Self::Out>, Error> {
        Self::open(details)
            .map(Some)
            .map_err(|error| Error::Other(NotConnected(Failure::from(error).cause).into()))
    }
}

/// Caches DNS results. Without it, ureq starts a thread to resolve the host for every request, even
/// one that reuses a connection.
#[derive(Debug, Default)]
pub struct AddressCache(Mutex<HashMap<String, (Instant, ResolvedSocketAddrs)>>);

impl Resolver for AddressCache {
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
