//! What systemd and Kubernetes expect of `serve`.

use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixDatagram;
use std::process::{Command, Stdio};
use std::time::Duration;

use wecom_edge::sandbox::{EVERYTHING, Fault, When};

use crate::operator::{run, under_load};
use crate::process::Server;
use crate::site::{Site, wait_until};

/// `serve` as systemd runs it.
struct Service {
    server: Server,
    notices: UnixDatagram,
}

impl Service {
    /// Returns once it has reported that it is ready.
    fn start(site: &Site, socket: Option<&TcpListener>) -> Self {
        let notify = site.folder.path().join("notify");
        std::fs::remove_file(&notify).ok();
        let notices = UnixDatagram::bind(&notify).unwrap();
        notices.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        // The shell moves the socket from stdin to descriptor 3, which safe Rust cannot do.
        let script = r#"LISTEN_PID=$$ WATCHDOG_PID=$$ exec "$@" 3<&0 </dev/null"#;
        let stdin = socket.map(|socket| OwnedFd::from(socket.try_clone().unwrap()));
        let mut serve = Command::new("sh");
        (serve.args(["-c", script, "sh", env!("CARGO_BIN_EXE_wecom-edge"), "serve", "--config"]))
            .arg(site.config_file())
            .env("LISTEN_FDS", if socket.is_some() { "1" } else { "0" })
            .env("NOTIFY_SOCKET", notify)
            .env("WATCHDOG_USEC", "2000000")
            .stdin(stdin.map_or(Stdio::null(), Stdio::from));
        let service = Self { server: Server::start(site, serve), notices };
        service.await_notice("READY=1");
        service
    }

    fn await_notice(&self, wanted: &str) {
        loop {
            let mut notice = [0; 64];
            self.notices.recv(&mut notice).unwrap();
            if notice.starts_with(wanted.as_bytes()) {
                return;
            }
        }
    }

    fn stop(mut self) {
        self.server.signal("TERM");
        self.await_notice("STOPPING=1");
        assert_eq!(self.server.wait(), 0);
    }
}

#[test]
fn restarts_under_load_on_an_inherited_socket_fail_no_request() {
    let site = Site::seeded("");
    let socket = TcpListener::bind("127.0.0.1:0").unwrap();
    let public = socket.local_addr().unwrap().to_string();
    let (_service, acknowledged) = under_load(&site, &public, |acknowledged| {
        let serve_a_while = || {
            let (service, before) = (Service::start(&site, Some(&socket)), acknowledged());
            wait_until("it has served some", || acknowledged() > before + 50);
            service
        };
        serve_a_while().stop();
        serve_a_while().stop();
        serve_a_while()
    });
    assert_eq!(site.count("inbox"), acknowledged);
}

#[test]
fn readiness_and_the_watchdog_do_not_wait_for_an_import() {
    let site = Site::seeded("");
    site.sandbox.fail(EVERYTHING, Fault::Status(502), When::always());
    let service = Service::start(&site, None);
    let url = format!("http://{}/ready", service.server.public);
    assert_eq!(site.http.get(url).call().unwrap().status(), 200);
    service.await_notice("WATCHDOG=1");
    service.await_notice("WATCHDOG=1");
    assert!(run(&site, &["status"]).succeeded().contains("not ready"));
}

#[test]
fn a_start_sweeps_the_spools_that_a_crash_left() {
    let mut site = Site::ready("");
    let [spool, other] = [".tmpA1b2C3", ".tmp-notes.txt"].map(|name| site.data_dir().join(name));
    [&spool, &other].into_iter().for_each(|file| std::fs::write(file, "text").unwrap());
    site.restart();
    assert_eq!((spool.exists(), other.exists()), (false, true));
}
