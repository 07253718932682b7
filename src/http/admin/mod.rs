//! The admin listener, which serves the API and the console's files.
//!
//! A request passes through `guard` and then reaches one of the `handlers`. Imports point down
//! this list:
//!
//! | Files | Job |
//! | --- | --- |
//! | `routes`, `demo` | The table of routes, and those that `wecom-edge demo` adds |
//! | `handlers` | A function for each route, which hands the work to `ops` |
//! | `guard` | The checks before every handler, and what follows it |
//! | `authenticate`, `audit`, `mask`, `openapi` | The guard's steps; the OpenAPI document |
//! | `route`, `caller`, `session_cookie` | What a route is; who is calling; the console's cookie |
//! | `state`, `reply`, `describe`, `extract`, `error` | What handlers take and return |
//! | `sessions`, `throttle` | Open sessions; counts of wrong tokens |

mod audit;
mod authenticate;
mod caller;
#[cfg(feature = "sandbox")]
pub mod demo;
mod describe;
mod error;
mod extract;
mod guard;
mod handlers;
mod mask;
mod openapi;
mod reply;
mod route;
mod routes;
mod session_cookie;
mod sessions;
mod state;
mod throttle;

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{DefaultBodyLimit, Request};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Router, middleware};
use futures_util::{StreamExt, stream};
use http_body_util::BodyExt;
use hyper::body::{Body as _, Incoming};
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use parking_lot::RwLock;
use tokio::time::{Instant, timeout_at};

pub use error::status_of;
pub use state::Api;

use super::console;
use super::listener::Handler;
use error::{ApiError, ApiResult};
use route::{Operations, Route};

/// Enough for an image of ten megabytes in Base64. Uploaded files have a limit of their own.
const MAX_JSON_BYTES: usize = 16 << 20;

/// A body up to this size is read before the request is routed.
const READ_AHEAD_BYTES: usize = 64 << 10;
const READ_AHEAD_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Admin {
    #[cfg(feature = "sandbox")]
    api: Api,
    /// Behind a lock because the demo adds its routes after the listener has started.
    router: RwLock<Router>,
}

impl Admin {
    pub fn new(api: Api) -> Self {
        Self {
            #[cfg(feature = "sandbox")]
            api: api.clone(),
            router: RwLock::new(build_router(api, routes::all())),
        }
    }

    /// Serves and describes the demo's routes from now on, and tells the console that it is a demo.
    #[cfg(feature = "sandbox")]
    pub fn add_demo_routes(&self, playground: impl demo::Playground + 'static) {
        let mut routes = routes::all();
        routes.extend(demo::routes(Arc::new(playground)));
        let api = Api { is_demo: true, ..self.api.clone() };
        *self.router.write() = build_router(api, routes);
    }

    async fn answer(&self, request: hyper::Request<Incoming>, peer: IpAddr) -> ApiResult<Response> {
        let (mut head, body) = request.into_parts();
        let body = read_ahead(body).await?;
        if let Some(file) = console::serve(&head) {
            return Ok(file);
        }
        head.extensions.insert(guard::PeerAddress(peer.to_canonical()));
        let service = TowerToHyperService::new(self.router.read().clone());
        let Ok(response) = service.call(Request::from_parts(head, body)).await;
        Ok(response)
    }
}

fn build_router(api: Api, routes: Vec<Route>) -> Router {
    let mut router = Router::new();
    let mut operations = Vec::new();
    for Route { operation, handler } in routes {
        router = router.route(operation.path, handler);
        operations.push(operation);
    }
    let operations: Operations = operations.into();
    router
        .layer((
            Extension(operations),
            middleware::from_fn_with_state(api.clone(), guard::guard),
            DefaultBodyLimit::max(MAX_JSON_BYTES),
        ))
        .with_state(api)
}

/// Reads a small body even if the request will be refused. hyper closes a connection whose body
/// nobody read, and the client's next request on it would fail.
async fn read_ahead(mut body: Incoming) -> ApiResult<Body> {
    if body.size_hint().lower() > READ_AHEAD_BYTES as u64 {
        return Ok(Body::new(body));
    }
    let deadline = Instant::now() + READ_AHEAD_TIMEOUT;
    let mut start = Vec::new();
    while start.len() <= READ_AHEAD_BYTES {
        match timeout_at(deadline, body.frame()).await {
            Ok(None) => return Ok(start.into()),
            Ok(Some(Ok(frame))) => start.extend(frame.into_data().unwrap_or_default()),
            // A body of unknown length may be a slow upload, whose route has its own timeout.
            Err(_) if body.size_hint().upper().is_none() => break,
            _ => return Err(ApiError::stalled("the body did not arrive in time")),
        }
    }
    Ok(Body::from_stream(stream::iter([Ok(start.into())]).chain(body.into_data_stream())))
}

impl Handler for Admin {
    type Body = Body;

    async fn handle(self: Arc<Self>, request: hyper::Request<Incoming>, peer: IpAddr) -> Response {
        let mut response = self.answer(request, peer).await.unwrap_or_else(ApiError::into_response);
        console::protect(response.headers_mut());
        response
    }
}
