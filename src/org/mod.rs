//! Turns directory events into every employee's permissions, in three stages.
//!
//! 1. [`Debouncer`] keeps our copy of the directory up to date. Each directory event is stored as
//!    a *signal*. The debouncer pulls from WeCom in three ways: a `refetch` of what the signals
//!    name, a `second_pull` of the same, and a `reconcile` of the whole directory. Each of these is
//!    a `pull`: its `plan` chooses each `call`, and the replies collect in its `findings`. Then
//!    `merge` combines the findings with the stored data, and `save` writes the result and marks
//!    the affected employees as dirty.
//! 2. [`Recomputer`] works out the dirty employees' permissions with the [`Graph`], and stores
//!    them as snapshots.
//! 3. [`Pusher`] sends the changed snapshots to `org.push_url`.
//!
//! The *chart* is the departments and tags, and the *policy* is the config's `[org]` section.

mod batches;
mod call;
mod debounce;
mod diff;
mod explain;
mod findings;
mod graph;
mod graph_cache;
mod health;
mod loops;
mod merge;
mod plan;
mod pull;
mod push;
mod recompute;
mod reconcile;
mod refetch;
mod save;
mod second_pull;
mod unknown_names;

pub use debounce::Debouncer;
pub use explain::{Effect, Reason, Step};
pub use graph::Graph;
pub use graph_cache::GraphCache;
pub use push::Pusher;
pub use recompute::{Batch, Recomputer};
