//! Who may do what on the admin listener: roles, sessions, the throttle and the audit log.

use serde_json::{Value, json};
use ureq::http::HeaderMap;
use wecom_edge::model::time::{HOUR, MINUTE};

use crate::site::{Site, VIP_RULE};

pub const VIEWER: &str = "viewer-token-0123456789";
const SHOP: &str = "shop-token-0123456789ab";
const ERP: &str = "erp-token-0123456789abc";
const MONITOR: &str = "monitor-token-0123456789";

pub fn tokens() -> String {
    let entry =
        |(role, token)| format!("[admin.access.{role}1]\nrole = '{role}'\ntoken = '{token}'\n");
    [("viewer", VIEWER), ("shop", SHOP), ("erp", ERP), ("monitor", MONITOR)].map(entry).concat()
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Reply {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_default()
    }

    fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }
}

/// `line` is a method and a path.
fn ask(site: &Site, line: &str, headers: &[(&str, &str)]) -> Reply {
    let (method, path) = line.split_once(' ').unwrap();
    let request = ureq::http::Request::builder()
        .method(method)
        .uri(format!("http://{}{path}", site.app().admin));
    let request =
        headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
    let (head, mut body) = match method {
        "POST" | "PUT" | "PATCH" => site.http.run(request.body("").unwrap()),
        _ => site.http.run(request.body(()).unwrap()),
    }
    .unwrap()
    .into_parts();
    Reply {
        status: head.status.as_u16(),
        headers: head.headers,
        text: body.read_to_string().unwrap(),
    }
}

pub fn with_token(site: &Site, token: &str, line: &str) -> Reply {
    ask(site, line, &[("authorization", &format!("Bearer {token}"))])
}

fn admin_token(site: &Site) -> &str {
    &site.sandbox.credentials().admin_token
}

/// The cookie and the CSRF token.
fn sign_in(site: &Site, token: &str) -> (String, String) {
    let reply = with_token(site, token, "POST /session");
    assert_eq!(reply.status, 200, "{}", reply.text);
    let cookie = reply.header("set-cookie").split(';').next().unwrap();
    (cookie.into(), reply.json()["csrf_token"].as_str().unwrap().into())
}

/// Oldest first.
fn audit(site: &Site) -> Vec<String> {
    let line = |entry: &Value| {
        let [actor, action, subject] =
            ["actor", "action", "subject"].map(|key| entry[key].as_str().unwrap());
        let phones = if entry["phones"] == true { " phones" } else { "" };
        format!("{actor} {action} [{subject}]{phones} {}", entry["status"])
    };
    site.get("/v1/audit")["items"].as_array().unwrap().iter().rev().map(line).collect()
}

#[test]
fn each_role_reaches_its_own_routes_and_no_others() {
    let site = Site::ready(&tokens());
    let operations = crate::description::operations(&site);
    let reached = |token: &str| -> Vec<&str> {
        let is_let_in = |line: &str| ![401, 403].contains(&with_token(&site, token, line).status);
        let reached = operations.iter().filter(|operation| is_let_in(&operation.example));
        let everyones = ["get_session", "sign_out", "get_description"];
        reached.map(|operation| &*operation.name).filter(|name| !everyones.contains(name)).collect()
    };
    assert_eq!(reached(""), [""; 0]);
    assert_eq!(reached(SHOP), ["redeem"]);
    assert_eq!(reached(MONITOR), ["get_metrics", "get_history", "get_overview", "get_status"]);
    assert_eq!(
        reached(ERP),
        ["list_changes", "get_policy", "list_holders", "get_permissions", "check_permission"]
    );
    let viewers = reached(VIEWER);
    for operation in &operations {
        let (name, reads) = (&*operation.name, operation.example.starts_with("GET /v1/"));
        let is_private = ["export", "list_audit", "get_description"].contains(&name);
        let is_harmless = ["get_metrics", "sign_in", "say"].contains(&name);
        assert_eq!(viewers.contains(&name), (reads && !is_private) || is_harmless, "{name}");
    }
    assert_eq!(with_token(&site, VIEWER, "GET /v1/customers/wmVip?phones=true").status, 403);
    assert_eq!(with_token(&site, SHOP, "HEAD /v1/customers").status, 403);
    assert_eq!(audit(&site), ["viewer1 sign_in [] 200"], "nothing was done");
}

#[test]
fn a_weak_or_shared_token_is_refused_by_name() {
    let mut site = Site::ready("");
    let entry = |name: &str, token: &str| {
        format!("[admin.access.{name}]\nrole = 'shop'\ntoken = '{token}'")
    };
    for (config, wanted) in [
        (entry("till", "short"), "admin.access.till: give it a random token of at least 20"),
        (entry("till", admin_token(&site)), "admin.access.till: give it a token of its own"),
        ("admin.token = 'a'".into(), "admin.token: give it a random token of at least 20"),
        (entry("admin", SHOP), "admin.access.admin: choose another name"),
    ] {
        let error = site.reload(&config).unwrap_err().to_string();
        assert!(error.contains(wanted), "{error}");
    }
}

