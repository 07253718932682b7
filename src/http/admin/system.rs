//! State, reconciles, pause switches and the audit log.

use axum::Json;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, NoContent, Response};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Api;
use super::error::{Accepted, ApiResult, Path, Query};
use super::openapi::{Describe, Draft};
use crate::model::records::PauseScope;
use crate::ops::history::{self, History, Stretch};
use crate::ops::outbox::set_pause;
use crate::ops::overview::{self, Overview};
use crate::ops::status::{self, Status};
use crate::ops::{Page, PageQuery, audit, metrics};
use crate::store::audit::Entry;

pub async fn status(State(api): State<Api>) -> ApiResult<Json<Status>> {
    api.json(status::status).await
}

pub async fn overview(State(api): State<Api>) -> ApiResult<Json<Overview>> {
    api.run(|api| overview::overview(&api.hub, &api.channels, &api.trends)).await.map(Json)
}

pub async fn history(
    State(api): State<Api>,
    Query(stretch): Query<Stretch>,
) -> ApiResult<Json<History>> {
    api.json(move |hub| history::history(hub, &stretch)).await
}

pub async fn audit(
    State(api): State<Api>,
    Query(query): Query<PageQuery>,
) -> ApiResult<Json<Page<Entry>>> {
    api.json(move |hub| audit::page(hub, &query)).await
}

#[derive(Serialize, JsonSchema)]
pub struct Empty {}

pub async fn sync(State(api): State<Api>) -> ApiResult<Accepted<Empty>> {
    api.json(status::request_sync).await.map(|_| Accepted(Empty {}))
}

pub struct Exposition(String);

impl IntoResponse for Exposition {
    fn into_response(self) -> Response {
        ([(CONTENT_TYPE, metrics::CONTENT_TYPE)], self.0).into_response()
    }
}

impl Describe for Exposition {
    fn describe(draft: &mut Draft) {
        draft.gives("200", "text/plain", json!({"type": "string"}));
    }
}

pub async fn metrics(State(api): State<Api>) -> ApiResult<Exposition> {
    api.run(|api| metrics::render(&api.hub)).await.map(Exposition)
}

#[derive(Deserialize, JsonSchema)]
pub struct Switch {
    scope: PauseScope,
    #[serde(default)]
    name: String,
}

pub async fn pause(State(api): State<Api>, Path(switch): Path<Switch>) -> ApiResult<NoContent> {
    api.run(move |api| set_pause(&api.hub, switch.scope, &switch.name, true))
        .await
        .map(|()| NoContent)
}

pub async fn resume(State(api): State<Api>, Path(switch): Path<Switch>) -> ApiResult<NoContent> {
    api.run(move |api| set_pause(&api.hub, switch.scope, &switch.name, false))
        .await
        .map(|()| NoContent)
}
