//! What a case can do besides saying something, a file each.

mod call;
mod dialogue;
mod handover;
pub mod offer;
mod tags;
