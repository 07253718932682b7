//! Sends, the inbox with its trails, dry runs and offers.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};

use super::Api;
use super::error::{ApiResult, Body, Path, Query};
use crate::model::ids::SendId;
use crate::model::parcel::SendState;
use crate::ops::messages::{self, MessageView, OfferView, Said, SayRequest};
use crate::ops::sends::{self, Remedy, RequestView, SendRequest, SendView};
use crate::ops::{Page, PageQuery};
use crate::store::offers::Claim;

#[derive(Serialize)]
pub struct Accepted {
    id: SendId,
}

pub async fn send(
    State(api): State<Api>,
    Body(request): Body<SendRequest>,
) -> ApiResult<(StatusCode, Json<Accepted>)> {
    let id = api.run(|api| sends::send(&api.hub, &api.channels, request)).await?;
    Ok((StatusCode::ACCEPTED, Json(Accepted { id })))
}

pub async fn look_up(
    State(api): State<Api>,
    Path(id): Path<String>,
) -> ApiResult<Json<RequestView>> {
    api.json(move |hub| sends::look_up(hub, &id)).await
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Filter {
    state: Option<SendState>,
    /// Only messages that a rule or a dialogue wanted.
    matched: bool,
    /// Only this recipient, where the id also names a whole request.
    only_this: bool,
}

pub async fn sends(
    State(api): State<Api>,
    Query(filter): Query<Filter>,
    Query(query): Query<PageQuery>,
) -> ApiResult<Json<Page<SendView>>> {
    api.json(move |hub| sends::page(hub, filter.state, &query)).await
}

pub async fn resend(
    State(api): State<Api>,
    Path(id): Path<String>,
    Query(filter): Query<Filter>,
) -> ApiResult<Json<RequestView>> {
    api.json(move |hub| sends::remedy(hub, &id, Remedy::Resend, filter.only_this)).await
}

pub async fn drop_send(
    State(api): State<Api>,
    Path(id): Path<String>,
    Query(filter): Query<Filter>,
) -> ApiResult<Json<RequestView>> {
    api.json(move |hub| sends::remedy(hub, &id, Remedy::Drop, filter.only_this)).await
}

pub async fn inbox(
    State(api): State<Api>,
    Query(filter): Query<Filter>,
    Query(query): Query<PageQuery>,
) -> ApiResult<Json<Page<MessageView>>> {
    api.json(move |hub| messages::page(hub, filter.matched, &query)).await
}

pub async fn trail(State(api): State<Api>, Path(seq): Path<i64>) -> ApiResult<Json<MessageView>> {
    api.json(move |hub| messages::look_up(hub, seq)).await
}

pub async fn say(State(api): State<Api>, Body(request): Body<SayRequest>) -> ApiResult<Json<Said>> {
    let book = api.book.read().clone();
    api.json(move |hub| messages::say(hub, book, request)).await
}

pub async fn offers(State(api): State<Api>) -> ApiResult<Json<Vec<OfferView>>> {
    api.json(messages::offers).await
}

#[derive(Deserialize)]
pub struct Redeem {
    code: String,
}

pub async fn redeem(
    State(api): State<Api>,
    Body(Redeem { code }): Body<Redeem>,
) -> ApiResult<Json<Claim>> {
    api.json(move |hub| messages::redeem(hub, code)).await
}
