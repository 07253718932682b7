//! Keeps the shadow, our local copy of customers, groups and tags, equal to WeCom's data.
//!
//! - [`Fetcher`] refetches one record after an event.
//! - [`Reconciler`] compares everything with WeCom's listings. Its first run is the first import.
//! - [`VipLevelUpdater`] keeps the `vip_level` column up to date.

mod call;
mod fetch;
mod fetch_result;
mod health;
mod listing;
mod listing_tasks;
mod reconcile;
mod shared;
mod vip;

pub use fetch::Fetcher;
pub use reconcile::Reconciler;
pub use shared::Shadow;
pub use vip::VipLevelUpdater;
