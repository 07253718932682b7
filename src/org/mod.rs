//! From directory events to everyone's permissions.
//!
//! ```text
//! signals ─→ debounce ─→ pull (plan, ask) ─→ findings ─→ merge ─→ land ─→ dirty marks
//!                                  dirty marks ─→ recompute (graph) ─→ snapshots ─→ push
//! ```

mod ask;
mod bits;
mod debounce;
mod explain;
mod findings;
mod graph;
mod health;
mod land;
mod merge;
mod plan;
mod pull;
mod push;
mod recompute;
mod unknown_names;

use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;

pub use debounce::Debouncer;
pub use explain::{Effect, Reason, Step};
pub use graph::Graph;
pub use push::Pusher;
pub use recompute::{Batch, Recomputer};

use crate::config::Config;
use crate::store::Connection;
use crate::store::org::chart;
use crate::store::org::state::State;

/// The graph of the stored chart and a policy, built once for the worker and the API alike.
#[derive(Default)]
pub struct GraphCache(Mutex<Option<(u64, Arc<Graph>)>>);

impl GraphCache {
    /// `state` must have been read from `db`.
    pub fn get(&self, db: &Connection, state: &State, config: &Config) -> Result<Arc<Graph>> {
        let mut cached = self.0.lock();
        match &*cached {
            Some((chart_version, graph))
                if *chart_version == state.chart_version
                    && graph.policy().fingerprint == config.org.fingerprint =>
            {
                Ok(graph.clone())
            }
            _ => {
                let graph = Arc::new(Graph::new(&chart::load(db)?, &config.org));
                let known = cached.as_ref().map_or(&[][..], |(_, graph)| graph.loops());
                for line in graph.loops().iter().filter(|line| !known.contains(line)) {
                    tracing::warn!(?line, "an org.dotted_line makes a loop, and grants nothing");
                }
                *cached = Some((state.chart_version, graph.clone()));
                Ok(graph)
            }
        }
    }
}
