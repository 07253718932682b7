//! Reports that a send was not delivered, which come after its channel has accepted it.

use anyhow::Result;

use crate::hub::Hub;
use crate::model::ids::SendId;
use crate::problems::sends::Failure;
use crate::store::{Tx, outbox, sends};

/// For a cause that may lie with the recipient alone.
pub fn fail_late(tx: &mut Tx, hub: &Hub, channel: &str, id: SendId, why: &str) -> Result<()> {
    let Some(send) = outbox::get(tx, id)? else { return Ok(()) };
    let failure = Failure { cause: why, recipient: Some(&send.parcel.target), is_late: true };
    record(tx, hub, channel, id, failure)
}

/// For a cause that every send would meet.
pub fn fail_late_for_everyone(
    tx: &mut Tx,
    hub: &Hub,
    channel: &str,
    id: SendId,
    why: &str,
) -> Result<()> {
    record(tx, hub, channel, id, Failure { cause: why, recipient: None, is_late: true })
}

fn record(tx: &mut Tx, hub: &Hub, channel: &str, id: SendId, failure: Failure) -> Result<()> {
    if sends::fail_late(tx, channel, id, failure.cause)? {
        tracing::warn!(%id, channel, state = "failed", "{}", failure.cause);
        hub.metrics.count_send(channel, "failed");
        hub.metrics.count_error("send_failed");
        hub.problems.sends.failed(channel, failure, tx.now);
    }
    Ok(())
}
