//! Values that every layer shares. Nothing here does I/O.

pub mod condition;
pub mod grant;
pub mod ids;
pub mod join;
pub mod json;
pub mod message;
pub mod org;
pub mod outgoing;
pub mod pace;
pub mod phone;
pub mod records;
pub mod signature;
mod suggestion;
pub mod template_limits;
pub mod text;
pub mod time;
