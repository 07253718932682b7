//! Gives an incoming message its times, on every channel, before it is stored.

use crate::hub::Hub;
use crate::model::message::Message;
use crate::model::time::{Millis, SECOND};

/// Fills in when a message arrived and when it grows too old, given when it was said.
pub fn stamp(hub: &Hub, message: Message, said_at: Option<Millis>) -> Message {
    let now = hub.clock.now();
    let age = said_at.map_or(0, |at| hub.clock.wall().saturating_sub(at).clamp(0, now.max(0)));
    // A message from before a restore may have been answered already, so it expires at once.
    // Senders give times in whole seconds. A restore dated in the future is ignored, because the
    // clock was wrong then.
    let predates_restore = said_at.zip(hub.restored_ms).is_some_and(|(said, restored)| {
        said / SECOND < restored / SECOND && restored <= hub.clock.wall()
    });
    let expires_ms = now + hub.config().ttl() - age;
    let expires_ms = if predates_restore { expires_ms.min(now) } else { expires_ms };
    Message { received_ms: now, expires_ms, ..message }
}

pub fn from_seconds(at_s: Option<i64>) -> Option<Millis> {
    at_s.map(|at_s| at_s.saturating_mul(SECOND))
}
