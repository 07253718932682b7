//! Routes for signing in to the console and out of it.

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::NoContent;
use axum::{Extension, Json};
use schemars::JsonSchema;
use serde::Serialize;

use crate::config::server::Role;
use crate::http::admin::caller::ApiCaller;
use crate::http::admin::error::{ApiError, ApiResult};
use crate::http::admin::route::{Right, SIGN_IN};
use crate::http::admin::sessions::{LIFETIME, Session};
use crate::http::admin::state::Api;
use crate::http::admin::{audit, session_cookie};

#[derive(Serialize, JsonSchema)]
pub struct SignedIn {
    name: String,
    role: Role,
    /// To send as `X-CSRF-Token` with every request that is not a GET.
    csrf_token: String,
    /// The appliance runs against its sandbox.
    demo: bool,
}

fn signed_in(api: &Api, caller: &ApiCaller, session: &Session) -> SignedIn {
    SignedIn {
        name: caller.name.clone(),
        role: caller.role,
        csrf_token: session.csrf.expose().into(),
        demo: api.is_demo,
    }
}

pub async fn current(
    State(api): State<Api>,
    Extension(caller): Extension<Option<ApiCaller>>,
) -> ApiResult<Json<Option<SignedIn>>> {
    Ok(Json(caller.and_then(|caller| Some(signed_in(&api, &caller, caller.session.as_ref()?)))))
}

/// The token comes in the `Authorization` header, which another site cannot make a browser send.
pub async fn open(
    State(api): State<Api>,
    Extension(caller): Extension<ApiCaller>,
    request: HeaderMap,
) -> ApiResult<(HeaderMap, Json<SignedIn>)> {
    if !Right::View.is_held_by(caller.role) {
        return Err(ApiError::forbidden("the console is for admins and viewers"));
    }
    let session = api.sessions.lock().open(caller.token.clone(), api.hub.clock.now())?;
    let entry = audit::entry(&caller.name, caller.address, SIGN_IN);
    audit::record_afterwards(&api, entry, StatusCode::OK).await;
    let cookie = session_cookie::set(&api.hub.config(), &request, session.id.expose(), LIFETIME)?;
    Ok((cookie, Json(signed_in(&api, &caller, &session))))
}

pub async fn close(
    State(api): State<Api>,
    Extension(caller): Extension<ApiCaller>,
    request: HeaderMap,
) -> ApiResult<(HeaderMap, NoContent)> {
    if let Some(session) = &caller.session {
        api.sessions.lock().close(session);
    }
    Ok((session_cookie::clear(&api.hub.config(), &request)?, NoContent))
}
