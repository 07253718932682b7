//! 微信客服: one to one, with a visitor who wrote first, while no servicer has their session.

mod accounts;
mod behavior;
mod hints;
mod items;
mod pull;
mod send;
mod session;
mod unserved;

pub use accounts::{AccountFinder, on_notification, prepare};
pub use behavior::KfBehavior;
pub use hints::HintSender;
pub use pull::{Puller, Pulls};
pub use send::Kf;
pub use unserved::UnservedChecker;
