//! A listener's certificate, which can be replaced while it serves.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use parking_lot::RwLock;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::config::server::TlsFiles;
use crate::config::{Config, ConfigError};

const MAX_PEM_KIB: u64 = 1024;

pub struct Certificate {
    files: TlsFiles,
    current: RwLock<TlsAcceptor>,
}

impl Certificate {
    /// The public listener's certificate and the admin listener's; `None` for one without TLS.
    pub fn load_both(config: &Config) -> Result<[Option<Arc<Self>>; 2], ConfigError> {
        let load = |files: &Option<TlsFiles>, key| {
            let Some(files) = files.clone() else { return Ok(None) };
            let acceptor = read(&files).map_err(|error| config.error(key, format!("{error:#}")))?;
            Ok(Some(Arc::new(Self { files, current: RwLock::new(acceptor) })))
        };
        Ok([load(&config.server.tls, "server.tls")?, load(&config.admin.tls, "admin.tls")?])
    }

    /// After an error the old certificate stays. Open connections keep theirs in any case.
    pub fn reload(&self) -> Result<()> {
        let acceptor = read(&self.files)?;
        *self.current.write() = acceptor;
        Ok(())
    }

    pub(super) fn acceptor(&self) -> TlsAcceptor {
        self.current.read().clone()
    }
}

fn read(TlsFiles { cert, key }: &TlsFiles) -> Result<TlsAcceptor> {
    let read_pem = |path: &std::path::Path| {
        crate::disk::read_at_most(path, MAX_PEM_KIB)
            .with_context(|| format!("cannot read {}", path.display()))
    };
    let chain = (CertificateDer::pem_slice_iter(&read_pem(cert)?).collect::<Result<Vec<_>, _>>())
        .with_context(|| format!("cannot read {}", cert.display()))?;
    ensure!(!chain.is_empty(), "{} holds no PEM certificate", cert.display());
    let pem = read_pem(key)?;
    // The parser's own error may quote a line of the key.
    let private = (PrivateKeyDer::from_pem_slice(&pem).ok())
        .with_context(|| format!("{} holds no unencrypted PEM key", key.display()))?;
    let builder = ServerConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()?;
    let mut config = (builder.with_no_client_auth().with_single_cert(chain, private))
        .with_context(|| format!("{} is not the key of {}", key.display(), cert.display()))?;
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(Arc::new(config).into())
}
