//! Bridges: our own JSON format, or a gateway's through a mapping in the config.

mod behavior;
mod inbound;
mod outbound;
mod pointers;

pub use behavior::BridgeBehavior;
pub use inbound::{BadBody, Record, read, read_mapped};
pub use outbound::{Sender, check_templates};
pub use pointers::first_text;
