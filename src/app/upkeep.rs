//! Two stages that run on timers: one deletes old rows, and one probes an address that has failed.

use std::sync::Arc;

use anyhow::Result;

use crate::hub::Hub;
use crate::model::time::{DAY, MINUTE, Millis, SECOND};
use crate::stage::{Next, Stage};
use crate::store::{retention, spent_tags};

/// With a call's timeout on top, a dead address is still tried at least every ten seconds.
const PROBE_EVERY: Millis = 2 * SECOND;
/// The pause between batches of deletions, so that acknowledgements get most of the writer's time.
const PRUNE_PAUSE: Millis = 12;

pub struct Retention {
    hub: Arc<Hub>,
    due: Millis,
    /// The newest message at the last batch, while there are more to come.
    head: Option<i64>,
}

impl Retention {
    pub fn new(hub: Arc<Hub>) -> Self {
        Self { hub, due: 0, head: None }
    }
}

impl Stage for Retention {
    fn step(&mut self) -> Result<Next> {
        let now = self.hub.clock.now();
        if now >= self.due {
            let limits = self.hub.config().retention.clone();
            let before = now - limits.days.times(DAY);
            let head = self.hub.store.inbox_head();
            let (keep, arrived) = (limits.max_messages.0 as i64, head - self.head.unwrap_or(head));
            let has_more = self.hub.store.write(move |tx| {
                let has_more = retention::prune_messages(tx, before, keep, arrived)?
                    | retention::prune_sends(tx, before)?
                    | retention::prune_ended(tx)?
                    | spent_tags::forget_old(tx)?;
                if !has_more {
                    retention::prune_rest(tx, before)?;
                }
                Ok(has_more)
            })?;
            self.head = has_more.then_some(head);
            self.due = self.hub.clock.now() + if has_more { PRUNE_PAUSE } else { MINUTE };
        }
        Ok(Next::At(self.due))
    }
}

/// Tries WeCom's primary address while the breaker is tripped.
pub struct Prober {
    hub: Arc<Hub>,
    due: Millis,
}

impl Prober {
    pub fn new(hub: Arc<Hub>) -> Self {
        Self { hub, due: 0 }
    }
}

impl Stage for Prober {
    fn step(&mut self) -> Result<Next> {
        let now = self.hub.clock.now();
        if now >= self.due {
            self.hub.client.probe();
            self.due = now + PROBE_EVERY;
        }
        Ok(Next::At(self.due))
    }
}
