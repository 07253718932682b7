//! Finds out who is calling, from a bearer token or from the console's session cookie.

use std::net::IpAddr;

use axum::http::header::{AUTHORIZATION, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};

use super::caller::ApiCaller;
use super::error::ApiError;
use super::extract::header;
use super::route::{Operation, SIGN_IN};
use super::session_cookie;
use super::state::Api;
use crate::model::signature::bearer_token;
use crate::model::time::{Millis, SECOND};

pub enum AuthFailure {
    /// The token or session is missing or wrong.
    Unknown,
    /// The token is wrong, and it was the last attempt before the address is throttled.
    LastAttempt,
    /// The address must wait this long.
    Throttled(Millis),
    /// The session is valid, but the request may have come from another site.
    CrossSite,
}

impl IntoResponse for AuthFailure {
    fn into_response(self) -> Response {
        match self {
            Self::Unknown | Self::LastAttempt => {
                let message = "send Authorization: Bearer <token>";
                let error = ApiError::new(StatusCode::UNAUTHORIZED, "unauthorized", message);
                ([(WWW_AUTHENTICATE, "Bearer")], error).into_response()
            }
            Self::Throttled(wait) => {
                let message = "too many wrong tokens; wait a minute";
                let error = ApiError::new(StatusCode::TOO_MANY_REQUESTS, "throttled", message);
                let seconds = HeaderValue::from((wait + SECOND - 1) / SECOND);
                ([(RETRY_AFTER, seconds)], error).into_response()
            }
            Self::CrossSite => {
                let message = "a session works only from the console, with its X-CSRF-Token";
                ApiError::new(StatusCode::FORBIDDEN, "csrf", message).into_response()
            }
        }
    }
}

/// By the token if the request has one, and otherwise by the cookie. Signing in needs a token.
pub fn authenticate(
    api: &Api,
    head: &Parts,
    address: IpAddr,
    operation: Option<&Operation>,
) -> Result<ApiCaller, AuthFailure> {
    let is_sign_in = operation.is_some_and(|operation| operation.name == SIGN_IN);
    let token = bearer_token(header(&head.headers, AUTHORIZATION.as_str()));
    if token.is_empty() {
        return if is_sign_in { Err(AuthFailure::Unknown) } else { by_cookie(api, head, address) };
    }
    let caller = token_holder(api, token, address);
    let now = api.hub.clock.now();
    let mut throttle = api.throttle.lock();
    match (caller, throttle.wait(address, now)) {
        (Some(caller), None) => Ok(caller),
        // Programs with a right token keep working from a throttled address. Otherwise someone who
        // guesses tokens from behind the same proxy could lock the shop out.
        (Some(caller), Some(_)) if !is_sign_in => Ok(caller),
        (_, Some(wait)) => Err(AuthFailure::Throttled(wait)),
        (None, None) => {
            let was_last = throttle.count_wrong_token(address, now);
            Err(if was_last { AuthFailure::LastAttempt } else { AuthFailure::Unknown })
        }
    }
}

pub fn by_cookie(api: &Api, head: &Parts, address: IpAddr) -> Result<ApiCaller, AuthFailure> {
    let session = session_cookie::session_ids(&head.headers)
        .iter()
        .find_map(|id| api.sessions.lock().find(id, api.hub.clock.now()))
        .ok_or(AuthFailure::Unknown)?;
    let caller = token_holder(api, session.token.expose(), address).ok_or(AuthFailure::Unknown)?;
    // SameSite is not enough: it lets a page on another port or subdomain send the cookie.
    let is_same_origin =
        matches!(header(&head.headers, "sec-fetch-site"), "" | "same-origin" | "none");
    let has_csrf_token = session.csrf.matches(header(&head.headers, "x-csrf-token"));
    if is_same_origin && (head.method.is_safe() || has_csrf_token) {
        Ok(ApiCaller { session: Some(session), ..caller })
    } else {
        Err(AuthFailure::CrossSite)
    }
}

fn token_holder(api: &Api, offered: &str, address: IpAddr) -> Option<ApiCaller> {
    let config = api.hub.config();
    let (name, role, token) = config.admin.tokens().find(|(.., token)| token.matches(offered))?;
    Some(ApiCaller { name: name.into(), role, token: token.clone(), address, session: None })
}
