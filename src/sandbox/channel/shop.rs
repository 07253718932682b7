//! A stand-in for one of the company's own systems: it records what it gets and answers with JSON.

use std::collections::BTreeMap;

use axum::http::request::Parts;
use serde_json::{Value, json};

use crate::sandbox::state::State;
use crate::sandbox::{Address, Sandbox};

#[derive(Debug, Clone)]
pub struct ShopRequest {
    pub method: String,
    /// With its query.
    pub path: String,
    /// By name in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

#[derive(Default)]
pub struct Shop {
    requests: Vec<ShopRequest>,
    reply: Option<Value>,
}

impl Sandbox {
    /// Any path under this URL reaches the shop too.
    pub fn shop_url(&self) -> String {
        format!("http://{}/shop", self.server.address(Address::Shop))
    }

    /// Sets the JSON with which the shop answers every request. The default is `{}`.
    pub fn set_shop_reply(&self, reply: Value) {
        self.state().channels.shop.reply = Some(reply);
    }

    /// The requests that took effect; `calls(SHOP)` also counts those that a fault refused.
    pub fn shop_requests(&self) -> Vec<ShopRequest> {
        self.state().channels.shop.requests.clone()
    }
}

pub fn receive(state: &mut State, head: &Parts, body: &[u8]) -> Value {
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    let shop = &mut state.channels.shop;
    shop.requests.push(ShopRequest {
        method: head.method.to_string(),
        path: head.uri.to_string(),
        headers: head
            .headers
            .iter()
            .map(|(name, value)| (name.to_string(), text(value.as_bytes())))
            .collect(),
        body: text(body),
    });
    shop.reply.clone().unwrap_or_else(|| json!({}))
}
