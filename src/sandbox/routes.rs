//! The sandbox's HTTP routes. Each request is counted, gets any injected faults, passes the checks
//! in `admission`, and then goes to its endpoint's handler.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{self, DefaultBodyLimit, FromRequest, Multipart, Request, WebSocketUpgrade};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get, post};
use axum::{Extension, Json, Router};
use bytes::Bytes;
use serde_json::{Value, json};

use super::call::{Call, CallResult, Refusal, refusal};
use super::channel::{bot_socket, bridge, shop};
use super::endpoints::{self, Endpoint, Handler};
use super::server::HangUp;
use super::state::{Shared, State};
use super::{BRIDGE, Fault, SHOP};
use crate::model::time::Millis;

/// Above the largest upload, so that too large an upload gets WeCom's error and not HTTP 413.
const BODY_LIMIT: usize = 32 << 20;

type Context = extract::State<Arc<Shared>>;

pub fn router(shared: Arc<Shared>) -> Router {
    Router::new()
        .route("/send", post(bridge_send))
        .route("/shop", any(shop_request))
        .route("/shop/{*rest}", any(shop_request))
        .route("/bot", get(bot_connection))
        .fallback(api)
        .layer(DefaultBodyLimit::max(BODY_LIMIT))
        .with_state(shared)
}

async fn bridge_send(extract::State(shared): Context, headers: HeaderMap, body: Bytes) -> Response {
    let attempt = shared.lock().note_bridge_attempt(&body);
    let effect = |state: &mut State, _| bridge::receive(state, &headers, &body).into_response();
    let response = with_faults(&shared, BRIDGE, effect).await;
    shared.lock().note_bridge_answer(attempt, response.status());
    response
}

async fn shop_request(extract::State(shared): Context, head: Parts, body: Bytes) -> Response {
    with_faults(&shared, SHOP, |state, _| Json(shop::receive(state, &head, &body)).into_response())
        .await
}

async fn bot_connection(extract::State(shared): Context, upgrade: WebSocketUpgrade) -> Response {
    upgrade.on_upgrade(|socket| bot_socket::serve(shared, socket))
}

async fn api(extract::State(shared): Context, request: Request) -> Response {
    let path = request.uri().path();
    let Some(endpoint) = path.strip_prefix("/cgi-bin/").and_then(endpoints::find) else {
        shared.lock().history.violation(path, "no such endpoint");
        return StatusCode::NOT_FOUND.into_response();
    };
    let query = request.uri().query().unwrap_or_default();
    let mut call = Call {
        is_post: request.method() == Method::POST,
        query: form_urlencoded::parse(query.as_bytes()).into_owned().collect(),
        ..Call::default()
    };
    match endpoint.handler {
        Handler::Upload(_) => call.upload = read_upload(request).await,
        _ => match Bytes::from_request(request, &()).await {
            Ok(raw) => call.raw = raw,
            Err(rejection) => return rejection.into_response(),
        },
    }
    let effect = |state: &mut State, in_flight| {
        handle(state, endpoint, call, in_flight).unwrap_or_else(|refusal| {
            if refusal.is_misuse {
                state.history.violation(endpoint.name, &refusal.message);
            }
            refuse(endpoint.name, &refusal)
        })
    };
    with_faults(&shared, endpoint.name, effect).await
}

async fn read_upload(request: Request) -> Option<Bytes> {
    let mut form = Multipart::from_request(request, &()).await.ok()?;
    loop {
        let field = form.next_field().await.ok()??;
        if field.name() == Some("media") && field.file_name().is_some_and(|name| !name.is_empty()) {
            return field.bytes().await.ok();
        }
    }
}

fn handle(
    state: &mut State,
    endpoint: &Endpoint,
    mut call: Call,
    in_flight: usize,
) -> CallResult<Response> {
    call.secret = state.admit(endpoint, &call, in_flight)?;
    if call.is_post && matches!(endpoint.handler, Handler::Json(_)) {
        call.parse_body()?;
    }
    let mut reply = match endpoint.handler {
        Handler::Json(handler) | Handler::Upload(handler) => handler(state, &call)?,
        Handler::Download(handler) => return Ok(handler(state, &call)?.into_response()),
    };
    if !state.variations.omit_zero_errcode {
        reply["errcode"] = 0.into();
        reply["errmsg"] = "ok".into();
    }
    if state.variations.omit_empty_fields {
        omit_empty_fields(&mut reply);
    }
    Ok(Json(reply).into_response())
}

fn omit_empty_fields(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(omit_empty_fields),
        Value::Object(fields) => fields.retain(|name, field| {
            omit_empty_fields(field);
            !(field.as_array().is_some_and(Vec::is_empty) || (name == "next_cursor" && field == ""))
        }),
        _ => {}
    }
}

fn refuse(endpoint: &str, refusal: &Refusal) -> Response {
    let message = format!("{}, hint: [{}], from ip: 127.0.0.1", refusal.message, fastrand::u64(..));
    let mut reply = json!({ "errcode": refusal.code, "errmsg": message });
    // WeCom's refusals may carry empty data, which a careless client takes for an empty listing.
    let list = match endpoint {
        "getcallbackip" => Some("ip_list"),
        "externalcontact/get_follow_user_list" | "externalcontact/get" => Some("follow_user"),
        "externalcontact/batch/get_by_user" => Some("external_contact_list"),
        "externalcontact/groupchat/list" => Some("group_chat_list"),
        "user/list_id" => Some("dept_user"),
        _ => None,
    };
    if let Some(list) = list {
        reply[list] = json!([]);
    }
    Json(reply).into_response()
}

/// Takes a call off the count of calls in flight when dropped, so also if the caller hangs up.
struct InFlight<'a>(&'a Shared, &'static str);

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.0.lock().history.leave(self.1);
    }
}

/// Counts a call and runs `effect`, unless a fault prevents it. `effect` is told how many calls are
/// in flight at the endpoint.
async fn with_faults(
    shared: &Shared,
    endpoint: &'static str,
    effect: impl FnOnce(&mut State, usize) -> Response,
) -> Response {
    let (in_flight, faults) = {
        let mut state = shared.lock();
        (state.history.enter(endpoint), state.faults.for_next_call(endpoint))
    };
    let _in_flight = InFlight(shared, endpoint);
    stall(faults.stall_before).await;
    let response = match faults.refusal {
        None => effect(&mut shared.lock(), in_flight),
        Some(Fault::Errcode(code)) if endpoints::find(endpoint).is_some() => {
            refuse(endpoint, &refusal(code, "injected fault"))
        }
        Some(Fault::Status(status)) => error_page(status),
        Some(_) => error_page(500),
    };
    stall(faults.stall_after).await;
    for hold in faults.holds {
        hold.wait_for_release().await;
    }
    if let Some(lasts) = faults.silence {
        shared.clock.advance(lasts);
        return (StatusCode::GATEWAY_TIMEOUT, Extension(HangUp)).into_response();
    }
    if faults.lose_reply { error_page(500) } else { response }
}

async fn stall(time: Millis) {
    if time > 0 {
        tokio::time::sleep(Duration::from_millis(time.unsigned_abs())).await;
    }
}

fn error_page(status: u16) -> Response {
    let status = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    (status, "<html>injected fault</html>").into_response()
}
