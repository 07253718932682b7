//! Reading 微信客服 (developer documentation, pages 94670 and 94665).

use serde::Deserialize;
use serde_json::json;

use super::client::{Client, Credential::App, JSON, Request};
use super::errcode::CallError;
use super::event::Content;

pub const STALE_DOORBELL_TOKEN: i64 = 95007;
const FROM_CUSTOMER: i64 = 3;

#[derive(Debug, Clone, PartialEq)]
pub enum Item {
    Said { id: String, visitor: String, at_s: Option<i64>, content: Content },
    Entered { id: String, visitor: String, at_s: Option<i64>, welcome_code: Option<String> },
    SendFailed { msgid: String, reason: &'static str },
}

pub struct Pulled {
    pub items: Vec<Item>,
    pub next_cursor: Option<String>,
    /// It can be true of an empty page.
    pub has_more: bool,
}

/// Reads one entry by itself, so that an odd one cannot stall the cursor.
fn read_item(entry: &serde_json::Value) -> Option<Item> {
    let text = |pointer| {
        entry.pointer(pointer)?.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
    };
    let (id, at_s) = (text("/msgid")?, entry["send_time"].as_i64());
    if entry["origin"] == FROM_CUSTOMER {
        let content = match (text("/text/content"), text("/image/media_id")) {
            (Some(text), _) => Content::Text(text),
            (_, Some(media_id)) => Content::Image { media_id },
            _ => Content::Other,
        };
        return Some(Item::Said { id, visitor: text("/external_userid")?, at_s, content });
    }
    match text("/event/event_type")?.as_str() {
        "enter_session" => Some(Item::Entered {
            id,
            visitor: text("/event/external_userid")?,
            at_s,
            welcome_code: text("/event/welcome_code"),
        }),
        "msg_send_fail" => Some(Item::SendFailed {
            msgid: text("/event/fail_msgid")?,
            reason: match entry["event"]["fail_type"].as_i64().unwrap_or_default() {
                1 => "the account was deleted",
                2 => "the app is closed",
                4 => "the 48 hours had passed",
                5 => "the conversation was closed",
                6 => "over five messages",
                8 => "the company is not verified",
                10 => "the visitor refuses messages",
                11 => "no member has signed in to the WeCom app",
                12 => "this type of message is forbidden",
                13 => "a security limit",
                _ => "no reason given",
            },
        }),
        _ => None,
    }
}

impl Client {
    pub fn kf_messages(
        &self,
        account: &str,
        cursor: Option<&str>,
        token: Option<&str>,
    ) -> Result<Pulled, CallError> {
        #[derive(Deserialize)]
        struct Reply {
            next_cursor: Option<String>,
            has_more: Option<i64>,
            msg_list: Option<Vec<serde_json::Value>>,
        }
        let mut request = json!({"open_kfid": account, "limit": 1000});
        for (name, value) in [("cursor", cursor), ("token", token)] {
            if let Some(value) = value {
                request[name] = value.into();
            }
        }
        let reply: Reply = self.call_json(&Request {
            // These have a strict quota of their own, whose block must not stop a doorbell's pull.
            gate: token.is_none().then_some("kf/sync_msg (no token)"),
            body: Some((JSON, request.to_string().as_bytes())),
            ..Request::to("kf/sync_msg", Some(App))
        })?;
        Ok(Pulled {
            items: reply.msg_list.iter().flatten().filter_map(read_item).collect(),
            next_cursor: reply.next_cursor.filter(|cursor| !cursor.is_empty()),
            has_more: reply.has_more == Some(1),
        })
    }

    pub fn kf_entry_link(&self, account: &str) -> Result<String, CallError> {
        #[derive(Deserialize)]
        struct Reply {
            url: String,
        }
        let request = json!({"open_kfid": account, "scene": "wecom_edge"});
        Ok(self.post::<Reply>(App, "kf/add_contact_way", &request)?.url)
    }
}
