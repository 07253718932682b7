//! What people really send, and events whose details are easy to get wrong.

mod events;
mod kinds;
mod words;

use serde_json::Value;

use crate::site::Site;

/// Answers `玫瑰` and `龙井`, and looks an order up in the shop.
const RULES: &str = r#"
[[rule]]
name = "roses"
keywords = ["玫瑰"]
cooldown_s = 0
case = [{ reply = "rose tea" }]

[[rule]]
name = "longjing"
keywords = ["龙井"]
cooldown_s = 0
case = [{ reply = "in stock" }]

[[rule]]
name = "look up"
keywords = ["查这单"]
cooldown_s = 0
case = [{ reply = "looking", call = "@SHOP@", done = "found" }]
"#;

fn shop_config(more: &str) -> String {
    let texts = "[kf]\nhint = ''\n[messages]\nask_to_type = 'please type'";
    format!("{texts}\n{more}\n{RULES}{}", crate::conversations::CANCEL)
}

fn shop(more: &str) -> Site {
    Site::ready(&shop_config(more))
}

/// With a smart bot called `Shop Helper`, connected by URL.
fn shop_with_smart_bot(more: &str) -> Site {
    let mut site = Site::seeded("");
    let keys = site.sandbox.credentials().bot.clone();
    site.configure(&shop_config(&format!(
        "[smartbot]\nname = 'Shop Helper'\ntoken = '{}'\nencoding_aes_key = '{}'\n{more}",
        keys.token, keys.encoding_aes_key
    )));
    site.started()
}

/// The body of the latest call to the shop.
fn last_call(site: &Site) -> Value {
    site.sandbox.shop_requests().last().unwrap().body.parse().unwrap()
}
