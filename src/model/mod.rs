//! Values that every layer shares. Nothing here does I/O.

pub mod condition;
pub mod grant;
pub mod ids;
pub mod join;
pub mod json;
pub mod message;
pub mod org;
pub mod pace;
pub mod parcel;
pub mod records;
pub mod signature;
mod suggestion;
pub mod time;
