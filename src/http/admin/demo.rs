//! The routes that only `wecom-edge demo` has. With them the console sends messages through the
//! sandbox, and shows what the sandbox delivered.

use std::sync::Arc;

use anyhow::Result;
use axum::extract::State;
use axum::response::NoContent;
use axum::{Extension, Json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::error::ApiResult;
use super::extract::{Body, Query};
use super::reply::Unmasked;
use super::route::Right::Operate;
use super::route::{Route, route};
use super::state::Api;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Utterance {
    pub sender: String,
    pub chat_id: Option<String>,
    /// `kf`, `app`, `archive`, or by default the bridge.
    pub channel: Option<String>,
    pub text: String,
    /// Makes the sender a new contact of the group's owner first, under this name.
    pub nickname: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Spoken {
    /// How many deliveries there were before the message. Pass it on to read only the answers.
    pub cursor: usize,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct Listener {
    pub person: String,
    #[serde(default)]
    pub cursor: usize,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Heard {
    /// Its place among the sandbox's deliveries.
    pub place: usize,
    /// Null if only they saw it.
    pub chat_id: Option<String>,
    pub text: String,
}

/// What these routes need from the demo.
pub trait Playground: Send + Sync {
    fn say(&self, utterance: Utterance) -> Result<Spoken>;

    /// What was sent to a person or mentioned them.
    fn heard(&self, listener: &Listener) -> Vec<Heard>;

    /// Fills the outbox with a burst of replies.
    fn rush(&self) -> Result<()>;
}

pub(super) fn routes(playground: Arc<dyn Playground>) -> Vec<Route> {
    #[rustfmt::skip]
    let routes = [
        route("POST /v1/sandbox/chat", Operate, "sandbox_say", say, "Send a message as a person in the sandbox"),
        route("GET /v1/sandbox/chat", Operate, "sandbox_heard", heard, "What the sandbox delivered to a person"),
        route("POST /v1/sandbox/rush", Operate, "sandbox_rush", rush, "Fill the outbox with a burst of replies"),
    ];
    let with_playground = |Route { operation, handler }| Route {
        operation,
        handler: handler.layer(Extension(playground.clone())),
    };
    routes.map(with_playground).into()
}

async fn say(
    State(api): State<Api>,
    Extension(playground): Extension<Arc<dyn Playground>>,
    Body(utterance): Body<Utterance>,
) -> ApiResult<Json<Spoken>> {
    api.json(move |_| playground.say(utterance)).await
}

/// Not masked: it shows what the made-up customer would see, including their offer code.
async fn heard(
    State(api): State<Api>,
    Extension(playground): Extension<Arc<dyn Playground>>,
    Query(listener): Query<Listener>,
) -> ApiResult<Unmasked<Vec<Heard>>> {
    api.run(move |_| Ok(playground.heard(&listener))).await.map(Unmasked)
}

async fn rush(
    State(api): State<Api>,
    Extension(playground): Extension<Arc<dyn Playground>>,
) -> ApiResult<NoContent> {
    api.run(move |_| playground.rush()).await?;
    Ok(NoContent)
}
