//! Routes for groups, customers and erasure.

use axum::extract::State;
use axum::response::NoContent;
use axum::{Extension, Json};

use crate::config::server::Role;
use crate::http::admin::caller::ApiCaller;
use crate::http::admin::error::ApiResult;
use crate::http::admin::extract::{Path, Query};
use crate::http::admin::state::Api;
use crate::ops::shadow::{self, CustomerView, GroupEntry, GroupView, JoinView, NumberSearch};
use crate::ops::{Page, PageQuery};

pub async fn groups(
    State(api): State<Api>,
    Extension(caller): Extension<ApiCaller>,
    Query(query): Query<PageQuery>,
) -> ApiResult<Json<Page<GroupEntry>>> {
    api.json(move |hub| {
        let search = |query: &PageQuery| shadow::group_page(hub, query);
        caller.search(&query, search, |group| {
            (group.summary.chat_id.to_string(), &group.summary.name)
        })
    })
    .await
}

pub async fn group(State(api): State<Api>, Path(chat): Path<String>) -> ApiResult<Json<GroupView>> {
    api.json(move |hub| shadow::group(hub, &chat)).await
}

pub async fn join(
    State(api): State<Api>,
    Path((chat, id)): Path<(String, String)>,
) -> ApiResult<Json<JoinView>> {
    api.json(move |hub| shadow::join(hub, &chat, &id)).await
}

pub async fn customers(
    State(api): State<Api>,
    Extension(caller): Extension<ApiCaller>,
    Query(query): Query<PageQuery>,
) -> ApiResult<Json<Page<CustomerView>>> {
    let numbers =
        if caller.role == Role::Admin { NumberSearch::ByPrefix } else { NumberSearch::WholeOnly };
    api.json(move |hub| shadow::customer_page(hub, &query, numbers)).await
}

pub async fn customer(
    State(api): State<Api>,
    Path(id): Path<String>,
) -> ApiResult<Json<CustomerView>> {
    api.json(move |hub| shadow::customer(hub, &id)).await
}

pub async fn erase(State(api): State<Api>, Path(id): Path<String>) -> ApiResult<NoContent> {
    api.run(move |api| shadow::erase(&api.hub, &id)).await.map(|()| NoContent)
}

pub async fn lift_erasure(State(api): State<Api>, Path(id): Path<String>) -> ApiResult<NoContent> {
    api.run(move |api| shadow::lift_erasure(&api.hub, &id)).await.map(|()| NoContent)
}
