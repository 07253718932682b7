//! `kill -9`, at any moment.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use wecom_edge::sandbox::{Contact, Event, Sandbox};

use super::{ECHO, assert_echoed};
use crate::process::{Server, command};
use crate::site::{Site, wait_until};

const KILLS: usize = 200;
const SENDERS: usize = 4;
const MOST_IN_A_LIFE: usize = 2000;

/// Messages, each with a text that no other has.
#[derive(Default)]
struct Load {
    made: AtomicUsize,
    acknowledged: Mutex<BTreeSet<String>>,
    /// As a bridge would, it sends these again.
    cut_off: Mutex<Vec<(String, Event)>>,
}

impl Load {
    fn send_until_refused(&self, sandbox: &Sandbox) {
        for _ in 0..MOST_IN_A_LIFE {
            let (text, event) = { self.cut_off.lock().pop() }.unwrap_or_else(|| {
                let number = self.made.fetch_add(1, SeqCst);
                let (text, sender) = (format!("echo {number}"), format!("wm{}", number % 64));
                let event = sandbox.bridge_message(&text, None, &sender, &text);
                (text, event)
            });
            if sandbox.deliver(&event) != 200 {
                return self.cut_off.lock().push((text, event));
            }
            self.acknowledged.lock().insert(text);
        }
    }
}

#[test]
#[ignore = "long"]
fn two_hundred_kills_under_load_lose_nothing_and_repeat_nothing() {
    let mut site = Site::seeded_in_real_time(ECHO);
    let leavers = Vec::from_iter((0..KILLS).map(|number| format!("wmLeaver{number}")));
    site.sandbox.seed(|| {
        leavers.iter().for_each(|id| drop(site.sandbox.add_contact("Lin", id, Contact::named(id))))
    });
    drop(Server::ready(&site));
    let (load, mut cut_off) = (Load::default(), 0);
    for (life, leaver) in leavers.iter().enumerate() {
        let began = Instant::now();
        let mut server = Server::start(&site, command(&site.config_file(), &["serve"]));
        let start_up = began.elapsed();
        let enough = load.acknowledged.lock().len() + fastrand::usize(1..60);
        std::thread::scope(|scope| {
            for _ in 0..SENDERS {
                scope.spawn(|| load.send_until_refused(&site.sandbox));
            }
            wait_until("the load is on", || load.acknowledged.lock().len() >= enough);
            // No pull would make up for losing this callback.
            site.announce(site.sandbox.customer_removes("Lin", leaver));
            server.kill();
        });
        cut_off += load.cut_off.lock().len();
        if life % 4 == 0 {
            // And once more, while it recovers from that.
            let _killed = Server::spawn(&site, command(&site.config_file(), &["serve"]));
            std::thread::sleep(start_up.mul_f64(fastrand::f64()).min(Duration::from_secs(1)));
        }
    }

    let server = Server::ready(&site);
    let mut texts = load.acknowledged.into_inner();
    let acknowledged = texts.len();
    println!("{KILLS} kills, {acknowledged} messages acknowledged, {cut_off} requests cut off");
    assert!(cut_off >= KILLS, "the kills met no load");
    for (text, event) in load.cut_off.into_inner() {
        site.announce([event]);
        texts.insert(text);
    }
    server.settle();
    assert_eq!(site.count("inbox"), texts.len() as i64);
    assert_eq!(site.count("t_wecom_customer WHERE unfollowed"), KILLS as i64);
    assert_eq!(site.count("pragma_integrity_check WHERE integrity_check = 'ok'"), 1);
    assert_echoed(&mut site, &texts);
}
