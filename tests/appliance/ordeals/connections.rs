//! Connections that say nothing, or say it a byte at a time, keep no callback out.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use crate::process::{Server, command, wrapped};
use crate::site::{Site, wait_until};

const CROWD: usize = 5000;
const CALLBACKS: usize = 20;

/// What each kind says at first, and whether it then dribbles.
const KINDS: [(&str, bool); 5] = [
    ("", false),
    ("GET /health HTTP/1.1\r\nhost: x\r\n\r\n", false),
    ("POST /callback/app HTTP/1.1\r\nx-slow: ", true),
    ("POST /callback/app HTTP/1.1\r\nhost: x\r\ncontent-length: 900\r\n\r\n", true),
    ("POST /callback/app HTTP/1.1\r\nhost: x\r\ncontent-length: 900000\r\n\r\n", true),
];

fn connect(address: &str, kind: usize) -> TcpStream {
    let mut stream = TcpStream::connect(address).unwrap();
    // Enough of a large body to want one of the few places for those.
    let body = if kind == KINDS.len() - 1 { "x".repeat(20_000) } else { String::new() };
    stream.write_all((KINDS[kind].0.to_owned() + &body).as_bytes()).ok();
    stream.set_nonblocking(true).unwrap();
    stream
}

fn is_open(mut stream: &TcpStream, kind: usize) -> bool {
    if KINDS[kind].1 {
        stream.write_all(b"x").ok();
    }
    stream
        .read(&mut [0; 1024])
        .map_or_else(|error| error.kind() == ErrorKind::WouldBlock, |n| n > 0)
}

/// Delivers callbacks while the server holds at least `held` connections, replacing those it closes.
fn besiege(descriptors: usize, held: usize) {
    wecom_edge::app::raise_descriptor_limit(2 * CROWD as u64).unwrap();
    let site = Site::seeded_in_real_time("");
    let serve = command(&site.config_file(), &["serve", "--log-level", "info"]);
    let server =
        Server::start(&site, wrapped(&["prlimit", &format!("--nofile={descriptors}")], &serve));
    let holds = || std::fs::read_dir(format!("/proc/{}/fd", server.id())).unwrap().count();
    let mut crowd: Vec<Option<TcpStream>> = (0..CROWD).map(|_| None).collect();
    let (mut sent, mut among_the_crowd, mut slowest) = (0, 0, Duration::ZERO);
    wait_until("enough callbacks have met the whole crowd", || {
        for (at, place) in crowd.iter_mut().enumerate() {
            let kind = at % KINDS.len();
            if !place.as_ref().is_some_and(|stream| is_open(stream, kind)) {
                *place = Some(connect(&server.public, kind));
            }
        }
        for _ in 0..5 {
            among_the_crowd += usize::from(holds() >= held);
            let began = Instant::now();
            // On a new connection, as WeCom's are, and within its five seconds.
            assert_eq!(site.sandbox.deliver_all(&[site.sandbox.staff_says("lin", "hi")], 1), [200]);
            (sent, slowest) = (sent + 1, slowest.max(began.elapsed()));
        }
        among_the_crowd >= CALLBACKS
    });
    println!("with {descriptors} descriptors, the slowest of {sent} callbacks took {slowest:?}");
    assert_eq!(site.count("inbox"), sent);
    wait_until("only those that finished a request are left", || {
        let mut open = crowd.iter().flatten().zip((0..KINDS.len()).cycle());
        !open.any(|(stream, kind)| kind != 1 && is_open(stream, kind))
    });
    assert!(server.log().lines().count() < 100, "{}", server.log());
}

#[test]
#[ignore = "long"]
fn callbacks_get_through_five_thousand_idle_and_dribbling_connections() {
    besiege(2 * CROWD, CROWD);
    // Now there are more of them than it can hold.
    besiege(1024, 300);
}
