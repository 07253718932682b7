//! State, reconciles and pause switches.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Api;
use super::error::{ApiResult, Path};
use crate::model::records::PauseScope;
use crate::ops::sends::set_pause;
use crate::ops::status::{self, Status};

pub async fn status(State(api): State<Api>) -> ApiResult<Json<Status>> {
    api.json(status::status).await
}

pub async fn sync(State(api): State<Api>) -> ApiResult<(StatusCode, Json<Value>)> {
    api.json(status::request_sync).await.map(|_| (StatusCode::ACCEPTED, Json(json!({}))))
}

pub async fn metrics(State(api): State<Api>) -> ApiResult<impl IntoResponse> {
    let text = api.run(|api| crate::ops::metrics::render(&api.hub)).await?;
    Ok(([(CONTENT_TYPE, crate::ops::metrics::CONTENT_TYPE)], text))
}

#[derive(Deserialize)]
pub struct Switch {
    scope: PauseScope,
    #[serde(default)]
    name: String,
}

pub async fn pause(State(api): State<Api>, Path(switch): Path<Switch>) -> ApiResult<StatusCode> {
    api.run(move |api| set_pause(&api.hub, switch.scope, &switch.name, true))
        .await
        .map(|()| StatusCode::NO_CONTENT)
}

pub async fn resume(State(api): State<Api>, Path(switch): Path<Switch>) -> ApiResult<StatusCode> {
    api.run(move |api| set_pause(&api.hub, switch.scope, &switch.name, false))
        .await
        .map(|()| StatusCode::NO_CONTENT)
}
