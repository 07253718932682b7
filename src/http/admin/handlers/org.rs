//! Routes for employees, departments and permissions.

use axum::extract::State;
use axum::{Extension, Json};

use crate::http::admin::caller::ApiCaller;
use crate::http::admin::error::ApiResult;
use crate::http::admin::extract::{Path, Query};
use crate::http::admin::state::Api;
use crate::model::org::{Department, DepartmentId, Person};
use crate::ops::org::{
    self, Check, DepartmentFilter, DepartmentView, Feed, Permissions, PersonView, PolicyView,
};
use crate::ops::{Page, PageQuery, Paging};
use crate::store::org::storms::Storm;

pub async fn staff(
    State(api): State<Api>,
    Extension(caller): Extension<ApiCaller>,
    Query(query): Query<PageQuery>,
    Query(filter): Query<DepartmentFilter>,
) -> ApiResult<Json<Page<Person>>> {
    api.json(move |hub| {
        let search = |query: &PageQuery| org::staff_page(hub, query, &filter);
        caller.search(&query, search, |person| (person.userid.to_string(), &person.name))
    })
    .await
}

pub async fn person(
    State(api): State<Api>,
    Path(userid): Path<String>,
) -> ApiResult<Json<PersonView>> {
    api.run(move |api| org::person(&api.hub, &api.graphs, &userid)).await.map(Json)
}

pub async fn permissions(
    State(api): State<Api>,
    Path(userid): Path<String>,
) -> ApiResult<Json<Permissions>> {
    api.run(move |api| org::permissions(&api.hub, &api.graphs, &userid)).await.map(Json)
}

pub async fn check(
    State(api): State<Api>,
    Path((userid, name)): Path<(String, String)>,
) -> ApiResult<Json<Check>> {
    api.run(move |api| org::check(&api.hub, &api.graphs, &userid, &name)).await.map(Json)
}

pub async fn holders(
    State(api): State<Api>,
    Path(name): Path<String>,
    Query(paging): Query<Paging>,
) -> ApiResult<Json<Page<Person>>> {
    api.json(move |hub| org::holders(hub, &name, &paging.into())).await
}

pub async fn feed(State(api): State<Api>, Query(paging): Query<Paging>) -> ApiResult<Json<Feed>> {
    api.json(move |hub| org::feed(hub, &paging.into())).await
}

pub async fn departments(
    State(api): State<Api>,
    Extension(caller): Extension<ApiCaller>,
    Query(query): Query<PageQuery>,
    Query(filter): Query<DepartmentFilter>,
) -> ApiResult<Json<Page<Department>>> {
    api.json(move |hub| {
        let search = |query: &PageQuery| org::department_page(hub, query, &filter);
        caller.search(&query, search, |department| (department.id.to_string(), &department.name))
    })
    .await
}

pub async fn department(
    State(api): State<Api>,
    Extension(caller): Extension<ApiCaller>,
    Path(id): Path<DepartmentId>,
    Query(query): Query<PageQuery>,
) -> ApiResult<Json<DepartmentView>> {
    let view = move |api: &Api| {
        let filter = DepartmentFilter { department: Some(id) };
        let search = |query: &PageQuery| org::department_page(&api.hub, query, &filter);
        let children =
            caller.search(&query, search, |child| (child.id.to_string(), &child.name))?;
        org::department(&api.hub, &api.graphs, id, children)
    };
    api.run(view).await.map(Json)
}

pub async fn policy(State(api): State<Api>) -> ApiResult<Json<PolicyView>> {
    api.run(|api| org::policy(&api.hub, &api.graphs)).await.map(Json)
}

pub async fn storms(
    State(api): State<Api>,
    Query(paging): Query<Paging>,
) -> ApiResult<Json<Page<Storm>>> {
    api.json(move |hub| org::storms(hub, &paging.into())).await
}
