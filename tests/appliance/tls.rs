//! TLS on both listeners.

use ureq::tls::{Certificate, RootCerts, TlsConfig};

use crate::operator::run;
use crate::process::Server;
use crate::site::{Site, wait_until};

const BOTH: &str = r#"
server.tls = { cert = "cert.pem", key = "key.pem" }
admin.tls = { cert = "cert.pem", key = "key.pem" }
"#;

/// Writes a new certificate and its key, and returns a client that trusts only that one.
fn issue(site: &Site) -> ureq::Agent {
    let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    std::fs::write(site.folder.path().join("cert.pem"), issued.cert.pem()).unwrap();
    std::fs::write(site.folder.path().join("key.pem"), issued.signing_key.serialize_pem()).unwrap();
    let roots = RootCerts::new_with_certs(&[Certificate::from_der(issued.cert.der()).to_owned()]);
    let tls = TlsConfig::builder().root_certs(roots).build();
    ureq::Agent::config_builder().proxy(None).max_idle_connections(0).tls_config(tls).build().into()
}

#[test]
fn sighup_brings_a_new_certificate_and_a_broken_one_changes_nothing() {
    let site = Site::seeded(BOTH);
    let first = issue(&site);
    // `ready` asks with the `status` command, and so reaches the admin listener.
    let server = Server::ready(&site);
    let public = &server.public;
    let reaches =
        |client: &ureq::Agent| client.get(format!("https://{public}/health")).call().is_ok();
    assert!(reaches(&first));
    assert!(site.http.get(format!("http://{public}/health")).call().is_err());

    let second = issue(&site);
    assert_eq!([&first, &second].map(reaches), [true, false]);
    server.signal("HUP");
    wait_until("it has reloaded", || server.log().contains("the config is reloaded"));
    assert_eq!([&first, &second].map(reaches), [false, true]);

    std::fs::write(site.folder.path().join("cert.pem"), "half written").unwrap();
    server.signal("HUP");
    wait_until("it has reloaded", || server.log().contains("the old certificate stays"));
    assert!(reaches(&second));
}

#[test]
fn a_key_of_another_certificate_is_a_config_error() {
    let site = Site::empty(BOTH);
    run(&site, &["serve"]).failed(2, "server.tls: cannot read");
    issue(&site);
    let other = rcgen::KeyPair::generate().unwrap().serialize_pem();
    std::fs::write(site.folder.path().join("key.pem"), other).unwrap();
    run(&site, &["check", "--offline"]).failed(2, "is not the key of");
}
