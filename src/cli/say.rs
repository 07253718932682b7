//! `say`: a dry run of one message.

use std::sync::Arc;

use anyhow::Result;

use super::remote::Access;
use crate::bot::{LoadedModels, Rulebook};
use crate::config::Config;
use crate::ops::masking;
use crate::ops::messages::{self, Said, SayRequest};
use crate::store::decisions::Outcome;

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, value_name = "ID")]
    sender: String,
    /// The group; without it the message is one to one
    #[arg(long, value_name = "ID")]
    chat: Option<String>,
    /// By default the first bridge
    #[arg(long, value_name = "NAME")]
    channel: Option<String>,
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
            masking::masked(&hub, messages::say(&hub, Arc::new(book), request)?)?
        }
    };
    super::show(&said, json, describe)
}

fn describe(Said { trail, sends }: &Said) -> Vec<String> {
    let mut join = format!("join:    {}", trail.relation.as_deref().unwrap_or_default());
    join.extend(trail.owner.iter().map(|owner| format!(" (group owner {owner})")));
    join.extend(trail.tags.iter().map(|tag| format!(", tag {tag}")));
    join.extend((trail.vip_level > 0).then(|| format!(", VIP level {}", trail.vip_level)));
    let mut lines = vec![join];
    lines.extend(trail.rule.iter().map(|rule| {
        format!("rule:    {rule}, by {}", trail.matched.as_deref().unwrap_or_default())
    }));
    lines.extend(
        (1..)
            .zip(&trail.passed_over)
            .map(|(number, key)| format!("case {number}:  `{key}` does not hold")),
    );
    lines.extend(trail.case.map(|number| format!("case {number}:  holds")));
    lines.extend(trail.dialogue.iter().map(|phase| format!("dialogue: {phase}")));
    lines.extend(trail.error.iter().map(|error| format!("problem: {error}")));
    lines.extend(sends.iter().map(|send| match (&send.to, &send.chat_id) {
        (Some(to), _) => format!("send:    by {}, privately to {to}: {}", send.channel, send.text),
        (_, chat) => format!(
            "send:    by {}, into {}: {}",
            send.channel,
            chat.as_deref().unwrap_or_default(),
            send.text
        ),
    }));
    let why_not = match trail.outcome {
        Outcome::Answered => return lines,
        Outcome::NoRule => "no rule matches",
        Outcome::Waiting => "it would wait for a fetch or the first import",
        Outcome::NoCase => "no case holds",
        Outcome::Cooldown => "the rule is cooling down for this sender",
        Outcome::Staff => "staff are not answered here",
        Outcome::GroupClosed => "the group is dismissed or cannot be read",
        Outcome::Paused => "a pause switch covers it",
        Outcome::HandedOver => "a person has taken over",
        Outcome::Repeat | Outcome::Stale | Outcome::Expired => "it is a repeat, or too old",
        Outcome::Recalled => "its sender took it back",
        Outcome::Throttled => "too many answers to this sender are still waiting",
        Outcome::NoRoute => "the archive cannot send; see archive.reply_via",
        Outcome::Error => "a text cannot be rendered",
    };
    lines.push(format!("nothing is sent: {why_not}"));
    lines
}
