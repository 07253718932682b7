//! Keeps the last [`Graph`] that was built, so that the recomputer and the API share one.

use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;

use super::graph::Graph;
use crate::config::Config;
use crate::store::Connection;
use crate::store::org::chart;
use crate::store::org::state::State;

/// The graph, with the version of the chart that it was built from.
#[derive(Default)]
pub struct GraphCache(Mutex<Option<(u64, Arc<Graph>)>>);

impl GraphCache {
    /// Builds the graph again if the chart or the policy has changed. `state` must have been read
    /// from `db`.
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
