//! Sends events to the appliance, signed and encrypted as WeCom does it.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Context, ensure};
use parking_lot::Mutex;
use serde_json::json;
use ureq::Agent;

use super::channel::bot;
use super::credentials::random_text;
use super::event::Xml;
use super::{CallbackKeys, Credentials, Event, Receiver, Sandbox};
use crate::wecom::crypto::Cipher;

const VERIFY_DEADLINE: Duration = Duration::from_secs(1);
const DELIVERY_DEADLINE: Duration = Duration::from_secs(5);

pub struct CallbackSender {
    /// The appliance's base URL, once `connect` has been called.
    appliance: Mutex<Option<String>>,
    agent: Agent,
    app: Cipher,
    directory: Cipher,
    bot: Cipher,
}

impl CallbackSender {
    pub fn new(credentials: &Credentials) -> anyhow::Result<Self> {
        let cipher = |keys: &CallbackKeys, id| Cipher::new(&keys.token, &keys.encoding_aes_key, id);
        Ok(Self {
            appliance: Mutex::default(),
            agent: agent(DELIVERY_DEADLINE),
            app: cipher(&credentials.app, &credentials.corp_id)?,
            directory: cipher(&credentials.directory, &credentials.corp_id)?,
            bot: cipher(&credentials.bot, "")?,
        })
    }

    /// The receiver's path on the appliance, and its cipher. A bridge has no cipher.
    fn route(&self, receiver: Receiver) -> (&'static str, Option<&Cipher>) {
        match receiver {
            Receiver::App => ("/callback/app", Some(&self.app)),
            Receiver::Directory => ("/callback/directory", Some(&self.directory)),
            Receiver::SmartBot => ("/callback/smartbot", Some(&self.bot)),
            Receiver::Bridge => ("/bridge/main", None),
        }
    }

    fn url(&self, path_and_query: &str) -> Option<String> {
        Some(format!("{}{path_and_query}", self.appliance.lock().as_ref()?))
    }
}

pub(super) fn agent(deadline: Duration) -> Agent {
    let config = Agent::config_builder().proxy(None).max_redirects(0).http_status_as_error(false);
    config.timeout_global(Some(deadline)).build().into()
}

impl Sandbox {
    /// Names the appliance's public listener, such as `http://127.0.0.1:8080`.
    pub fn connect(&self, public_base_url: &str) {
        *self.callbacks.appliance.lock() = Some(public_base_url.trim_end_matches('/').to_owned());
    }

    /// Checks a callback URL as WeCom's admin console does: the appliance must answer with the
    /// decrypted `echostr` within a second.
    pub fn verify_url(&self, receiver: Receiver) -> anyhow::Result<()> {
        let (path, cipher) = self.callbacks.route(receiver);
        let echo = fastrand::u128(..).to_string();
        let (query, sealed) = self.sign(cipher.context("a bridge has no URL check")?, &echo);
        let sealed: String = form_urlencoded::byte_serialize(sealed.as_bytes()).collect();
        let url = self.callbacks.url(&format!("{path}?{query}&echostr={sealed}"));
        let mut reply = agent(VERIFY_DEADLINE).get(url.context("call `connect` first")?).call()?;
        let (status, body) = (reply.status(), reply.body_mut().read_to_string()?);
        ensure!(status == 200 && body == echo, "{path} answered {status} {body:?}, not {echo}");
        Ok(())
    }

    /// The path with its query, and the body, of a POST that delivers `event`. A bridge's message
    /// also needs the bearer token.
    pub fn seal(&self, event: &Event) -> (String, String) {
        let (path, cipher) = self.callbacks.route(event.receiver);
        let Some(cipher) = cipher else { return (path.to_owned(), event.plaintext.clone()) };
        let (query, sealed) = self.sign(cipher, &event.plaintext);
        let envelope = || {
            Xml::default().text("ToUserName", &self.credentials.corp_id).text("Encrypt", &sealed)
        };
        let body = match event.receiver {
            Receiver::SmartBot => json!({ "encrypt": sealed }).to_string(),
            Receiver::App => {
                envelope().text("AgentID", &self.credentials.agent_id.to_string()).finish()
            }
            _ => envelope().finish(),
        };
        (format!("{path}?{query}"), body)
    }

    /// Sends once and gives the HTTP status, or 0 if none came within WeCom's five seconds.
    pub fn deliver(&self, event: &Event) -> u16 {
        self.post(&self.callbacks.agent, event).unwrap_or(0)
    }

    /// Sends over several kept-alive connections at once. The statuses are in the events' order.
    pub fn deliver_all(&self, events: &[Event], connections: usize) -> Vec<u16> {
        let next = AtomicUsize::new(0);
        let statuses = Mutex::new(vec![0; events.len()]);
        let send = || {
            let agent = agent(DELIVERY_DEADLINE);
            loop {
                let index = next.fetch_add(1, Relaxed);
                let Some(event) = events.get(index) else { break };
                let status = self.post(&agent, event).unwrap_or(0);
                statuses.lock()[index] = status;
            }
        };
        std::thread::scope(|scope| {
            for _ in 0..connections.max(1).min(events.len()) {
                scope.spawn(send);
            }
        });
        statuses.into_inner()
    }

    /// Sends in order, and fails at the first answer that is not 200.
    pub fn announce(&self, events: impl AsRef<[Event]>) -> anyhow::Result<()> {
        for event in events.as_ref() {
            let status = self.post(&self.callbacks.agent, event)?;
            ensure!(status == 200, "the appliance answered {status} to {}", event.plaintext);
        }
        Ok(())
    }

    fn post(&self, agent: &Agent, event: &Event) -> anyhow::Result<u16> {
        let (path_and_query, body) = self.seal(event);
        let request =
            agent.post(self.callbacks.url(&path_and_query).context("call `connect` first")?);
        let request = match event.receiver {
            Receiver::App | Receiver::Directory => request.content_type("text/xml"),
            Receiver::SmartBot => request.content_type("application/json"),
            Receiver::Bridge => request
                .content_type("application/json")
                .header("authorization", format!("Bearer {}", self.credentials.bridge_token)),
        };
        let mut reply = request.send(body)?;
        // Reading to the end frees the connection for the next event.
        let answer = reply.body_mut().read_to_vec()?;
        if event.receiver == Receiver::SmartBot && reply.status() == 200 && !answer.is_empty() {
            bot::passive_reply(&mut self.state(), &self.callbacks.bot, event, &answer);
        }
        Ok(reply.status().as_u16())
    }

    /// Encrypts `plaintext`, and returns the signed query and the ciphertext.
    fn sign(&self, cipher: &Cipher, plaintext: &str) -> (String, String) {
        let (timestamp, nonce) = (self.state().unix_seconds.to_string(), random_text(10));
        let sealed = cipher.seal(fastrand::u128(..).to_be_bytes(), plaintext.as_bytes());
        let signature = cipher.sign(&timestamp, &nonce, &sealed);
        (format!("msg_signature={signature}&timestamp={timestamp}&nonce={nonce}"), sealed)
    }
}
