//! Reads messages, sessions and accounts from 微信客服 (developer documentation, pages 94661, 94665,
//! 94669 and 94670).

use serde::Deserialize;
use serde_json::{Value, json};

use super::client::{Client, Credential::App, JSON, Request};
use super::errcode::CallError;
use crate::model::json;
use crate::model::message::{Body, Kind};
use crate::model::records::Session;

pub const PULL: &str = "kf/sync_msg";
/// Pulls without a notification's token have a much lower quota. They get their own limiter, so
/// that exceeding it does not block other pulls.
pub const TOKENLESS_PULL_LIMITER: &str = "kf/sync_msg (no token)";
pub const STALE_NOTIFICATION_TOKEN: i64 = 95007;

const FROM_VISITOR: i64 = 3;
const FROM_SERVICER: i64 = 5;
const SESSION_ENDED: i64 = 3;
const ACCOUNTS_IN_A_PAGE: usize = 100;
/// Ends a listing that never gives a short page.
const MAX_ACCOUNT_PAGES: usize = 50;
/// A forwarded chat may contain forwarded chats. Deeper ones are not read.
const MAX_NESTING: usize = 3;

/// One entry of an account's log.
#[derive(Debug, Clone, PartialEq)]
pub struct Item {
    pub id: String,
    pub visitor: String,
    pub at_s: Option<i64>,
    pub what: Happened,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Happened {
    VisitorSaid(Body),
    ServicerSaid {
        servicer: Option<String>,
        content: Body,
    },
    Entered {
        welcome_code: Option<String>,
    },
    /// A servicer picked the session up, passed it on, or reopened it.
    SessionTaken,
    SessionEnded,
    Recalled {
        msgid: String,
    },
    SendFailed {
        msgid: String,
        reason: &'static str,
        affects_everyone: bool,
    },
}

pub struct Pulled {
    pub items: Vec<Item>,
    pub next_cursor: Option<String>,
    /// It can be true even when `items` is empty.
    pub has_more: bool,
}

fn text_at(value: &Value, pointer: &str) -> Option<String> {
    value.pointer(pointer)?.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

/// `None` for an entry that we cannot read. It is skipped, so that it does not block the rest of
/// its page.
fn read_item(entry: &Value) -> Option<Item> {
    let what = match entry["origin"].as_i64() {
        Some(FROM_VISITOR) => Happened::VisitorSaid(read_content(entry, 0)),
        Some(FROM_SERVICER) => Happened::ServicerSaid {
            servicer: text_at(entry, "/servicer_userid"),
            content: read_content(entry, 0),
        },
        _ => read_event(&entry["event"])?,
    };
    let visitor = text_at(entry, "/external_userid").or(text_at(entry, "/event/external_userid"));
    Some(Item {
        id: text_at(entry, "/msgid")?,
        visitor: visitor.or(matches!(what, Happened::SendFailed { .. }).then(String::new))?,
        at_s: entry["send_time"].as_i64(),
        what,
    })
}

fn read_content(message: &Value, nesting: usize) -> Body {
    let kind = message["msgtype"].as_str().unwrap_or_default();
    let body = &message[kind];
    let card = |pointers: &[&str]| Body::card(pointers.iter().filter_map(|at| text_at(body, at)));
    match kind {
        "text" => Body::Text(text_at(body, "/content").unwrap_or_default()),
        "image" => match text_at(body, "/media_id") {
            Some(media_id) => Body::Image { media_id },
            None => Body::Wordless(Kind::Image),
        },
        "voice" => Body::Wordless(Kind::Voice),
        "video" => Body::Wordless(Kind::Video),
        "file" => Body::Wordless(Kind::File),
        "link" => card(&["/title", "/desc", "/url"]),
        "miniprogram" => card(&["/title"]),
        "location" => card(&["/name", "/address"]),
        "msgmenu" => card(&["/head_content", "/tail_content"]),
        "channels" => card(&["/nickname", "/title"]),
        "channels_shop_product" => card(&["/title", "/shop_nickname", "/product_id"]),
        "channels_shop_order" => {
            card(&["/order_id", "/product_titles", "/price_wording", "/state", "/shop_nickname"])
        }
        "merged_msg" if nesting < MAX_NESTING => read_merged(body, nesting),
        _ => Body::Wordless(Kind::Other),
    }
}

/// A forwarded chat: its title, and the words of each of its messages.
fn read_merged(body: &Value, nesting: usize) -> Body {
    let mut lines = Vec::from_iter(text_at(body, "/title"));
    for item in body["item"].as_array().into_iter().flatten() {
        let encoded = item["msg_content"].as_str().unwrap_or_default();
        let inner: Value = json::parse(encoded.as_bytes()).unwrap_or_default();
        if let Body::Text(words) | Body::Card(words) = read_content(&inner, nesting + 1) {
            lines.push(words);
        }
    }
    Body::card(lines)
}

fn read_event(event: &Value) -> Option<Happened> {
    Some(match event["event_type"].as_str()? {
        "enter_session" => Happened::Entered { welcome_code: text_at(event, "/welcome_code") },
        "session_status_change" if event["change_type"] == SESSION_ENDED => Happened::SessionEnded,
        "session_status_change" => Happened::SessionTaken,
        "user_recall_msg" => Happened::Recalled { msgid: text_at(event, "/recall_msgid")? },
        "msg_send_fail" => {
            let fail_type = event["fail_type"].as_i64().unwrap_or_default();
            Happened::SendFailed {
                msgid: text_at(event, "/fail_msgid")?,
                reason: failure_reason(fail_type),
                affects_everyone: matches!(fail_type, 1 | 2 | 8 | 11),
            }
        }
        _ => return None,
    })
}

fn failure_reason(fail_type: i64) -> &'static str {
    match fail_type {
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
            msg_list: Option<Vec<Value>>,
        }
        let mut request = json!({"open_kfid": account, "limit": 1000});
        for (name, value) in [("cursor", cursor), ("token", token)] {
            if let Some(value) = value {
                request[name] = value.into();
            }
        }
        let reply: Reply = self.call_json(&Request {
            limiter: token.is_none().then_some(TOKENLESS_PULL_LIMITER),
            body: Some((JSON, request.to_string().as_bytes())),
            ..Request::to(PULL, Some(App))
        })?;
        Ok(Pulled {
            items: reply.msg_list.iter().flatten().filter_map(read_item).collect(),
            next_cursor: reply.next_cursor.filter(|cursor| !cursor.is_empty()),
            has_more: reply.has_more == Some(1),
        })
    }

