//! The state that all handlers share, and how they run blocking work.

use std::sync::Arc;

use axum::Json;
use parking_lot::Mutex;

use super::error::ApiResult;
use super::sessions::Sessions;
use super::throttle::Throttle;
use crate::bot::CurrentRulebook;
use crate::channel::Channels;
use crate::hub::Hub;
use crate::ops::overview::Trends;
use crate::org::GraphCache;

#[derive(Clone)]
pub struct Api {
    pub(super) hub: Arc<Hub>,
    pub(super) channels: Arc<Channels>,
    pub(super) rulebook: CurrentRulebook,
    pub(super) graphs: Arc<GraphCache>,
    pub(super) trends: Arc<Trends>,
    pub(super) sessions: Arc<Mutex<Sessions>>,
    pub(super) throttle: Arc<Mutex<Throttle>>,
    pub(super) is_demo: bool,
}

impl Api {
    pub fn new(
        hub: Arc<Hub>,
        channels: Arc<Channels>,
        rulebook: CurrentRulebook,
        graphs: Arc<GraphCache>,
    ) -> Self {
        Self {
            hub,
            channels,
            rulebook,
            graphs,
            trends: Arc::default(),
            sessions: Arc::default(),
            throttle: Arc::default(),
            is_demo: false,
        }
    }

    /// Runs `work` on a thread where it may block.
    pub(super) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> anyhow::Result<T> + Send + 'static,
    ) -> ApiResult<T> {
        let api = self.clone();
        let (sender, receiver) = tokio::sync::oneshot::channel();
        // Boxed, so that tokio's task code is compiled once and not once for each route.
        let task: Box<dyn FnOnce() + Send> = Box::new(move || drop(sender.send(work(&api))));
        tokio::task::spawn_blocking(task);
        let result = receiver.await.map_err(|_| anyhow::anyhow!("the work panicked"))?;
        Ok(result?)
    }

    /// As [`Api::run`], for work that needs only the hub and whose result is the JSON reply.
    pub(super) async fn json<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Hub) -> anyhow::Result<T> + Send + 'static,
    ) -> ApiResult<Json<T>> {
        self.run(|api| work(&api.hub)).await.map(Json)
    }
}
