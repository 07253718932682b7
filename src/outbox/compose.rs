//! What a row looks like when it leaves.

use anyhow::Result;

use super::text;
use crate::channel::Channel;
use crate::model::parcel::{Parcel, Rich, Suggestion};
use crate::store::Connection;
use crate::store::outbox::{self, Send};

/// The parcel in a form that the channel can show. It is the same on every attempt.
pub fn compose(db: &Connection, send: &Send, channel: &dyn Channel) -> Result<Parcel> {
    let mut parcel = send.parcel.clone();
    let Some(rich) = &send.parcel.rich else { return Ok(parcel) };
    // While the breaker reports failing calls, plain text has the best chance.
    let goes_as_text = send.degraded || !channel.shows(rich);
    match rich {
        Rich::Suggestion(_) => {
            let merged = outbox::riders(db, send.id)?;
            let all: Vec<Suggestion> =
                std::iter::once(send).chain(&merged).filter_map(plain_suggestion).collect();
            parcel.text = Suggestion::prompt(&all);
            parcel.rich = None;
        }
        Rich::Markdown if goes_as_text => {
            parcel.text = text::flatten_markdown(&parcel.text);
            parcel.rich = None;
        }
        Rich::Card { .. } | Rich::Menu { .. } if goes_as_text => parcel.rich = None,
        // Without a text, an image has nothing to stand for it.
        Rich::Image { .. } if goes_as_text && !parcel.text.is_empty() => parcel.rich = None,
        _ => {}
    }
    Ok(parcel)
}

fn plain_suggestion(send: &Send) -> Option<Suggestion> {
    let Some(Rich::Suggestion(mut suggestion)) = send.parcel.rich.clone() else { return None };
    if suggestion.is_markdown {
        suggestion.answer = text::flatten_markdown(&suggestion.answer);
    }
    Some(suggestion)
}
