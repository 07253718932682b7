//! The channels. Each implements [`Channel`] for the outbox, and may implement
//! [`Behavior`](behavior::Behavior) for the bot. Some also read their own incoming messages.

mod app;
pub mod archive;
pub mod arrival;
pub mod behavior;
pub mod bridge;
mod broadcast;
pub mod call;
pub mod ending;
pub mod kf;
mod receive_only;
pub mod smartbot;
mod tag;
mod webhook;
mod welcome;

mod registry;
mod sending;

pub use registry::{Channels, behavior, entry_link};
pub use sending::{Admission, Channel, Delivery, Limits, SendOutcome, TEXT_BYTES};
