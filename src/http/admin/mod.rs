//! The admin API. Handlers are thin: each hands its work to `ops` on a blocking thread.

mod customers;
mod error;
mod messages;
mod org;
mod system;

use std::net::IpAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, get, patch, post, put};
use http_body_util::BodyExt;
use hyper::body::{Body as _, Incoming};
use hyper::header::AUTHORIZATION;
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;

use super::listener::Handler;
use crate::bot::CurrentRulebook;
use crate::channel::Channels;
use crate::hub::Hub;
use crate::model::signature::bearer_token;
use crate::ops::Rejection;
use crate::org::GraphCache;
use error::{ApiError, ApiResult};

/// Room for an image of ten megabytes in Base64. Files have a limit of their own.
const MAX_JSON_BYTES: usize = 16 << 20;

const EAGER_BODY_BYTES: u64 = 64 << 10;
const BODY_DEADLINE: std::time::Duration = std::time::Duration::from_secs(5);

#[derive(Clone)]
pub struct Api {
    pub hub: Arc<Hub>,
    pub channels: Arc<Channels>,
    pub book: CurrentRulebook,
    pub graphs: Arc<GraphCache>,
}

impl Api {
    async fn run<T: Send + 'static>(
        self,
        work: impl FnOnce(&Self) -> anyhow::Result<T> + Send + 'static,
    ) -> ApiResult<T> {
        Ok(tokio::task::spawn_blocking(move || work(&self))
            .await
            .map_err(anyhow::Error::from)??)
    }

    async fn json<T: Send + 'static>(
        self,
        work: impl FnOnce(&Hub) -> anyhow::Result<T> + Send + 'static,
    ) -> ApiResult<axum::Json<T>> {
        self.run(|api| work(&api.hub)).await.map(axum::Json)
    }
}

pub struct Admin(TowerToHyperService<Router>);

impl Admin {
    pub fn new(api: Api) -> Self {
        let router = Router::new()
            .route("/metrics", get(system::metrics))
            .route("/v1/status", get(system::status))
            .route("/v1/sync", post(system::sync))
            .route("/v1/pauses/{scope}", put(system::pause).delete(system::resume))
            .route("/v1/pauses/{scope}/{name}", put(system::pause).delete(system::resume))
            .route("/v1/groups", get(customers::groups))
            .route("/v1/groups/{chat_id}", get(customers::group))
            .route("/v1/groups/{chat_id}/members/{id}", get(customers::join))
            .route("/v1/customers", get(customers::customers))
            .route(
                "/v1/customers/{external_userid}",
                get(customers::customer).delete(customers::erase),
            )
            .route("/v1/customers/{external_userid}/attributes", patch(customers::set_attributes))
            .route("/v1/erasures/{external_userid}", delete(customers::lift_erasure))
            .route("/v1/attributes", post(customers::import_rows))
            .route("/v1/attributes/file", post(customers::import_file))
            .route("/v1/export/{table}", get(customers::export))
            .route("/v1/staff", get(org::staff))
            .route("/v1/staff/{userid}", get(org::person))
            .route("/v1/staff/{userid}/permissions", get(org::permissions))
            .route("/v1/staff/{userid}/permissions/{name}", get(org::check))
            .route("/v1/permissions/{name}/holders", get(org::holders))
            .route("/v1/departments", get(org::departments))
            .route("/v1/departments/{id}", get(org::department))
            .route("/v1/org/changes", get(org::feed))
            .route("/v1/org/policy", get(org::policy))
            .route("/v1/org/storms", get(org::storms))
            .route("/v1/messages", post(messages::send).get(messages::sends))
            .route("/v1/messages/{id}", get(messages::look_up).delete(messages::drop_send))
            .route("/v1/messages/{id}/resend", post(messages::resend))
            .route("/v1/inbox", get(messages::inbox))
            .route("/v1/inbox/{seq}", get(messages::trail))
            .route("/v1/say", post(messages::say))
            .route("/v1/offers", get(messages::offers))
            .route("/v1/offers/redeem", post(messages::redeem))
            .fallback(async || ApiError::from(Rejection::not_found("route")))
            .method_not_allowed_fallback(async || {
                ApiError::from(Rejection::new(
                    405,
                    "wrong_method",
                    "this route does not take that method",
                ))
            })
            .layer(DefaultBodyLimit::max(MAX_JSON_BYTES))
            .layer(middleware::from_fn_with_state(api.clone(), authorize))
            .with_state(api);
        Self(TowerToHyperService::new(router))
    }
}

async fn authorize(State(api): State<Api>, request: Request, next: Next) -> Response {
    let header = request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok());
    if api.hub.config().admin.token.matches(bearer_token(header.unwrap_or_default())) {
        return next.run(request).await;
    }
    ApiError::from(Rejection::new(401, "unauthorized", "send Authorization: Bearer <admin.token>"))
        .into_response()
}

impl Handler for Admin {
    type Body = axum::body::Body;

    async fn handle(self: Arc<Self>, request: hyper::Request<Incoming>, _: IpAddr) -> Response {
        // hyper closes a connection whose body nobody read, which fails the client's next request.
        let (head, body) = request.into_parts();
        let body = match body.size_hint().exact() {
            Some(1..=EAGER_BODY_BYTES) => {
                match tokio::time::timeout(BODY_DEADLINE, body.collect()).await {
                    Ok(Ok(whole)) => whole.to_bytes().into(),
                    _ => {
                        return ApiError::from(Rejection::new(
                            408,
                            "stalled",
                            "the body did not arrive in time",
                        ))
                        .into_response();
                    }
                }
            }
            _ => axum::body::Body::new(body),
        };
        let Ok(response) = self.0.call(Request::from_parts(head, body)).await;
        response
    }
}
