//! The admin listener: the API and the console. Handlers are thin: each hands its work to `ops` on
//! a blocking thread.

mod customers;
mod error;
mod guard;
mod mask;
mod messages;
mod openapi;
mod org;
mod route;
mod routes;
mod sandbox;
mod sessions;
mod sign_in;
mod system;
mod throttle;

use std::net::IpAddr;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use axum::Router;
use axum::body::Body;
use axum::extract::{DefaultBodyLimit, Request};
use axum::middleware;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use http_body_util::BodyExt;
use hyper::body::{Body as _, Incoming};
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use parking_lot::Mutex;
use tokio::time::{Instant, timeout_at};

use super::console;
use super::listener::Handler;
use crate::bot::CurrentRulebook;
use crate::channel::Channels;
use crate::hub::Hub;
use crate::ops::Rejection;
use crate::ops::overview::Trends;
use crate::ops::sandbox::Playground;
use crate::org::GraphCache;
use error::{ApiError, ApiResult};
use route::Operation;
use sessions::Sessions;
use throttle::Throttle;

/// Room for an image of ten megabytes in Base64. Files have a limit of their own.
const MAX_JSON_BYTES: usize = 16 << 20;

const EAGER_BODY_BYTES: usize = 64 << 10;
const BODY_DEADLINE: std::time::Duration = std::time::Duration::from_secs(5);

#[derive(Clone)]
pub struct Api(Arc<Shared>);

pub struct Shared {
    hub: Arc<Hub>,
    channels: Arc<Channels>,
    book: CurrentRulebook,
    graphs: Arc<GraphCache>,
    /// Set by `demo` alone.
    pub playground: OnceLock<Box<dyn Playground>>,
    trends: Trends,
    sessions: Mutex<Sessions>,
    throttle: Mutex<Throttle>,
}

impl Deref for Api {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl Api {
    pub fn new(
        hub: Arc<Hub>,
        channels: Arc<Channels>,
        book: CurrentRulebook,
        graphs: Arc<GraphCache>,
    ) -> Self {
        Self(Arc::new(Shared {
            hub,
            channels,
            book,
            graphs,
            playground: OnceLock::new(),
            trends: Trends::default(),
            sessions: Mutex::default(),
            throttle: Mutex::default(),
        }))
    }

    async fn run<T: Send + 'static>(
        self,
        work: impl FnOnce(&Self) -> anyhow::Result<T> + Send + 'static,
    ) -> ApiResult<T> {
        let (reply, result) = tokio::sync::oneshot::channel();
        // Boxed, or tokio's task machinery would be compiled anew for each route.
        let task: Box<dyn FnOnce() + Send> = Box::new(move || drop(reply.send(work(&self))));
        tokio::task::spawn_blocking(task);
        Ok(result.await.map_err(|_| anyhow::anyhow!("the work panicked"))??)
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
        let (mut router, mut operations) = (Router::new(), Vec::<Operation>::new());
        for (operation, handler) in routes::all() {
            router = router.route(operation.path, handler);
            operations.push(operation);
        }
        let gate = guard::Gate { api: api.clone(), operations: operations.into() };
        let router = router
            .layer((
                middleware::from_fn_with_state(gate, guard::admit),
                DefaultBodyLimit::max(MAX_JSON_BYTES),
            ))
            .with_state(api);
        Self(TowerToHyperService::new(router))
    }

    async fn answer(&self, request: hyper::Request<Incoming>, peer: IpAddr) -> ApiResult<Response> {
        let (mut head, body) = request.into_parts();
        let body = read_ahead(body).await?;
        if let Some(file) = console::serve(&head) {
            return Ok(file);
        }
        head.extensions.insert(guard::Peer(peer.to_canonical()));
        let Ok(response) = self.0.call(Request::from_parts(head, body)).await;
        Ok(response)
    }
}

/// Reads a small body before it is asked for: hyper closes a connection whose body nobody read,
/// which fails the client's next request.
async fn read_ahead(mut body: Incoming) -> Result<Body, Rejection> {
    if body.size_hint().lower() > EAGER_BODY_BYTES as u64 {
        return Ok(Body::new(body));
    }
    let (mut start, deadline) = (Vec::new(), Instant::now() + BODY_DEADLINE);
    while start.len() <= EAGER_BODY_BYTES {
        match timeout_at(deadline, body.frame()).await {
            Ok(None) => return Ok(start.into()),
            Ok(Some(Ok(frame))) => start.extend(frame.into_data().unwrap_or_default()),
            // Of unknown length, so it may be a slow upload, whose route has a patience of its own.
            Err(_) if body.size_hint().upper().is_none() => break,
            _ => return Err(Rejection::new(408, "stalled", "the body did not arrive in time")),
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
