//! Tells a visitor whom nothing has answered how to reach a person, at most once a day.

use std::sync::Arc;

use anyhow::Result;

use crate::config::Config;
use crate::hub::Hub;
use crate::model::message::{Extras, channels};
use crate::model::outgoing::{Origin, Outgoing};
use crate::model::time::Millis;
use crate::stage::{Next, Stage};
use crate::store::kf::{Visitor, visitors};
use crate::store::{Tx, outbox};

/// Hints in one write.
const BATCH: usize = 100;

/// The hint's text, unless it is turned off or the visitor has had it lately.
pub fn claim<'a>(tx: &mut Tx, config: &'a Config, visitor: Visitor) -> Result<Option<&'a str>> {
    match config.kf.as_ref().map(|kf| kf.hint.trim()) {
        Some(hint) if !hint.is_empty() && visitors::claim_hint(tx, visitor)? => Ok(Some(hint)),
        _ => Ok(None),
    }
}

/// Sends the hints that were planned for later.
pub struct HintSender(pub Arc<Hub>);

impl Stage for HintSender {
    fn step(&mut self) -> Result<Next> {
        let hub = &self.0;
        let due = hub.store.read(visitors::next_hint)?.unwrap_or(Millis::MAX);
        if due > hub.clock.now() {
            return Ok(Next::At(due));
        }
        let config = hub.config();
        hub.store.write(move |tx| {
            for (id, account) in visitors::take_due_hints(tx, BATCH)? {
                send(tx, &config, Visitor { account: &account, id: &id })?;
            }
            Ok(())
        })?;
        Ok(Next::Now)
    }
}

fn send(tx: &mut Tx, config: &Config, visitor: Visitor) -> Result<()> {
    let Some(hint) = claim(tx, config, visitor)? else { return Ok(()) };
    let now = tx.now;
    let outgoing = Outgoing {
        channel: channels::KF.into(),
        target: visitor.id.into(),
        text: hint.into(),
        extras: Extras { account: Some(visitor.account.into()), ..Extras::default() },
        origin: Origin { person: Some(visitor.id.into()), ..Origin::default() },
        expires_ms: now + config.ttl(),
        ..Outgoing::default()
    };
    outbox::enqueue(tx, &outgoing, now, config.dry_run)?;
    Ok(())
}
