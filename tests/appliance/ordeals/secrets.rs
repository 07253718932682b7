//! No secret, token, offer code or phone number in logs, metrics, diagnoses or error replies.

use std::collections::BTreeSet;

use serde_json::json;
use wecom_edge::sandbox::{Address, EVERYTHING, Event, Fault, Receiver, When};

use crate::process::{Server, command, run};
use crate::site::{Site, wait_until};

const PHONE: &str = "13800000001";
const IN_URLS: &str = "k3yInsideAnAddress";
const SIGNING_KEY: &str = "s1gningKeyOfThisVeryTest0123456789";

fn configure(site: &mut Site) {
    let (sandbox, all) = (&site.sandbox, site.sandbox.credentials());
    let (send_url, socket_url) = (sandbox.bridge_send_url(), sandbox.bot_socket_url());
    let (webhook, bot_id, bot_secret) = (&all.webhook_key, &all.bot_id, &all.bot_secret);
    let settings = format!(
        "signing_key = '{SIGNING_KEY}'
         wecom.timeout_ms = 1000
         kf.accounts = ['@KF@']
         webhook.ops.key = '{webhook}'
         smartbot = {{ bot_id = '{bot_id}', secret = '{bot_secret}', socket_url = '{socket_url}' }}
         bridge.main.send_url = '{send_url}?key={IN_URLS}'
         org.push_url = '@SHOP@?key={IN_URLS}'
         org.grant = [{{ permissions = ['p'], departments = [1] }}]"
    );
    let rules = r#"
        offer.tea.url = "https://shop.example/{{ code }}"
        [[rule]]
        name = "gift"
        keywords = ["gift"]
        cooldown_s = 0
        case = [{ offer = "tea", private = "{{ offer.code }} {{ customer.phone }}" }]
        [[rule]]
        name = "broken"
        keywords = ["broken"]
        cooldown_s = 0
        case = [{ offer = "tea", private = "{{ offer.code|int }}{{ text|float }}" }]
        [[rule]]
        name = "order"
        keywords = ["order"]
        cooldown_s = 0
        case = [{ call = "@SHOP@?key=@KEY@", done = "{{ call.phone }}", privately = true }]"#;
    site.configure(&(settings + &rules.replace("@KEY@", IN_URLS)));
}

/// Work for every channel, each with something to hide.
fn traffic(site: &mut Site, server: &Server) {
    for keyword in ["gift", "broken", "order"] {
        site.send("wrSale", "wmVip", &format!("{keyword} {PHONE}"));
    }
    site.announce([site.sandbox.kf_says("wmVip", &format!("gift {PHONE}"))]);
    for (channel, to) in
        [("app", "lin"), ("app", "nobody"), ("webhook.ops", ""), ("smartbot", "lin")]
    {
        let body =
            json!({ "channel": channel, "to": (!to.is_empty()).then_some(to), "text": PHONE })
                .to_string();
        let (status, reply) = site.request_at(&server.admin, "POST", "/v1/messages", body);
        assert_eq!(status, 202, "{reply}");
    }
    site.request_at(&server.admin, "POST", "/v1/sync", "");
}

