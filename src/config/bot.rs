//! The sections about the bot that stay in the file: its models, and handing over to a person.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{FilePath, Positive};

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Models {
    pub sentence: Option<FilePath>,
    pub ocr: Option<FilePath>,
    /// Below this score there is no intent.
    pub intent_threshold: Option<f32>,
    /// Hosts besides WeCom's from which images may be fetched, as `host` or `host:port`.
    pub media_hosts: Vec<String>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Handover {
    pub keywords: Vec<String>,
    /// Messages in a row that the bot did not understand, one to one or in a dialogue; 0 for never.
    pub misses: u32,
    pub silence_s: Positive,
    pub reply: String,
    pub notice: String,
    /// Told when there is no group owner to tell.
    pub notify: Vec<String>,
    /// By 微信客服 account: who takes over. Otherwise the conversation joins the queue.
    pub servicers: BTreeMap<String, String>,
}

impl Default for Handover {
    fn default() -> Self {
        Self {
            keywords: vec!["转人工".into(), "人工客服".into()],
            misses: 3,
            silence_s: Positive(1800.0),
            reply: "已为您转接人工，请稍候".into(),
            notice: "客户 {{ customer.name or sender }} 需要人工协助\
                     {% if group.name %}（{{ group.name }}）{% endif %}：{{ text }}"
                .into(),
            notify: Vec::new(),
            servicers: BTreeMap::new(),
        }
    }
}
