//! Stands before every route: finds out who calls, checks their right and their query, keeps the
//! audit log, and has the reply masked.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{FromRequestParts, MatchedPath, RawPathParams, Request, State};
use axum::http::header::{AUTHORIZATION, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Deserialize;

use super::error::{ApiError, ApiResult, Query};
use super::route::{Operation, Right};
use super::sessions::Session;
use super::sign_in::{self, SIGN_IN, header};
use super::{Api, mask};
use crate::config::Secret;
use crate::config::server::Role;
use crate::model::signature::bearer_token;
use crate::model::time::{Millis, SECOND};
use crate::ops::phones::Phones;
use crate::ops::{Page, PageQuery, Rejection, masking};
use crate::store::audit::{self, AuditedAction};

const MAX_SUBJECT_CHARS: usize = 300;

#[derive(Clone)]
pub struct Gate {
    pub api: Api,
    pub operations: Arc<[Operation]>,
}

#[derive(Clone, Copy)]
pub struct Peer(pub IpAddr);

#[derive(Clone)]
pub struct Caller {
    pub name: String,
    pub role: Role,
    pub token: Secret,
    pub address: IpAddr,
    /// `None` for a program, which sends the token itself.
    pub session: Option<Session>,
}

impl Caller {
    pub fn audited(&self, action: &str) -> AuditedAction {
        AuditedAction { actor: self.name.clone(), ..anonymous_deed(self.address, action) }
    }

    /// Only an admin may find a name by digits that are masked in it.
    pub fn search<T>(
        &self,
        query: &PageQuery,
        search: impl Fn(&PageQuery) -> anyhow::Result<Page<T>>,
        id_and_name: impl Fn(&T) -> (String, &str),
    ) -> anyhow::Result<Page<T>> {
        match self.role {
            Role::Admin => search(query),
            _ => masking::search_as_masked(query, search, id_and_name),
        }
    }
}

fn anonymous_deed(address: IpAddr, action: &str) -> AuditedAction {
    let (actor, subject) = Default::default();
    AuditedAction {
        actor,
        address: address.to_string(),
        action: action.into(),
        subject,
        phones: false,
    }
}

/// Every route takes it.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PhonesQuery {
    /// Shows phone numbers whole. Only for admins, and noted in the audit log.
    phones: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PreviewQuery {
    preview: bool,
}

enum Turned {
    Unknown,
    Throttled(Millis),
    /// That was the wrong token with which the throttle begins.
    OutOfAttempts,
    Forged,
}

impl IntoResponse for Turned {
    fn into_response(self) -> Response {
        let (rejection, header) = match self {
            Self::Unknown | Self::OutOfAttempts => (
                Rejection::new(401, "unauthorized", "send Authorization: Bearer <token>"),
                Some((WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))),
            ),
            Self::Throttled(wait) => (
                Rejection::new(429, "throttled", "too many wrong tokens; wait a minute"),
                Some((RETRY_AFTER, ((wait + SECOND - 1) / SECOND).into())),
            ),
            Self::Forged => (
                Rejection::new(
                    403,
                    "csrf",
                    "a session works only from the console, with its X-CSRF-Token",
                ),
                None,
            ),
        };
        let mut response = ApiError::from(rejection).into_response();
        response.headers_mut().extend(header);
        response
    }
}

fn holder(api: &Api, offered: &str, address: IpAddr) -> Option<Caller> {
    let config = api.hub.config();
    let (name, role, token) = config.admin.tokens().find(|(.., token)| token.matches(offered))?;
    Some(Caller { name: name.into(), role, token: token.clone(), address, session: None })
}

fn by_token(api: &Api, offered: &str, address: IpAddr, signs_in: bool) -> Result<Caller, Turned> {
    let (caller, now) = (holder(api, offered, address), api.hub.clock.now());
    let mut throttle = api.throttle.lock();
    match (caller, throttle.wait(address, now)) {
        (Some(caller), None) => Ok(caller),
        // Or whoever guesses from behind the same proxy would stop the shop.
        (Some(caller), _) if !signs_in => Ok(caller),
        (_, Some(wait)) => Err(Turned::Throttled(wait)),
        (None, None) if throttle.count(address, now) => Err(Turned::OutOfAttempts),
        (None, None) => Err(Turned::Unknown),
    }
}

fn by_cookie(api: &Api, head: &Parts, address: IpAddr) -> Result<Caller, Turned> {
    let session = sign_in::session_ids(&head.headers)
        .find_map(|id| api.sessions.lock().find(id, api.hub.clock.now()))
        .ok_or(Turned::Unknown)?;
    let caller = holder(api, session.token.expose(), address).ok_or(Turned::Unknown)?;
    // SameSite still lets another port or subdomain send the cookie.
    let is_ours = matches!(header(&head.headers, "sec-fetch-site"), "" | "same-origin" | "none");
    let is_proven =
        head.method.is_safe() || session.csrf.matches(header(&head.headers, "x-csrf-token"));
    if is_ours && is_proven {
        Ok(Caller { session: Some(session), ..caller })
    } else {
        Err(Turned::Forged)
    }
}