#[test]
fn a_session_changes_nothing_without_its_csrf_token_or_from_another_site() {
    let site = Site::ready(&tokens());
    let (cookie, csrf) = sign_in(&site, admin_token(&site));
    let others_csrf = sign_in(&site, VIEWER).1;
    let status = |line: &str, more: &[(&str, &str)]| {
        ask(&site, line, &[&[("cookie", &*cookie)], more].concat()).status
    };
    assert_eq!(status("GET /v1/status", &[]), 200);
    assert_eq!(status("GET /v1/export/groups", &[("sec-fetch-site", "same-site")]), 403);
    assert_eq!(status("PUT /v1/pauses/all", &[]), 403);
    assert_eq!(status("PUT /v1/pauses/all", &[("x-csrf-token", &others_csrf)]), 403);
    assert_eq!(
        status("PUT /v1/pauses/all", &[("x-csrf-token", &csrf), ("sec-fetch-site", "cross-site")]),
        403
    );
    assert_eq!(status("POST /session", &[("x-csrf-token", &csrf)]), 401, "it cannot renew itself");
    assert_eq!(site.status()["pauses"], json!([]));
    assert_eq!(status("PUT /v1/pauses/all", &[("x-csrf-token", &csrf)]), 204);
    assert_eq!(status("DELETE /session", &[("x-csrf-token", &csrf)]), 204);
    assert_eq!(status("GET /v1/status", &[]), 401);
}

#[test]
fn a_session_ends_with_its_token_or_after_twelve_hours() {
    let mut site = Site::ready(&tokens());
    let cookies = [admin_token(&site), VIEWER].map(|token| sign_in(&site, token).0);
    let names = |site: &Site| {
        cookies
            .each_ref()
            .map(|cookie| ask(site, "GET /session", &[("cookie", cookie)]).json()["name"].take())
    };
    assert_eq!(names(&site), ["admin", "viewer1"]);
    site.reload("").unwrap();
    site.clock.advance(12 * HOUR - MINUTE);
    assert_eq!(names(&site), [json!("admin"), Value::Null]);
    site.clock.advance(MINUTE);
    assert_eq!(names(&site), [Value::Null, Value::Null]);
}

#[test]
fn the_cookie_is_kept_from_scripts_and_every_reply_carries_the_policy() {
    let site = Site::ready("");
    let bearer = format!("Bearer {}", admin_token(&site));
    let cookie = |origin| {
        ask(&site, "POST /session", &[("authorization", &bearer), ("origin", origin)])
            .header("set-cookie")
            .to_owned()
    };
    assert!(cookie("http://localhost").ends_with("; HttpOnly; SameSite=Strict; Max-Age=43200"));
    assert!(
        cookie("https://localhost").ends_with("; HttpOnly; SameSite=Strict; Secure; Max-Age=43200")
    );
    assert!(!cookie("http://localhost").contains(admin_token(&site)));
    for (line, status) in [
        ("GET /", 200),
        ("GET /console/main.js", 200),
        ("GET /v1/status", 401),
        ("GET /console/../Cargo.toml", 401),
    ] {
        let reply = ask(&site, line, &[]);
        let policy = reply.header("content-security-policy");
        assert!(
            reply.status == status
                && policy.starts_with("default-src 'none'")
                && !policy.contains("unsafe"),
            "{line}"
        );
    }
    assert_eq!(
        with_token(&site, admin_token(&site), "GET /v1/customers").header("cache-control"),
        "no-store"
    );
    let tag = ask(&site, "GET /", &[]).header("etag").to_owned();
    assert_eq!(ask(&site, "GET /", &[("if-none-match", &tag)]).status, 304);
}

#[test]
fn guessing_is_throttled_and_does_not_stop_the_shop() {
    let site = Site::ready(&tokens());
    let cookie = sign_in(&site, admin_token(&site)).0;
    let guess = |n: usize| {
        with_token(&site, &format!("guess-{n}"), ["POST /session", "GET /v1/status"][n % 2]).status
    };
    assert_eq!(Vec::from_iter((0..12).map(guess)), [&[401; 10][..], &[429; 2]].concat());
    let right_guess = with_token(&site, admin_token(&site), "POST /session");
    assert_eq!((right_guess.status, right_guess.header("retry-after")), (429, "60"));
    assert_eq!(with_token(&site, VIEWER, "POST /session").status, 429);
    assert_eq!(with_token(&site, SHOP, "GET /v1/openapi.json").status, 200);
    let log = ask(&site, "GET /v1/audit", &[("cookie", &cookie)]).json();
    assert_eq!(
        [&log["items"][0]["action"], &log["items"][0]["address"]],
        ["throttled", "127.0.0.1"]
    );
    site.clock.advance(MINUTE);
    sign_in(&site, admin_token(&site));
}

#[test]
fn the_audit_log_outlasts_a_restart_and_forgets_an_erased_customer() {
    let mut site = Site::ready(VIP_RULE);
    for line in [
        "PUT /v1/pauses/rule/vip",
        "PUT /v1/pauses/rule/none",
        "GET /v1/customers/wmVip",
        "GET /v1/customers?q=13800000001&phones=true",
        "GET /v1/customers/wmFriend?phones=true",
        "GET /v1/customers/wm%56ip?phones=true",
        "GET /v1/export/groups",
        "DELETE /v1/customers/wmVip",
        "GET /v1/customers/wmVip?phones=true",
    ] {
        with_token(&site, admin_token(&site), line);
    }
    site.request("POST", "/v1/attributes/file?preview=true", "external_userid,spend\nwmFriend,1");
    site.restart();
    assert_eq!(
        audit(&site),
        [
            "admin pause_one [rule/vip] 204",
            "admin pause_one [rule/none] 404",
            "admin list_customers [] phones 200",
            "admin get_customer [wmFriend] phones 200",
            "admin get_customer [] phones 200",
            "admin export [groups] 200",
            "admin erase_customer [] 204",
            "admin get_customer [] phones 404",
            "admin import_file [preview] 200",
        ]
    );
    assert_eq!(site.get("/v1/audit?q=export")["items"].as_array().unwrap().len(), 1);
}
