//! Signing in to the console and out, and the cookie that lasts in between.

use axum::extract::State;
use axum::http::HeaderMap;
use axum::http::header::{COOKIE, SET_COOKIE};
use axum::response::NoContent;
use axum::{Extension, Json};
use schemars::JsonSchema;
use serde::Serialize;

use super::Api;
use super::error::ApiResult;
use super::guard::{self, Caller};
use super::route::Right;
use super::sessions::{LIFETIME, Session};
use crate::config::server::Role;
use crate::model::time::{Millis, SECOND};
use crate::ops::Rejection;

pub const SIGN_IN: &str = "sign_in";
const COOKIE_PREFIX: &str = "wecom_edge";

#[derive(Serialize, JsonSchema)]
pub struct SignedIn {
    name: String,
    role: Role,
    /// To send as `X-CSRF-Token` with every request that is not a GET.
    csrf_token: String,
    /// The appliance runs against its sandbox.
    demo: bool,
}

pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

pub fn session_ids(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    // As bytes, since another program's cookie on the same host need not be ASCII.
    let cookies = headers
        .get_all(COOKIE)
        .into_iter()
        .flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
    cookies
        .filter_map(|cookie| str::from_utf8(cookie).ok()?.trim().split_once('='))
        .filter_map(|(name, id)| name.starts_with(COOKIE_PREFIX).then_some(id))
}

fn set_cookie(api: &Api, request: &HeaderMap, id: &str, lasts: Millis) -> ApiResult<HeaderMap> {
    // Cookies ignore ports, and two appliances may be tunnelled to one host.
    let port =
        header(request, "host").rsplit_once(':').and_then(|(_, port)| port.parse::<u16>().ok());
    let is_secure =
        api.hub.config().admin.tls.is_some() || header(request, "origin").starts_with("https:");
    let cookie = format!(
        "{COOKIE_PREFIX}_{}={id}; Max-Age={}; HttpOnly; SameSite=Strict{}",
        port.unwrap_or_default(),
        lasts / SECOND,
        if is_secure { "; Secure" } else { "" }
    );
    Ok(HeaderMap::from_iter([(SET_COOKIE, cookie.try_into()?)]))
}

fn signed_in(api: &Api, caller: &Caller, session: &Session) -> SignedIn {
    SignedIn {
        name: caller.name.clone(),
        role: caller.role,
        csrf_token: session.csrf.expose().into(),
        demo: api.playground.get().is_some(),
    }
}

pub async fn current(
    State(api): State<Api>,
    Extension(caller): Extension<Option<Caller>>,
) -> ApiResult<Json<Option<SignedIn>>> {
    Ok(Json(caller.and_then(|caller| Some(signed_in(&api, &caller, caller.session.as_ref()?)))))
}

/// The token comes in the `Authorization` header, which no other site can have a browser send.
pub async fn open(
    State(api): State<Api>,
    Extension(caller): Extension<Caller>,
    request: HeaderMap,
) -> ApiResult<(HeaderMap, Json<SignedIn>)> {
    if !Right::View.is_held_by(caller.role) {
        return Err(
            Rejection::new(403, "forbidden", "the console is for admins and viewers").into()
        );
    }
    let session = api.sessions.lock().open(caller.token.clone(), api.hub.clock.now())?;
    guard::note(api.clone(), caller.audited(SIGN_IN), 200).await;
    let cookie = set_cookie(&api, &request, session.id.expose(), LIFETIME)?;
    Ok((cookie, Json(signed_in(&api, &caller, &session))))
}

pub async fn close(
    State(api): State<Api>,
    Extension(caller): Extension<Caller>,
    request: HeaderMap,
) -> ApiResult<(HeaderMap, NoContent)> {
    caller.session.iter().for_each(|session| api.sessions.lock().close(session));
    Ok((set_cookie(&api, &request, "", 0)?, NoContent))
}
