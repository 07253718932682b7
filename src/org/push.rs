//! Pushes permission changes to `org.push_url`, by copying the feed into the outbox in batches.

use std::sync::Arc;

use anyhow::Result;
use serde_json::json;

use crate::hub::Hub;
use crate::model::ids::SendId;
use crate::model::message::channels;
use crate::model::outgoing::{Effect, Outgoing};
use crate::model::time::{DAY, Millis, SECOND};
use crate::stage::{Next, Stage};
use crate::store::org::state::{self, Push};
use crate::store::org::{PUSH_TARGET, snapshots};
use crate::store::outbox::{self, Lane};

const BATCH: usize = 500;
const EXPIRES_AFTER: Millis = 30 * DAY;
/// When this many batches wait in the outbox, further changes stay in the feed. There a newer
/// change replaces an older one for the same employee, so the backlog stays bounded.
const MAX_WAITING: usize = 4;
const POLL_WHILE_FULL: Millis = 50;

pub struct Pusher(pub Arc<Hub>);

impl Stage for Pusher {
    fn step(&mut self) -> Result<Next> {
        let (store, config) = (&self.0.store, self.0.config());
        let Some(url) = &config.org.push_url else { return Ok(Next::Idle) };
        let state = store.read(state::get)?;
        let Some(push) = state.push.filter(|_| state.follows(&config) && !state.restored) else {
            return Ok(Next::Idle);
        };
        let changes = store.read(|db| snapshots::after(db, push.cursor, BATCH))?;
        let Some(cursor) = changes.last().map(|last| last.version) else { return Ok(Next::Idle) };
        let lane =
            Lane { channel: channels::CALL.into(), target: PUSH_TARGET.into(), to_group: false };
        let now = self.0.clock.now();
        let waiting = store.read(|db| outbox::queued(db, &lane, SendId(0), MAX_WAITING))?;
        if waiting.len() == MAX_WAITING {
            let is_failing = waiting[0].attempts > 0;
            return Ok(Next::At(now + if is_failing { SECOND } else { POLL_WHILE_FULL }));
        }
        let body = json!({ "type": "permissions", "changes": changes });
        let outgoing = Outgoing {
            channel: channels::CALL.into(),
            target: lane.target,
            effect: Some(Effect::Call { url: url.0.to_string(), body, then: None }),
            expires_ms: now + EXPIRES_AFTER,
            ..Outgoing::default()
        };
        store.write(move |tx| {
            // Skip the batch if the receiver has changed since it was read.
            if state::get(tx)?.push == Some(push) {
                outbox::enqueue(tx, &outgoing, tx.now, false)?;
                state::amend(tx, |state| state.push = Some(Push { cursor, ..push }))?;
            }
            Ok(())
        })?;
        Ok(Next::Now)
    }
}
