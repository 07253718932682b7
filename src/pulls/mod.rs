//! What the shadow and the directory both need in order to pull from WeCom reliably.

pub mod outages;
pub mod second_pulls;
