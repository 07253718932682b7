//! Reads the conversation archive. `reader` is the stage, `page` decrypts what one pull
//! brought, `record` turns a decrypted record into a message, and `gap` notices expired records.

mod behavior;
mod gap;
mod page;
mod reader;
pub mod record;

pub use behavior::ArchiveBehavior;
pub use reader::Reader;
