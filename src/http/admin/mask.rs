//! The one place where JSON replies are masked, whichever route gave them.

use axum::body;
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::response::Response;
use serde_json::Value;

use super::error::ApiResult;
use super::reply::SkipMasking;
use super::state::Api;
use crate::ops::masking;
use crate::ops::phones::Phones;

/// Exports are not JSON replies: they are streamed, and masked row by row.
pub async fn mask_reply(api: &Api, response: Response, phones: Phones) -> ApiResult<Response> {
    let is_json = response.headers().get(CONTENT_TYPE).is_some_and(|it| it == "application/json");
    if !is_json || response.extensions().get::<SkipMasking>().is_some() {
        return Ok(response);
    }
    let (mut head, json) = response.into_parts();
    let json = body::to_bytes(json, usize::MAX).await?;
    let masked = api
        .run(move |api| {
            let mut reply: Value = serde_json::from_slice(&json)?;
            masking::mask_reply(&api.hub, &mut reply, phones)?;
            Ok(serde_json::to_vec(&reply)?)
        })
        .await?;
    head.headers.remove(CONTENT_LENGTH);
    Ok(Response::from_parts(head, masked.into()))
}
