//! The messages, as whole HTTP requests, and the rules that one in fifty of them triggers.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::Result;
use serde_json::json;
use wecom_edge::sandbox::{Organisation, Population};
use wecom_edge::wecom::crypto::Cipher;

use crate::company::Company;

pub const RULES: usize = 50;
pub const REPLY_EVERY: usize = 50;
/// Precedes a message's number in its text. Replies quote the text, so none merge and each can be traced.
pub const NUMBER_MARK: &str = "单号";

const CHATTER: [&str; 5] = [
    "好的，谢谢",
    "请问这款秋茶还有货吗？想给家里人带两盒",
    "昨天收到了，包装很仔细，味道也不错👍",
    "周末门店几点开门，可以停车吗",
    "有没有人一起拼单，满三百减五十的那个活动今晚就结束了，还差两位，要的话私聊我",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// An employee writes to the app; encrypted XML.
    Callback,
    /// A member speaks in a customer group; JSON.
    Bridge,
}

pub fn keyword(rule: usize) -> String {
    format!("口令{rule:04}号")
}

/// `count` rules as TOML, a tenth of them with patterns. The rules that messages trigger come last,
/// so that every other rule is tried first.
///
/// WeCom drops a text that the app has just sent. Replies therefore end in `signature`, which must
/// differ between appliances that get the same messages.
pub fn rules(count: usize, signature: u16) -> String {
    let vip_tag = Population::VIP_TAG;
    let rule = |n: usize| {
        let trigger = match n % 10 {
            9 => format!("pattern = '{}'", keyword(n).replace('号', "[号號]")),
            _ => format!("keywords = ['{}']", keyword(n)),
        };
        format!(
            "[[rule]]
             name = 'rule{n}'
             {trigger}
             cooldown_s = 0
             case = [
                 {{ tags = ['{vip_tag}'], private = '{{{{ customer.name }}}}，专属链接已备好：{{{{ text }}}}' }},
                 {{ relation = 'stranger', reply = '请先添加群主：{{{{ text }}}} {signature}' }},
                 {{ reply = '详情见群公告：{{{{ text }}}} {signature}' }},
             ]\n"
        )
    };
    (0..count).rev().map(rule).collect()
}

/// A series of messages that shares no id with another, of this run or of a cached database.
pub struct Traffic<'a> {
    company: &'a Company,
    kind: Kind,
    cipher: Cipher,
    first_id: u64,
    /// The groups, by number, that bridge messages come from.
    groups: Range<usize>,
}

impl<'a> Traffic<'a> {
    pub fn new(company: &'a Company, kind: Kind) -> Result<Self> {
        static LAST_SERIES: AtomicU64 = AtomicU64::new(0);
        let credentials = company.sandbox.credentials();
        let keys = &credentials.app;
        let cipher = Cipher::new(&keys.token, &keys.encoding_aes_key, &credentials.corp_id)?;
        LAST_SERIES.fetch_max(jiff::Timestamp::now().as_millisecond() as u64, Relaxed);
        // A series has room for 16 million ids.
        let first_id = LAST_SERIES.fetch_add(1, Relaxed) << 24;
        Ok(Self { company, kind, cipher, first_id, groups: 0..company.population.groups })
    }

    pub fn in_groups(self, groups: Range<usize>) -> Self {
        Self { groups, ..self }
    }

    pub fn requests(&self, count: usize) -> Vec<String> {
        (0..count).map(|number| self.request(number)).collect()
    }

    /// Bridge messages from one member of `group`, which all match a rule. They lack
    /// [`NUMBER_MARK`], so the receiver does not count their replies.
    pub fn flood_requests(&self, group: usize, count: usize) -> Vec<String> {
        let sender = self.company.population.members_of(group).next().expect("a member");
        let now = jiff::Timestamp::now().as_second();
        let request = |number| {
            let text = format!("{} {number}", keyword(0));
            self.bridge_request(self.id(number), group, sender, &text, now)
        };
        (0..count).map(request).collect()
    }

    fn id(&self, number: usize) -> u64 {
        // An odd multiplier scatters the ids, as WeCom's are, and keeps them distinct.
        (self.first_id + number as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    }

    pub fn request(&self, number: usize) -> String {
        let id = self.id(number);
        let mut rng = fastrand::Rng::with_seed(id);
        let text = match number % REPLY_EVERY {
            0 => format!("{} {NUMBER_MARK}{number} {id:x}", keyword(rng.usize(..RULES))),
            _ => format!("{} {NUMBER_MARK}{number}", CHATTER[rng.usize(..CHATTER.len())]),
        };
        let now = jiff::Timestamp::now().as_second();
        match self.kind {
            Kind::Callback => self.callback(id, &text, now, &mut rng),
            Kind::Bridge => self.bridge_message(id, &text, now, &mut rng),
        }
    }

    fn callback(&self, id: u64, text: &str, now: i64, rng: &mut fastrand::Rng) -> String {
        let credentials = self.company.sandbox.credentials();
        let (corp, agent) = (&credentials.corp_id, credentials.agent_id);
        let sender = Organisation::person_id(rng.usize(..self.company.employees));
        let message = format!(
            "<xml><ToUserName><![CDATA[{corp}]]></ToUserName>\
             <FromUserName><![CDATA[{sender}]]></FromUserName><CreateTime>{now}</CreateTime>\
             <MsgType><![CDATA[text]]></MsgType><Content><![CDATA[{text}]]></Content>\
             <MsgId>{id}</MsgId><AgentID>{agent}</AgentID></xml>"
        );
        let sealed = self.cipher.seal(rng.u128(..).to_be_bytes(), message.as_bytes());
        let nonce = rng.u32(..).to_string();
        let signature = self.cipher.sign(&now.to_string(), &nonce, &sealed);
        post(
            &format!("/callback/app?msg_signature={signature}&timestamp={now}&nonce={nonce}"),
            "Content-Type: text/xml",
            &format!(
                "<xml><ToUserName><![CDATA[{corp}]]></ToUserName>\
                 <Encrypt><![CDATA[{sealed}]]></Encrypt><AgentID><![CDATA[{agent}]]></AgentID></xml>"
            ),
        )
    }

    fn bridge_message(&self, id: u64, text: &str, now: i64, rng: &mut fastrand::Rng) -> String {
        let population = &self.company.population;
        let group = rng.usize(self.groups.clone());
        let position = rng.usize(..population.memberships / population.groups - 1);
        let sender = population.members_of(group).nth(position).expect("a member of the group");
        self.bridge_request(id, group, sender, text, now)
    }

    fn bridge_request(&self, id: u64, group: usize, sender: usize, text: &str, now: i64) -> String {
        let body = json!({
            "id": id.to_string(),
            "chat_id": Population::chat_id(group),
            "sender": Population::customer_id(sender),
            "text": text,
            "time": now,
        });
        let token = &self.company.sandbox.credentials().bridge_token;
        let headers = format!("Content-Type: application/json\r\nAuthorization: Bearer {token}");
        post("/bridge/main", &headers, &body.to_string())
    }
}

fn post(path: &str, headers: &str, body: &str) -> String {
    let length = body.len();
    format!(
        "POST {path} HTTP/1.1\r\nHost: localhost\r\n{headers}\r\nContent-Length: {length}\r\n\r\n{body}"
    )
}
