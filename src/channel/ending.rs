//! The end of a send, and what follows from it.

use anyhow::Result;

use crate::hub::Hub;
use crate::model::ids::SendId;
use crate::store::{Tx, sends};

/// The channel reports, after accepting a send, that it was not delivered.
pub fn fail_late(tx: &mut Tx, _hub: &Hub, channel: &str, id: SendId, why: &str) -> Result<()> {
    sends::fail_late(tx, channel, id, why)
}
