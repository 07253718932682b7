//! The middleware around every route. It authenticates the caller, checks their role and their
//! query, writes the audit log, and masks the reply.

use std::net::IpAddr;

use axum::Extension;
use axum::extract::{FromRequestParts, MatchedPath, Request, State};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::authenticate::{self, AuthFailure};
use super::caller::ApiCaller;
use super::error::{ApiError, ApiResult};
use super::extract::{PhonesQuery, PreviewQuery, Query};
use super::route::{Operation, Operations, Right};
use super::state::Api;
use super::{audit, mask};
use crate::config::server::Role;
use crate::ops::Rejection;
use crate::ops::phones::Phones;
use crate::store::audit::AuditedAction;

/// The request extension that holds the client's address.
#[derive(Clone, Copy)]
pub struct PeerAddress(pub IpAddr);

pub async fn guard(
    State(api): State<Api>,
    Extension(operations): Extension<Operations>,
    Extension(PeerAddress(address)): Extension<PeerAddress>,
    request: Request,
    next: Next,
) -> ApiResult<Response> {
    let (mut head, body) = request.into_parts();
    let operation = find_operation(&operations, &head);
    if let Some(operation) = operation
        && operation.right == Right::Open
    {
        operation.check_query(head.uri.query())?;
        let caller = authenticate::by_cookie(&api, &head, address).ok();
        head.extensions.insert(caller);
        return Ok(next.run(Request::from_parts(head, body)).await);
    }

    let caller = match authenticate::authenticate(&api, &head, address, operation) {
        Ok(caller) => caller,
        Err(failure) => return Ok(refuse(&api, failure, address).await),
    };
    // Only what is in the table is served, so the OpenAPI description cannot miss a route.
    let operation = operation.ok_or_else(|| no_such_operation(&head))?;
    let Query(query) = Query::<PhonesQuery>::from_request_parts(&mut head, &()).await?;
    let phones = if query.phones { Phones::Whole } else { Phones::Masked };
    let may_see_phones = phones == Phones::Masked || caller.role == Role::Admin;
    if !operation.right.is_held_by(caller.role) || !may_see_phones {
        return Err(ApiError::forbidden("this token's role does not allow that"));
    }
    operation.check_query(head.uri.query())?;

    let entry = audit_entry(&mut head, &caller, operation, phones).await?;
    head.extensions.insert(phones);
    head.extensions.insert(caller);
    let request = Request::from_parts(head, body);
    let response = match entry {
        Some(entry) => audit::record_and_run(&api, entry, request, next).await?,
        None => next.run(request).await,
    };
    mask::mask_reply(&api, response, phones).await
}

fn find_operation<'a>(operations: &'a [Operation], head: &Parts) -> Option<&'a Operation> {
    let path = head.extensions.get::<MatchedPath>()?.as_str();
    let method = if head.method == Method::HEAD { &Method::GET } else { &head.method };
    operations.iter().find(|operation| operation.method == method && operation.path == path)
}

fn no_such_operation(head: &Parts) -> ApiError {
    if head.extensions.get::<MatchedPath>().is_none() {
        return Rejection::not_found("route").into();
    }
    let message = "this route does not take that method";
    ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "wrong_method", message)
}

async fn refuse(api: &Api, failure: AuthFailure, address: IpAddr) -> Response {
    if matches!(failure, AuthFailure::LastAttempt) {
        tracing::warn!(%address, "too many wrong admin tokens");
        let entry = audit::entry("", address, "throttled");
        audit::record_afterwards(api, entry, StatusCode::TOO_MANY_REQUESTS).await;
    }
    failure.into_response()
}

/// `None` if the request need not be audited.
async fn audit_entry(
    head: &mut Parts,
    caller: &ApiCaller,
    operation: &Operation,
    phones: Phones,
) -> ApiResult<Option<AuditedAction>> {
    if operation.right != Right::Administer && phones == Phones::Masked {
        return Ok(None);
    }
    let Query(PreviewQuery { preview }) = Query::from_request_parts(head, &()).await?;
    Ok(Some(AuditedAction {
        subject: if preview { "preview".into() } else { audit::subject(head).await },
        phones: phones == Phones::Whole,
        ..audit::entry(&caller.name, caller.address, operation.name)
    }))
}
