//! The conversation archive as a way in. `reader` is the stage, `page` decrypts what one pull
//! brought, `record` turns a decrypted record into a message, and `gap` notices expired records.

mod gap;
mod page;
mod reader;
pub mod record;

pub use reader::Reader;