pub async fn admit(State(gate): State<Gate>, request: Request, next: Next) -> ApiResult<Response> {
    let (mut head, body) = request.into_parts();
    let Gate { api, operations } = gate;
    let address = head.extensions.get().map_or(IpAddr::from([0; 4]), |&Peer(address)| address);
    let path = head.extensions.get::<MatchedPath>().cloned();
    let method = if head.method == Method::HEAD { &Method::GET } else { &head.method };
    let operation = operations.iter().find(|operation| {
        operation.method == method
            && path.as_ref().is_some_and(|path| path.as_str() == operation.path)
    });
    let signs_in = operation.is_some_and(|operation| operation.name == SIGN_IN);
    let is_open = operation.is_some_and(|operation| operation.right == Right::Open);
    let identified = match bearer_token(header(&head.headers, AUTHORIZATION.as_str())) {
        "" if signs_in => Err(Turned::Unknown),
        offered if offered.is_empty() || is_open => by_cookie(&api, &head, address),
        offered => by_token(&api, offered, address, signs_in),
    };
    if let Some(operation) = operation.filter(|_| is_open) {
        operation.check_query(head.uri.query())?;
        head.extensions.insert(identified.ok());
        return Ok(next.run(Request::from_parts(head, body)).await);
    }
    let caller = match identified {
        Ok(caller) => caller,
        Err(turned) => {
            if matches!(turned, Turned::OutOfAttempts) {
                tracing::warn!(%address, "too many wrong admin tokens");
                note(api, anonymous_deed(address, "throttled"), 429).await;
            }
            return Ok(turned.into_response());
        }
    };
    // What the table lacks is never served, so the description cannot miss a route.
    let operation = operation.ok_or_else(|| match path {
        Some(_) => Rejection::new(405, "wrong_method", "this route does not take that method"),
        None => Rejection::not_found("route"),
    })?;
    let Query(PhonesQuery { phones }) = Query::from_request_parts(&mut head, &()).await?;
    if !operation.right.is_held_by(caller.role) || (phones && caller.role != Role::Admin) {
        return Err(
            Rejection::new(403, "forbidden", "this token's role does not allow that").into()
        );
    }
    operation.check_query(head.uri.query())?;
    let audited = match operation.right == Right::Administer || phones {
        true => {
            let Query(PreviewQuery { preview }) = Query::from_request_parts(&mut head, &()).await?;
            let subject = if preview { "preview".into() } else { subject(&mut head).await };
            Some(AuditedAction { subject, phones, ..caller.audited(operation.name) })
        }
        false => None,
    };
    let phones = if phones { Phones::Whole } else { Phones::Masked };
    head.extensions.insert(phones);
    head.extensions.insert(caller);
    let request = Request::from_parts(head, body);
    let response = match audited {
        Some(audited) => run_audited(api.clone(), audited, request, next).await?,
        None => next.run(request).await,
    };
    mask::reply(api, response, phones).await
}

async fn run_audited(
    api: Api,
    audited: AuditedAction,
    request: Request,
    next: Next,
) -> ApiResult<Response> {
    // First, so that what cannot be recorded is not done.
    let id = api
        .clone()
        .run(|api| api.hub.store.write(move |tx| audit::begin(tx, &audited, None)))
        .await?;
    let response = next.run(request).await;
    let status = response.status().as_u16();
    api.run(move |api| api.hub.store.write(move |tx| audit::end(tx, id, status))).await.ok();
    Ok(response)
}

/// The path's parameters. The query is left out, since a search may hold a name or a number. Of a
/// path that names a customer only their id is kept, so that an erasure finds it.
async fn subject(head: &mut Parts) -> String {
    let parameters = RawPathParams::from_request_parts(head, &()).await.ok();
    let all = Vec::from_iter(parameters.iter().flatten());
    let person = all.iter().find(|(name, _)| matches!(*name, "id" | "external_userid"));
    let joined = || Vec::from_iter(all.iter().map(|(_, value)| *value)).join("/");
    person.map_or_else(joined, |(_, id)| (*id).into()).chars().take(MAX_SUBJECT_CHARS).collect()
}

/// Records what has happened already. A full disk must not keep people from seeing that it is full.
pub async fn note(api: Api, audited: AuditedAction, status: u16) {
    api.run(move |api| api.hub.store.write(move |tx| audit::begin(tx, &audited, Some(status))))
        .await
        .ok();
}
