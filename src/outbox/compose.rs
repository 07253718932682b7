//! What a row looks like when it leaves.

use anyhow::Result;

use super::text;
use crate::channel::Channel;
use crate::model::outgoing::{Content, Outgoing, Suggestion};
use crate::store::Connection;
use crate::store::outbox::{self, OutboxRow};

/// The send in a form that the channel can show. It is the same on every attempt.
pub fn compose(db: &Connection, send: &OutboxRow, channel: &dyn Channel) -> Result<Outgoing> {
    let mut outgoing = send.outgoing.clone();
    let Some(content) = &send.outgoing.content else { return Ok(outgoing) };
    // While the breaker reports failing calls, plain text has the best chance.
    let goes_as_text = send.degraded || !channel.shows(content);
    match content {
        Content::Suggestion(_) => {
            let merged = outbox::merged_in(db, send.id)?;
            let all: Vec<Suggestion> =
                std::iter::once(send).chain(&merged).filter_map(plain_suggestion).collect();
            outgoing.text = Suggestion::prompt(&all);
            outgoing.content = None;
        }
        Content::Markdown if goes_as_text => {
            outgoing.text = text::flatten_markdown(&outgoing.text);
            outgoing.content = None;
        }
        Content::Card { .. } | Content::Menu { .. } if goes_as_text => outgoing.content = None,
        // Without a text, an image has nothing to stand for it.
        Content::Image { .. } if goes_as_text && !outgoing.text.is_empty() => {
            outgoing.content = None
        }
        _ => {}
    }
    Ok(outgoing)
}

fn plain_suggestion(send: &OutboxRow) -> Option<Suggestion> {
    let Some(Content::Suggestion(mut suggestion)) = send.outgoing.content.clone() else {
        return None;
    };
    if suggestion.is_markdown {
        suggestion.answer = text::flatten_markdown(&suggestion.answer);
    }
    Some(suggestion)
}
