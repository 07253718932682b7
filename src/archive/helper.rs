//! The archive's three calls: pull a page, decrypt a record and fetch a file.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::Value;

use super::error::{Error, codes};
use super::process::{Launcher, Process};
use super::protocol::{self, Network, Reply, Request};

use crate::config::Config;
use crate::config::archive::PrivateKey;
use crate::config::wecom::Wecom;
use crate::model::json;

/// A record as it is pulled, still encrypted.
#[derive(Debug, Clone, Deserialize)]
pub struct Row {
    pub seq: u64,
    #[serde(default)]
    pub msgid: String,
    #[serde(default, rename = "publickey_ver")]
    pub key_version: u32,
    #[serde(default)]
    encrypt_random_key: String,
    #[serde(default)]
    encrypt_chat_msg: String,
}

#[derive(Deserialize)]
struct Page {
    #[serde(default)]
    errcode: i64,
    chatdata: Option<Vec<Row>>,
}

/// A running helper whose library is loaded and initialised.
pub struct Helper(Process);

impl Helper {
    pub fn start(launcher: &Launcher, config: &Config) -> Result<Self, Error> {
        let archive = config.archive.as_ref().ok_or(Error::NotConfigured)?;
        let network = network(&config.wecom);
        // One call may make two requests, for a token and for the data.
        let timeout = Duration::from_secs(2 * network.timeout_s as u64 + 1);
        // Given a bare file name, the dynamic loader would search the system's folders instead.
        let library = std::path::absolute(&*archive.library)
            .map_err(|error| Error::Unloadable(error.to_string()))?;
        let mut process = Process::launch(launcher, timeout)?;
        process.call(&Request::Load { version: protocol::VERSION, library })?;
        process.call(&Request::Init {
            corp_id: config.wecom.corp_id.clone(),
            secret: archive.secret.expose().into(),
            network,
        })?;
        Ok(Self(process))
    }

    /// Up to `limit` rows that follow `after`, in order. There are none once all has been read.
    pub fn pull(&mut self, after: u64, limit: u32) -> Result<Vec<Row>, Error> {
        let text = self.call_for_text(&Request::Pull { after, limit })?;
        let page: Page =
            json::parse(text.as_bytes()).map_err(|_| Error::Code(codes::UNPARSABLE))?;
        if page.errcode != 0 {
            return Err(Error::Code(page.errcode));
        }
        let mut rows = page.chatdata.unwrap_or_default();
        rows.retain(|row| row.seq > after);
        rows.sort_by_key(|row| row.seq);
        Ok(rows)
    }

    /// `None` if the row is damaged or the key is wrong. An error means that the helper has ended.
    pub fn decrypt(&mut self, row: &Row, key: &PrivateKey) -> Result<Option<Value>, Error> {
        let wrapped = BASE64_STANDARD.decode(&row.encrypt_random_key);
        let Some(key) = wrapped.ok().and_then(|wrapped| key.decrypt(&wrapped)) else {
            return Ok(None);
        };
        let request = Request::Decrypt { key, message: row.encrypt_chat_msg.clone() };
        let text = match self.call_for_text(&request) {
            Err(error) if error.is_transient() => self.call_for_text(&request),
            text => text,
        };
        match text {
            Ok(text) => Ok(json::parse(text.as_bytes()).ok().filter(Value::is_object)),
            Err(error) if error.ends_the_helper() => Err(error),
            Err(_) => Ok(None),
        }
    }

    pub fn fetch_file(&mut self, id: &str, max_bytes: usize) -> Result<Vec<u8>, Error> {
        let (mut file, mut index) = (Vec::new(), String::new());
        loop {
            let request = Request::Fetch { file_id: id.into(), index };
            let Reply::Piece { base64, next_index } = self.0.call(&request)? else {
                return Err(Error::Mismatched);
            };
            BASE64_STANDARD.decode_vec(&base64, &mut file).map_err(|_| Error::Mismatched)?;
            match next_index {
                _ if file.len() > max_bytes => return Err(Error::TooLarge),
                None => return Ok(file),
                // An endless series of empty pieces would never reach `max_bytes`.
                Some(_) if base64.is_empty() => return Err(Error::Code(codes::UNPARSABLE)),
                Some(next) => index = next,
            }
        }
    }

    fn call_for_text(&mut self, request: &Request) -> Result<String, Error> {
        match self.0.call(request)? {
            Reply::Text(text) => Ok(text),
            _ => Err(Error::Mismatched),
        }
    }
}

/// The library wants the proxy's address and login separately, and its timeout in whole seconds.
fn network(wecom: &Wecom) -> Network {
    let timeout_s = (wecom.timeout_ms.0 / 1000.0).ceil() as i32;
    let mut network = Network { timeout_s, ..Network::default() };
    let proxy = wecom.proxy.as_ref().and_then(|proxy| ureq::Proxy::new(proxy.expose()).ok());
    if let Some(proxy) = proxy {
        let scheme = proxy.uri().scheme_str().unwrap_or("http");
        network.proxy = format!("{scheme}://{}:{}", proxy.host(), proxy.port());
        if let Some(user) = proxy.username() {
            network.proxy_login = format!("{user}:{}", proxy.password().unwrap_or_default());
        }
    }
    network
}
