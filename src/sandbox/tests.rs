//! Shows, over real sockets, that the sandbox refuses what WeCom refuses.

mod api;
mod channels;
mod faults;

use std::ops::Deref;
use std::time::Duration;

use serde_json::Value;

use super::{Contact, Sandbox, callbacks};
use crate::model::time::Clock;

/// A sandbox with one employee, tag, customer and group, and a client for it.
struct Fixture {
    sandbox: Sandbox,
    clock: Clock,
    agent: ureq::Agent,
}

impl Deref for Fixture {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Fixture {
    fn new() -> Self {
        let clock = Clock::manual(1_800_000_000_000);
        let sandbox = Sandbox::start(clock.clone()).unwrap();
        sandbox.seed(|| {
            sandbox.add_staff("QiuYue", "邱月", &[]);
            sandbox.create_tag_group("etLevels", "等级");
            sandbox.create_tag("etLevels", "etGold", "金卡");
            let contact =
                Contact { tags: &["etGold"], personal_tags: &["VIP"], ..Contact::named("小满") };
            sandbox.add_contact("QiuYue", "wmA", contact);
            sandbox.create_group("wrG", "会员群", "QiuYue", &["wmA"]);
        });
        Self { sandbox, clock, agent: callbacks::agent(Duration::from_secs(20)) }
    }

    fn fetch(&self, url: &str, body: Option<Value>) -> Value {
        let reply = match body {
            Some(body) => self.agent.post(url).send(body.to_string()),
            None => self.agent.get(url).call(),
        };
        serde_json::from_slice(&reply.unwrap().body_mut().read_to_vec().unwrap()).unwrap()
    }

    fn gettoken(&self, secret: &str) -> Value {
        let query = format!("corpid={}&corpsecret={secret}", self.credentials.corp_id);
        self.fetch(&format!("{}/cgi-bin/gettoken?{query}", self.api_base()), None)
    }

    fn url(&self, secret: &str, path: &str) -> String {
        let token = self.gettoken(secret);
        let separator = if path.contains('?') { '&' } else { '?' };
        format!(
            "{}/cgi-bin/{path}{separator}access_token={}",
            self.api_base(),
            text(&token["access_token"])
        )
    }

    fn app_url(&self, path: &str) -> String {
        self.url(&self.credentials.app_secret, path)
    }

    fn get(&self, path: &str) -> Value {
        self.fetch(&self.app_url(path), None)
    }

    fn post(&self, path: &str, body: Value) -> Value {
        self.fetch(&self.app_url(path), Some(body))
    }

    fn texts(&self) -> Vec<String> {
        self.delivered().into_iter().map(|message| message.text).collect()
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn count(value: &Value) -> usize {
    value.as_array().map_or(0, Vec::len)
}

/// The text of an element that is wrapped in CDATA.
fn element<'a>(xml: &'a str, name: &str) -> &'a str {
    xml.split_once(&format!("<{name}><![CDATA[")).unwrap().1.split_once("]]>").unwrap().0
}
