//! The tables of 微信客服.

pub mod accounts;
pub mod sessions;
pub mod visitors;

/// One visitor of one account.
#[derive(Debug, Clone, Copy)]
pub struct Visitor<'a> {
    pub account: &'a str,
    pub id: &'a str,
}
