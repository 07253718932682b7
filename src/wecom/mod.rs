//! All of WeCom's wire formats: the cipher, callbacks, the client and its error codes.

pub mod breaker;
pub mod client;
pub mod crypto;
pub mod customers;
pub mod directory;
mod directory_event;
pub mod errcode;
pub mod event;
pub mod kf;
mod limiter;
pub mod markdown;
pub mod page;
mod probe;
pub mod smartbot;
pub mod token;
pub mod xml;
