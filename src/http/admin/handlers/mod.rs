//! A function for each route. Each reads the request and hands the work to `ops`.

pub mod attributes;
pub mod customers;
pub mod export;
pub mod messages;
pub mod org;
pub mod sign_in;
pub mod system;
