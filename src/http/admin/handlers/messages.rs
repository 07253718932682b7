//! Routes for sends, the inbox, rules, dry runs and offers.

use axum::Json;
use axum::extract::State;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::http::admin::error::ApiResult;
use crate::http::admin::extract::{Body, Path, Query};
use crate::http::admin::reply::{Accepted, Unmasked};
use crate::http::admin::state::Api;
use crate::model::ids::SendId;
use crate::model::outgoing::SendState;
use crate::ops::dry_run::{self, Said, SayRequest};
use crate::ops::messages::{self, MessageView};
use crate::ops::offers::{self, OfferView};
use crate::ops::outbox::{self, RequestView, SendAction, SendView};
use crate::ops::rules::{self, Rules};
use crate::ops::sends::{self, SendRequest};
use crate::ops::{Page, PageQuery, Paging};
use crate::store::offers::Claim;

#[derive(Serialize, JsonSchema)]
pub struct Queued {
    id: SendId,
}

pub async fn send(
    State(api): State<Api>,
    Body(request): Body<SendRequest>,
) -> ApiResult<Accepted<Queued>> {
    let id = api.run(|api| sends::send(&api.hub, &api.channels, request)).await?;
    Ok(Accepted(Queued { id }))
}

pub async fn look_up(
    State(api): State<Api>,
    Path(id): Path<String>,
) -> ApiResult<Json<RequestView>> {
    api.json(move |hub| outbox::look_up(hub, &id)).await
}

#[derive(Deserialize, JsonSchema)]
pub struct StateFilter {
    state: Option<SendState>,
}

pub async fn sends(
    State(api): State<Api>,
    Query(StateFilter { state }): Query<StateFilter>,
    Query(paging): Query<Paging>,
) -> ApiResult<Json<Page<SendView>>> {
    api.json(move |hub| outbox::page(hub, state, &paging.into())).await
}

#[derive(Deserialize, JsonSchema)]
pub struct RecipientFilter {
    /// Only this recipient, where the id also names a whole request.
    #[serde(default)]
    only_this: bool,
}

pub async fn resend(
    State(api): State<Api>,
    Path(id): Path<String>,
    Query(filter): Query<RecipientFilter>,
) -> ApiResult<Json<RequestView>> {
    api.run(move |api| {
        outbox::resend_or_drop(&api.hub, &api.channels, &id, SendAction::Resend, filter.only_this)
    })
    .await
    .map(Json)
}

pub async fn drop_send(
    State(api): State<Api>,
    Path(id): Path<String>,
    Query(filter): Query<RecipientFilter>,
) -> ApiResult<Json<RequestView>> {
    api.run(move |api| {
        outbox::resend_or_drop(&api.hub, &api.channels, &id, SendAction::Drop, filter.only_this)
    })
    .await
    .map(Json)
}

#[derive(Deserialize, JsonSchema)]
pub struct MatchFilter {
    /// Only messages that matched a rule or belonged to a dialogue.
    #[serde(default)]
    matched: bool,
}

pub async fn inbox(
    State(api): State<Api>,
    Query(MatchFilter { matched }): Query<MatchFilter>,
    Query(query): Query<PageQuery>,
) -> ApiResult<Json<Page<MessageView>>> {
    api.json(move |hub| messages::page(hub, matched, &query)).await
}

pub async fn trail(State(api): State<Api>, Path(seq): Path<i64>) -> ApiResult<Json<MessageView>> {
    api.json(move |hub| messages::look_up(hub, seq)).await
}

pub async fn rules(State(api): State<Api>) -> ApiResult<Unmasked<Rules>> {
    api.run(|api| Ok(rules::rules(&api.hub))).await.map(Unmasked)
}

pub async fn say(State(api): State<Api>, Body(request): Body<SayRequest>) -> ApiResult<Json<Said>> {
    let rulebook = api.rulebook.read().clone();
    api.json(move |hub| dry_run::say(hub, rulebook, request)).await
}

pub async fn offers(State(api): State<Api>) -> ApiResult<Unmasked<Vec<OfferView>>> {
    api.run(|api| offers::list(&api.hub)).await.map(Unmasked)
}

#[derive(Deserialize, JsonSchema)]
pub struct Redeem {
    code: String,
}

pub async fn redeem(
    State(api): State<Api>,
    Body(Redeem { code }): Body<Redeem>,
) -> ApiResult<Json<Claim>> {
    api.json(move |hub| offers::redeem(hub, code)).await
}
