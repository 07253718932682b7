//! 微信客服 as a service desk, and the official route that ends in it.

mod accounts;
mod official_route;
mod sessions;
mod silence;

use serde_json::Value;

use crate::site::Site;

/// As the hint is set in [`desk_config`].
const HINT: &str = "wmVip: hint";
const HANDED_OVER: &str = "wmVip: 已为您转接人工，请稍候";
const HOURS: &str = "wmVip: nine to five";

/// WeCom's `service_state`.
const UNTOUCHED: u8 = 0;
const QUEUED: u8 = 2;
const WITH_SERVICER: u8 = 3;

const RULES: &str = r#"
[[rule]]
name = "hours"
keywords = ["营业时间"]
cooldown_s = 0
case = [{ reply = "nine to five" }]

[[rule]]
name = "vip"
keywords = ["金卡口令"]
cooldown_s = 0
case = [{ tags = ["等级/金卡"], private = "the discount", private_via = "kf" }]
"#;

/// `more` may begin with further keys of `[kf]`.
fn desk_config(more: &str) -> String {
    format!("[kf]\nhint = 'hint'\n{more}\n{RULES}{}", crate::conversations::CANCEL)
}

fn desk(more: &str) -> Site {
    Site::ready(&desk_config(more))
}

/// `wmVip` writes to the first account. Returns what people hear.
pub fn write(site: &mut Site, text: &str) -> Vec<String> {
    site.announce([site.sandbox.kf_says("wmVip", text)]);
    site.settled()
}

/// The newest message in the inbox.
pub fn newest(site: &Site) -> Value {
    site.get("/v1/inbox?limit=1")["items"][0].take()
}

/// The subjects under which the problem is listed.
pub fn listed(site: &Site, code: &str) -> Vec<String> {
    let prefix = format!("{code} ");
    site.problems().iter().filter_map(|line| line.strip_prefix(&prefix)).map(Into::into).collect()
}
