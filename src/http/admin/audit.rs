//! Writes admin requests to the audit log.

use std::net::IpAddr;

use axum::extract::{FromRequestParts, RawPathParams, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::middleware::Next;
use axum::response::Response;

use super::error::ApiResult;
use super::state::Api;
use crate::store::audit::{self, AuditedAction};

const MAX_SUBJECT_CHARS: usize = 300;

/// An entry without a subject. `actor` is empty for someone who had no valid token.
pub fn entry(actor: &str, address: IpAddr, action: &str) -> AuditedAction {
    AuditedAction {
        actor: actor.into(),
        address: address.to_string(),
        action: action.into(),
        subject: String::new(),
        phones: false,
    }
}

/// What a request is about: its path's parameters. The query is left out, because a search may
/// hold a name or a phone number.
pub async fn subject(head: &mut Parts) -> String {
    let extracted = RawPathParams::from_request_parts(head, &()).await.ok();
    let parameters = Vec::from_iter(extracted.iter().flatten());
    // A customer's id stands alone, so that an erasure can find it and remove it.
    let id = parameters.iter().find(|(name, _)| matches!(*name, "id" | "external_userid"));
    let subject = match id {
        Some((_, id)) => id.to_string(),
        None => Vec::from_iter(parameters.iter().map(|(_, value)| *value)).join("/"),
    };
    subject.chars().take(MAX_SUBJECT_CHARS).collect()
}

/// Records the entry, runs the handler, and adds its status. If the entry cannot be recorded, the
/// handler does not run.
pub async fn record_and_run(
    api: &Api,
    entry: AuditedAction,
    request: Request,
    next: Next,
) -> ApiResult<Response> {
    let id = api.run(|api| api.hub.store.write(move |tx| audit::begin(tx, &entry, None))).await?;
    let response = next.run(request).await;
    let status = response.status().as_u16();
    api.run(move |api| api.hub.store.write(move |tx| audit::end(tx, id, status))).await.ok();
    Ok(response)
}

/// Records something that has already happened. A failure is ignored, so that people can still
/// sign in and see that the disk is full.
pub async fn record_afterwards(api: &Api, entry: AuditedAction, status: StatusCode) {
    let status = Some(status.as_u16());
    api.run(move |api| api.hub.store.write(move |tx| audit::begin(tx, &entry, status))).await.ok();
}