/// The replies to bad requests that carry `secret` wherever a caller might put one by mistake.
fn refusals(site: &Site, server: &Server, secret: &str) -> String {
    let admin = [
        ("GET", "/v1/@", ""),
        ("GET", "/v1/customers/@", ""),
        ("GET", "/v1/messages/@", ""),
        ("GET", "/v1/inbox/x@", ""),
        ("GET", "/v1/customers?limit=x@", ""),
        ("GET", "/v1/messages?state=@", ""),
        ("GET", "/v1/org/changes?cursor=x@", ""),
        ("GET", "/v1/export/@", ""),
        ("PUT", "/v1/pauses/@", ""),
        ("POST", "/v1/offers/redeem", r#"{"code": "x@"}"#),
        ("POST", "/v1/offers/redeem", r#""@""#),
        ("POST", "/v1/offers/redeem", "@"),
        ("POST", "/v1/messages", r#"{"channel": "none", "to": "@", "text": "@"}"#),
        ("POST", "/v1/messages", r#"{"channel": "app", "to": {"id": "@"}, "text": ["@"]}"#),
        ("POST", "/v1/attributes", r#"[{"phone": "@", "note": ["@"]}]"#),
        ("POST", "/v1/attributes/file", "name,fax\n@,@"),
        ("POST", "/v1/attributes/file", "@,5\n"),
        ("POST", "/v1/attributes/file", "phone,note\n\"@,x\n"),
        ("POST", "/v1/attributes/file", "phone,note\n@\0,x\n"),
    ];
    let mut replies = String::new();
    for (method, path, body) in admin {
        let [path, body] = [path, body].map(|text| text.replace('@', secret));
        // A file's faults quote its cells, for the sake of whoever sent it; but not a phone number.
        if path.ends_with("/file") && secret != PHONE {
            continue;
        }
        let (status, reply) = site.request_at(&server.admin, method, &path, body);
        assert!(status >= 400, "{method} {path}: {reply}");
        replies += &format!("{reply}\n");
    }
    for path in ["/@", "/bridge/main/@", "/callback/app?msg_signature=@", "/bridge/@"] {
        let url = format!("http://{}{}", server.public, path.replace('@', secret));
        let request = site.http.post(url).header("authorization", format!("Bearer x{secret}"));
        let mut reply = request.send(format!("<xml><Encrypt>{secret}</Encrypt></xml>")).unwrap();
        assert!(reply.status().is_client_error());
        replies += &reply.body_mut().read_to_string().unwrap();
    }
    for (receiver, status) in [(Receiver::Bridge, 400), (Receiver::App, 200)] {
        let plaintext = json!({ "id": [secret], "image_url": [secret] }).to_string();
        assert_eq!(site.sandbox.deliver(&Event { receiver, plaintext }), status);
    }
    replies
}

#[test]
fn no_secret_reaches_a_log_a_metric_or_an_error_reply() {
    let mut site = Site::seeded_in_real_time("");
    configure(&mut site);
    site.sandbox.set_shop_reply(json!({ "phone": PHONE }));
    let mut server = Server::start(&site, command(&site.config_file(), &["serve"]));
    wait_until("it is ready", || server.status()["ready"] == true);
    traffic(&mut site, &server);
    let code = |site: &Site| {
        let gift = site.sandbox.delivered().into_iter().find(|it| it.text.contains(' '));
        Some(gift?.text.split_once(' ').filter(|(_, phone)| phone.contains(PHONE))?.0.to_owned())
    };
    wait_until("a code has arrived", || code(&site).is_some());

    let (code, all) = (code(&site).unwrap(), site.sandbox.credentials().clone());
    let mut secrets = BTreeSet::from([PHONE, IN_URLS, SIGNING_KEY, &code].map(String::from));
    secrets.extend([all.app_secret, all.directory_secret, all.bot_secret, all.webhook_key]);
    secrets.extend([all.app.token, all.app.encoding_aes_key, all.bridge_token, all.admin_token]);
    secrets.extend([all.directory.token, all.directory.encoding_aes_key]);
    let mut shown = String::new();
    for secret in [PHONE, &code, &site.sandbox.credentials().admin_token] {
        shown += &refusals(&site, &server, secret);
    }

    let silence = Fault::Silence { lasts: 0, has_effect: false };
    let statuses = [200, 302, 403, 500].map(Fault::Status);
    let errcodes = [42001, 40058, 45033].map(Fault::Errcode);
    // The last shuts endpoints for a while.
    let others = [silence, Fault::StallBefore(1200), Fault::Errcode(60020)];
    for fault in [&statuses[..], &errcodes, &others].concat() {
        let before = site.sandbox.total_calls();
        site.sandbox.fail(EVERYTHING, fault, When::always());
        traffic(&mut site, &server);
        wait_until("calls have failed", || site.sandbox.total_calls() > before);
        let checked = run(&site.config_file(), &["check"]);
        shown += &(checked.stdout + &checked.stderr + &server.status().to_string());
        site.sandbox.clear_faults();
        secrets.extend(site.sandbox.access_tokens());
    }
    for address in [Address::Primary, Address::Bridge, Address::Shop, Address::BotSocket] {
        site.sandbox.set_reachable(address, false).unwrap();
    }
    site.sandbox.bot_drop_connection();
    traffic(&mut site, &server);
    let broken = std::fs::read_to_string(site.config_file()).unwrap().replace(IN_URLS, "\"\" ");
    std::fs::write(site.config_file(), broken).unwrap();
    server.signal("HUP");
    wait_until("the reload is refused", || server.log().contains("nothing was reloaded"));
    shown += &site.request_at(&server.admin, "GET", "/metrics", "").1;
    server.signal("TERM");
    assert_eq!(server.wait(), 0);
    shown += &server.log();

    for sign in ["wecom_messages_received_total", "timed out", "60020", "cannot be rendered"] {
        assert!(shown.contains(sign), "the run never showed {sign:?}");
    }
    let leaks = shown.lines().filter(|line| secrets.iter().any(|secret| line.contains(secret)));
    assert_eq!(Vec::from_iter(leaks), [""; 0]);
}
