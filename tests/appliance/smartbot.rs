//! The smart bot's WebSocket: late answers, kinds of message, and a link that is down.

use serde_json::{Value, json};
use wecom_edge::model::time::{MINUTE, SECOND};
use wecom_edge::sandbox::{Address, Event, Variations};

use crate::delivery::{enqueue, state};
use crate::site::{Site, wait_until};

const RULES: &str = "[[rule]]\nname = 'stock'\nkeywords = ['库存']\ncooldown_s = 0\n\
                     [[rule.case]]\nreply = '查询中'\ncall = '@SHOP@'\ndone = '有货'\n";

fn with_secret(secret: Option<&str>) -> Site {
    let mut site = Site::seeded("");
    let keys = site.sandbox.credentials();
    let (id, secret) = (&keys.bot_id, secret.unwrap_or(&keys.bot_secret));
    let url = site.sandbox.bot_socket_url();
    site.configure(&format!(
        "[smartbot]\nbot_id = '{id}'\nsecret = '{secret}'\nsocket_url = '{url}'\n{RULES}"
    ));
    site.started()
}

fn subscribed() -> Site {
    let site = with_secret(None);
    wait_until("it has subscribed", || site.status()["smartbot"] == "subscribed");
    site
}

fn push(site: &Site, event: Event) {
    let before = site.count("inbox");
    assert!(site.sandbox.bot_push(&event));
    wait_until("the frame is stored", || site.count("inbox") > before);
}

fn is_listed(site: &Site) -> bool {
    site.problems().contains(&"smartbot_disconnected smartbot".into())
}

#[test]
fn a_second_answer_and_a_late_one_arrive() {
    let mut site = subscribed();
    site.sandbox.set_variations(Variations { bot_req_id_life: MINUTE, ..Variations::default() });
    for delay in [0, 2 * MINUTE] {
        push(&site, site.sandbox.bot_message(None, "zhou", "库存"));
        site.clock.advance(delay);
        assert_eq!(site.settled(), ["zhou: 查询中", "zhou: 有货"]);
    }
}

#[test]
fn a_send_to_someone_who_never_wrote_says_why_it_waits_and_leaves_once_they_do() {
    let mut site = subscribed();
    let id = enqueue(&site, json!({"channel": "smartbot", "to": "zhou", "text": "到货"}));
    site.pass(5 * SECOND);
    assert!(site.get(&format!("/v1/messages/{id}")).to_string().contains("nobody has written"));
    push(&site, site.sandbox.bot_message(None, "zhou", "在吗"));
    assert_eq!((site.settled(), state(&site, &id)), (vec!["zhou: 到货".into()], "sent".into()));
}

#[test]
fn a_quote_is_kept_apart_and_files_and_videos_have_their_kind() {
    let mut site = subscribed();
    push(&site, site.sandbox.bot_quoting(None, "zhou", "查这单", "库存 A1024"));
    assert_eq!(site.settled().len(), 0, "a quote fires no rule");
    let extras: String =
        site.db().query_row("SELECT extras FROM inbox", [], |row| row.get(0)).unwrap();
    assert_eq!(extras.parse::<Value>().unwrap()["quote"], "库存 A1024");
    for kind in ["file", "video"] {
        push(&site, site.sandbox.bot_attachment("zhou", kind));
        assert_eq!(site.count(&format!("inbox WHERE kind = '{kind}'")), 1);
    }
}

#[test]
fn a_link_that_is_down_refused_or_evicted_is_a_problem() {
    let site = subscribed();
    assert!(!is_listed(&site));
    site.sandbox.set_reachable(Address::BotSocket, false).unwrap();
    site.sandbox.bot_drop_connection();
    wait_until("the outage is listed", || is_listed(&site));
    site.sandbox.set_reachable(Address::BotSocket, true).unwrap();
    wait_until("it is over", || !is_listed(&site));
    site.sandbox.bot_evict();
    wait_until("the eviction is listed", || is_listed(&site));

    let site = with_secret(Some("wrong"));
    wait_until("the refusal is listed", || is_listed(&site));
    assert!(site.status()["problems"].to_string().contains("smartbot.secret"));
}

#[test]
#[ignore = "takes half a minute of real time"]
fn a_link_that_goes_silent_is_a_problem_within_twenty_seconds() {
    let site = subscribed();
    site.sandbox.bot_mute(true);
    let muted = std::time::Instant::now();
    wait_until("the silence is listed", || is_listed(&site));
    assert!(muted.elapsed().as_secs() < 20);
    site.sandbox.bot_mute(false);
    wait_until("it is over", || !is_listed(&site));
}
