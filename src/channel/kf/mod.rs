//! The 微信客服 channel. The bot may answer a visitor who has written, while no servicer has their
//! session.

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
