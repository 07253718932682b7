//! Routes about the appliance itself: its state, reconciles, pauses, the audit log and the OpenAPI
//! description.

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, NoContent, Response};
use axum::{Extension, Json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::http::admin::describe::{Describe, Draft};
use crate::http::admin::error::ApiResult;
use crate::http::admin::extract::{Path, Query};
use crate::http::admin::openapi;
use crate::http::admin::reply::{Accepted, Unmasked};
use crate::http::admin::route::Operations;
use crate::http::admin::state::Api;
use crate::model::records::PauseScope;
use crate::ops::history::{self, History, HistoryQuery};

use crate::ops::overview::{self, Overview};
use crate::ops::status::{self, Status};
use crate::ops::{Page, PageQuery, audit, metrics, pauses, sync};
use crate::store::audit::Entry;

pub async fn description(
    State(api): State<Api>,
    Extension(operations): Extension<Operations>,
) -> ApiResult<Unmasked<Value>> {
    api.run(move |_| Ok(openapi::document(&operations))).await.map(Unmasked)
}

pub async fn status(State(api): State<Api>) -> ApiResult<Json<Status>> {
    api.json(status::status).await
}

pub async fn overview(State(api): State<Api>) -> ApiResult<Json<Overview>> {
    api.run(|api| overview::overview(&api.hub, &api.channels, &api.trends)).await.map(Json)
}

pub async fn history(
    State(api): State<Api>,
    Query(query): Query<HistoryQuery>,
) -> ApiResult<Json<History>> {
    api.json(move |hub| history::history(hub, &query)).await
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
    api.json(sync::request_sync).await.map(|_| Accepted(Empty {}))
}

pub struct MetricsText(String);

impl IntoResponse for MetricsText {
    fn into_response(self) -> Response {
        ([(CONTENT_TYPE, metrics::CONTENT_TYPE)], self.0).into_response()
    }
}

impl Describe for MetricsText {
    fn describe(draft: &mut Draft) {
        draft.gives("200", "text/plain", json!({"type": "string"}));
    }
}

pub async fn metrics(State(api): State<Api>) -> ApiResult<MetricsText> {
    api.run(|api| metrics::render(&api.hub)).await.map(MetricsText)
}

#[derive(Deserialize, JsonSchema)]
pub struct PauseTarget {
    scope: PauseScope,
    #[serde(default)]
    name: String,
}

pub async fn pause(
    State(api): State<Api>,
    Path(target): Path<PauseTarget>,
) -> ApiResult<NoContent> {
    api.run(move |api| pauses::pause(&api.hub, target.scope, &target.name))
        .await
        .map(|()| NoContent)
}

pub async fn resume(
    State(api): State<Api>,
    Path(target): Path<PauseTarget>,
) -> ApiResult<NoContent> {
    api.run(move |api| pauses::resume(&api.hub, target.scope, &target.name))
        .await
        .map(|()| NoContent)
}
