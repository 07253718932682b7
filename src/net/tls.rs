//! TLS for HTTP calls and the WebSocket. Both trust the compiled-in root certificates and the
//! system's.

use std::io::{Read, Write};
use std::sync::{Arc, LazyLock};

use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName};
use tokio_rustls::rustls::{self, ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use ureq::Error;
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, LazyBuffers, NextTimeout, Transport, TransportAdapter,
};

/// The system's store is read once, at the first TLS connection.
pub fn client_config() -> Result<Arc<ClientConfig>, rustls::Error> {
    static CONFIG: LazyLock<Result<Arc<ClientConfig>, rustls::Error>> = LazyLock::new(|| {
        let system = rustls_native_certs::load_native_certs();
        for error in &system.errors {
            tracing::warn!("cannot read part of the system's certificate store: {error}");
        }
        let config = ClientConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots(system.certs))
            .with_no_client_auth();
        Ok(Arc::new(config))
    });
    CONFIG.clone()
}

/// The compiled-in roots and the system's. Most are in both, and are held only once.
fn roots(system: Vec<CertificateDer<'static>>) -> RootCertStore {
    let compiled_in = webpki_roots::TLS_SERVER_ROOTS;
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(system);
    store.roots.retain(|root| !compiled_in.contains(root));
    store.roots.extend_from_slice(compiled_in);
    store
}

/// A TLS connection for ureq. Its built-in one can trust the compiled-in roots or custom roots, but
/// not both at once.
#[derive(Debug)]
pub struct TlsTransport {
    buffers: LazyBuffers,
    stream: Stream,
}

struct Stream(StreamOwned<ClientConnection, TransportAdapter>);

impl std::fmt::Debug for Stream {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a TLS stream")
    }
}

impl TlsTransport {
    pub fn handshake(
        plain: Box<dyn Transport>,
        details: &ConnectionDetails,
        timeout: NextTimeout,
    ) -> Result<Self, Error> {
        // In a URI, an IPv6 address has brackets around it.
        let host = details.uri.host().unwrap_or_default().trim_matches(['[', ']']);
        let name = ServerName::try_from(host.to_owned())
            .map_err(|_| Error::Tls("the host is not a valid name for TLS"))?;
        let mut connection = ClientConnection::new(client_config()?, name)?;
        let mut socket = TransportAdapter::new(plain, details.current_time.clone());
        socket.set_timeout(timeout);
        connection.complete_io(&mut socket)?;
        let config = details.config;
        Ok(Self {
            buffers: LazyBuffers::new(config.input_buffer_size(), config.output_buffer_size()),
            stream: Stream(StreamOwned::new(connection, socket)),
        })
    }
}

impl Transport for TlsTransport {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), Error> {
        let Stream(stream) = &mut self.stream;
        stream.sock.set_timeout(timeout);
        stream.write_all(&self.buffers.output()[..amount])?;
        // rustls reports a failed write only at the next flush.
        Ok(stream.flush()?)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        let Stream(stream) = &mut self.stream;
        stream.sock.set_timeout(timeout);
        let bytes = stream.read(self.buffers.input_append_buf())?;
        self.buffers.input_appended(bytes);
        Ok(bytes > 0)
    }

    fn is_open(&mut self) -> bool {
        self.stream.0.sock.get_mut().is_open()
    }

    fn is_tls(&self) -> bool {
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_compiled_in_roots_are_trusted_with_or_without_a_system_store() {
        let compiled_in = webpki_roots::TLS_SERVER_ROOTS;
        assert_eq!(roots(Vec::new()).roots, compiled_in);
        let own = rcgen::generate_simple_self_signed(["ca.example".to_owned()]).unwrap();
        let damaged = CertificateDer::from(vec![1, 2, 3]);
        assert_eq!(roots(vec![damaged, own.cert.der().clone()]).roots[1..], *compiled_in);
    }
}
