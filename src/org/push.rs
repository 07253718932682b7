//! Copies the change feed into the outbox, a batch at a time.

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
const LIFE: Millis = 30 * DAY;
/// Beyond this many waiting batches, changes stay in the feed, where later ones replace them.
const MAX_WAITING: usize = 4;
const WHILE_FULL: Millis = 50;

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
            return Ok(Next::At(now + if is_failing { SECOND } else { WHILE_FULL }));
        }
        let body = json!({ "type": "permissions", "changes": changes });
        let outgoing = Outgoing {
            channel: channels::CALL.into(),
            target: lane.target,
            effect: Some(Effect::Call { url: url.0.to_string(), body, then: None }),
            expires_ms: now + LIFE,
            ..Outgoing::default()
        };
        store.write(move |tx| {
            if state::get(tx)?.push == Some(push) {
                outbox::enqueue(tx, &outgoing, tx.now, false)?;
                state::amend(tx, |state| state.push = Some(Push { cursor, ..push }))?;
            }
            Ok(())
        })?;
        Ok(Next::Now)
    }
}
