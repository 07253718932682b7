//! The ways in and out for messages, a file each.

pub mod app;
pub mod bridge;
pub mod welcome;

#[derive(Default)]
pub struct Channels {
    bridge: bridge::Bridge,
}
