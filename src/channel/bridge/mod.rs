//! Bridges: our own JSON format, or a gateway's through a mapping in the config.

mod inbound;
mod outbound;
mod pointers;
mod template_limits;

pub use inbound::{BadBody, Record, read, read_mapped};
pub use outbound::{Sender, check_templates};
pub use pointers::first_text;
pub use template_limits::within_limits;
