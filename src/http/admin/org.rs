//! Staff, departments and permissions.

use axum::extract::State;
use axum::{Extension, Json};

use super::Api;
use super::error::{ApiResult, Path, Query};
use super::guard::Caller;
use crate::model::org::{Department, DepartmentId, Person};
use crate::ops::org::{
    self, Check, DepartmentView, Feed, Permissions, PersonView, PolicyView, Within,
};
use crate::ops::{Page, PageQuery, Paging};
use crate::store::org::storms::Storm;

pub async fn staff(
    State(api): State<Api>,
    Extension(caller): Extension<Caller>,
    Query(query): Query<PageQuery>,
    Query(within): Query<Within>,
) -> ApiResult<Json<Page<Person>>> {
    api.json(move |hub| {
        let search = |query: &PageQuery| org::staff_page(hub, query, &within);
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
    Extension(caller): Extension<Caller>,
    Query(query): Query<PageQuery>,
    Query(within): Query<Within>,
) -> ApiResult<Json<Page<Department>>> {
    api.json(move |hub| {
        let search = |query: &PageQuery| org::department_page(hub, query, &within);
        caller.search(&query, search, |department| (department.id.to_string(), &department.name))
    })
    .await
}

pub async fn department(
    State(api): State<Api>,
    Extension(caller): Extension<Caller>,
    Path(id): Path<DepartmentId>,
    Query(query): Query<PageQuery>,
) -> ApiResult<Json<DepartmentView>> {
    let view = move |api: &Api| {
        let within = Within { department: Some(id) };
        let search = |query: &PageQuery| org::department_page(&api.hub, query, &within);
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
