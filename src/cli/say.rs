//! `say`: a dry run of one message.

use std::sync::Arc;

use anyhow::Result;

use super::output::show;
use super::remote::Access;
use crate::bot::{LoadedModels, Rulebook};
use crate::config::Config;
use crate::ops::dry_run::{self, Said, SayRequest};
use crate::ops::masking;
use crate::store::decisions::Outcome;

#[derive(clap::Args)]
pub struct Args {
    /// Who writes: a customer's external_userid or an employee's userid
    #[arg(long, value_name = "ID")]
    sender: String,
    /// The group's chat_id; without it the message is one to one
    #[arg(long, value_name = "ID")]
    chat: Option<String>,
    /// The channel that the message comes in by. By default the first bridge; without one, the
    /// archive for a group message, else kf, else app, skipping any that is not configured
    #[arg(long, value_name = "NAME")]
    channel: Option<String>,
    /// The message's text
    text: String,
}

pub fn run(config: Config, args: Args, json: bool) -> Result<()> {
    let request = SayRequest {
        sender: args.sender,
        chat_id: args.chat,
        channel: args.channel,
        text: args.text,
    };
    let said = match Access::to(config)? {
        Access::Running(remote) => remote.post("/v1/say", serde_json::to_string(&request)?)?,
        Access::Stopped(hub) => {
            let book = Rulebook::compile(hub.config(), LoadedModels::load(&hub.config())?)?;
            masking::masked(&hub, dry_run::say(&hub, Arc::new(book), request)?)?
        }
    };
    show(&said, json, describe)
}

fn describe(Said { trail, sends }: &Said) -> Vec<String> {
    let mut join = format!("join:    {}", trail.relation.as_deref().unwrap_or_default());
    if let Some(owner) = &trail.owner {
        join += &format!(" (group owner {owner})");
    }
    for tag in &trail.tags {
        join += &format!(", tag {tag}");
    }
    if trail.vip_level > 0 {
        join += &format!(", VIP level {}", trail.vip_level);
    }
    let mut lines = vec![join];
    if let Some(rule) = &trail.rule {
        lines.push(format!("rule:    {rule}, by {}", trail.matched.as_deref().unwrap_or_default()));
    }
    for (number, key) in (1..).zip(&trail.passed_over) {
        lines.push(format!("case {number}:  `{key}` does not hold"));
    }
    if let Some(number) = trail.case {
        lines.push(format!("case {number}:  holds"));
    }
    if let Some(phase) = &trail.dialogue {
        lines.push(format!("dialogue: {phase}"));
    }
    if let Some(error) = &trail.error {
        lines.push(format!("problem: {error}"));
    }
    for send in sends {
        let target = match &send.to {
            Some(to) => format!("privately to {to}"),
            None => format!("into {}", send.chat_id.as_deref().unwrap_or_default()),
        };
        lines.push(format!("send:    by {}, {target}: {}", send.channel, send.text));
    }
    let why_not = match trail.outcome {
        Outcome::Answered => return lines,
        Outcome::NoRule => "no rule matches",
        Outcome::Waiting => "it would wait for a pull or the first import",
        Outcome::NoCase => "no case holds",
        Outcome::Cooldown => "the rule is cooling down for this sender",
        Outcome::Staff => "employees are not answered here",
        Outcome::GroupClosed => "the group is dismissed or cannot be read",
        Outcome::Paused => "a pause covers it",
        Outcome::HandedOver => "a person has taken over",
        Outcome::Repeat | Outcome::Stale | Outcome::Expired => "it is a repeat, or too old",
        Outcome::Recalled => "its sender recalled it",
        Outcome::Throttled => "too many answers to this sender are still waiting",
        Outcome::NoRoute => "the archive cannot send; see archive.reply_via",
        Outcome::Error => "a text cannot be rendered",
    };
    lines.push(format!("nothing is sent: {why_not}"));
    lines
}
