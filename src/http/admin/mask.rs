//! The one place where JSON replies are masked, whichever route gave them.

use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json, body};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::Api;
use super::error::ApiResult;
use super::openapi::{Describe, Draft};
use crate::ops::masking;
use crate::ops::phones::Phones;

/// A reply that is sent as it is, because the shop wrote all of it. A rule with the shop's hotline
/// must survive being read, edited and written back.
pub struct Unmasked<T>(pub T);

#[derive(Clone)]
struct Exempt;

impl<T: Serialize> IntoResponse for Unmasked<T> {
    fn into_response(self) -> Response {
        (Extension(Exempt), Json(self.0)).into_response()
    }
}

impl<T: JsonSchema> Describe for Unmasked<T> {
    fn describe(draft: &mut Draft) {
        draft.gives_json::<T>("200");
    }
}

/// Exports are not JSON replies: they are streamed, and masked row by row.
pub async fn reply(api: Api, response: Response, phones: Phones) -> ApiResult<Response> {
    let is_json = response.headers().get(CONTENT_TYPE).is_some_and(|it| it == "application/json");
    if !is_json || response.extensions().get::<Exempt>().is_some() {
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
