//! A damaged database and a dead worker end the process, so that nothing limps on unnoticed.

use std::fs;
use std::os::unix::fs::FileExt;

use rusqlite::Connection;

use super::ECHO;
use crate::process::{Server, command};
use crate::site::{Site, wait_until};

const PAGE: usize = 4096;
const REMEDY: &str = "wecom-edge restore --from";

/// A stopped appliance's database, with something in most tables.
fn used_site() -> (Site, std::path::PathBuf) {
    let mut site = Site::seeded_in_real_time(ECHO);
    let mut server = Server::ready(&site);
    site.send("wrSale", "wmVip", "echo");
    server.settle();
    server.signal("TERM");
    assert_eq!(server.wait(), 0);
    let database = site.data_dir().join("wecom-edge.db");
    (site, database)
}

fn serve(site: &Site) -> Server {
    Server::spawn(site, command(&site.config_file(), &["serve"]))
}

#[track_caller]
fn assert_ends(mut server: Server, because: &str) {
    wait_until("it exits", || server.has_exited());
    let log = server.log();
    assert!(server.wait() == 1 && log.lines().last().unwrap().contains(because), "{log}");
}

#[test]
fn a_damaged_file_is_refused_with_the_remedy_and_left_as_it_is() {
    let (site, database) = used_site();
    let good = fs::read(&database).unwrap();
    for damaged in [vec![0xff; 3 * PAGE], good[..good.len() / 2].to_vec(), good[..60].to_vec()] {
        fs::write(&database, &damaged).unwrap();
        assert_ends(serve(&site), REMEDY);
        assert!(fs::read(&database).unwrap() == damaged);
    }
}

/// A start does not read every page, so some damage is met later, or never.
#[test]
#[ignore = "long"]
fn whichever_page_is_damaged_it_either_works_or_exits_with_the_remedy() {
    let (site, database) = used_site();
    let (good, mut exits) = (fs::read(&database).unwrap(), 0);
    for page in 0..good.len() / PAGE {
        fs::remove_dir_all(site.data_dir()).unwrap();
        fs::create_dir(site.data_dir()).unwrap();
        let mut damaged = good.clone();
        damaged[page * PAGE..][..PAGE].fill(0xff);
        fs::write(&database, damaged).unwrap();
        let (mut server, sandbox) = (serve(&site), &site.sandbox);
        let before = sandbox.delivered_count();
        let mut traffic = sandbox.customer_removes("Lin", "wmFriend");
        traffic.extend(sandbox.re_add_contact("Lin", "wmFriend"));
        traffic.extend(sandbox.member_updates(1));
        traffic.push(sandbox.bridge_message(&format!("page-{page}"), None, "wmVip", "echo"));
        let mut works = server.listens(&site) && sandbox.announce(traffic).is_ok();
        wait_until(&format!("it answers or exits, with page {} damaged", page + 1), || {
            works &= !server.has_exited();
            server.has_exited() || (works && sandbox.delivered_count() > before)
        });
        if !works {
            assert_ends(server, REMEDY);
            exits += 1;
        }
    }
    println!("{exits} of {} pages ended the process", good.len() / PAGE);
    assert!(exits > 0);
}

#[test]
fn damage_under_a_running_process_ends_it() {
    let (site, database) = used_site();
    let server = Server::ready(&site);
    server.settle();
    // Another connection's commit makes the server drop the pages that it has cached.
    let db = Connection::open(&database).unwrap();
    db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    let rubbish = vec![0xff; database.metadata().unwrap().len() as usize - PAGE];
    let file = fs::File::options().write(true).open(&database).unwrap();
    file.write_all_at(&rubbish, PAGE as u64).unwrap();
    db.execute_batch("PRAGMA user_version = 1").unwrap();
    assert_ends(server, REMEDY);
}