    /// Who has the session now. `None` if it has ended, or has not begun.
    pub fn kf_session(&self, account: &str, visitor: &str) -> Result<Option<Session>, CallError> {
        #[derive(Deserialize)]
        struct Reply {
            #[serde(default)]
            service_state: i64,
        }
        let request = json!({"open_kfid": account, "external_userid": visitor});
        Ok(match self.post::<Reply>(App, "kf/service_state/get", &request)?.service_state {
            0 | 1 => Some(Session::Bot),
            2 => Some(Session::Queued),
            3 => Some(Session::Servicer),
            _ => None,
        })
    }

    /// The accounts that the app manages.
    pub fn kf_accounts(&self) -> Result<Vec<String>, CallError> {
        #[derive(Deserialize)]
        struct Listed {
            open_kfid: String,
            #[serde(default)]
            manage_privilege: bool,
        }
        #[derive(Deserialize)]
        struct Reply {
            #[serde(default)]
            account_list: Vec<Listed>,
        }
        let mut managed = Vec::new();
        for page in 0..MAX_ACCOUNT_PAGES {
            let request = json!({"offset": page * ACCOUNTS_IN_A_PAGE, "limit": ACCOUNTS_IN_A_PAGE});
            let listed = self.post::<Reply>(App, "kf/account/list", &request)?.account_list;
            let is_last = listed.len() < ACCOUNTS_IN_A_PAGE;
            for account in listed {
                if account.manage_privilege {
                    managed.push(account.open_kfid);
                }
            }
            if is_last {
                break;
            }
        }
        Ok(managed)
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
