//! Reaching servers whose certificates come from a company's own authority.

use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::PrivateKeyDer;

use crate::process::{Server, command};
use crate::site::{Site, wait_until};

/// A new authority's certificate, and an acceptor with one that it issued for 127.0.0.1.
fn company_authority() -> (String, TlsAcceptor) {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, "A company's authority");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let server = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
    let chain = vec![server.signed_by(&key, &authority).unwrap().der().clone()];
    let key = PrivateKeyDer::try_from(key.serialize_der()).unwrap();
    let config = ServerConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .unwrap();
    (authority.pem(), Arc::new(config).into())
}

/// Puts TLS in front of one of the sandbox's addresses, and returns the address with TLS.
fn behind_tls(runtime: &Runtime, acceptor: &TlsAcceptor, plain: &str) -> String {
    let plain: url::Url = plain.parse().unwrap();
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let secure =
        format!("{}s://{}{}", plain.scheme(), listener.local_addr().unwrap(), plain.path());
    let (acceptor, behind) = (acceptor.clone(), ("127.0.0.1", plain.port().unwrap()));
    runtime.spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let handshake = acceptor.accept(client);
            tokio::spawn(async move {
                let mut server = TcpStream::connect(behind).await?;
                tokio::io::copy_bidirectional(&mut handshake.await?, &mut server).await
            });
        }
    });
    secure
}

#[test]
fn http_calls_and_the_websocket_trust_the_systems_store_and_start_without_one() {
    let mut site = Site::seeded_in_real_time("");
    let (runtime, (authority, acceptor)) = (Runtime::new().unwrap(), company_authority());
    let [api, socket] = [site.sandbox.api_base(), site.sandbox.bot_socket_url()]
        .map(|plain| behind_tls(&runtime, &acceptor, &plain));
    let keys = site.sandbox.credentials();
    site.configure(&format!(
        "wecom.api_base = '{api}'\n[smartbot]\nbot_id = '{}'\nsecret = '{}'\nsocket_url = '{socket}'",
        keys.bot_id, keys.bot_secret
    ));
    let store = site.folder.path().join("roots.pem");
    let start = || {
        let mut serve = command(&site.config_file(), &["serve"]);
        serve.env("SSL_CERT_FILE", &store).env_remove("SSL_CERT_DIR");
        Server::start(&site, serve)
    };

    let server = start();
    wait_until("both have met the unknown authority", || {
        let status = server.status();
        [&status["problems"], &status["sync"]]
            .iter()
            .all(|it| it.to_string().contains("UnknownIssuer"))
    });
    assert_eq!((site.sandbox.total_calls(), site.sandbox.bot_subscriptions()), (0, 0));
    drop(server);

    std::fs::write(&store, authority).unwrap();
    let server = start();
    wait_until("it has imported and subscribed", || {
        let status = server.status();
        status["ready"] == true && status["smartbot"] == "subscribed"
    });
    assert_eq!(server.status()["counts"]["relations"], 3);
}
